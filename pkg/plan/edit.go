package plan

import (
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
)

// Edit changes rows without clauses. It is the command append, update or delete.
type Edit struct {
	// Action is Insert, which appends every row of the source, Update or Delete. An update has no source. A delete
	// may have one, and then deletes the rows that have its keys.
	Action Action
	// ReplaceWhere makes an append delete the rows that meet this condition, which each new row must meet.
	ReplaceWhere string
	// Set is what an update writes.
	Set []Assignment
	// Where chooses the rows to update or delete. To choose every row, set All instead.
	Where string
	All   bool
	// Purge makes a delete erase the rows from every file of the dataset. That ends time travel to the versions
	// before it, which Force agrees to.
	Purge, Force bool
}

// ParseAssignments reads "c = EXPR, ..." as --set takes it.
func ParseAssignments(text string) ([]Assignment, error) {
	parsed, err := syntax.ParseAssignments(text)
	if err != nil {
		return nil, errs.Usage.Errorf("%w", err)
	}
	set := make([]Assignment, len(parsed))
	for i, assignment := range parsed {
		set[i] = Assignment(assignment)
	}
	return set, nil
}
