package arrowipc

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// table is a table in the metadata of a message or a file; it has no bytes if it is absent. Arrow's generated accessors
// are internal to its module, so fields go by number. An offset that points outside the bytes panics, and the reader
// reports that as damage.
type table struct{ flatbuffers.Table }

// The numbers of the fields that are read, from Message.fbs, Schema.fbs and File.fbs.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength = 0, 1, 2, 3

	schemaEndianness, schemaFields, schemaMetadata = 0, 1, 2

	fieldTypeKind, fieldType, fieldDictionary, fieldChildren, fieldMetadata = 2, 3, 4, 5, 6

	batchLength, batchNodes, batchBuffers, batchCompression, batchVariadicCounts = 0, 1, 2, 3, 4

	dictionaryID, dictionaryData, dictionaryIsDelta = 0, 1, 2

	footerSchema, footerDictionaries, footerBatches = 1, 2, 3

	compressionCodec = 0
	unionTypeIDs     = 1
)

// The values of the enumerations that are read.
const (
	codecLZ4, codecZstd = 0, 1

	typeUnion = 14
)

func rootTable(data []byte) table {
	return table{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
}

func kindOf(message table) ipc.MessageType { return ipc.MessageType(message.integer(messageKind, 1)) }

// field returns where a field is in the table, or 0 if it is absent.
func (t table) field(number int) flatbuffers.UOffsetT {
	if t.Bytes == nil {
		return 0
	}
	return flatbuffers.UOffsetT(t.Offset(flatbuffers.VOffsetT(4 + 2*number)))
}

// integer returns a field of so many bytes, or 0 if it is absent.
func (t table) integer(number, width int) int64 {
	if at := t.field(number); at != 0 {
		return signed(t.Bytes[t.Pos+at:], width, 0)
	}
	return 0
}

func (t table) table(number int) (nested table) {
	if at := t.field(number); at != 0 {
		t.Union(&nested.Table, at)
	}
	return nested
}

// structs returns the bytes of a vector of elements of so many bytes.
func (t table) structs(number, width int) []byte {
	at := t.field(number)
	if at == 0 {
		return nil
	}
	elements, size := t.Bytes[t.Vector(at):], width*t.VectorLen(at)
	require(size <= len(elements), "a list in its metadata is longer than the metadata")
	return elements[:size:size]
}

func (t table) tables(number int) (list []table) {
	for offset := 0; offset < len(t.structs(number, 4)); offset += 4 {
		at := t.Vector(t.field(number)) + flatbuffers.UOffsetT(offset)
		list = append(list, table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}})
	}
	return list
}

// signed returns element i of little-endian integers of so many bytes.
func signed(data []byte, width, i int) int64 {
	switch width {
	case 1:
		return int64(int8(data[i]))
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(data[2*i:])))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(data[4*i:])))
	}
	return int64(binary.LittleEndian.Uint64(data[8*i:]))
}

func setSigned(data []byte, width, i int, v int64) {
	switch width {
	case 1:
		data[i] = byte(v)
	case 2:
		binary.LittleEndian.PutUint16(data[2*i:], uint16(v))
	case 4:
		binary.LittleEndian.PutUint32(data[4*i:], uint32(v))
	default:
		binary.LittleEndian.PutUint64(data[8*i:], uint64(v))
	}
}
