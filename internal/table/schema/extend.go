package schema

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

// FromArrow returns the schema of a new table, all nullable. stored has the stored types, and declared, for each
// column, the type that the source gave it (or nil), which is remembered if it differs. The null type becomes text.
// Names that a table cannot hold apart are errs.Data.
func FromArrow(stored *arrow.Schema, declared []arrow.DataType) (*Schema, error) {
	if stored.NumFields() == 0 {
		return nil, errs.Data.Errorf("a dataset needs at least one column")
	}
	empty := &Schema{root: &Type{Kind: Struct}, mapping: MappingNone}
	created, _, err := empty.Extend(stored, declared, 0)
	return created, err
}

// Missing returns the dotted paths of the columns and struct fields, at any depth, that the schema lacks.
func (s *Schema) Missing(stored *arrow.Schema) []string {
	var g grower
	g.growStruct(s.root, stored.Fields(), "")
	return g.added
}

// Extend returns the schema with those columns and fields added, each at the end of its parent. With column
// mapping they get ids from maxColumnID+1 on, and the new highest id is returned.
func (s *Schema) Extend(stored *arrow.Schema, declared []arrow.DataType, maxColumnID int64) (*Schema, int64, error) {
	g := grower{mapped: s.mapping == MappingName || s.mapping == MappingID, lastID: maxColumnID}
	if g.mapped {
		g.lastID = max(maxColumnID, s.root.highestID())
	}
	root := g.growStruct(s.root, stored.Fields(), "")
	if g.err != nil {
		return nil, 0, g.err
	}
	for i := range root.Members {
		column := &root.Members[i]
		at := stored.FieldIndices(column.Name)
		if len(at) == 0 || at[0] >= len(declared) || declared[at[0]] == nil {
			continue
		}
		if err := s.remember(column, i, declared[at[0]], stored.Field(at[0]).Type); err != nil {
			return nil, 0, errs.Location{Column: column.Name}.Wrap(err)
		}
	}
	if s.mapping == MappingFieldID {
		numbered, lastID := Numbered(root, maxColumnID)
		return numbered, lastID, nil
	}
	extended := New(root, s.mapping)
	if len(s.root.Members) == 0 { // the format of a new table is not known yet
		return extended, g.lastID, nil
	}
	return extended, g.lastID, extended.CheckTimestamps()
}

// CheckTimestamps refuses nanoseconds, unless the schema is of MappingFieldID.
func (s *Schema) CheckTimestamps() error {
	for _, column := range s.root.Members {
		if s.mapping != MappingFieldID && column.Type.holds((*Type).hasNanos) {
			return errs.Unsupported.Errorf("column %q has nanoseconds, which only tables of --table-format iceberg-v3 "+
				"can store; choose the type timestamp or timestamp_ntz", column.Name)
		}
	}
	return nil
}

// remember notes the declared type of a new column, or what it says of the new fields of an old one.
func (s *Schema) remember(column *Member, position int, declared, stored arrow.DataType) error {
	if position < len(s.root.Members) {
		logical, err := cast.Logical(declared)
		if err != nil || cast.IsPlain(logical) || column.Type == s.root.Members[position].Type {
			return nil
		}
		declared = cast.Completed(s.Declared(position), logical)
	}
	if _, err := cast.StoredType(declared); err != nil {
		return errs.Data.Errorf("%w; round it with --derive and a cast, or keep it as text with --column-type", err)
	}
	if !arrow.TypeEqual(declared, stored) && !value.IsVariant(stored) {
		column.Declared = cast.MarshalType(declared)
	}
	return nil
}

// grower copies a type while it adds fields to it.
type grower struct {
	mapped bool
	lastID int64
	added  []string
	err    error
}

func (g *grower) fail(format string, args ...any) {
	if g.err == nil {
		g.err = errs.Data.Errorf(format, args...)
	}
}

func (g *grower) grow(old *Type, wanted arrow.DataType, path string) *Type {
	grown, added := old, len(g.added)
	switch wanted := wanted.(type) {
	case *arrow.StructType:
		if old.Kind == Struct && !value.IsVariant(wanted) {
			grown = g.growStruct(old, wanted.Fields(), path)
		}
	case *arrow.MapType:
		if old.Kind == Map {
			key, element := g.grow(old.Key, wanted.KeyType(), path), g.grow(old.Element, wanted.ItemType(), path)
			grown = new(*old)
			grown.Key, grown.Element = key, element
		}
	case *arrow.ListType:
		if old.Kind == List {
			grown = new(*old)
			grown.Element = g.grow(old.Element, wanted.Elem(), path)
		}
	}
	if len(g.added) == added {
		return old
	}
	if old.UserDefined != nil {
		g.fail("column %q has a user-defined type, which cannot take the field %q", path, g.added[added])
	}
	return grown
}

func (g *grower) growStruct(old *Type, wanted []arrow.Field, parent string) *Type {
	grown := &Type{Kind: Struct, Members: slices.Clone(old.Members)}
	position := make(map[string]int, len(old.Members))
	for i, field := range old.Members {
		position[strings.ToLower(field.Name)] = i
	}
	for _, field := range wanted {
		path, folded := Dotted(parent, field.Name), strings.ToLower(field.Name)
		switch i, known := position[folded]; {
		case !known:
			position[folded] = len(grown.Members)
			outer := g.added // what lies inside a new field is not listed apart
			grown.Members = append(grown.Members, g.newMember(field, path))
			g.added = append(outer, path)
		case i < len(old.Members):
			grown.Members[i].Type = g.grow(grown.Members[i].Type, field.Type, path)
		default:
			g.fail("columns %q and %q cannot both be stored, because a dataset ignores case in names; "+
				"use --rename or --exclude",
				Dotted(parent, grown.Members[i].Name), path)
		}
	}
	return grown
}

func (g *grower) newMember(field arrow.Field, path string) Member {
	if field.Name == "" {
		g.fail("a column or struct field without a name cannot be stored; name it with --rename")
	}
	created := Member{Name: field.Name, Nullable: true}
	if g.mapped {
		g.lastID++
		created.ID, created.PhysicalName = g.lastID, "col-"+uuid.NewString()
	}
	created.Type = g.newType(field.Type, path)
	return created
}

func (g *grower) newType(stored arrow.DataType, path string) *Type {
	switch stored := stored.(type) {
	case *arrow.StructType:
		if value.IsVariant(stored) {
			break
		}
		if stored.NumFields() == 0 {
			g.fail("column %q is a struct without fields, which Parquet cannot store; leave it out with --exclude",
				path)
		}
		return g.growStruct(&Type{}, stored.Fields(), path)
	case *arrow.MapType:
		return &Type{Kind: Map, Key: g.newType(stored.KeyType(), path), Element: g.newType(stored.ItemType(), path),
			ContainsNull: true}
	case *arrow.ListType:
		return &Type{Kind: List, Element: g.newType(stored.Elem(), path), ContainsNull: true}
	case *arrow.NullType:
		return &Type{Stored: arrow.BinaryTypes.String}
	}
	if !isStoredPrimitive(stored) {
		g.fail("column %q has the type %s, which a dataset cannot store", path, stored)
	}
	return &Type{Stored: stored}
}
