package iceberg

import (
	"encoding/json"
	"errors"
)

// tableSchema is a schema as the metadata has it.
type tableSchema struct {
	Type        string        `json:"type"`
	ID          int           `json:"schema-id"`
	Identifiers []int64       `json:"identifier-field-ids,omitempty"`
	Fields      []schemaField `json:"fields"`
}

type schemaField struct {
	ID             int64           `json:"id"`
	Name           string          `json:"name"`
	Required       bool            `json:"required"`
	Type           fieldType       `json:"type"`
	Doc            string          `json:"doc,omitempty"`
	InitialDefault json.RawMessage `json:"initial-default,omitempty"`
	WriteDefault   json.RawMessage `json:"write-default,omitempty"`
}

// The names of the nested types.
const (
	structType = "struct"
	listType   = "list"
	mapType    = "map"
)

// fieldType is a primitive, such as "decimal(9,2)", or a nested type. The element of a list, and the key and the value
// of a map, count as its fields.
type fieldType struct {
	Name   string
	Fields []schemaField
}

type nestedJSON struct {
	Type            string        `json:"type"`
	Fields          []schemaField `json:"fields,omitzero"`
	ElementID       int64         `json:"element-id,omitempty"`
	Element         *fieldType    `json:"element,omitempty"`
	ElementRequired *bool         `json:"element-required,omitempty"`
	KeyID           int64         `json:"key-id,omitempty"`
	Key             *fieldType    `json:"key,omitempty"`
	ValueID         int64         `json:"value-id,omitempty"`
	Value           *fieldType    `json:"value,omitempty"`
	ValueRequired   *bool         `json:"value-required,omitempty"`
}

func (t *fieldType) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, &t.Name)
	}
	var n nestedJSON
	if err := json.Unmarshal(text, &n); err != nil {
		return err
	}
	t.Name, t.Fields = n.Type, n.Fields
	switch {
	case n.Type == listType && n.Element != nil:
		required := n.ElementRequired != nil && *n.ElementRequired
		t.Fields = []schemaField{{ID: n.ElementID, Name: "element", Required: required, Type: *n.Element}}
	case n.Type == mapType && n.Key != nil && n.Value != nil:
		t.Fields = []schemaField{
			{ID: n.KeyID, Name: "key", Required: true, Type: *n.Key},
			{ID: n.ValueID, Name: "value", Required: n.ValueRequired != nil && *n.ValueRequired, Type: *n.Value},
		}
	case n.Type != structType:
		return errors.New("a nested type is no struct, list or map")
	}
	return nil
}

func (t fieldType) MarshalJSON() ([]byte, error) {
	n := nestedJSON{Type: t.Name}
	switch {
	case t.Name == structType:
		n.Fields = append([]schemaField{}, t.Fields...)
	case t.Name == listType && len(t.Fields) == 1:
		element := &t.Fields[0]
		n.ElementID, n.Element, n.ElementRequired = element.ID, &element.Type, &element.Required
	case t.Name == mapType && len(t.Fields) == 2:
		key, value := &t.Fields[0], &t.Fields[1]
		n.KeyID, n.Key = key.ID, &key.Type
		n.ValueID, n.Value, n.ValueRequired = value.ID, &value.Type, &value.Required
	default:
		return json.Marshal(t.Name)
	}
	return json.Marshal(n)
}

// eachField visits fields at any depth, parents before their children.
func eachField(fields []schemaField, visit func(*schemaField)) {
	for i := range fields {
		visit(&fields[i])
		eachField(fields[i].Type.Fields, visit)
	}
}

// field returns the field with an id, at any depth, or nil.
func (s *tableSchema) field(id int64) (found *schemaField) {
	eachField(s.Fields, func(field *schemaField) {
		if field.ID == id {
			found = field
		}
	})
	return found
}
