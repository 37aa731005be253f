// Package schema is the columns of a table in any format: their types, their column mapping, and how they grow.
package schema

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/parquet"
)

// Mapping is the column mapping mode of a table.
type Mapping string

// The modes of column mapping.
const (
	MappingNone Mapping = "none"
	MappingName Mapping = "name"
	MappingID   Mapping = "id"
)

// Schema is immutable, and keeps the metadata that it does not know.
type Schema struct {
	root              *Type
	mapping           Mapping
	logical, physical *arrow.Schema
	fields            []Field
	// fieldAt finds a field by its pathKey.
	fieldAt map[string]int
}

// Field is a column, or a field of a struct that is not inside a list or map.
type Field struct {
	Path, PhysicalPath []string
	Type               arrow.DataType
	Traits
}

// New returns the schema whose columns are the members of a struct.
func New(root *Type, mapping Mapping) *Schema {
	s := &Schema{root: root, mapping: mapping, fieldAt: map[string]int{}}
	s.logical = arrow.NewSchema(s.arrowFields(root, false), nil)
	s.physical = arrow.NewSchema(s.arrowFields(root, true), nil)
	s.collectFields(root, s.logical.Fields(), Field{})
	return s
}

func (s *Schema) physicalName(field Member) string {
	if s.mapping == MappingNone {
		return field.Name
	}
	return field.PhysicalName
}

func (s *Schema) arrowFields(parent *Type, physical bool) []arrow.Field {
	fields := make([]arrow.Field, len(parent.Members))
	for i, field := range parent.Members {
		nullable := field.Nullable || !physical
		fields[i] = arrow.Field{Name: field.Name, Type: s.arrowType(field.Type, physical), Nullable: nullable}
		if physical && s.mapping != MappingNone {
			id := strconv.FormatInt(field.ID, 10)
			fields[i].Name = s.physicalName(field)
			fields[i].Metadata = arrow.NewMetadata([]string{parquet.FieldIDKey}, []string{id})
		}
	}
	return fields
}

func (s *Schema) arrowType(n *Type, physical bool) arrow.DataType {
	nullable := n.ContainsNull || !physical
	switch n.Kind {
	case Struct:
		return arrow.StructOf(s.arrowFields(n, physical)...)
	case List:
		list := arrow.ListOf(s.arrowType(n.Element, physical))
		list.SetElemNullable(nullable)
		return list
	case Map:
		entries := arrow.MapOf(s.arrowType(n.Key, physical), s.arrowType(n.Element, physical))
		entries.SetItemNullable(nullable)
		return entries
	}
	return n.Stored
}

func (s *Schema) collectFields(n *Type, types []arrow.Field, parent Field) {
	for i, m := range n.Members {
		field := Field{
			Path:         append(slices.Clip(parent.Path), m.Name),
			PhysicalPath: append(slices.Clip(parent.PhysicalPath), s.physicalName(m)),
			Type:         types[i].Type,
			Traits:       m.Traits,
		}
		s.fieldAt[pathKey(field.Path)] = len(s.fields)
		s.fields = append(s.fields, field)
		if inner, ok := field.Type.(*arrow.StructType); ok {
			s.collectFields(m.Type, inner.Fields(), field)
		}
	}
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }

// Root returns the struct of the columns. The caller must not change it.
func (s *Schema) Root() *Type { return s.root }

// Equal reports whether two schemas record the same.
func (s *Schema) Equal(other *Schema) bool { return reflect.DeepEqual(s.root, other.root) }

// Arrow returns the columns as the engine sees them: logical names and stored types (see package batch). A void
// column has the null type.
func (s *Schema) Arrow() *arrow.Schema { return s.logical }

// Physical returns the same columns, partition columns too, as data files hold them: with physical names, the
// table's nullability and, under column mapping, field ids in "PARQUET:field_id".
func (s *Schema) Physical() *arrow.Schema { return s.physical }

// Declared returns the Arrow type that a column was created from, or else its stored type.
func (s *Schema) Declared(column int) arrow.DataType {
	stored := s.logical.Field(column).Type
	text := s.root.Members[column].Declared
	if text == "" {
		return stored
	}
	declared, err := cast.UnmarshalType(text)
	if err != nil {
		return stored
	}
	return cast.Restorable(stored, declared) // the column may have grown or been widened since
}

// Logical returns the logical type of a column; see cast.Logical.
func (s *Schema) Logical(column int) arrow.DataType {
	logical, _ := cast.Logical(s.Declared(column)) // what is stored has one
	return logical
}

// Mapping returns the column mapping mode.
func (s *Schema) Mapping() Mapping { return s.mapping }

// Fields returns every such field, parents before their children.
func (s *Schema) Fields() []Field { return s.fields }

// Field returns the field at a path of logical names.
func (s *Schema) Field(path []string) (Field, bool) {
	if i, ok := s.fieldAt[pathKey(path)]; ok {
		return s.fields[i], true
	}
	return Field{}, false
}

// Uses reports whether a primitive type occurs at any depth.
func (s *Schema) Uses(stored arrow.DataType) (found bool) {
	s.root.Walk(func(n *Type) { found = found || n.Kind == Primitive && arrow.TypeEqual(n.Stored, stored) })
	return found
}
