// Package expr is the SQL expression language: it checks what package syntax parsed, evaluates it on whole batches,
// and tells from a file's bounds whether a condition can hold there.
package expr

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
)

// Side is the source or the target of a merge. Outside a merge, the table is the target.
type Side int

// The sides.
const (
	Source Side = iota
	Target
)

func (s Side) String() string { return [...]string{"source", "target"}[s] }

// Scope is what an expression may name.
type Scope struct {
	// Source and Target have stored types. A side that the expression cannot see is nil.
	Source, Target *arrow.Schema
	// SourceLogical and TargetLogical, if set, return the logical type (see cast.Logical) of a column.
	SourceLogical, TargetLogical func(column int) arrow.DataType
	// Now is the value of now(); zero means the time of compiling.
	Now time.Time
	// Cast reads text literals. Its TimeZone is also the zone in which a timestamp has a date and an hour.
	Cast cast.Options
	// Origin names where the text came from in errors, such as "--where".
	Origin string
	// Spark reads the text as Spark wrote it into a table's constraints: double quotes hold text, not names, and
	// types convert by Spark's rules.
	Spark bool
	// Changed is what the word "changed" stands for, where it has a meaning.
	Changed *Expr
	// NewValues has, for each column of the target, the value that changed(column) compares it with, or nil.
	NewValues []*Expr
	// Readable, if set, returns why a source column that a text names cannot be read. Such a column may have the null
	// type, which would otherwise be folded away.
	Readable func(column int) error
}

func (s Scope) schema(side Side) *arrow.Schema { return [...]*arrow.Schema{s.Source, s.Target}[side] }

// Logical returns the logical type of a column.
func (s Scope) Logical(side Side, column int) arrow.DataType {
	if of := [...]func(int) arrow.DataType{s.SourceLogical, s.TargetLogical}[side]; of != nil {
		return of(column)
	}
	return s.schema(side).Field(column).Type
}

// Expr is a checked expression. It is safe for concurrent use.
type Expr struct {
	root   *node
	origin string
}

// Compile parses and checks an expression. Its errors are errs.Usage, and point at the place.
func Compile(text string, scope Scope) (*Expr, error) {
	return compile(text, scope, func(_ *checker, root *node) *node { return root })
}

// CompileCondition is Compile for an expression that must be boolean.
func CompileCondition(text string, scope Scope) (*Expr, error) {
	return compile(text, scope, (*checker).condition)
}

// CompileAs is Compile for a value that goes into a column of this logical type, by a cast without loss.
func CompileAs(text string, scope Scope, to arrow.DataType) (*Expr, error) {
	return compile(text, scope, func(c *checker, root *node) *node { return c.assign(root, to) })
}

func compile(text string, scope Scope, finish func(*checker, *node) *node) (*Expr, error) {
	return build(text, scope, func(c *checker) *node {
		tree, err := syntax.Parse(text, scope.Spark)
		if err != nil {
			panic(err)
		}
		return finish(c, c.check(tree))
	})
}

// build runs a function that may call checker.fail.
func build(text string, scope Scope, root func(*checker) *node) (e *Expr, err error) {
	if scope.Now.IsZero() {
		scope.Now = time.Now()
	}
	c := &checker{Scope: scope, text: text, at: syntax.Span{To: len(text)}}
	defer func() {
		if c.unreadable != nil {
			e, err = nil, c.unreadable
		} else if err != nil {
			err = errs.Usage.Errorf("%s: %w", cmp.Or(scope.Origin, "expression"), err)
		}
	}()
	defer syntax.Catch(&err)
	return &Expr{root: root(c), origin: scope.Origin}, nil
}

// Input is a batch of rows. Each side has an entry for each column of its schema, nil where it is not needed.
type Input struct {
	Rows           int
	Source, Target []arrow.Array
}

// Take returns some rows of the input.
func (in Input) Take(rows []int32) Input {
	return Input{len(rows), batch.TakeColumns(in.Source, rows), batch.TakeColumns(in.Target, rows)}
}

// Filter is Take for rows that rise strictly. It copies nothing if they are all the rows.
func (in Input) Filter(rows []int32) Input {
	if len(rows) == in.Rows {
		return in
	}
	return in.Take(rows)
}

// Type returns the stored type of the result.
func (e *Expr) Type() arrow.DataType { return e.root.typ }

// Logical returns the logical type of the result.
func (e *Expr) Logical() arrow.DataType { return e.root.logicalType() }

// Columns returns the positions of the columns that the expression reads from a side, sorted. A nil Expr has none.
func (e *Expr) Columns(side Side) []int {
	if e == nil {
		return nil
	}
	var columns []int
	e.root.walk(func(n *node) {
		if n.op == OpColumn && n.column.side == side {
			columns = append(columns, n.column.index[0])
		}
	})
	slices.Sort(columns)
	return slices.Compact(columns)
}

// TextBytes returns the size of the text and binary literals and of padding, which each row of a result may repeat.
// A nil Expr has none.
func (e *Expr) TextBytes() (total int) {
	if e != nil {
		e.root.walk(func(n *node) {
			text, _ := n.value.(string)
			total += len(text) + n.addedBytes
		})
	}
	return total
}

// AsColumn reports whether the expression is just a column, unconverted.
func (e *Expr) AsColumn() (side Side, column int, ok bool) {
	if e == nil || e.root.op != OpColumn || len(e.root.column.index) > 1 {
		return 0, 0, false
	}
	return e.root.column.side, e.root.column.index[0], true
}

// Eval returns a value for each row. A failure at a row, such as an overflow, wraps a *cast.RowError.
func (e *Expr) Eval(in Input) (arrow.Array, error) {
	if in.Rows == 0 {
		return batch.Nulls(e.Type(), 0), nil
	}
	all := selection{in: &in, n: in.Rows}
	if e.root.op == OpColumn {
		if column, hidden := e.root.column.find(all); hidden == nil {
			return column, nil
		}
	}
	result, err := e.root.eval(all)
	if err != nil {
		return nil, e.explain(err)
	}
	return result.array(e.Type())
}

// Split evaluates a condition on the given rows only (nil means all), and returns, in order, those for which it is
// true and those for which it is false or null. Neither is nil. The Row of a *cast.RowError is a row of in.
func (e *Expr) Split(in Input, rows []int32) (yes, rest []int32, err error) {
	chosen := selection{in: &in, rows: rows, n: len(rows)}
	if rows == nil {
		chosen.n = in.Rows
	}
	result, err := e.root.eval(chosen)
	if err != nil {
		return nil, nil, e.explain(err)
	}
	yes, rest = partition(result.isTrue(), rows)
	return yes, rest, nil
}

func (e *Expr) explain(err error) error {
	if _, ok := errors.AsType[*cast.RowError](err); !ok || e.origin == "" {
		return err
	}
	return errs.Data.Errorf("%s: %w", e.origin, err)
}

// String returns the expression for people.
func (e *Expr) String() string { return e.root.text }
