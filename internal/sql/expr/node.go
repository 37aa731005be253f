package expr

import (
	"cmp"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
)

// The operations that evaluation, pruning or translation tell apart. Any other is the name of an operator or function.
const (
	OpLiteral   = "literal"
	OpColumn    = "column"
	OpAnd       = "and"
	OpOr        = "or"
	OpNot       = "not"
	OpCase      = "case"
	OpCoalesce  = "coalesce"
	OpIsNull    = "is null"
	OpSame      = "<=>"
	OpIn        = "in"
	OpLike      = "like"
	OpInterval  = "interval" // a timestamp plus a text such as "-7 day"
	OpCast      = "cast"     // as the user asks for it: it may round
	OpTryCast   = "try_cast"
	OpSubscript = "[]"     // of a list, from 0; of a map; or of a struct, by name
	OpAssign    = "assign" // as a column takes a value: without loss
	OpStruct    = "struct" // of its arguments but the last, which says where it is null
)

// node is a checked expression. Its arguments have the types that its kernel takes.
type node struct {
	op  string
	typ arrow.DataType
	// logical is nil where typ says all that the values mean.
	logical arrow.DataType
	args    []*node
	at      syntax.Span
	text    string
	// size counts the nodes that an evaluation visits, which may be shared.
	size int

	kernel kernel
	// seesNulls is set where a null argument need not give a null result.
	seesNulls bool
	// givesNulls is set where the result may be null although no argument is.
	givesNulls bool
	// addedBytes is how much longer than its arguments a result may be.
	addedBytes int
	// monotonic is set where a greater first argument never gives a lesser result, if the others are constant.
	monotonic bool
	// needs names what the kernel follows besides its arguments, such as a flag.
	needs string

	value   value.Value // of a literal
	untyped bool        // a literal as it was written, which takes the type of the other side

	column  *columnRef
	order   func(a, b value.Value) int // of a comparison
	members []value.Value              // of an in, sorted
	prefix  string                     // that every match of a like has
}

// kernel computes a batch from the batches of its arguments. Its error is a *fault or a *cast.RowError.
type kernel func(args []vector) (vector, error)

// fault is a row that has no result.
type fault struct {
	row    int
	reason string
}

func (f *fault) Error() string { return f.reason }

func (n *node) isLiteral() bool { return n.op == OpLiteral }

func (n *node) logicalType() arrow.DataType { return cmp.Or(n.logical, n.typ) }

// withLogical returns a copy of the node whose values have a logical type.
func (n *node) withLogical(logical arrow.DataType) *node {
	copied := *n
	copied.logical = nil
	if logical != nil && !arrow.TypeEqual(logical, n.typ) {
		copied.logical = logical
	}
	return &copied
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, arg := range n.args {
		arg.walk(visit)
	}
}

// selection is the rows of a batch that reach a node. Its results have one value for each of them.
type selection struct {
	in   *Input
	rows []int32 // nil for all
	n    int
}

func (s selection) row(i int) int {
	if s.rows == nil {
		return i
	}
	return int(s.rows[i])
}

// pick narrows the selection to some of its positions, in order.
func (s selection) pick(positions []int32) selection {
	switch {
	case len(positions) == s.n:
		return s
	case s.rows != nil:
		positions = gather(s.rows, positions)
	}
	return selection{in: s.in, rows: positions, n: len(positions)}
}

func (n *node) eval(s selection) (vector, error) {
	if s.n == 0 {
		return repeat(n.typ, nil, 0), nil
	}
	switch n.op {
	case OpLiteral:
		return repeat(n.typ, n.value, s.n), nil
	case OpColumn:
		return n.column.load(s), nil
	case OpAnd, OpOr:
		return n.evalLogic(s)
	case OpCase:
		return n.evalCase(s)
	case OpCoalesce:
		return n.evalCoalesce(s)
	case OpIsNull:
		if n.args[0].op == OpColumn { // the values, which may be wide, are not needed
			return isNull(s.n, n.args[0].column.nulls(s)), nil
		}
	}
	args := make([]vector, len(n.args))
	for i, arg := range n.args {
		var err error
		args[i], err = arg.eval(s)
		if err != nil {
			return vector{}, err
		}
	}
	result, err := n.kernel(args)
	if err != nil {
		return vector{}, n.rowError(err, args, s)
	}
	return result, nil
}

// rowError turns the error of a kernel into one that names the expression and the row of the input.
func (n *node) rowError(err error, args []vector, s selection) error {
	var located cast.RowError
	if failed, ok := errors.AsType[*cast.RowError](err); ok {
		located = *failed
	} else if failed, ok := errors.AsType[*fault](err); ok {
		operands := make([]string, len(args))
		for i, arg := range args {
			operands[i] = syntax.Shorten(arg.format(n.args[i].typ, failed.row))
		}
		separator := ", "
		if len(n.op) == 1 {
			separator = " " + n.op + " "
		}
		located = cast.RowError{Row: failed.row, Value: strings.Join(operands, separator), Reason: failed.reason}
	} else {
		return err
	}
	located.Row = s.row(located.Row)
	return errs.Data.Errorf("%s: %w", syntax.Shorten(n.text), &located)
}

// columnRef is a column, or a field of a struct column.
type columnRef struct {
	side  Side
	index []int    // of the column, then of each field
	path  []string // their names
}

// find returns the array of the field, and which of the selected rows have a null struct above it.
func (r *columnRef) find(s selection) (column arrow.Array, hidden []bool) {
	column = [...][]arrow.Array{s.in.Source, s.in.Target}[r.side][r.index[0]]
	for _, field := range r.index[1:] {
		hidden = either(hidden, nullsOf(column, s.rows))
		column = column.(*array.Struct).Field(field)
	}
	return column, hidden
}

func (r *columnRef) nulls(s selection) []bool {
	column, hidden := r.find(s)
	return either(hidden, nullsOf(column, s.rows))
}

func (r *columnRef) load(s selection) vector {
	column, hidden := r.find(s)
	loaded := load(column, s.rows).withNulls(hidden)
	if nested, ok := loaded.values.(arrow.Array); ok && hidden != nil {
		loaded.values = batch.Hide(nested, loaded.isNull)
	}
	return loaded
}
