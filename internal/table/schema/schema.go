// Package schema is the schema of a Delta table: its JSON, its column mapping, and how it grows.
package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/pkg/errs"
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
	text              string
	root              *node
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
	// Invariant, Generated and Default are Spark SQL, or empty.
	Invariant, Generated, Default string
	// MaxLength is the limit of a char or varchar, or zero.
	MaxLength int
	Identity  bool
	// Widened is true if older files may hold the field in a narrower type.
	Widened bool
}

// Parse reads the schemaString of a table. A type that we lack is errs.Unsupported, by column and name.
func Parse(text string, mapping Mapping) (*Schema, error) {
	root, err := parseRoot(text)
	if err != nil {
		return nil, err
	}
	s := &Schema{text: text, root: root, mapping: mapping, fieldAt: map[string]int{}}
	if mapping == "" {
		s.mapping = MappingNone
	}
	if err := s.checkMapping(); err != nil {
		return nil, err
	}
	s.logical = arrow.NewSchema(s.arrowFields(root, false), nil)
	s.physical = arrow.NewSchema(s.arrowFields(root, true), nil)
	return s, s.collectFields(root, s.logical.Fields(), Field{})
}

func (s *Schema) checkMapping() (err error) {
	if s.mapping == MappingNone {
		return nil
	}
	s.root.walk(func(n *node) {
		for _, field := range n.fields {
			if field.text(physicalNameKey) == "" || field.columnID() == "" {
				err = errs.Data.Errorf("the table has column mapping, but its schema gives %q no physical name or id",
					field.Name)
			}
		}
	})
	return err
}

// walk visits a type and every type inside it.
func (n *node) walk(visit func(*node)) {
	if n == nil {
		return
	}
	visit(n)
	n.key.walk(visit)
	n.element.walk(visit)
	for _, field := range n.fields {
		field.Type.walk(visit)
	}
}

func (s *Schema) physicalName(field member) string {
	if s.mapping == MappingNone {
		return field.Name
	}
	return field.text(physicalNameKey)
}

func (s *Schema) arrowFields(parent *node, physical bool) []arrow.Field {
	fields := make([]arrow.Field, len(parent.fields))
	for i, field := range parent.fields {
		fields[i] = arrow.Field{Name: field.Name, Type: s.arrowType(field.Type, physical), Nullable: field.Nullable ||
			!physical}
		if physical && s.mapping != MappingNone {
			fields[i].Name = s.physicalName(field)
			fields[i].Metadata = arrow.NewMetadata([]string{parquet.FieldIDKey}, []string{field.columnID()})
		}
	}
	return fields
}

func (s *Schema) arrowType(n *node, physical bool) arrow.DataType {
	nullable := n.containsNull || !physical
	switch n.kind {
	case "struct":
		return arrow.StructOf(s.arrowFields(n, physical)...)
	case "array":
		list := arrow.ListOf(s.arrowType(n.element, physical))
		list.SetElemNullable(nullable)
		return list
	case "map":
		entries := arrow.MapOf(s.arrowType(n.key, physical), s.arrowType(n.element, physical))
		entries.SetItemNullable(nullable)
		return entries
	}
	return primitiveType(n.kind)
}

func (s *Schema) collectFields(n *node, types []arrow.Field, parent Field) error {
	for i, m := range n.fields {
		field := Field{
			Path:         append(slices.Clip(parent.Path), m.Name),
			PhysicalPath: append(slices.Clip(parent.PhysicalPath), s.physicalName(m)),
			Type:         types[i].Type,
			Generated:    m.text(generatedKey),
			Default:      m.text(defaultKey),
			MaxLength:    maxLength(m.text(charKey)),
			Identity:     m.Metadata[identityKey] != nil,
			Widened:      m.Metadata[typeChangesKey] != nil,
		}
		var err error
		if field.Invariant, err = invariant(m); err != nil {
			return err
		}
		s.fieldAt[pathKey(field.Path)] = len(s.fields)
		s.fields = append(s.fields, field)
		if inner, ok := field.Type.(*arrow.StructType); ok {
			if err := s.collectFields(m.Type, inner.Fields(), field); err != nil {
				return err
			}
		}
	}
	return nil
}

func invariant(field member) (string, error) {
	if field.Metadata[invariantKey] == nil {
		return "", nil
	}
	var rule struct{ Expression struct{ Expression string } }
	if err := json.Unmarshal([]byte(field.text(invariantKey)), &rule); err != nil {
		return "", errs.Data.Errorf("the invariant of column %q is damaged: %w", field.Name, err)
	}
	return rule.Expression.Expression, nil
}

func maxLength(sqlType string) (length int) {
	if sqlType == "" {
		return 0
	}
	if _, err := fmt.Sscanf(strings.TrimPrefix(sqlType, "var"), "char(%d)", &length); err != nil {
		return 0
	}
	return length
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }

// JSON returns the schemaString.
func (s *Schema) JSON() string { return s.text }

// Arrow returns the columns as the engine sees them: logical names and stored types (see package batch). A void
// column has the null type.
func (s *Schema) Arrow() *arrow.Schema { return s.logical }

// Physical returns the same columns, partition columns too, as data files hold them: with physical names, the
// table's nullability and, under column mapping, field ids in "PARQUET:field_id".
func (s *Schema) Physical() *arrow.Schema { return s.physical }

// Declared returns the Arrow type that a column was created from, or else its stored type.
func (s *Schema) Declared(column int) arrow.DataType {
	stored := s.logical.Field(column).Type
	text := s.root.fields[column].text(declaredKey)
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

// Uses reports whether a Delta type, such as timestamp_ntz, occurs at any depth.
func (s *Schema) Uses(typeName string) (found bool) {
	s.root.walk(func(n *node) { found = found || n.kind == typeName })
	return found
}
