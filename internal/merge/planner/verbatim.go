package planner

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/plan"
)

// verbatimPaths returns the source columns and fields that a request only ever passes to text functions or copies
// into text columns of the table, which are nil if it is new. An expression that does not parse is passed over; compiling it reports that.
func verbatimPaths(r plan.Request, columns *arrow.Schema) [][]string {
	var u uses
	for _, derive := range r.Derive {
		name := derivedName(derive)
		column := findColumn(columns, name)
		u.add(derive.Value, column >= 0 && columns.Field(column).Type.ID() == arrow.STRING)
		u.derived = append(u.derived, name)
	}
	for _, c := range slices.Concat(r.WhenMatched, r.WhenNotMatched) {
		u.add(c.If, false)
		for _, set := range c.Set {
			u.add(set.Value, columns != nil && isText(set.Column, columns))
		}
	}
	for _, name := range r.DedupeBy {
		u.note([]string{name}, false)
	}
	neverStored := slices.Concat(r.Exclude, u.derived)
	return slices.DeleteFunc(u.asText, func(path []string) bool {
		mayBeAdded := (columns == nil || r.NewColumns == plan.NewColumnsAdd) && names.Find(neverStored, path[0]) < 0
		return mayBeAdded || slices.ContainsFunc(u.otherwise, func(other []string) bool {
			return len(other) <= len(path) && slices.EqualFunc(other, path[:len(other)], strings.EqualFold)
		})
	})
}

// isText reports whether the column or field that a "set" names holds text.
func isText(name string, columns *arrow.Schema) bool {
	path, err := expr.Locate(name, expr.Scope{Target: columns})
	if err != nil {
		return false
	}
	dataType := columns.Field(path[0]).Type
	for _, field := range path[1:] {
		dataType = dataType.(*arrow.StructType).Field(field).Type
	}
	return dataType.ID() == arrow.STRING
}

// uses is the paths into the source that expressions read.
type uses struct {
	asText, otherwise [][]string
	// derived are the names that no longer stand for a column as it was read.
	derived []string
}

func (u *uses) add(expression string, asText bool) {
	if tree, err := syntax.Parse(expression, false); err == nil {
		u.walk(tree, asText)
	}
}

func (u *uses) walk(n *syntax.Node, asText bool) {
	if n.Kind == syntax.Name {
		path := make([]string, len(n.Path))
		for i, part := range n.Path {
			path[i] = part.Name
		}
		if len(path) > 1 && strings.EqualFold(path[0], "source") {
			path = path[1:]
		}
		u.note(path, asText)
	}
	for i, argument := range n.Args {
		if n.Text != "is null" || argument.Kind != syntax.Name {
			u.walk(argument, takesText(n, i) || asText && passesTextOn(n, i))
		}
	}
}

func (u *uses) note(path []string, asText bool) {
	switch {
	case names.Find(u.derived, path[0]) >= 0:
	case asText:
		u.asText = append(u.asText, path)
	default:
		u.otherwise = append(u.otherwise, path)
	}
}

func takesText(n *syntax.Node, argument int) bool {
	switch n.Text {
	case "||", "concat", "concat_ws", "replace", "lower", "upper", "trim", "ltrim", "rtrim", "length",
		"like", "ilike", "rlike", "startswith", "endswith", "contains":
		return true
	case "substring", "left", "right":
		return argument == 0
	}
	return false
}

// passesTextOn reports whether an argument may become the result.
func passesTextOn(n *syntax.Node, argument int) bool {
	isLast := argument == len(n.Args)-1
	switch n.Text {
	case "coalesce", "ifnull", "nvl":
		return true
	case "nullif":
		return argument == 0 && n.Args[len(n.Args)-1].Kind == syntax.Text
	case "if":
		return argument > 0
	case "case":
		return argument%2 == 1 || isLast
	case "case of":
		return argument > 0 && argument%2 == 0 || isLast
	}
	return false
}
