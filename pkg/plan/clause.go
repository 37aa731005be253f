package plan

import (
	"strings"

	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
)

// Action is what a clause does with a row.
type Action string

// The actions. Which of them a clause may take depends on the rows that it is for.
const (
	Update Action = "update"
	Insert Action = "insert"
	Delete Action = "delete"
	Ignore Action = "ignore"
	Fail   Action = "fail"
)

// Clause is one rule of a merge. Of a list of clauses, the first whose condition is true applies.
type Clause struct {
	Action Action
	// Set names the columns that an update or insert writes. With none, it writes the columns of the source.
	Set []Assignment
	// SetAll writes the columns of the source besides those in Set, as "set *, ..." does.
	SetAll bool
	// If is an SQL condition; empty is always true.
	If string
}

// Assignment gives a column, or a field of a struct column, the value of an SQL expression.
type Assignment struct {
	// Column is written as in an expression: a name, quoted if need be, or a path with dots.
	Column string
	Value  string
}

// ParseClause reads a clause as the --when-* flags take it.
func ParseClause(text string) (Clause, error) {
	parsed, err := syntax.ParseClause(text)
	if err != nil {
		return Clause{}, errs.Usage.Errorf("%w", err)
	}
	clause := Clause{Action: Action(parsed.Action), SetAll: parsed.SetAll, If: parsed.If}
	for _, assignment := range parsed.Set {
		clause.Set = append(clause.Set, Assignment(assignment))
	}
	return clause, nil
}

// String returns the clause as ParseClause reads it.
func (c Clause) String() string {
	var set []string
	if c.SetAll {
		set = append(set, "*")
	}
	for _, assignment := range c.Set {
		set = append(set, assignment.Column+" = "+assignment.Value)
	}
	text := string(c.Action)
	if len(set) > 0 {
		text += " set " + strings.Join(set, ", ")
	}
	if c.If != "" {
		text += " if " + c.If
	}
	return text
}
