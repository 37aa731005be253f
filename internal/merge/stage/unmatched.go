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
