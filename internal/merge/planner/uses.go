package planner

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/source"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/plan"
)

// destinations knows the types of the columns that --derive and set write.
type destinations struct {
	// table is nil if it is new. forced is --column-type.
	table  *schema.Schema
	forced map[string]string
	source *source.Source
}

func (d destinations) columns() *arrow.Schema {
	if d.table == nil {
		return nil
	}
	return d.table.Arrow()
}

// derived returns the type that a derived column must get, if any: the table's, or else that of --column-type. For a
// column that the source has, that flag says how it is read instead.
func (d destinations) derived(name string) (to source.Destination) {
	for column, typeName := range d.forced {
		if strings.EqualFold(column, name) && !d.source.HasColumn(name) {
			declared, _ := parse.DeclaredType(typeName) // opening the source has checked it
			to.Type = cast.LogicalOfNamed(declared)
			to.Forced = true
		}
	}
	if i := findColumn(d.columns(), name); i >= 0 {
		to.Type, to.Forced = d.table.Logical(i), arrow.TypeEqual(to.Type, d.columns().Field(i).Type)
	}
	return to
}

// set returns the type of the column or field that a "set" names, if the table has it.
func (d destinations) set(name string) (to source.Destination) {
	path, err := expr.Locate(name, expr.Scope{Target: d.columns()})
	if err != nil {
		return to
	}
	to.Type = d.table.Logical(path[0])
	for _, field := range path[1:] {
		to.Type = to.Type.(*arrow.StructType).Field(field).Type
	}
	return to
}

// ofDerived returns where the value of each --derive goes. An excluded column that is only a step on the way to
// columns of one type goes where they do.
func (d destinations) ofDerived(r plan.Request) []source.Destination {
	all := make([]source.Destination, len(r.Derive))
	var later uses
	later.addClauses(r, d)
	for i, derive := range slices.Backward(r.Derive) {
		name := derivedName(derive)
		all[i] = d.derived(name)
		if all[i].Type == nil && names.Find(r.Exclude, name) >= 0 {
			all[i] = later.soleDestination(name)
		}
		later.add(derive.Value, all[i])
	}
	return all
}

// noteUses tells a binding how the expressions of a request use the source. An expression that does not parse is
// passed over; compiling it reports that.
func noteUses(binding *source.Binding, r plan.Request, into destinations) {
	u := uses{typing: slices.Clone(r.DedupeBy)}
	for step, to := range into.ofDerived(r) {
		derive, first := r.Derive[step], len(u.all)
		u.add(derive.Value, to)
		for i := first; i < len(u.all) && to.Type == nil; i++ {
			u.typing = append(u.typing, u.all[i].Path[0])
		}
		u.derived = append(u.derived, derivedName(derive))
	}
	u.addClauses(r, into)
	for _, check := range r.Check {
		u.add(check, source.Destination{})
	}
	binding.Locations = u.locations || callsLocation(r.SourceWhere)
	neverStored := slices.Concat(r.Exclude, u.derived)
	for _, one := range u.all {
		if (into.table == nil || r.NewColumns == plan.NewColumnsAdd) && names.Find(neverStored, one.Path[0]) < 0 {
			continue // it may be added to the table as it is
		}
		if one.asText &&
			!slices.ContainsFunc(u.all, func(other use) bool { return !other.asText && other.covers(one) }) {
			binding.Verbatim = append(binding.Verbatim, one.Path)
		}
		if one.Type != nil && !slices.ContainsFunc(u.all, one.conflictsWith) {
			binding.Destinations = append(binding.Destinations, one.Destination)
		}
		if names.Find(u.typing, one.Path[0]) < 0 {
			binding.Operands = append(binding.Operands, one.Path[0])
		}
	}
}

func callsLocation(expression string) bool {
	var u uses
	u.add(expression, source.Destination{})
	return u.locations
}

// use is one place where an expression reads the source. Type is nil unless the value goes straight to a column.
type use struct {
	source.Destination
	asText bool
}

func (u use) covers(other use) bool {
	return len(u.Path) <= len(other.Path) && slices.EqualFunc(u.Path, other.Path[:len(u.Path)], strings.EqualFold)
}

func (u use) conflictsWith(other use) bool {
	return u.covers(other) != other.covers(u) || u.covers(other) && !arrow.TypeEqual(u.Type, other.Type)
}

// uses is the paths into the source that expressions read.
type uses struct {
	all []use
	// typing are the columns whose types matter even if they have only nulls.
	typing []string
	// derived are the names that no longer stand for a column as it was read.
	derived []string
	// locations says that source_file() or source_line() is called.
	locations bool
}

// addClauses adds the uses that come after every --derive.
func (u *uses) addClauses(r plan.Request, into destinations) {
	for _, c := range slices.Concat(r.WhenMatched, r.WhenNotMatched) {
		u.add(c.If, source.Destination{})
		for _, set := range c.Set {
			u.add(set.Value, into.set(set.Column))
		}
	}
	for _, name := range r.DedupeBy {
		u.note(use{Destination: source.Destination{Path: []string{name}}})
	}
}

// soleDestination returns the type that every use sends the whole of a column to, if there is one.
func (u *uses) soleDestination(column string) (to source.Destination) {
	for _, one := range u.all {
		switch {
		case !strings.EqualFold(one.Path[0], column):
		case len(one.Path) > 1, one.Type == nil, to.Type != nil && !arrow.TypeEqual(to.Type, one.Type):
			return source.Destination{}
		default:
			to = one.Destination
		}
	}
	return to
}

func (u *uses) add(expression string, to source.Destination) {
	if tree, err := syntax.Parse(expression, false); err == nil {
		u.walk(tree, use{to, to.Type != nil && cast.Carrier(to.Type).ID() == arrow.STRING})
	}
}

func (u *uses) walk(n *syntax.Node, how use) {
	call := n.Text + "()"
	if n.Kind == syntax.Call && (call == expr.SourceFileColumn || call == expr.SourceLineColumn) {
		u.locations = true
	}
	if n.Kind == syntax.Name {
		path := make([]string, len(n.Path))
		for i, part := range n.Path {
			path[i] = part.Name
		}
		if len(path) > 1 && strings.EqualFold(path[0], "source") {
			path = path[1:]
		}
		how.Path = path
		u.note(how)
	}
	for i, argument := range n.Args {
		if n.Text != "is null" || argument.Kind != syntax.Name {
			u.walk(argument, how.ofArgument(n, i))
		}
	}
}

func (u *uses) note(one use) {
	if names.Find(u.derived, one.Path[0]) < 0 {
		u.all = append(u.all, one)
	}
}

// ofArgument returns how an argument is used, given how its function is.
func (u use) ofArgument(n *syntax.Node, argument int) (inner use) {
	inner.asText = takesText(n, argument) || u.asText && passesOn(n, argument)
	isNumber := func(arg *syntax.Node) bool { return arg.Kind == syntax.Number }
	switch {
	case n.Kind == syntax.Cast, n.Kind == syntax.TryCast:
		if to, err := parse.Type(n.Text); err == nil && cast.Holds(to, arrow.MAP) { // inference never gives a map
			inner.Type = to
		}
	case n.Kind == syntax.Call && n.Text == "get_json_object" && argument == 0:
		inner.Type = arrow.BinaryTypes.String
	case u.Type == nil || !passesOn(n, argument) || n.Text == "nullif":
	case !slices.ContainsFunc(n.Args, isNumber) || arrow.IsFloating(u.Type.ID()) || arrow.IsDecimal(u.Type.ID()):
		inner.Destination = u.Destination
	}
	return inner
}

func takesText(n *syntax.Node, argument int) bool {
	switch n.Text {
	case "||", "concat", "concat_ws", "replace", "lower", "upper", "trim", "ltrim", "rtrim", "length",
		"like", "ilike", "rlike", "startswith", "endswith", "contains":
		return true
	case "substring", "left", "right", "lpad", "rpad", "split_part", "regexp_extract", "regexp_replace",
		"md5", "sha2", "unhex", "base64", "unbase64":
		return argument == 0
	case "to_date", "to_timestamp":
		return argument == 0 && len(n.Args) == 2
	}
	return false
}

// passesOn reports whether an argument may become the result.
func passesOn(n *syntax.Node, argument int) bool {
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
