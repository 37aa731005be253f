package parquet

import (
	"encoding/base64"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/column/value"
)

// DeclaredSchema is Schema, with the Arrow type that the writer recorded for each column whose values it describes,
// and else with its UUIDs.
// parse reads a schema in Arrow's IPC format.
func (f *File) DeclaredSchema(parse func([]byte) (*arrow.Schema, error)) *arrow.Schema {
	fields := f.schema.Fields()
	for i, column := range f.columns {
		if slices.ContainsFunc(column.node.leaves, (*leafColumn).isUUID) {
			fields[i].Type = column.withUUIDs().Type
		}
	}
	message, err := base64.StdEncoding.AppendDecode(nil, f.metadata["ARROW:schema"])
	if err != nil || len(message) == 0 {
		return arrow.NewSchema(fields, nil)
	}
	recorded, err := parse(message)
	if err != nil || recorded.NumFields() != f.schema.NumFields() {
		return arrow.NewSchema(fields, nil)
	}
	for i, field := range recorded.Fields() {
		if field.Name == fields[i].Name && describes(field.Type, f.schema.Field(i).Type) {
			fields[i].Type, fields[i].Metadata = field.Type, field.Metadata
		}
	}
	return arrow.NewSchema(fields, nil)
}

func (l *leafColumn) isUUID() bool {
	_, annotated := l.node.element.LogicalType.Value.(*format.UUIDType)
	return annotated && l.typeID() == arrow.FIXED_SIZE_BINARY && l.width == 16
}

// withUUIDs is plain, with value.UUID for the leaves that are annotated so.
func (s *fieldShape) withUUIDs() arrow.Field {
	field := s.plain()
	switch id := s.dataType.ID(); {
	case s.leaf != nil && s.leaf.isUUID():
		field.Type = value.UUID
	case id == arrow.STRUCT:
		field.Type = arrow.StructOf(mapFields(s.children, (*fieldShape).withUUIDs)...)
	case id == arrow.LIST:
		field.Type = arrow.ListOf(s.children[0].withUUIDs().Type)
	case id == arrow.MAP:
		parts := mapFields(s.children[0].children, (*fieldShape).withUUIDs)
		field.Type = arrow.MapOf(parts[0].Type, parts[1].Type)
	}
	return field
}

// describes reports whether a writer could have stored the declared type as the type that is read.
func describes(declared, read arrow.DataType) bool {
	switch declared := declared.(type) {
	case *arrow.DictionaryType:
		return describes(declared.ValueType, read)
	case *arrow.RunEndEncodedType:
		return describes(declared.Encoded(), read)
	case arrow.ExtensionType:
		return describes(declared.StorageType(), read)
	case *arrow.StructType:
		read, ok := read.(*arrow.StructType)
		return ok && describesFields(declared, read)
	case *arrow.MapType:
		read, ok := read.(*arrow.MapType)
		return ok && describes(declared.KeyType(), read.KeyType()) && describes(declared.ItemType(), read.ItemType())
	case arrow.ListLikeType:
		read, ok := read.(*arrow.ListType)
		return ok && describes(declared.Elem(), read.Elem())
	case *arrow.TimestampType:
		read, ok := read.(*arrow.TimestampType)
		return ok && (declared.TimeZone == "") == (read.TimeZone == "") &&
			(declared.Unit >= read.Unit || declared.Unit == arrow.Second && read.Unit == arrow.Millisecond)
	case arrow.DecimalType:
		read, ok := read.(arrow.DecimalType)
		return ok && declared.GetPrecision() == read.GetPrecision() && declared.GetScale() == read.GetScale()
	}
	switch declared.ID() {
	case arrow.LARGE_STRING, arrow.STRING_VIEW:
		return read.ID() == arrow.STRING
	case arrow.LARGE_BINARY, arrow.BINARY_VIEW:
		return read.ID() == arrow.BINARY
	case arrow.DATE64:
		return read.ID() == arrow.DATE32
	case arrow.TIME32:
		return read.ID() == arrow.TIME32
	case arrow.DURATION:
		return read.ID() == arrow.INT64
	}
	return arrow.TypeEqual(declared, read)
}

func describesFields(declared, read *arrow.StructType) bool {
	if declared.NumFields() != read.NumFields() {
		return false
	}
	for i, field := range declared.Fields() {
		if other := read.Field(i); field.Name != other.Name || !describes(field.Type, other.Type) {
			return false
		}
	}
	return true
}
