package expr

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/syntax"
)

// name resolves a dotted name: to a column or field, or to one of the words that stand for a value.
func (c *checker) name(path []syntax.Part) *node {
	first := path[0]
	holders := c.holders(first.Name)
	if side, ok := sideNamed(first.Name); ok && len(path) > 1 {
		// A column may itself be a struct named source or target.
		isStruct := len(holders) > 0 && c.field(holders[0], first.Name).Type.ID() == arrow.STRUCT
		if !isStruct || !first.Quoted && slices.Contains(c.holders(path[1].Name), side) {
			return c.column(side, path[1:])
		}
	}
	if len(path) == 1 && !first.Quoted {
		if word := c.word(strings.ToLower(first.Name), holders); word != nil {
			return word
		}
	}
	if len(holders) == 0 {
		c.unknownColumn(path, c.knownNames(Source, Target), "")
	}
	if len(holders) > 1 {
		name := syntax.QuoteName(first.Name)
		c.fail(first.Span, "both sides have this column; write source.%s or target.%s", name, name)
	}
	return c.column(holders[0], path)
}

// word returns the value of a bare word that is not taken as a column, or nil.
func (c *checker) word(word string, holders []Side) *node {
	switch {
	case word == "changed" && c.Changed != nil:
		if len(holders) == 1 && c.field(holders[0], word).Type.ID() == arrow.BOOL {
			c.fail(c.at, "write %s.changed for the column, or changed() to ask if the row would change", holders[0])
		}
		return c.changed()
	case len(holders) > 0:
		return nil
	case IsBareFunction(word):
		return functionNamed(word).check(c, nil)
	}
	return nil
}

func (c *checker) changed() *node {
	if c.Changed == nil {
		c.fail(c.at, "changed has a meaning only in --when-matched, and in the condition of an update")
	}
	return c.Changed.root
}

// changedColumns is changed for some columns of the target alone.
func (c *checker) changedColumns(arguments []*syntax.Node) *node {
	c.changed()
	values := make([]*Expr, len(c.NewValues))
	for _, argument := range arguments {
		path := argument.Path
		if len(path) == 2 {
			if _, isSide := sideNamed(path[0].Name); isSide {
				path = path[1:]
			}
		}
		if argument.Kind != syntax.Name || len(path) != 1 {
			c.fail(argument.Span, "changed takes the names of whole columns")
		}
		column := c.index(Target, path[0].Name)
		if column < 0 {
			c.unknownColumn(path, c.knownNames(Target), "")
		}
		values[column] = c.NewValues[column]
		if values[column] == nil {
			c.fail(argument.Span, "the source has no value for this column, so it cannot change")
		}
	}
	return c.anyDistinct(values)
}

// The functions of these names read columns that the source adds when an expression calls one.
const (
	SourceFileColumn = "source_file()"
	SourceLineColumn = "source_line()"
)

func (c *checker) location(column string) *node {
	index := c.index(Source, column)
	if index < 0 {
		c.fail(c.at, "%s has a meaning only where there is a source row", column)
	}
	return columnNode(c.Scope, Source, index)
}

func sideNamed(name string) (Side, bool) {
	if strings.EqualFold(name, "source") {
		return Source, true
	}
	return Target, strings.EqualFold(name, "target")
}

func (c *checker) knownNames(sides ...Side) []string {
	var known []string
	seen := map[string]bool{}
	for _, side := range sides {
		for i := 0; c.schema(side) != nil && i < c.schema(side).NumFields(); i++ {
			if name := c.schema(side).Field(i).Name; !seen[name] {
				known, seen[name] = append(known, name), true
			}
		}
	}
	return known
}

// index returns the position of a column in a side, or -1.
func (c *checker) index(side Side, name string) int {
	schema := c.schema(side)
	if schema == nil {
		return -1
	}
	if exact := schema.FieldIndices(name); len(exact) > 0 {
		return exact[0]
	}
	return names.Find(names.Of(schema.Fields()), name)
}

func (c *checker) field(side Side, name string) arrow.Field {
	return c.schema(side).Field(c.index(side, name))
}

// holders returns the sides that have a column.
func (c *checker) holders(name string) []Side {
	return slices.DeleteFunc([]Side{Source, Target}, func(side Side) bool { return c.index(side, name) < 0 })
}

func (c *checker) unknownColumn(path []syntax.Part, known []string, where string) {
	parts := make([]string, len(path))
	for i, part := range path {
		parts[i] = part.Name
	}
	first, dotted := path[0], strings.Join(parts, ".")
	hint := names.Hint(known, first.Name)
	_, isNear := names.Nearest(known, first.Name)
	written := strings.ToLower(c.text[first.From:])
	odd := slices.IndexFunc(known, func(name string) bool {
		return len(name) > len(first.Name) && strings.HasPrefix(written, strings.ToLower(name))
	})
	switch {
	case names.Find(known, dotted) >= 0:
		hint = "the column " + syntax.QuoteName(dotted) + " needs its quotes"
	case odd >= 0:
		hint = "the column " + syntax.QuoteName(known[odd]) + " needs its quotes"
	case len(path) > 1 && where == "" && !isNear && c.schema(Source) != nil && c.schema(Target) != nil:
		hint = "the two sides are called source and target"
	case first.Quoted && !isNear && where == "":
		hint = "text goes in single quotes"
	}
	c.fail(first.Span, "no column %q%s; %s", syntax.Shorten(first.Name), where, hint)
}

// column resolves a path within one side.
func (c *checker) column(side Side, path []syntax.Part) *node {
	if c.schema(side) == nil {
		c.fail(c.at, "there is no %s row here", side)
	}
	index := c.index(side, path[0].Name)
	if index < 0 {
		c.unknownColumn(path, c.knownNames(side), " in the "+side.String())
	}
	if side == Source && c.Readable != nil && c.unreadable == nil {
		c.unreadable = c.Readable(index)
	}
	n := columnNode(c.Scope, side, index)
	for _, part := range path[1:] {
		if isUnknown(n.typ) { // a source in which the struct is null in every row
			return c.literal(arrow.Null, nil)
		}
		parent, ok := n.typ.(*arrow.StructType)
		if !ok || value.IsVariant(parent) {
			c.fail(part.Span, "%s is %s, which has no fields", n.text, cast.TypeName(n.typ))
		}
		known := names.Of(parent.Fields())
		index = names.Find(known, part.Name)
		if index < 0 {
			c.fail(part.Span, "%s has no field %q; %s", n.text, syntax.Shorten(part.Name), names.Hint(known, part.Name))
		}
		n = n.field(index)
	}
	return n
}

func columnNode(scope Scope, side Side, index int) *node {
	field := scope.schema(side).Field(index)
	leaf := &node{
		op: OpColumn, typ: field.Type, size: 1, text: side.String() + "." + syntax.QuoteName(field.Name),
		column: &columnRef{side: side, index: []int{index}, path: []string{field.Name}},
	}
	return leaf.withLogical(scope.Logical(side, index))
}

// field returns a field of a struct column.
func (n *node) field(index int) *node {
	field, parent := n.typ.(*arrow.StructType).Field(index), n.column
	leaf := &node{
		op: OpColumn, typ: field.Type, size: 1, text: n.text + "." + syntax.QuoteName(field.Name),
		column: &columnRef{
			side:  parent.side,
			index: append(slices.Clip(parent.index), index),
			path:  append(slices.Clip(parent.path), field.Name),
		},
	}
	return leaf.withLogical(cast.FieldOf(n.logical, field.Name))
}

// IsBareFunction reports whether a name that no column has calls a function, without parentheses.
func IsBareFunction(name string) bool {
	word := strings.ToLower(name)
	return word == "changed" || word == "current_date" || word == "current_timestamp"
}
