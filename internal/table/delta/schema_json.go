package delta

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// Keys of a field's metadata.
const (
	physicalNameKey = "delta.columnMapping.physicalName"
	columnIDKey     = "delta.columnMapping.id"
	invariantKey    = "delta.invariants"
	generatedKey    = "delta.generationExpression"
	defaultKey      = "CURRENT_DEFAULT"
	identityKey     = "delta.identity.start"
	typeChangesKey  = "delta.typeChanges"
	charKey         = "__CHAR_VARCHAR_TYPE_STRING"
	declaredKey     = "mergeinsert.arrowType"
)

const (
	maxSchemaDepth      = 200
	maxDecimalPrecision = 38
)

var timestampNtz = &arrow.TimestampType{Unit: arrow.Microsecond}

var primitives = [...]struct {
	name     string
	dataType arrow.DataType
}{
	{"long", arrow.PrimitiveTypes.Int64},
	{"string", arrow.BinaryTypes.String},
	{"double", arrow.PrimitiveTypes.Float64},
	{"integer", arrow.PrimitiveTypes.Int32},
	{"short", arrow.PrimitiveTypes.Int16},
	{"byte", arrow.PrimitiveTypes.Int8},
	{"float", arrow.PrimitiveTypes.Float32},
	{"boolean", arrow.FixedWidthTypes.Boolean},
	{"binary", arrow.BinaryTypes.Binary},
	{"date", arrow.FixedWidthTypes.Date32},
	{"timestamp", &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}},
	{"timestamp_ntz", timestampNtz},
	{"void", arrow.Null},
	{"variant", value.Variant()},
}

// primitiveType returns the stored type of a Delta name, or nil.
func primitiveType(name string) arrow.DataType {
	for _, primitive := range primitives {
		if primitive.name == name {
			return primitive.dataType
		}
	}
	if name == "decimal" {
		return &arrow.Decimal128Type{Precision: 10}
	}
	var precision, scale int32
	_, err := fmt.Sscanf(strings.ReplaceAll(name, " ", ""), "decimal(%d,%d)", &precision, &scale)
	if err != nil || precision < 1 || precision > maxDecimalPrecision || scale < 0 || scale > precision {
		return nil
	}
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

// typeName is the inverse of primitiveType.
func typeName(stored arrow.DataType) string {
	if decimal, ok := stored.(*arrow.Decimal128Type); ok {
		return fmt.Sprintf("decimal(%d,%d)", decimal.Precision, decimal.Scale)
	}
	for _, primitive := range primitives {
		if arrow.TypeEqual(primitive.dataType, stored) {
			return primitive.name
		}
	}
	panic(fmt.Sprintf("%s is not a stored type", stored))
}

// ParseSchema reads the schemaString of a table. A type that we lack is errs.Unsupported, by column and name.
func ParseSchema(text string, mapping schema.Mapping) (*schema.Schema, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, errs.Data.Errorf("the table's schema is damaged: %w", err)
	}
	mapping = cmp.Or(mapping, schema.MappingNone)
	root, err := schemaParser{mapped: mapping != schema.MappingNone}.parseType(tree, "", 0)
	if err != nil {
		return nil, err
	}
	if root.Kind != schema.Struct {
		return nil, errs.Data.Errorf("the table's schema is not a struct")
	}
	return schema.New(root, mapping), nil
}

type schemaParser struct{ mapped bool }

func (p schemaParser) parseType(tree any, path string, depth int) (parsed *schema.Type, err error) {
	if depth > maxSchemaDepth {
		return nil, errs.Unsupported.Errorf("the table's schema is nested more than %d levels deep", maxSchemaDepth)
	}
	if name, ok := tree.(string); ok {
		stored := primitiveType(name)
		if stored == nil {
			return nil, unsupportedType(path, name)
		}
		return &schema.Type{Stored: stored}, nil
	}
	object, _ := tree.(map[string]any)
	switch kind := textUnder(object, "type"); kind {
	case "struct":
		parsed = &schema.Type{Kind: schema.Struct}
		parsed.Members, err = p.parseMembers(object["fields"], path, depth)
	case "array":
		parsed = &schema.Type{Kind: schema.List, ContainsNull: object["containsNull"] != false}
		parsed.Element, err = p.parseType(object["elementType"], path, depth+1)
	case "map":
		parsed = &schema.Type{Kind: schema.Map, ContainsNull: object["valueContainsNull"] != false}
		parsed.Key, err = p.parseType(object["keyType"], path, depth+1)
		if err == nil {
			parsed.Element, err = p.parseType(object["valueType"], path, depth+1)
		}
	case "udt": // Spark stores a user-defined type as its sqlType
		parsed, err = p.parseType(object["sqlType"], path, depth+1)
		if err == nil {
			parsed.UserDefined = object
		}
	case "":
		err = errs.Data.Errorf("the table's schema gives no type for column %q", path)
	default:
		err = unsupportedType(path, kind)
	}
	return parsed, err
}

func textUnder(object map[string]any, key string) string {
	text, _ := object[key].(string)
	return text
}

func unsupportedType(path, name string) error {
	return errs.Unsupported.Errorf("column %q has the type %q, which is not supported", path, name)
}

func (p schemaParser) parseMembers(tree any, parent string, depth int) ([]schema.Member, error) {
	list, _ := tree.([]any)
	parsed := make([]schema.Member, len(list))
	for i, entry := range list {
		object, _ := entry.(map[string]any)
		name, ok := object["name"].(string)
		if !ok {
			return nil, errs.Data.Errorf("the table's schema has a field without a name")
		}
		path := schema.Dotted(parent, name)
		fieldType, err := p.parseType(object["type"], path, depth+1)
		if err != nil {
			return nil, err
		}
		parsed[i] = schema.Member{Name: name, Type: fieldType, Nullable: object["nullable"] != false}
		parsed[i].Metadata, _ = object["metadata"].(map[string]any)
		if err := p.readMetadata(&parsed[i], path); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func (p schemaParser) readMetadata(member *schema.Member, path string) (err error) {
	metadata := member.Metadata
	if p.mapped {
		id, _ := metadata[columnIDKey].(json.Number)
		member.PhysicalName = textUnder(metadata, physicalNameKey)
		member.ID, err = id.Int64()
		if err != nil || member.PhysicalName == "" {
			return errs.Data.Errorf("the table has column mapping, but its schema gives %q no physical name or id",
				member.Name)
		}
	}
	member.Declared, member.Comment = textUnder(metadata, declaredKey), textUnder(metadata, commentKey)
	member.Traits = schema.Traits{
		Generated: textUnder(metadata, generatedKey),
		Default:   textUnder(metadata, defaultKey),
		MaxLength: maxLength(textUnder(metadata, charKey)),
		Identity:  metadata[identityKey] != nil,
		Widened:   metadata[typeChangesKey] != nil,
	}
	if metadata[invariantKey] != nil {
		var rule struct{ Expression struct{ Expression string } }
		if err := json.Unmarshal([]byte(textUnder(metadata, invariantKey)), &rule); err != nil {
			return errs.Data.Errorf("the invariant of column %q is damaged: %w", member.Name, err)
		}
		member.Invariant = rule.Expression.Expression
	}
	return checkTypeChanges(metadata, path)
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

// SchemaString is the inverse of ParseSchema.
func SchemaString(columns *schema.Schema) string {
	text, _ := json.Marshal(typeJSON(columns.Root())) // it holds only what JSON was parsed into
	return string(text)
}

// typeJSON keeps the order of keys that Spark uses.
func typeJSON(t *schema.Type) any {
	if t.UserDefined != nil {
		return t.UserDefined
	}
	switch t.Kind {
	case schema.Struct:
		fields := make([]any, len(t.Members))
		for i, member := range t.Members {
			fields[i] = memberJSON(member)
		}
		return struct {
			Type   string `json:"type"`
			Fields []any  `json:"fields"`
		}{"struct", fields}
	case schema.List:
		return struct {
			Type         string `json:"type"`
			Element      any    `json:"elementType"`
			ContainsNull bool   `json:"containsNull"`
		}{"array", typeJSON(t.Element), t.ContainsNull}
	case schema.Map:
		return struct {
			Type         string `json:"type"`
			Key          any    `json:"keyType"`
			Value        any    `json:"valueType"`
			ContainsNull bool   `json:"valueContainsNull"`
		}{"map", typeJSON(t.Key), typeJSON(t.Element), t.ContainsNull}
	}
	return typeName(t.Stored)
}

func memberJSON(member schema.Member) any {
	metadata := map[string]any{}
	maps.Copy(metadata, member.Metadata)
	if member.PhysicalName != "" {
		metadata[columnIDKey], metadata[physicalNameKey] = member.ID, member.PhysicalName
	}
	if member.Declared != "" {
		metadata[declaredKey] = member.Declared
	}
	return struct {
		Name     string         `json:"name"`
		Type     any            `json:"type"`
		Nullable bool           `json:"nullable"`
		Metadata map[string]any `json:"metadata"`
	}{member.Name, typeJSON(member.Type), member.Nullable, metadata}
}
