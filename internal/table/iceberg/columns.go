package iceberg

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// primitives has the type in which data files hold each primitive, and the format version that brought it.
var primitives = [...]struct {
	name   string
	inFile arrow.DataType
	since  int
}{
	{"long", arrow.PrimitiveTypes.Int64, 1},
	{"string", arrow.BinaryTypes.String, 1},
	{"double", arrow.PrimitiveTypes.Float64, 1},
	{"int", arrow.PrimitiveTypes.Int32, 1},
	{"float", arrow.PrimitiveTypes.Float32, 1},
	{"boolean", arrow.FixedWidthTypes.Boolean, 1},
	{"binary", arrow.BinaryTypes.Binary, 1},
	{"date", arrow.FixedWidthTypes.Date32, 1},
	{"time", arrow.FixedWidthTypes.Time64us, 1},
	{"timestamp", value.TimestampNTZ, 1},
	{"timestamptz", value.Timestamp, 1},
	{"uuid", value.UUID, 1},
	{"timestamp_ns", &arrow.TimestampType{Unit: arrow.Nanosecond}, 3},
	{"timestamptz_ns", &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}, 3},
	{"unknown", arrow.Null, 3},
	{"variant", value.Variant(), 3},
}

// primitiveType returns nil for a name that we do not know.
func primitiveType(name string) (inFile arrow.DataType, since int) {
	const mostDigits = 38
	for _, primitive := range primitives {
		if primitive.name == name {
			return primitive.inFile, primitive.since
		}
	}
	name = strings.ReplaceAll(name, " ", "")
	var size, scale int32
	if _, err := fmt.Sscanf(name, "fixed[%d]", &size); err == nil && size > 0 {
		return &arrow.FixedSizeBinaryType{ByteWidth: int(size)}, 1
	}
	_, err := fmt.Sscanf(name, "decimal(%d,%d)", &size, &scale)
	if err != nil || size < 1 || size > mostDigits || scale < 0 || scale > size {
		return nil, 0
	}
	return &arrow.Decimal128Type{Precision: size, Scale: scale}, 1
}

// primitiveName is the inverse of primitiveType. It returns nothing for a type that Iceberg lacks.
func primitiveName(inFile arrow.DataType) string {
	switch inFile := inFile.(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d, %d)", inFile.Precision, inFile.Scale)
	case *arrow.FixedSizeBinaryType:
		return fmt.Sprintf("fixed[%d]", inFile.ByteWidth)
	}
	for _, primitive := range primitives {
		if arrow.TypeEqual(primitive.inFile, inFile) {
			return primitive.name
		}
	}
	return ""
}

// columnReader turns the fields of a schema into columns.
type columnReader struct {
	aliases map[int64][]string
	seen    map[int64]bool
	// unwritable is why no row can be written, or nil.
	unwritable error
}

// readColumns returns the current schema, and what in it keeps rows from being written.
func (m *metadata) readColumns() (_ *schema.Schema, unwritable, _ error) {
	mapping, err := m.nameMapping()
	if err != nil {
		return nil, nil, err
	}
	r := columnReader{aliases: map[int64][]string{}, seen: map[int64]bool{}}
	mapping.each(func(entry *mappedField) {
		if entry.ID != nil {
			r.aliases[*entry.ID] = entry.Names
		}
	})
	root, err := r.readType(fieldType{structType, m.schema(m.CurrentSchemaID).Fields}, "")
	if err != nil {
		return nil, nil, err
	}
	for i := range root.Members {
		column := &root.Members[i]
		column.Declared = m.Properties[declaredProperty(column.ID)]
		if column.Declared == "" {
			column.Declared = impliedDeclaration(column.Type)
		}
	}
	return schema.New(root, schema.MappingFieldID), r.unwritable, nil
}

func declaredProperty(column int64) string { return declaredPrefix + strconv.FormatInt(column, 10) }

// impliedDeclaration returns the Member.Declared by which times, UUIDs and fixed widths keep their meaning.
func impliedDeclaration(t *schema.Type) string {
	differs := false
	t.Walk(func(part *schema.Type) { differs = differs || part.InFile != nil })
	if !differs {
		return ""
	}
	return cast.MarshalType(meaningOf(t))
}

func meaningOf(t *schema.Type) arrow.DataType {
	switch t.Kind {
	case schema.Struct:
		fields := make([]arrow.Field, len(t.Members))
		for i, member := range t.Members {
			fields[i] = arrow.Field{Name: member.Name, Type: meaningOf(member.Type), Nullable: true}
		}
		return arrow.StructOf(fields...)
	case schema.List:
		return arrow.ListOf(meaningOf(t.Element))
	case schema.Map:
		return arrow.MapOf(meaningOf(t.Key), meaningOf(t.Element))
	}
	return t.FileType()
}

func (r *columnReader) readType(t fieldType, path string) (*schema.Type, error) {
	members := make([]schema.Member, len(t.Fields))
	for i, field := range t.Fields {
		member, err := r.readMember(field, schema.Dotted(path, field.Name))
		if err != nil {
			return nil, err
		}
		members[i] = member
	}
	switch {
	case t.Name == structType:
		return &schema.Type{Kind: schema.Struct, Members: members}, nil
	case t.Name == listType && len(members) == 1:
		element := members[0]
		return &schema.Type{
			Kind: schema.List, Element: element.Type, ElementID: element.ID, ContainsNull: element.Nullable,
		}, nil
	case t.Name == mapType && len(members) == 2:
		key, element := members[0], members[1]
		return &schema.Type{
			Kind: schema.Map, Key: key.Type, KeyID: key.ID, Element: element.Type, ElementID: element.ID,
			ContainsNull: element.Nullable,
		}, nil
	}
	inFile, _ := primitiveType(t.Name)
	if inFile == nil {
		return nil, errs.Unsupported.Errorf("column %q has the type %q, which is not supported", path, t.Name)
	}
	return schema.PrimitiveOf(inFile), nil
}

func (r *columnReader) readMember(field schemaField, path string) (member schema.Member, err error) {
	if r.seen[field.ID] {
		return member, errs.Data.Errorf("the table's schema is damaged: the field id %d of %q is used twice", field.ID,
			path)
	}
	if field.ID <= 0 {
		return member, errs.Unsupported.Errorf("column %q has the field id %d, and only ids from 1 on are supported",
			path, field.ID)
	}
	r.seen[field.ID] = true
	member = schema.Member{
		Name: field.Name, ID: field.ID, Nullable: !field.Required, Comment: field.Doc, Aliases: r.aliases[field.ID],
	}
	member.Type, err = r.readType(field.Type, path)
	if err != nil {
		return member, err
	}
	member.InitialDefault, err = readDefault(field.InitialDefault, member.Type)
	if err != nil {
		return member, errs.Unsupported.Errorf("the initial-default of column %q cannot be read: %w", path, err)
	}
	member.WriteDefault, err = readDefault(field.WriteDefault, member.Type)
	if err != nil {
		r.unwritable = errs.Unsupported.Errorf("the write-default of column %q cannot be written: %w", path, err)
	}
	if path == field.Name {
		member.Default = defaultSQL(field.WriteDefault, member.WriteDefault, member.Type)
	}
	return member, nil
}

// fieldsOf is the inverse of readType. It leaves out the defaults.
func fieldsOf(t *schema.Type) fieldType {
	switch t.Kind {
	case schema.Struct:
		fields := make([]schemaField, len(t.Members))
		for i, member := range t.Members {
			fields[i] = schemaField{
				ID: member.ID, Name: member.Name, Required: !member.Nullable, Type: fieldsOf(member.Type),
				Doc: member.Comment,
			}
		}
		return fieldType{structType, fields}
	case schema.List:
		return fieldType{listType, []schemaField{
			{ID: t.ElementID, Name: "element", Required: !t.ContainsNull, Type: fieldsOf(t.Element)},
		}}
	case schema.Map:
		return fieldType{mapType, []schemaField{
			{ID: t.KeyID, Name: "key", Required: true, Type: fieldsOf(t.Key)},
			{ID: t.ElementID, Name: "value", Required: !t.ContainsNull, Type: fieldsOf(t.Element)},
		}}
	}
	return fieldType{Name: primitiveName(t.FileType())}
}

// nameMapping gives field ids to the columns of files that have none.
type nameMapping []mappedField

type mappedField struct {
	ID     *int64      `json:"field-id,omitempty"`
	Names  []string    `json:"names"`
	Fields nameMapping `json:"fields,omitempty"`
}

func (m *metadata) nameMapping() (mapping nameMapping, _ error) {
	text := m.Properties[nameMappingProperty]
	if text == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(text), &mapping); err != nil {
		return nil, errs.Data.Errorf("the table property %s is damaged: %w", nameMappingProperty, err)
	}
	return mapping, nil
}

func (mapping nameMapping) each(visit func(*mappedField)) {
	for i := range mapping {
		visit(&mapping[i])
		mapping[i].Fields.each(visit)
	}
}
