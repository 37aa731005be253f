package schema

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
)

// Draft returns a copy of the columns that may be changed. Each of its members has its present name in Was.
func (s *Schema) Draft() *Type { return s.root.draft() }

func (t *Type) draft() *Type {
	if t == nil {
		return nil
	}
	copied := *t
	copied.Key, copied.Element, copied.Members = t.Key.draft(), t.Element.draft(), slices.Clone(t.Members)
	for i := range copied.Members {
		member := &copied.Members[i]
		member.Was, member.Type = member.Name, member.Type.draft()
	}
	return &copied
}

// NewMember returns a nullable member of a type that a user named. It has no id or physical name yet.
func NewMember(name string, declared arrow.DataType) (Member, error) {
	stored := cast.Carrier(declared)
	alone, err := FromArrow(arrow.NewSchema([]arrow.Field{{Name: name, Type: stored}}, nil), []arrow.DataType{declared})
	if err != nil {
		return Member{}, err
	}
	return alone.root.Members[0], nil
}

// Names returns the names of the members of a struct.
func (t *Type) Names() []string {
	list := make([]string, len(t.Members))
	for i, member := range t.Members {
		list[i] = member.Name
	}
	return list
}

// Member returns the member of a name, exactly or else ignoring case, or nil.
func (t *Type) Member(name string) *Member {
	if i := names.Find(t.Names(), name); i >= 0 {
		return &t.Members[i]
	}
	return nil
}

// Successor returns the member of a draft that had a name, or nil if it was dropped.
func (t *Type) Successor(was string) *Member {
	if i := slices.IndexFunc(t.Members, func(m Member) bool { return m.Was == was }); i >= 0 {
		return &t.Members[i]
	}
	return nil
}

// Follow returns the path in a draft of the field that had a path before, or nil if it was dropped. The path is
// left as it is from the first name on that was no field.
func Follow(before, draft *Type, path []string) []string {
	followed := slices.Clone(path)
	for i, name := range path {
		for before.Kind == List {
			before, draft = before.Element, draft.Element
		}
		old := before.Member(name)
		if old == nil {
			break
		}
		next := draft.Successor(old.Name)
		if next == nil {
			return nil
		}
		if next.Name != old.Name {
			followed[i] = next.Name
		}
		before, draft = old.Type, next.Type
	}
	return followed
}

// Difference is what a draft changes in how values are stored.
type Difference struct {
	// Renamed and Dropped have dotted paths.
	Renamed, Dropped []string
	Retyped          []TypeChange
	// ReusesNames is set if a name has passed from one member to another.
	ReusesNames bool
}

// TypeChange is a primitive that has another type in a draft. From and To are types in the files.
type TypeChange struct {
	From, To arrow.DataType
	// Member is the nearest one around the primitive, in the draft, and Path is the dotted path of that.
	Member *Member
	Path   string
	// Inside leads from the member to the primitive, in the words "element", "key" and "value".
	Inside []string
}

// Compare returns how a draft differs from the type that it was copied from.
func Compare(before, draft *Type) (d Difference) {
	d.compare(before, draft, TypeChange{})
	return d
}

func (d *Difference) compare(before, draft *Type, at TypeChange) {
	inside := func(part string) TypeChange {
		return TypeChange{Member: at.Member, Path: at.Path, Inside: append(slices.Clip(at.Inside), part)}
	}
	switch before.Kind {
	case List:
		d.compare(before.Element, draft.Element, inside("element"))
	case Map:
		d.compare(before.Key, draft.Key, inside("key"))
		d.compare(before.Element, draft.Element, inside("value"))
	case Struct:
		d.compareMembers(before, draft, at.Path)
	default:
		if !arrow.TypeEqual(before.FileType(), draft.FileType()) {
			at.From, at.To = before.FileType(), draft.FileType()
			d.Retyped = append(d.Retyped, at)
		}
	}
}

func (d *Difference) compareMembers(before, draft *Type, parent string) {
	for _, old := range before.Members {
		next := draft.Successor(old.Name)
		if heir := draft.Member(old.Name); heir != nil && heir != next {
			d.ReusesNames = true
		}
		if next == nil {
			d.Dropped = append(d.Dropped, Dotted(parent, old.Name))
			continue
		}
		if next.Name != old.Name {
			d.Renamed = append(d.Renamed, Dotted(parent, old.Name))
		}
		d.compare(old.Type, next.Type, TypeChange{Member: next, Path: Dotted(parent, next.Name)})
	}
}
