package batch

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Nulls returns n nulls.
func Nulls(dataType arrow.DataType, n int) arrow.Array {
	s := newSink(dataType)
	s.reserveNulls(n)
	s.allocate()
	return array.MakeFromData(s.finish())
}

func (s *sink) reserveNulls(n int) {
	s.rows, s.Valid = n, make([]byte, bitmapBytes(n))
	if s.layout == layoutStruct {
		for i := range s.children {
			s.children[i].reserveNulls(n)
		}
	}
}

// Repeat returns n copies of a value.Value.
func Repeat(dataType arrow.DataType, v any, n int) arrow.Array {
	var out Parts
	switch v := v.(type) {
	case nil:
		return Nulls(dataType, n)
	case bool:
		out.Values = allSet(n)
		if !v {
			clear(out.Values)
		}
	case int64:
		_, width := layoutOf(dataType)
		out.Values = bytes.Repeat(arrow.GetBytes([]int64{v})[:width], n) // Arrow is little-endian
	case float64:
		if dataType.ID() == arrow.FLOAT32 {
			out.Values = arrow.GetBytes(slices.Repeat([]float32{float32(v)}, n))
		} else {
			out.Values = arrow.GetBytes(slices.Repeat([]float64{v}, n))
		}
	case decimal128.Num:
		out.Values = arrow.GetBytes(slices.Repeat([]decimal128.Num{v}, n))
	default:
		text := v.(string)
		checkOffset(len(text) * n)
		out.Values, out.Offsets = bytes.Repeat([]byte(text), n), make([]int32, n+1)
		for i := range out.Offsets {
			out.Offsets[i] = int32(i * len(text))
		}
	}
	return out.Array(dataType, n)
}
