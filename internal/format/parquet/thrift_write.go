package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// marshalThrift encodes one of the structs of parquet-go.
func marshalThrift(v any) ([]byte, error) { return thrift.Marshal(new(thrift.CompactProtocol), v) }

// unmarshalThrift decodes one of the structs of parquet-go, from bytes that a thriftReader has walked.
func unmarshalThrift(data []byte, v any) error {
	return thrift.Unmarshal(new(thrift.CompactProtocol), data, v)
}

// newThriftDecoder returns unmarshalThrift for many small structs.
func newThriftDecoder() func(data []byte, v any) error {
	input := new(thrift.CompactProtocol).NewReaderFromBytes(nil)
	decoder := thrift.NewDecoder(input)
	return func(data []byte, v any) error {
		input.ResetBytes(data)
		return decoder.Decode(v)
	}
}

// thriftStruct appends one struct in the compact protocol, for those whose parts are encoded already. The ids of
// its fields rise, by less than 16 at a time.
type thriftStruct struct {
	data []byte
	last int
}

func (s *thriftStruct) field(id int, kind thriftKind) {
	s.data, s.last = append(s.data, byte(id-s.last)<<4|byte(kind)), id
}

func (s *thriftStruct) integer(id int, kind thriftKind, v int64) {
	s.field(id, kind)
	s.data = binary.AppendVarint(s.data, v)
}

// int32s appends fields whose ids follow one another.
func (s *thriftStruct) int32s(values ...int32) {
	for _, v := range values {
		s.integer(s.last+1, kindInt32, int64(v))
	}
}

// structs starts a list, whose items the caller appends.
func (s *thriftStruct) structs(id, count int) {
	const longList = 15
	s.field(id, kindList)
	if s.data = append(s.data, byte(min(count, longList))<<4|byte(kindStruct)); count >= longList {
		s.data = binary.AppendUvarint(s.data, uint64(count))
	}
}

// fieldsOf appends the fields of another encoded struct, the last of which has this id.
func (s *thriftStruct) fieldsOf(encoded []byte, last int) {
	s.field(int(encoded[0]>>4), thriftKind(encoded[0]&15))
	s.data, s.last = append(s.data, encoded[1:len(encoded)-1]...), last
}

func (s *thriftStruct) end() []byte { return append(s.data, byte(kindStop)) }
