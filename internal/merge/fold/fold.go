// Package fold is the stage that takes the place of decide when a key's source rows must be seen together: the
// events of a change log, a snapshot for history rows, or rows that lack columns.
//
// It sorts the source rows, the target rows that they match and the table's tombstones by key, and passes each
// key's entries to a folder. The folders give the rows to write, which the later stages take for their source.
// When every event is a whole row, only keys and sequences are sorted, and the source is read again for the winners.
package fold

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize/english"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/memlimit"
)

// Stage folds the rows of one merge. It must be closed.
type Stage struct {
	merge *planner.Merge
	*layout
	found     survey
	truncates truncates
	entries   *sorter
	memory    *memlimit.Reservation
}

// Output is what the stage made. It must be closed.
type Output struct {
	stage.Report
	// Merge has the folded rows for its source.
	Merge *planner.Merge
	// Actions and Marks say what becomes of those rows and of the target's, with the labels of planner.Merge.Folded.
	// If the merge has clauses of its own, they have yet to decide, and these stay empty.
	Actions *position.Links
	Marks   *position.Marks

	rows *spool.Spool
}

// Close frees the rows, the actions and the marks.
func (o *Output) Close() {
	o.Actions.Close()
	o.Marks.Close()
	o.rows.Close()
}

// New checks the operations of the source's events, and finds out what folding them takes.
func New(ctx context.Context, m *planner.Merge) (_ *Stage, err error) {
	if err := noteAddedColumns(ctx, m); err != nil {
		return nil, err
	}
	s := &Stage{merge: m, memory: m.Pool.Reserve("the events")}
	s.found, err = s.survey(ctx)
	if err == nil {
		s.layout, err = newLayout(m, s.found.partial)
	}
	if err == nil {
		err = s.loadTruncates(ctx)
	}
	if err != nil {
		s.memory.Release()
		return nil, err
	}
	s.entries = s.newSorter()
	return s, nil
}

// Close frees the memory and the spill files. Later calls do nothing.
func (s *Stage) Close() {
	s.entries.close()
	s.memory.Release()
}

// IsNeeded reports whether folding can make a difference.
func (s *Stage) IsNeeded() bool { return s.merge.Fold.Kind != planner.KeepMissing || s.found.partial }

// Probe returns the merge whose join finds the target rows that the stage needs.
func (s *Stage) Probe() *planner.Merge { return s.merge.Probe(s.truncates.anyNew) }

// Run folds the source into the rows that AddRows was given, and adds what the table must remember to txn.
func (s *Stage) Run(ctx context.Context, access *planner.Access, txn *table.Txn) (*Output, error) {
	defer s.Close()
	start := time.Now()
	if err := s.loadEntries(ctx, access); err != nil {
		return nil, err
	}
	if s.found.partialMoves {
		if err := s.completeMoves(ctx); err != nil {
			return nil, err
		}
	}
	out := s.newOutput(access)
	if err := s.fold(ctx, txn, out); err != nil {
		out.Close()
		return nil, err
	}
	out.Spent(stage.Cost{Operator: "Fold", Rows: s.merge.Source.Count, Time: time.Since(start)})
	return out, nil
}

func (s *Stage) fold(ctx context.Context, txn *table.Txn, out *Output) error {
	progress.From(ctx).Phase("folding", s.merge.Source.Count)
	shards := make([]*results, len(s.entries.shards))
	err := parallel.Each(ctx, len(shards), len(shards), func(ctx context.Context, _, shard int) error {
		shards[shard] = s.newResults(out, txn)
		defer shards[shard].close()
		return s.foldShard(ctx, shard, shards[shard])
	})
	if err != nil {
		return err
	}
	if err := s.collect(out, shards); err != nil {
		return err
	}
	warnOfInexactKeys(ctx, shards)
	return s.saveState(ctx, txn, out.Actions.Total()+out.Changes() > 0)
}

func (s *Stage) foldShard(ctx context.Context, shard int, to *results) error {
	keys := s.newGrouper(to, nil)
	err := s.entries.each(ctx, shard, func(columns []arrow.Array) error {
		if err := keys.add(ctx, columns); err != nil {
			return err
		}
		return to.flush()
	})
	if err != nil {
		return err
	}
	if err := keys.endKey(); err != nil {
		return err
	}
	return to.finish()
}

func warnOfInexactKeys(ctx context.Context, shards []*results) {
	count, example := 0, ""
	for _, shard := range shards {
		count, example = count+shard.inexact, max(example, shard.inexactKey)
	}
	if count > 0 {
		progress.Warnf(ctx, "the late events of %s, such as %s, could not be placed exactly: a change of key left "+
			"columns alone, and the old key's events did not come in order with it; those columns may be null or "+
			"out of date until the row is sent whole", english.Plural(count, "key", ""), example)
	}
}

// saveState sets the states that the merge changes.
func (s *Stage) saveState(ctx context.Context, txn *table.Txn, changesRows bool) error {
	f := s.merge.Fold
	if f.History != nil && (f.HistoryIsNew || f.Kind == planner.Snapshot && changesRows) {
		if err := f.History.Save(txn); err != nil {
			return err
		}
	}
	if f.Tombstones == nil {
		return nil
	}
	if err := s.saveTruncates(txn); err != nil {
		return err
	}
	isFirst := f.Tombstones.Settings == nil && (changesRows || s.merge.CommitsWithoutRows())
	if !isFirst && !f.Tombstones.Changed() {
		return nil
	}
	return f.Tombstones.Save(ctx, s.merge.Table, txn, f.LogSettings, s.records)
}
