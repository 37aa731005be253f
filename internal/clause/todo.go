// Package clause checks the clauses of a merge against the columns of its source and its table.
package clause

import (
	"mergeinsert/internal/expr"
	"mergeinsert/pkg/plan"
)

// Kind is the rows that a clause is for.
type Kind int

// The kinds of clause.
const (
	Matched Kind = iota
	NotMatched
	NotMatchedBySource
)

// Flag returns the flag that takes clauses of this kind.
func (k Kind) Flag() string { panic("todo") }

// Scope is what clauses are checked against.
type Scope struct {
	// Scope has both sides. A source column that feeds a table column has its name and type, except that a struct
	// may have fewer or more fields. The target includes the columns that the merge adds.
	expr.Scope
	// Feeds gives, for each table column, the source column that a bare update or insert writes to it, or -1.
	Feeds []int
	// Defaults has, for each table column, what an insert gives it otherwise; nil means null.
	Defaults []*expr.Expr
}

// Clause is a checked clause.
type Clause struct {
	Action plan.Action
	// If is nil for a clause that always applies. It includes what "changed" compares.
	If *expr.Expr
	// Values has, for each table column, its new value in the column's type. It is nil for a column that an update
	// keeps or an insert leaves null. A struct that keeps some of its fields reads the target.
	Values []*expr.Expr
	// Text is the clause as the user wrote it.
	Text string
}

// Bind checks a list of clauses: that each action suits the kind, and every name and type.
func Bind(kind Kind, clauses []plan.Clause, scope Scope) ([]Clause, error) { panic("todo") }

// Choose returns, for each clause, the rows that it is the first to apply to, in order. A condition is evaluated
// only on the rows that reach it.
func Choose(clauses []Clause, in expr.Input) ([][]int32, error) { panic("todo") }
