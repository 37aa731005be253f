package stage

import (
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/pkg/plan"
)

// Unmatched files the source rows that match nothing among the actions. It belongs to one goroutine.
type Unmatched struct {
	// Clauses are the not-matched clauses.
	Clauses []planner.Clause
	Actions position.LinkWriter
}

// UnmatchedOf returns where the join of a merge sends such rows: nowhere, if All has filed every row already.
func UnmatchedOf(m *planner.Merge, actions position.LinkWriter) Unmatched {
	if m.InsertsEveryRow() {
		return Unmatched{Actions: actions}
	}
	return Unmatched{Clauses: m.NotMatched, Actions: actions}
}

// All files every row of a source, and flushes.
func (u Unmatched) All(source *position.Space) error {
	var positions []uint64
	for block := range source.Blocks() {
		part, start, end := source.Span(block)
		positions = positions[:0]
		for at := source.Of(part, start); at < source.Of(part, end); at++ {
			positions = append(positions, at)
		}
		if err := u.SourceOnly(positions); err != nil {
			return err
		}
	}
	return u.Actions.Flush()
}

// SourceOnly implements join.SourceSink.
func (u Unmatched) SourceOnly(source []uint64) error {
	if len(u.Clauses) == 0 {
		return nil
	}
	if first := &u.Clauses[0]; first.If == nil && first.Action == plan.Fail {
		return Refuse(source[0], first.Refusal)
	}
	for _, at := range source {
		u.Actions.Add(at, 0, position.None)
	}
	return u.Actions.Err()
}
