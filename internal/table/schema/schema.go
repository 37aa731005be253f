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
	// MappingFieldID gives ids to elements and keys too, and has no physical names. A file without ids is read by
	// Member.Aliases.
	MappingFieldID Mapping = "field id"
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
	ID                 int64
	// Type is the stored type, and InFile the one in Schema.Physical.
	Type, InFile arrow.DataType
	Traits
}

// New returns the schema whose columns are the members of a struct.
func New(root *Type, mapping Mapping) *Schema {
	s := &Schema{root: root, mapping: mapping, fieldAt: map[string]int{}}
	s.logical = arrow.NewSchema(s.arrowFields(root, false), nil)
	s.physical = arrow.NewSchema(s.arrowFields(root, true), nil)
	s.collectFields(root, s.logical.Fields(), s.physical.Fields(), Field{})
	return s
}

func (s *Schema) physicalName(field Member) string {
	if s.mapping == MappingNone || s.mapping == MappingFieldID {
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
			fields[i].Name, fields[i].Metadata = s.physicalName(field), IDMetadata(field.ID)
		}
	}
	return fields
}

// IDMetadata returns the metadata of an Arrow field that has an id.
func IDMetadata(id int64) arrow.Metadata {
	return arrow.NewMetadata([]string{parquet.FieldIDKey}, []string{strconv.FormatInt(id, 10)})
}

func (s *Schema) arrowType(n *Type, physical bool) arrow.DataType {
	nullable := n.ContainsNull || !physical
	part := func(name string, of *Type, id int64, nullable bool) arrow.Field {
		field := arrow.Field{Name: name, Type: s.arrowType(of, physical), Nullable: nullable}
		if physical && id != 0 {
			field.Metadata = IDMetadata(id)
		}
		return field
	}
	switch n.Kind {
	case Struct:
		return arrow.StructOf(s.arrowFields(n, physical)...)
	case List:
		return arrow.ListOfField(part("item", n.Element, n.ElementID, nullable))
	case Map:
		return arrow.MapOfFields(part("key", n.Key, n.KeyID, false), part("value", n.Element, n.ElementID, nullable))
	}
	if physical {
		return n.FileType()
	}
	return n.Stored
}

func (s *Schema) collectFields(n *Type, types, inFiles []arrow.Field, parent Field) {
	for i, m := range n.Members {
		field := Field{
			Path:         append(slices.Clip(parent.Path), m.Name),
			PhysicalPath: append(slices.Clip(parent.PhysicalPath), s.physicalName(m)),
			ID:           m.ID,
			Type:         types[i].Type,
			InFile:       inFiles[i].Type,
			Traits:       m.Traits,
		}
		s.fieldAt[pathKey(field.Path)] = len(s.fields)
		s.fields = append(s.fields, field)
		if inner, ok := field.Type.(*arrow.StructType); ok {
			s.collectFields(m.Type, inner.Fields(), field.InFile.(*arrow.StructType).Fields(), field)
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
	if t := s.root.Members[column].Type; t.holds((*Type).hasOwnType) {
		return t.withPrimitives((*Type).FileType)
	}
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
	if t := s.root.Members[column].Type; t.holds((*Type).hasOwnType) {
		return t.withPrimitives((*Type).logicalType)
	}
	logical, _ := cast.Logical(s.Declared(column)) // what is stored has one
	return logical
}

// LastingName returns what stands for a column in data files: its physical name, or else its id.
func (s *Schema) LastingName(column int) string {
	if s.mapping == MappingFieldID {
		return strconv.FormatInt(s.root.Members[column].ID, 10)
	}
	return s.physical.Field(column).Name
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

// FieldByID returns the field that has an id.
func (s *Schema) FieldByID(id int64) (Field, bool) {
	if i := slices.IndexFunc(s.fields, func(field Field) bool { return field.ID == id }); i >= 0 {
		return s.fields[i], true
	}
	return Field{}, false
}

// Uses reports whether a primitive type occurs at any depth.
func (s *Schema) Uses(stored arrow.DataType) (found bool) {
	s.root.Walk(func(n *Type) { found = found || n.Kind == Primitive && arrow.TypeEqual(n.Stored, stored) })
	return found
}
