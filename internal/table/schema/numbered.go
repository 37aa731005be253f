package schema

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
)

// Numbered returns a schema of MappingFieldID, and its highest id. The members, elements and keys that have no id get
// one from lastID+1 on, those of a struct before their children. They also get the types that such a table has: no
// integers of less than 32 bits, and times, UUIDs and fixed widths as they were declared.
func Numbered(root *Type, lastID int64) (*Schema, int64) {
	n := numberer{max(lastID, root.highestID())}
	root = n.number(root, nil, false)
	return New(root, MappingFieldID), n.lastID
}

// Fitted returns the type of a new member as Numbered makes it, but without ids.
func Fitted(t *Type, declared arrow.DataType) *Type {
	fitted := new(numberer).number(t, declared, true)
	fitted.ClearIDs()
	return fitted
}

// ClearIDs takes the ids from all that is inside a type of a draft, so that Numbered gives it new ones.
func (t *Type) ClearIDs() {
	t.Walk(func(n *Type) {
		n.KeyID, n.ElementID = 0, 0
		for i := range n.Members {
			n.Members[i].ID = 0
		}
	})
}

type numberer struct{ lastID int64 }

func (n *numberer) give(id *int64) {
	if *id == 0 {
		n.lastID++
		*id = n.lastID
	}
}

// number copies a type. declared may be nil.
func (n *numberer) number(old *Type, declared arrow.DataType, isNew bool) *Type {
	t := *old
	declared = cast.Unencoded(declared)
	switch t.Kind {
	case Struct:
		t.Members = slices.Clone(t.Members)
		for i := range t.Members {
			n.give(&t.Members[i].ID)
		}
		for i, member := range old.Members {
			t.Members[i].Type = n.number(member.Type, member.declaredIn(declared), member.ID == 0)
		}
	case List:
		n.give(&t.ElementID)
		t.Element = n.number(t.Element, cast.ElementOf(declared), isNew)
	case Map:
		n.give(&t.KeyID)
		n.give(&t.ElementID)
		t.Key = n.number(t.Key, cast.FieldOf(cast.ElementOf(declared), "key"), isNew)
		t.Element = n.number(t.Element, cast.FieldOf(cast.ElementOf(declared), "value"), isNew)
	default:
		if isNew && t.InFile == nil {
			return PrimitiveOf(fileTypeFor(t.Stored, declared))
		}
	}
	return &t
}

// declaredIn returns the type that the member was created from, or nil. parent is that of its struct.
func (m Member) declaredIn(parent arrow.DataType) arrow.DataType {
	if m.Declared != "" {
		if declared, err := cast.UnmarshalField(m.Declared); err == nil {
			return cast.WithUUIDs(declared)
		}
	}
	return cast.FieldOf(parent, m.Name)
}

func fileTypeFor(stored, declared arrow.DataType) arrow.DataType {
	switch {
	case stored.ID() == arrow.INT8, stored.ID() == arrow.INT16:
		return arrow.PrimitiveTypes.Int32
	case declared == nil:
	case stored.ID() == arrow.STRING && (declared.ID() == arrow.TIME32 || declared.ID() == arrow.TIME64):
		return arrow.FixedWidthTypes.Time64us
	case stored.ID() == arrow.BINARY && value.IsUUID(declared):
		return value.UUID
	case stored.ID() == arrow.BINARY && declared.ID() == arrow.FIXED_SIZE_BINARY:
		return declared
	}
	return stored
}

func (t *Type) highestID() (highest int64) {
	t.Walk(func(n *Type) {
		highest = max(highest, n.KeyID, n.ElementID)
		for _, member := range n.Members {
			highest = max(highest, member.ID)
		}
	})
	return highest
}
