package schema

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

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
	maxDepth            = 200
	maxDecimalPrecision = 38
)

// node is a type as the schemaString spells it.
type node struct {
	// kind is struct, array, map or the name of a primitive type.
	kind   string
	fields []member
	// key is set for a map, and element for an array or a map.
	key, element *node
	containsNull bool
	// udt is the JSON of the user-defined type that this one stores, if any.
	udt map[string]any
}

// member is a field of a struct.
type member struct {
	Name     string         `json:"name"`
	Type     *node          `json:"type"`
	Nullable bool           `json:"nullable"`
	Metadata map[string]any `json:"metadata"`
}

func (m member) text(key string) string {
	text, _ := m.Metadata[key].(string)
	return text
}

func (m member) columnID() string {
	id, _ := m.Metadata[columnIDKey].(json.Number)
	return id.String()
}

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
	{"timestamp_ntz", &arrow.TimestampType{Unit: arrow.Microsecond}},
	{"void", arrow.Null},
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

func parseRoot(text string) (*node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, errs.Data.Errorf("the table's schema is damaged: %w", err)
	}
	root, err := parseType(tree, "", 0)
	if err == nil && root.kind != "struct" {
		return nil, errs.Data.Errorf("the table's schema is not a struct")
	}
	return root, err
}

func parseType(tree any, path string, depth int) (*node, error) {
	if depth > maxDepth {
		return nil, errs.Unsupported.Errorf("the table's schema is nested more than %d levels deep", maxDepth)
	}
	if name, ok := tree.(string); ok {
		if primitiveType(name) == nil {
			return nil, unsupportedType(path, name)
		}
		return &node{kind: name}, nil
	}
	object, _ := tree.(map[string]any)
	n := &node{}
	n.kind, _ = object["type"].(string)
	var err error
	switch n.kind {
	case "struct":
		n.fields, err = parseMembers(object["fields"], path, depth)
	case "array":
		n.containsNull = object["containsNull"] != false
		n.element, err = parseType(object["elementType"], path, depth+1)
	case "map":
		n.containsNull = object["valueContainsNull"] != false
		if n.key, err = parseType(object["keyType"], path, depth+1); err == nil {
			n.element, err = parseType(object["valueType"], path, depth+1)
		}
	case "udt": // Spark stores a user-defined type as its sqlType
		if n, err = parseType(object["sqlType"], path, depth+1); err == nil {
			n.udt = object
		}
	case "":
		err = errs.Data.Errorf("the table's schema gives no type for column %q", path)
	default:
		err = unsupportedType(path, n.kind)
	}
	return n, err
}

func unsupportedType(path, name string) error {
	if name == "variant" {
		return errs.Unsupported.Errorf("column %q needs the table feature variantType, which is not supported", path)
	}
	return errs.Unsupported.Errorf("column %q has the type %q, which is not supported", path, name)
}

func parseMembers(tree any, parent string, depth int) ([]member, error) {
	list, _ := tree.([]any)
	members := make([]member, len(list))
	for i, entry := range list {
		object, _ := entry.(map[string]any)
		name, ok := object["name"].(string)
		if !ok {
			return nil, errs.Data.Errorf("the table's schema has a field without a name")
		}
		fieldType, err := parseType(object["type"], join(parent, name), depth+1)
		if err != nil {
			return nil, err
		}
		metadata, _ := object["metadata"].(map[string]any)
		if metadata == nil {
			metadata = map[string]any{}
		}
		members[i] = member{name, fieldType, object["nullable"] != false, metadata}
		if err := checkTypeChanges(members[i], join(parent, name)); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// MarshalJSON keeps the order of keys that Spark uses.
func (n *node) MarshalJSON() ([]byte, error) {
	if n.udt != nil {
		return json.Marshal(n.udt)
	}
	switch n.kind {
	case "struct":
		return json.Marshal(struct {
			Type   string   `json:"type"`
			Fields []member `json:"fields"`
		}{n.kind, n.fields})
	case "array":
		return json.Marshal(struct {
			Type         string `json:"type"`
			Element      *node  `json:"elementType"`
			ContainsNull bool   `json:"containsNull"`
		}{n.kind, n.element, n.containsNull})
	case "map":
		return json.Marshal(struct {
			Type         string `json:"type"`
			Key          *node  `json:"keyType"`
			Value        *node  `json:"valueType"`
			ContainsNull bool   `json:"valueContainsNull"`
		}{n.kind, n.key, n.element, n.containsNull})
	}
	return json.Marshal(n.kind)
}
