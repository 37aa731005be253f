package parse

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
)

// ErrNullKey is the reason for a null where a map has a key.
var ErrNullKey = errors.New("cannot be the key of a map")

var (
	errNotJSON   = errors.New("is not JSON, which is how text spells a list, map or struct, nor a PostgreSQL array")
	errNotArray  = errors.New("does not have a JSON array where the type has a list")
	errNotObject = errors.New("does not have a JSON object where the type has a struct or map")
)

// Nested splits text into the shape of a list, map or struct type, with text for every primitive.
type Nested struct{ root *jsonNode }

// NewNested returns a Nested without rows. Numbers get this decimal mark, whatever JSON has.
func NewNested(shape arrow.DataType, mark byte) *Nested {
	return &Nested{root: newJSONNode(shape, mark)}
}

// Append adds a row. After an error, the Nested is of no more use.
func (n *Nested) Append(text string) error { return n.root.readText(text) }

// AppendNull adds a null row.
func (n *Nested) AppendNull() { n.root.appendNull() }

// Array returns the rows.
func (n *Nested) Array() arrow.Array { return n.root.array() }

// jsonNode collects the values at one place in a nested type.
type jsonNode struct {
	id    arrow.Type
	mark  byte
	names []string
	// isEntry says that a list of this type may be written as an object.
	isEntry bool
	// isVariant says that each value is kept as JSON, so a string keeps its quotes.
	isVariant bool
	children  []*jsonNode

	n        int
	valid    []byte
	hasNulls bool
	offsets  []int32
	text     []byte
	buffer   []byte // for checking one value
}

// IsEntry reports whether a type is a struct of a key and a value, so that a list of it counts as a map.
func IsEntry(dataType arrow.DataType) bool {
	entry, ok := dataType.(*arrow.StructType)
	if !ok || entry.NumFields() != 2 {
		return false
	}
	fields := names.Of(entry.Fields())
	return names.Find(fields, "key") >= 0 && names.Find(fields, "value") >= 0
}

func newJSONNode(dataType arrow.DataType, mark byte) *jsonNode {
	node := &jsonNode{id: dataType.ID(), mark: mark, isEntry: IsEntry(dataType), offsets: []int32{0}}
	if value.IsVariant(dataType) {
		node.id, node.isVariant = arrow.STRING, true
		return node
	}
	var fields []arrow.Field
	switch dataType := dataType.(type) {
	case *arrow.MapType:
		fields = []arrow.Field{dataType.KeyField(), dataType.ItemField()}
	case arrow.NestedType:
		fields = dataType.Fields()
	}
	for _, field := range fields {
		node.names = append(node.names, field.Name)
		node.children = append(node.children, newJSONNode(field.Type, mark))
	}
	return node
}

func (j *jsonNode) endRow(valid bool) {
	if j.n%8 == 0 {
		j.valid = append(j.valid, 0)
	}
	bitutil.SetBitTo(j.valid, j.n, valid)
	j.n++
	if j.id == arrow.LIST || j.id == arrow.MAP {
		j.offsets = append(j.offsets, int32(j.children[0].n))
	} else {
		j.offsets = append(j.offsets, int32(len(j.text)))
	}
}

func (j *jsonNode) appendNull() {
	if j.id == arrow.STRUCT {
		for _, child := range j.children {
			child.appendNull()
		}
	}
	j.hasNulls = true
	j.endRow(false)
}

// readText reads a whole text, which is JSON or, for a list, a PostgreSQL array.
func (j *jsonNode) readText(text string) error {
	text = trim(text)
	switch {
	case text == "":
		j.appendNull()
		return nil
	case !utf8.ValidString(text):
		return errNotJSON
	case j.id == arrow.LIST && text[len(text)-1] == '}':
		if rewritten, ok := postgresArray(text); ok {
			text = rewritten
		}
	}
	j.buffer = append(j.buffer[:0], text...)
	if !json.Valid(j.buffer) {
		return errNotJSON
	}
	return j.read(&scanner{text: text})
}

// read consumes one value of valid JSON.
func (j *jsonNode) read(s *scanner) error {
	if s.text[0] == 'n' {
		s.jsonValue()
		j.appendNull()
		return nil
	}
	if s.text[0] == '"' && len(j.children) > 0 { // nested text within a string
		return j.readText(unquote(s.jsonValue()))
	}
	var err error
	switch j.id {
	case arrow.LIST:
		if element := j.children[0]; element.isEntry && s.text[0] == '{' {
			err = s.jsonMembers('{', errNotArray, element.readEntry)
		} else {
			err = s.jsonMembers('[', errNotArray, element.read)
		}
	case arrow.MAP:
		if s.text[0] == '[' {
			err = s.jsonMembers('[', errNotObject, j.readPair)
		} else {
			err = s.jsonMembers('{', errNotObject, j.readEntry)
		}
		if err == nil && j.children[0].hasNulls {
			err = ErrNullKey
		}
	case arrow.STRUCT:
		err = s.jsonMembers('{', errNotObject, j.readField)
		for _, child := range j.children {
			if child.n == j.n {
				child.appendNull()
			}
		}
	default:
		j.readPrimitive(s.jsonValue())
	}
	j.endRow(true)
	return err
}

func (j *jsonNode) readPrimitive(raw string) {
	if raw[0] == '"' && !j.isVariant {
		raw = unquote(raw)
	} else if j.mark == ',' && j.id != arrow.STRING && j.id != arrow.BINARY {
		raw = strings.Replace(raw, ".", ",", 1) // a JSON number has a point whatever the text around it has
	}
	j.text = append(j.text, raw...)
}

// readEntry reads a member of an object into a map, or as a row of a struct of a key and a value.
func (j *jsonNode) readEntry(s *scanner) error {
	key, keys, values := s.jsonKey(), j.children[0], j.children[1]
	if j.isEntry {
		j.endRow(true)
		if !strings.EqualFold(j.names[0], "key") {
			keys, values = values, keys
		}
	}
	if len(keys.children) == 0 {
		keys.text = append(keys.text, key...)
		keys.endRow(true)
	} else if err := keys.readText(key); err != nil {
		return err
	}
	return values.read(s)
}

// readPair reads an entry of a map that is written as a list: {"key": k, "value": v}, or [k, v].
func (j *jsonNode) readPair(s *scanner) (err error) {
	keys, values := j.children[0], j.children[1]
	before := keys.n
	if s.text[0] == '[' {
		err = s.jsonMembers('[', errNotObject, func(s *scanner) error {
			return j.children[min(keys.n-before, 1)].read(s)
		})
	} else {
		err = s.jsonMembers('{', errNotObject, func(s *scanner) error {
			if i := names.Find(j.names, s.jsonKey()); i >= 0 {
				return j.children[i].read(s)
			}
			return errNotObject
		})
	}
	if err == nil && values.n == before { // some writers leave a null out
		values.appendNull()
	}
	if err == nil && (keys.n != before+1 || values.n != before+1) {
		return errNotObject
	}
	return err
}

func (j *jsonNode) readField(s *scanner) error {
	name := s.jsonKey()
	i := names.Find(j.names, name)
	if i < 0 {
		return fmt.Errorf("has the field %.60q, which the type lacks; %s", name, names.Hint(j.names, name))
	}
	if j.children[i].n > j.n {
		return fmt.Errorf("has the field %q twice", name)
	}
	return j.children[i].read(s)
}

func (j *jsonNode) array() arrow.Array {
	parts := batch.Parts{Valid: j.valid, Offsets: j.offsets, Values: j.text}
	fields := make([]arrow.Field, len(j.children))
	for i, child := range j.children {
		values := child.array()
		fields[i] = arrow.Field{Name: j.names[i], Type: values.DataType(), Nullable: true}
		parts.Children = append(parts.Children, values.Data())
	}
	switch j.id {
	case arrow.LIST:
		return parts.Array(arrow.ListOf(fields[0].Type), j.n)
	case arrow.MAP:
		mapType := arrow.MapOf(fields[0].Type, fields[1].Type)
		entries := batch.Parts{Children: parts.Children}.Array(mapType.Elem(), j.children[0].n)
		parts.Children = []arrow.ArrayData{entries.Data()}
		return parts.Array(mapType, j.n)
	case arrow.STRUCT:
		return parts.Array(arrow.StructOf(fields...), j.n)
	}
	return parts.Array(arrow.BinaryTypes.String, j.n)
}

func (s *scanner) skipJSONSpaces() {
	for s.text != "" && s.text[0] <= ' ' {
		s.text = s.text[1:]
	}
}

// jsonMembers consumes an array or an object, and calls read at the start of each member.
func (s *scanner) jsonMembers(opener byte, otherwise error, read func(*scanner) error) error {
	if !s.skip(opener) {
		return otherwise
	}
	for s.skipJSONSpaces(); !s.skip(']') && !s.skip('}'); s.skipJSONSpaces() {
		s.skip(',')
		s.skipJSONSpaces()
		if err := read(s); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) jsonKey() string {
	key := unquote(s.jsonValue())
	s.skipJSONSpaces()
	s.skip(':')
	s.skipJSONSpaces()
	return key
}

// jsonValue consumes a value of any kind and returns its text.
func (s *scanner) jsonValue() string {
	end := 0
	for depth := 0; end < len(s.text); end++ {
		switch c := s.text[end]; {
		case c == '"':
			for end++; s.text[end] != '"'; end++ {
				if s.text[end] == '\\' {
					end++
				}
			}
		case c == '[' || c == '{':
			depth++
		case depth > 0 && (c == ']' || c == '}'):
			depth--
		case depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}' || c <= ' '):
			value := s.text[:end]
			s.text = s.text[end:]
			return value
		}
	}
	value := s.text
	s.text = ""
	return value
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // it was checked to be valid
	return text
}
