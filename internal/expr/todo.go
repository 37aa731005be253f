// Package expr is the SQL expression language: it parses, checks, and evaluates on whole batches.
package expr

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/cast"
	"mergeinsert/internal/value"
)

// Side is the source or the target of a merge. Outside a merge, the table is the target.
type Side int

// The sides.
const (
	Source Side = iota
	Target
)

// Scope is what an expression may name.
type Scope struct {
	// Source and Target have stored types. A side that the expression cannot see is nil.
	Source, Target *arrow.Schema
	Now            time.Time
	Cast           cast.Options
	// Origin names where the text came from in errors, such as "--where".
	Origin string
	// Spark reads the text as Spark wrote it into a table's constraints: double quotes hold text, not names.
	Spark bool
}

// Expr is a checked expression. It is safe for concurrent use.
type Expr struct{}

// Compile parses and checks an expression. Its errors are errs.Usage, and point at the place.
func Compile(text string, scope Scope) (*Expr, error) { panic("todo") }

// CompileCondition is Compile for an expression that must be boolean.
func CompileCondition(text string, scope Scope) (*Expr, error) { panic("todo") }

// CompileAs is Compile for a value that goes into a column of this type, by a cast without loss.
func CompileAs(text string, scope Scope, to arrow.DataType) (*Expr, error) { panic("todo") }

// Input is a batch of rows. Each side has an entry for each column of its schema, nil where it is not needed.
type Input struct {
	Rows           int
	Source, Target []arrow.Array
}

// Take returns some rows of the input.
func (in Input) Take(rows []int32) Input { panic("todo") }

// Type returns the stored type of the result.
func (e *Expr) Type() arrow.DataType { panic("todo") }

// Columns returns the positions of the columns that the expression reads from a side, sorted. A nil Expr has none.
func (e *Expr) Columns(side Side) []int { panic("todo") }

// AsColumn reports whether the expression is just a column, unconverted.
func (e *Expr) AsColumn() (side Side, column int, ok bool) { panic("todo") }

// Eval returns a value for each row. A failure at a row, such as an overflow, wraps a *cast.RowError.
func (e *Expr) Eval(in Input) (arrow.Array, error) { panic("todo") }

// Split evaluates a condition on the given rows only (nil means all), and returns, in order, those for which it is
// true and those for which it is false or null. The Row of a *cast.RowError is a row of in.
func (e *Expr) Split(in Input, rows []int32) (yes, rest []int32, err error) { panic("todo") }

// MayMatch reports whether a condition on the target can be true for some row within the bounds, which are asked
// for by the path of a column or struct field, in the schema's spelling.
func (e *Expr) MayMatch(bounds func(path []string) value.Bounds) bool { panic("todo") }

// Equalities returns, for target columns, lists of values of the column's type such that the condition is true
// only where the column holds one of them.
func (e *Expr) Equalities() map[int][]value.Value { panic("todo") }

// String returns the expression for people.
func (e *Expr) String() string { panic("todo") }
