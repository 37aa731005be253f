// Package clause checks the clauses of a merge against the columns of its source and its table.
package clause

import (
	"cmp"
	"slices"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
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
func (k Kind) Flag() string {
	return [...]string{"--when-matched", "--when-not-matched", "--when-not-matched-by-source"}[k]
}

func (k Kind) actions() (list []string) {
	for _, action := range [...][]plan.Action{
		{plan.Update, plan.Delete, plan.Ignore, plan.Fail},
		{plan.Insert, plan.Ignore, plan.Fail},
		{plan.Delete, plan.Update, plan.Ignore},
	}[k] {
		list = append(list, string(action))
	}
	return list
}

// Scope is what clauses are checked against.
type Scope struct {
	// Scope has both sides. A source column that feeds a table column has its name and type, except that a struct
	// may have fewer or more fields. The target includes the columns that the merge adds.
	expr.Scope
	// Feeds gives, for each table column, the source column that a bare update or insert writes to it, or -1.
	Feeds []int
	// Defaults has, for each table column, what an insert gives it otherwise; nil means null.
	Defaults []*expr.Expr
	// WriteDefault, if set, returns the defaults of the fields inside a table column.
	WriteDefault func(column int) table.WriteDefault
	// DropsNewFields lets a set take a struct that has fields which its column lacks.
	DropsNewFields bool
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
func Bind(kind Kind, clauses []plan.Clause, scope Scope) ([]Clause, error) {
	scope.Origin = cmp.Or(scope.Origin, kind.Flag())
	b := binder{Scope: scope, kind: kind, visible: scope.Scope}
	switch kind {
	case NotMatched:
		b.visible.Target = nil
	case NotMatchedBySource:
		b.visible.Source = nil
	}
	bound := make([]Clause, len(clauses))
	for i, written := range clauses {
		err := checkForm(kind, written)
		if err == nil && i > 0 && clauses[i-1].If == "" {
			err = errs.Usage.Errorf("%s: %q can never apply, as %q before it has no condition",
				kind.Flag(), syntax.Shorten(written.String()), syntax.Shorten(clauses[i-1].String()))
		}
		if err == nil {
			bound[i], err = b.bind(written)
		}
		if err != nil {
			return nil, err
		}
	}
	return bound, nil
}

func checkForm(kind Kind, c plan.Clause) error {
	switch {
	case !slices.Contains(kind.actions(), string(c.Action)):
		return errs.Usage.Errorf("%s cannot %q; %s", kind.Flag(), c.Action,
			names.Hint(kind.actions(), string(c.Action)))
	case !writes(c.Action) && (c.SetAll || len(c.Set) > 0):
		return errs.Usage.Errorf("%s: %s takes no set", kind.Flag(), c.Action)
	case kind == NotMatchedBySource && c.Action == plan.Update && writesSource(c):
		return errs.Usage.Errorf(`%s has no source row to copy; name the columns, as in "update set active = false"`,
			kind.Flag())
	}
	return nil
}

func writes(action plan.Action) bool { return action == plan.Update || action == plan.Insert }

func writesSource(c plan.Clause) bool { return c.SetAll || len(c.Set) == 0 }
