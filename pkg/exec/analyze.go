package exec

import (
	"sync/atomic"
	"time"

	"mergeinsert/internal/base/spill"
	"mergeinsert/pkg/plan"
)

// stats is what each operator did, for explain --analyze.
type stats struct {
	source, dedupe, scan, lookup, join, clauses, write operatorStats
}

type operatorStats struct {
	rows, nanoseconds atomic.Int64
	usage             spill.Usage
}

// timeSince adds the time since start. It is meant to be deferred.
func (s *operatorStats) timeSince(start time.Time) { s.nanoseconds.Add(int64(time.Since(start))) }

func (s *operatorStats) actual() *plan.Actual {
	return &plan.Actual{
		Rows: s.rows.Load(), Seconds: time.Duration(s.nanoseconds.Load()).Seconds(),
		MemoryBytes: s.usage.PeakBytes, SpillBytes: s.usage.SpillBytes,
	}
}

func (a *attempt) addActuals(p *plan.Plan) {
	if a.result.TxnSkipped {
		return
	}
	s, r := &a.stats, &a.result
	s.dedupe.usage, s.join.usage = a.join.Usage()
	s.clauses.usage = s.clauses.usage.Plus(a.pairs.Usage()).Plus(a.actions.Usage())
	s.write.usage = s.write.usage.Plus(a.marks.Usage()).Plus(a.updates.Usage())
	s.source.rows.Store(r.SourceRows)
	s.dedupe.rows.Store(r.SourceRows - r.SkippedDuplicates)
	s.clauses.rows.Store(r.Inserted + r.Updated + r.Deleted)
	s.write.rows.Store(r.Inserted + r.Updated + r.Deleted)
	// What the other operators did not spill is the rows that waited to be written.
	s.write.usage.SpillBytes = a.pool.Spilled()
	for _, other := range []*operatorStats{&s.source, &s.dedupe, &s.join, &s.clauses} {
		s.write.usage.SpillBytes = max(s.write.usage.SpillBytes-other.usage.SpillBytes, 0)
	}
	for name, of := range map[string]*operatorStats{
		"Source": &s.source, "Dedupe": &s.dedupe, "KeyScan": &s.scan, "IndexLookup": &s.lookup,
		"HashJoin": &s.join, "Clauses": &s.clauses, "Write": &s.write,
	} {
		if operator := p.Find(name); operator != nil {
			operator.Actual = of.actual()
		}
	}
	if union := p.Find("Union"); union != nil {
		scan, lookup := s.scan.actual(), s.lookup.actual()
		union.Actual = &plan.Actual{Rows: scan.Rows + lookup.Rows, Seconds: scan.Seconds + lookup.Seconds}
	}
}
