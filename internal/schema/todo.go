// Package schema is the schema of a Delta table: its JSON, its column mapping, and how it grows.
package schema

import "github.com/apache/arrow-go/v18/arrow"

// Mapping is the column mapping mode of a table.
type Mapping string

// The modes of column mapping.
const (
	MappingNone Mapping = "none"
	MappingName Mapping = "name"
	MappingID   Mapping = "id"
)

// Schema is immutable, and keeps the metadata that it does not know.
type Schema struct{}

// Parse reads the schemaString of a table. A type that we lack is errs.Unsupported, by column and name.
func Parse(json string, mapping Mapping) (*Schema, error) { panic("todo") }

// FromArrow returns the schema of a new table, all nullable. stored has the stored types, and declared, for each
// column, the type that the source gave it (or nil), which is remembered if it differs. The null type becomes text.
// Names that Delta cannot hold apart are errs.Data.
func FromArrow(stored *arrow.Schema, declared []arrow.DataType) (*Schema, error) { panic("todo") }

// Missing returns the dotted paths of the columns and struct fields, at any depth, that the schema lacks.
func (s *Schema) Missing(stored *arrow.Schema) []string { panic("todo") }

// Extend returns the schema with those columns and fields added, each at the end of its parent. With column
// mapping they get ids from maxColumnID+1 on, and the new highest id is returned.
func (s *Schema) Extend(stored *arrow.Schema, declared []arrow.DataType, maxColumnID int64) (*Schema, int64, error) {
	panic("todo")
}

// JSON returns the schemaString.
func (s *Schema) JSON() string { panic("todo") }

// Arrow returns the columns as the engine sees them: logical names and stored types (see package batch).
func (s *Schema) Arrow() *arrow.Schema { panic("todo") }

// Physical returns the same columns, partition columns too, as data files hold them: with physical names, the
// table's nullability and, under column mapping, field ids in "PARQUET:field_id".
func (s *Schema) Physical() *arrow.Schema { panic("todo") }

// Declared returns the Arrow type that a column was created from, or else its stored type.
func (s *Schema) Declared(column int) arrow.DataType { panic("todo") }

// Mapping returns the column mapping mode.
func (s *Schema) Mapping() Mapping { panic("todo") }

// Field is a column, or a field of a struct that is not inside a list or map.
type Field struct {
	Path, PhysicalPath []string
	Type               arrow.DataType
	// Invariant, Generated and Default are Spark SQL, or empty.
	Invariant, Generated, Default string
	// MaxLength is the limit of a char or varchar, or zero.
	MaxLength int
	Identity  bool
}

// Fields returns every such field, parents before their children.
func (s *Schema) Fields() []Field { panic("todo") }

// Field returns the field at a path of logical names.
func (s *Schema) Field(path []string) (Field, bool) { panic("todo") }
