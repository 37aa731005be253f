package arrowipc

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

const (
	maxNesting = 64
	maxFields  = 100_000
)

// shape is a field of the schema: its type, and the dictionary that it uses.
type shape struct {
	dataType   arrow.DataType
	dictionary *dictionary
	children   []*shape
}

func (r *Reader) readSchema(schema table) {
	require(schema.data != nil, "it has no schema")
	require(schema.integer(schemaEndianness, 2) == 0, "it is big-endian, which is not supported")
	fields, budget := schema.tables(schemaFields), maxFields
	schema.vector(schemaMetadata, 4)
	checkFields(fields, 1, &budget)

	decoded, err := ipc.NewReader(bytes.NewReader(schemaMessage(schema)))
	require(err == nil, "its schema cannot be read")
	r.schema = decoded.Schema()
	for i, field := range fields {
		r.shapes = append(r.shapes, r.shapeOf(r.schema.Field(i).Type, field, true))
	}
}

// checkFields refuses counts that would make the decoder of the schema take absurd memory or time.
func checkFields(fields []table, depth int, budget *int) {
	for _, field := range fields {
		*budget -= 1 + len(field.structs(fieldMetadata, 4))/4
		require(*budget >= 0, "its schema has more than 100,000 fields")
		require(depth <= maxNesting, "its types are nested more than 64 deep")
		if field.integer(fieldTypeKind, 1) == typeUnion {
			field.table(fieldType).vector(unionTypeIDs, 4)
		}
		checkFields(field.tables(fieldChildren), depth+1, budget)
	}
}

// schemaMessage frames a schema table as a message of a stream, the only form in which Arrow's library decodes one
// without loading dictionaries. Offsets in FlatBuffers point forwards, so a new root can go before the old bytes.
func schemaMessage(schema table) []byte {
	root := []byte{
		16, 0, 0, 0, // where the table is
		10, 0, 12, 0, 8, 0, 10, 0, 4, 0, 0, 0, // its index: version, kind and header
		12, 0, 0, 0, // the table: how far back its index is,
		0, 0, 0, 0, // the header,
		version5, 0, kindSchema, 0, 0, 0, 0, 0,
	}
	const headerAt = 20
	binary.LittleEndian.PutUint32(root[headerAt:], uint32(len(root)-headerAt+schema.at))
	message := binary.LittleEndian.AppendUint32([]byte(continuation), uint32(len(root)+len(schema.data)))
	return append(append(message, root...), schema.data...)
}

func (r *Reader) shapeOf(dataType arrow.DataType, field table, mayBeEncoded bool) *shape {
	s := &shape{dataType: dataType}
	switch dataType := dataType.(type) {
	case arrow.ExtensionType:
		s.children = []*shape{r.shapeOf(dataType.StorageType(), field, mayBeEncoded)}
	case *arrow.DictionaryType:
		require(mayBeEncoded, "its schema has a dictionary of dictionaries")
		id := field.table(fieldDictionary).integer(dictionaryID, 8)
		if r.dictionaries[id] == nil {
			values := r.shapeOf(dataType.ValueType, field, false)
			r.dictionaries[id] = &dictionary{shape: values}
		}
		s.dictionary = r.dictionaries[id]
		require(arrow.TypeEqual(s.dictionary.shape.dataType, dataType.ValueType), "one dictionary has two types")
	case arrow.NestedType:
		children := field.tables(fieldChildren)
		for i, child := range dataType.Fields() {
			s.children = append(s.children, r.shapeOf(child.Type, children[i], true))
		}
	}
	return s
}
