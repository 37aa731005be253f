package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"mergeinsert/internal/column/cast"
	"mergeinsert/pkg/errs"
)

// FromArrow returns the schema of a new table, all nullable. stored has the stored types, and declared, for each
// column, the type that the source gave it (or nil), which is remembered if it differs. The null type becomes text.
// Names that Delta cannot hold apart are errs.Data.
func FromArrow(stored *arrow.Schema, declared []arrow.DataType) (*Schema, error) {
	if stored.NumFields() == 0 {
		return nil, errs.Data.Errorf("a dataset needs at least one column")
	}
	empty := &Schema{root: &node{kind: "struct"}, mapping: MappingNone}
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
	g := grower{mapped: s.mapping != MappingNone, lastID: maxColumnID}
	if g.mapped {
		g.lastID = max(maxColumnID, s.highestID())
	}
	root := g.growStruct(s.root, stored.Fields(), "")
	if g.err != nil {
		return nil, 0, g.err
	}
	for i := range root.fields {
		column := &root.fields[i]
		at := stored.FieldIndices(column.Name)
		if len(at) == 0 || at[0] >= len(declared) || declared[at[0]] == nil {
			continue
		}
		if err := s.remember(column, i, declared[at[0]], stored.Field(at[0]).Type); err != nil {
			return nil, 0, errs.Location{Column: column.Name}.Wrap(err)
		}
	}
	text, err := json.Marshal(root)
	if err != nil {
		return nil, 0, err
	}
	extended, err := Parse(string(text), s.mapping)
	return extended, g.lastID, err
}

// remember notes the declared type of a new column, or what it says of the new fields of an old one.
func (s *Schema) remember(column *member, position int, declared, stored arrow.DataType) error {
	if position < len(s.root.fields) {
		logical, err := cast.Logical(declared)
		if err != nil || cast.IsPlain(logical) || column.Type == s.root.fields[position].Type {
			return nil
		}
		declared = cast.Completed(s.Declared(position), logical)
	}
	if _, err := cast.StoredType(declared); err != nil {
		return errs.Data.Errorf("%w; round it with --derive and a cast, or keep it as text with --column-type", err)
	}
	if !arrow.TypeEqual(declared, stored) {
		noted := map[string]any{}
		maps.Copy(noted, column.Metadata)
		noted[declaredKey], column.Metadata = cast.MarshalType(declared), noted
	}
	return nil
}

func (s *Schema) highestID() (highest int64) {
	s.root.walk(func(n *node) {
		for _, field := range n.fields {
			id, _ := strconv.ParseInt(field.columnID(), 10, 64)
			highest = max(highest, id)
		}
	})
	return highest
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

func (g *grower) grow(old *node, wanted arrow.DataType, path string) *node {
	grown, added := old, len(g.added)
	switch wanted := wanted.(type) {
	case *arrow.StructType:
		if old.kind == "struct" {
			grown = g.growStruct(old, wanted.Fields(), path)
		}
	case *arrow.MapType:
		if old.kind == "map" {
			key, element := g.grow(old.key, wanted.KeyType(), path), g.grow(old.element, wanted.ItemType(), path)
			grown = &node{kind: old.kind, key: key, element: element, containsNull: old.containsNull}
		}
	case *arrow.ListType:
		if old.kind == "array" {
			grown = &node{kind: old.kind, element: g.grow(old.element, wanted.Elem(), path),
				containsNull: old.containsNull}
		}
	}
	if len(g.added) == added {
		return old
	}
	if old.udt != nil {
		g.fail("column %q has a user-defined type, which cannot take the field %q", path, g.added[added])
	}
	return grown
}

func (g *grower) growStruct(old *node, wanted []arrow.Field, parent string) *node {
	grown := &node{kind: "struct", fields: slices.Clone(old.fields)}
	position := make(map[string]int, len(old.fields))
	for i, field := range old.fields {
		position[strings.ToLower(field.Name)] = i
	}
	for _, field := range wanted {
		path, folded := join(parent, field.Name), strings.ToLower(field.Name)
		switch i, known := position[folded]; {
		case !known:
			position[folded] = len(grown.fields)
			outer := g.added // what lies inside a new field is not listed apart
			grown.fields = append(grown.fields, g.newMember(field, path))
			g.added = append(outer, path)
		case i < len(old.fields):
			grown.fields[i].Type = g.grow(grown.fields[i].Type, field.Type, path)
		default:
			g.fail("columns %q and %q cannot both be stored, because Delta ignores case in names; "+
				"use --rename or --exclude",
				join(parent, grown.fields[i].Name), path)
		}
	}
	return grown
}

func (g *grower) newMember(field arrow.Field, path string) member {
	if field.Name == "" {
		g.fail("a column or struct field without a name cannot be stored; name it with --rename")
	}
	created := member{Name: field.Name, Nullable: true, Metadata: map[string]any{}}
	if g.mapped {
		g.lastID++
		created.Metadata[columnIDKey] = g.lastID
		created.Metadata[physicalNameKey] = "col-" + uuid.NewString()
	}
	created.Type = g.newType(field.Type, path)
	return created
}

func (g *grower) newType(stored arrow.DataType, path string) *node {
	switch stored := stored.(type) {
	case *arrow.StructType:
		if stored.NumFields() == 0 {
			g.fail("column %q is a struct without fields, which Parquet cannot store; leave it out with --exclude",
				path)
		}
		return g.growStruct(&node{}, stored.Fields(), path)
	case *arrow.MapType:
		return &node{kind: "map", key: g.newType(stored.KeyType(), path), element: g.newType(stored.ItemType(), path),
			containsNull: true}
	case *arrow.ListType:
		return &node{kind: "array", element: g.newType(stored.Elem(), path), containsNull: true}
	case *arrow.Decimal128Type:
		return &node{kind: fmt.Sprintf("decimal(%d,%d)", stored.Precision, stored.Scale)}
	case *arrow.NullType:
		return &node{kind: "string"}
	}
	for _, primitive := range primitives {
		if arrow.TypeEqual(primitive.dataType, stored) {
			return &node{kind: primitive.name}
		}
	}
	g.fail("column %q has the type %s, which Delta cannot store", path, stored)
	return &node{}
}
