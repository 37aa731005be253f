package arrowipc

import (
	"bytes"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

const (
	maxNesting = 64
	maxFields  = 100_000
)

// schemaField is a field of the schema: its type, and the dictionary that it uses.
type schemaField struct {
	dataType   arrow.DataType
	dictionary *dictionary
	children   []*schemaField
}

// ParseSchema decodes a schema message on its own, as Parquet files record one.
func ParseSchema(message []byte) (_ *arrow.Schema, err error) {
	r := &Reader{name: "the recorded schema", dictionaries: map[int64]*dictionary{}}
	defer r.recover(&err)
	r.readSchemaMessage(bytes.NewReader(message))
	return r.schema, nil
}

func (r *Reader) readSchemaMessage(from io.Reader) {
	message := readMetadata(from)
	require(kindOf(message) == ipc.MessageSchema, "it does not start with a schema")
	r.readSchema(message.table(messageHeader))
}

func (r *Reader) readSchema(schema table) {
	require(schema.Bytes != nil, "it has no schema")
	require(schema.integer(schemaEndianness, 2) == 0, "it is big-endian, which is not supported")
	fields, budget := schema.tables(schemaFields), maxFields
	schema.structs(schemaMetadata, 4)
	checkFields(fields, 1, &budget)

	decoded, err := ipc.NewReader(bytes.NewReader(schemaMessage(schema)))
	require(err == nil, "its schema cannot be read")
	r.schema = decoded.Schema()
	for i, field := range fields {
		r.fields = append(r.fields, r.describeField(r.schema.Field(i).Type, field, true))
	}
}

// checkFields refuses counts that would make the decoder of the schema take absurd memory or time.
func checkFields(fields []table, depth int, budget *int) {
	for _, field := range fields {
		*budget -= 1 + len(field.structs(fieldMetadata, 4))/4
		require(*budget >= 0, "its schema has more than 100,000 fields")
		require(depth <= maxNesting, "its types are nested more than 64 deep")
		if field.integer(fieldTypeKind, 1) == typeUnion {
			field.table(fieldType).structs(unionTypeIDs, 4)
		}
		checkFields(field.tables(fieldChildren), depth+1, budget)
	}
}

// schemaMessage frames a schema table as a message of a stream, the only form in which Arrow's library decodes one
// without loading dictionaries. The message points into a copy of the bytes that hold the table.
func schemaMessage(schema table) []byte {
	b := flatbuffers.NewBuilder(len(schema.Bytes) + 64)
	header := b.CreateByteVector(schema.Bytes) - flatbuffers.SizeUOffsetT - schema.Pos
	b.StartObject(messageHeader + 1)
	b.PrependInt16Slot(messageVersion, int16(ipc.MetadataV5), 0)
	b.PrependByteSlot(messageKind, byte(ipc.MessageSchema), 0)
	b.PrependUOffsetTSlot(messageHeader, header, 0)
	b.FinishSizePrefixed(b.EndObject())
	return b.FinishedBytes()
}

func (r *Reader) describeField(dataType arrow.DataType, field table, mayBeEncoded bool) *schemaField {
	s := &schemaField{dataType: dataType}
	switch dataType := dataType.(type) {
	case arrow.ExtensionType:
		s.children = []*schemaField{r.describeField(dataType.StorageType(), field, mayBeEncoded)}
	case *arrow.DictionaryType:
		require(mayBeEncoded, "its schema has a dictionary of dictionaries")
		id := field.table(fieldDictionary).integer(dictionaryID, 8)
		if r.dictionaries[id] == nil {
			values := r.describeField(dataType.ValueType, field, false)
			r.dictionaries[id] = &dictionary{schemaField: values}
		}
		s.dictionary = r.dictionaries[id]
		require(arrow.TypeEqual(s.dictionary.schemaField.dataType, dataType.ValueType), "one dictionary has two types")
	case arrow.NestedType:
		children := field.tables(fieldChildren)
		for i, child := range dataType.Fields() {
			s.children = append(s.children, r.describeField(child.Type, children[i], true))
		}
	}
	return s
}
