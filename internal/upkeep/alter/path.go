package alter

import (
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// place is a column or a part of one, in a draft.
type place struct {
	path         string
	column, part *schema.Type
	// member, and the struct that is its parent, are nil for the element of a list and the key or value of a map.
	member *schema.Member
	parent *schema.Type
	// nullable is nil for the key of a map.
	nullable *bool
	// isRepeated is set inside a list or a map.
	isRepeated bool
}

// splitPath reads a dotted path. What SQL would not take for one, such as a name with a space, is a single name.
func splitPath(text string) []string {
	parts, err := syntax.ParsePath(text)
	if err != nil {
		return []string{text}
	}
	return partNames(parts)
}

func partNames(parts []syntax.Part) []string {
	path := make([]string, len(parts))
	for i, part := range parts {
		path[i] = part.Name
	}
	return path
}

// find returns the place that the user wrote. A column whose own name has a dot comes before a field.
func (d *draft) find(flag, text string) (place, error) {
	if d.columns.Member(text) != nil {
		return d.walk(flag, []string{text})
	}
	return d.walk(flag, splitPath(text))
}

// findMember is find for a column or the field of a struct.
func (d *draft) findMember(flag, text string) (place, error) {
	at, err := d.find(flag, text)
	if err == nil && at.member == nil {
		err = errs.Usage.Errorf("%s: %q is a part of a list or a map; name a column or a struct's field", flag, text)
	}
	return at, err
}

func (d *draft) walk(flag string, path []string) (place, error) {
	at := place{part: d.columns}
	for _, name := range path {
		next, found := at.child(name)
		switch {
		case !found && at.column == nil:
			return at, errs.Usage.Errorf("%s: the dataset has no column %q; %s", flag, name,
				names.Hint(d.columns.Names(), name))
		case !found:
			return at, errs.Usage.Errorf("%s: %q has no field %q%s", flag, at.path, name, at.hint(name))
		case at.part.UserDefined != nil, next.part.UserDefined != nil && flag == "--type":
			return at, errs.Unsupported.Errorf("%s: %q has a user-defined type, which cannot change", flag, path[0])
		}
		next.path, next.column = schema.Dotted(at.path, name), at.column
		if next.column == nil {
			next.column = next.part
		}
		at = next
	}
	return at, nil
}

// child takes one step. The fields of a list of structs may be named with or without "element" before them.
func (at place) child(name string) (next place, found bool) {
	t := at.part
	switch word := strings.ToLower(name); {
	case t.Kind == schema.List && word == "element", t.Kind == schema.Map && word == "value":
		return place{part: t.Element, nullable: &t.ContainsNull, isRepeated: true}, true
	case t.Kind == schema.Map && word == "key":
		return place{part: t.Key, isRepeated: true}, true
	}
	parent := elementOf(t)
	member := parent.Member(name)
	if member == nil {
		return place{}, false
	}
	return place{
		part: member.Type, member: member, parent: parent, nullable: &member.Nullable,
		isRepeated: at.isRepeated || parent != t,
	}, true
}

func (at place) hint(name string) string {
	known := elementOf(at.part).Names()
	switch at.part.Kind {
	case schema.Primitive:
		return ""
	case schema.List:
		known = append(known, "element")
	case schema.Map:
		known = []string{"key", "value"}
	}
	return "; " + names.Hint(known, name)
}

// elementOf looks through any lists.
func elementOf(t *schema.Type) *schema.Type {
	for t.Kind == schema.List {
		t = t.Element
	}
	return t
}
