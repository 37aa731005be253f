package arrowipc

import "encoding/binary"

// table is a FlatBuffers table. Arrow's generated accessors are internal to its module, and few are needed. An
// offset that points outside the buffer panics, and the reader reports that as damage.
type table struct {
	data []byte
	at   int
}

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
	kindSchema, kindDictionary, kindBatch = 1, 2, 3

	codecLZ4, codecZstd = 0, 1

	typeUnion = 14
	version5  = 4
)

func rootTable(data []byte) table { return table{data, int(binary.LittleEndian.Uint32(data))} }

// field returns where a field is, or 0 if it is absent.
func (t table) field(number int) int {
	if t.data == nil {
		return 0
	}
	index := t.at - int(int32(binary.LittleEndian.Uint32(t.data[t.at:])))
	entry := 4 + 2*number
	if entry >= int(binary.LittleEndian.Uint16(t.data[index:])) {
		return 0
	}
	if offset := int(binary.LittleEndian.Uint16(t.data[index+entry:])); offset != 0 {
		return t.at + offset
	}
	return 0
}

// integer returns a field of so many bytes, or 0 if it is absent.
func (t table) integer(number, width int) int64 {
	at := t.field(number)
	if at == 0 {
		return 0
	}
	return signed(t.data[at:at+width], width, 0)
}

func (t table) follow(at int) int { return at + int(binary.LittleEndian.Uint32(t.data[at:])) }

// table returns a nested table, which has no data if it is absent.
func (t table) table(number int) table {
	at := t.field(number)
	if at == 0 {
		return table{}
	}
	return table{t.data, t.follow(at)}
}

// vector returns where the elements of a vector start and end.
func (t table) vector(number, width int) (start, end int) {
	at := t.field(number)
	if at == 0 {
		return 0, 0
	}
	at = t.follow(at)
	start, end = at+4, at+4+width*int(binary.LittleEndian.Uint32(t.data[at:]))
	require(end <= len(t.data), "a list in its metadata is longer than the metadata")
	return start, end
}

// structs returns the bytes of a vector of elements of so many bytes.
func (t table) structs(number, width int) []byte {
	start, end := t.vector(number, width)
	return t.data[start:end:end]
}

func (t table) tables(number int) []table {
	var list []table
	for at, end := t.vector(number, 4); at < end; at += 4 {
		list = append(list, table{t.data, t.follow(at)})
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
