package thrift

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// Marshal encodes one of the structs of parquet-go.
func Marshal(v any) ([]byte, error) { return thrift.Marshal(new(thrift.CompactProtocol), v) }

// Unmarshal decodes one of the structs of parquet-go, from bytes that a Reader has walked.
func Unmarshal(data []byte, v any) error {
	return thrift.Unmarshal(new(thrift.CompactProtocol), data, v)
}

// NewDecoder returns Unmarshal for many small structs.
func NewDecoder() func(data []byte, v any) error {
	input := new(thrift.CompactProtocol).NewReaderFromBytes(nil)
	decoder := thrift.NewDecoder(input)
	return func(data []byte, v any) error {
		input.ResetBytes(data)
		return decoder.Decode(v)
	}
}

// Struct appends one struct in the compact protocol, for those whose parts are encoded already. The ids of
// its fields rise, by less than 16 at a time.
type Struct struct {
	Data []byte
	last int
}

// Field starts a field, whose value the caller appends.
func (s *Struct) Field(id int, kind Kind) {
	s.Data, s.last = append(s.Data, byte(id-s.last)<<4|byte(kind)), id
}

// Integer appends a field that is a number.
func (s *Struct) Integer(id int, kind Kind, v int64) {
	s.Field(id, kind)
	s.Data = binary.AppendVarint(s.Data, v)
}

// Int32s appends fields whose ids follow one another.
func (s *Struct) Int32s(values ...int32) {
	for _, v := range values {
		s.Integer(s.last+1, KindInt32, int64(v))
	}
}

// Structs starts a list, whose items the caller appends.
func (s *Struct) Structs(id, count int) {
	const longList = 15
	s.Field(id, kindList)
	s.Data = append(s.Data, byte(min(count, longList))<<4|byte(KindStruct))
	if count >= longList {
		s.Data = binary.AppendUvarint(s.Data, uint64(count))
	}
}

// FieldsOf appends the fields of another encoded struct, the last of which has this id.
func (s *Struct) FieldsOf(encoded []byte, last int) {
	s.Field(int(encoded[0]>>4), Kind(encoded[0]&15))
	s.Data, s.last = append(s.Data, encoded[1:len(encoded)-1]...), last
}

// End closes the struct, and returns all the data.
func (s *Struct) End() []byte { return append(s.Data, byte(kindStop)) }
