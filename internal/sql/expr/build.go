package expr

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/syntax"
)

// These make the expressions that a clause implies without spelling them out.

// Column returns a column of a side.
func Column(scope Scope, side Side, index int) *Expr {
	return &Expr{root: columnNode(scope, side, index), origin: scope.Origin}
}

// Field returns a field of an expression that is a struct column, or a struct within one.
func (e *Expr) Field(index int) *Expr { return &Expr{root: e.root.field(index), origin: e.origin} }

// Null returns the null of a logical type.
func Null(t arrow.DataType) *Expr {
	return &Expr{root: &node{op: OpLiteral, typ: cast.Carrier(t), text: "null", size: 1}}
}

// Locate resolves the left side of an assignment to the position of a target column, then those of its fields.
func Locate(text string, scope Scope) ([]int, error) {
	scope.Source = nil
	located, err := build(text, scope, func(c *checker) *node {
		path, err := syntax.ParsePath(text)
		if err != nil {
			panic(err)
		}
		if len(path) == 1 {
			return c.column(Target, path)
		}
		if side, ok := sideNamed(path[0].Name); ok && side == Source && c.index(Target, path[0].Name) < 0 {
			c.fail(c.at, "only a column of the target can be set")
		}
		return c.name(path)
	})
	if err != nil {
		return nil, err
	}
	return located.root.column.index, nil
}

// As converts the expression for a column of this logical type, without loss.
func (e *Expr) As(to arrow.DataType, scope Scope) (*Expr, error) {
	return build(e.String(), scope, func(c *checker) *node {
		whole := *e.root
		whole.at = c.at
		return c.assign(&whole, to)
	})
}

// Mapped returns what a function makes of the values, nulls too. It keeps their type.
func (e *Expr) Mapped(text string, f func(arrow.Array) arrow.Array) *Expr {
	n := &node{
		op: "default", typ: e.root.typ, logical: e.root.logical, args: []*node{e.root}, text: text, size: 1,
		seesNulls: true, givesNulls: true,
	}
	n.kernel = func(args []vector) (vector, error) {
		values, err := args[0].array(n.typ)
		if err != nil {
			return vector{}, err
		}
		return load(f(values), nil), nil
	}
	return &Expr{root: n, origin: e.origin}
}

// Struct returns a struct of these fields, which have their logical types. It is null where nullWith is, if given.
func Struct(logical *arrow.StructType, fields []*Expr, nullWith *Expr, origin string) *Expr {
	c, t := &checker{}, cast.Carrier(logical).(*arrow.StructType)
	n := &node{op: OpStruct, typ: t, seesNulls: true, size: 1}
	texts := make([]string, len(fields))
	for i, field := range fields {
		n.args = append(n.args, field.root)
		texts[i] = syntax.QuoteName(t.Field(i).Name) + ": " + field.String()
	}
	absent := c.literal(boolType, false)
	if nullWith != nil {
		absent = c.isNull(nullWith.root)
	}
	n.args, n.text = append(n.args, absent), "{"+strings.Join(texts, ", ")+"}"
	n.kernel = func(args []vector) (vector, error) {
		children := make([]arrow.ArrayData, len(fields))
		result := vector{n: args[0].n, nulls: args[len(fields)].values.([]bool)}
		for i := range children {
			child, err := args[i].array(t.Field(i).Type)
			if err != nil {
				return vector{}, err
			}
			children[i] = child.Data()
		}
		result.values = result.arrayOf(t, make([]*memory.Buffer, 1), children)
		return result, nil
	}
	return &Expr{root: n.withLogical(logical), origin: origin}
}

// Changed returns the condition that some column of the target is distinct from its new value. Values has an entry
// for each column: nil, or an expression of the column's type.
func Changed(scope Scope, values []*Expr) (*Expr, error) {
	return build("changed", scope, func(c *checker) *node { return c.anyDistinct(values) })
}

func (c *checker) anyDistinct(values []*Expr) *node {
	var same []*node
	for i, v := range values {
		if v != nil {
			same = append(same, c.compare(OpSame, v.root, columnNode(c.Scope, Target, i)))
		}
	}
	if len(same) == 0 {
		return c.literal(boolType, false)
	}
	// The first difference settles a row, so the costly comparisons go last.
	slices.SortStableFunc(same, func(a, b *node) int { return a.cost() - b.cost() })
	return c.not(c.logic(OpAnd, same...))
}

func (n *node) cost() int {
	of := classOf(n.args[0].typ)
	return bit(of == stringClass) + 2*bit(of == nestedClass)
}
