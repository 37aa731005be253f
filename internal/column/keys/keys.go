// Package keys encodes key columns as bytes that compare as the keys do: column by column, nulls first, NaN equal
// to NaN and greatest, -0 equal to 0. Integers of every width, dates and timestamps encode as 64 bits, so a key
// keeps its bytes when its integer type widens. The encoding is part of the index format.
//
// A null part is the byte 0. Any other is the byte 1, and then:
//
//	boolean                     0 or 1
//	integer, date, timestamp    8 bytes, big-endian, with the sign bit flipped
//	float                       the float64, big-endian; the sign bit flipped, or every bit if it is negative
//	decimal                     the unscaled value in 16 bytes, big-endian, with the sign bit flipped
//	text, binary                the bytes; in any part but the last, with 0 written as 0 255, and ended by 0
package keys

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

const (
	tagNull  = 0
	tagValue = 1
	signBit  = 1 << 63
)

// Check returns an errs.Usage error if a stored type cannot be a key, as nested types cannot.
func Check(field arrow.Field) error {
	if _, nested := field.Type.(arrow.NestedType); nested {
		kind := field.Type.Name()
		if value.IsVariant(field.Type) {
			kind = "variant"
		}
		return errs.Usage.Errorf("column %q is a %s and cannot be a key: key columns have primitive types",
			field.Name, kind)
	}
	return nil
}

// IsInt reports whether a key of these types is one integer, date or timestamp, and so can use Ints.
func IsInt(types []arrow.DataType) bool { return len(types) == 1 && isInt(types[0]) }

func isInt(dataType arrow.DataType) bool {
	switch dataType.ID() {
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.DATE32, arrow.TIMESTAMP:
		return true
	}
	return false
}

// Ints returns the values of such a column, without copying them if they are 64 bits wide, and in *scratch
// otherwise. What it returns for a null is undefined.
func Ints(column arrow.Array, scratch *[]int64) []int64 {
	if column.Len() == 0 {
		return nil
	}
	switch column.(type) {
	case *array.Int64, *array.Timestamp:
		return arrow.GetValues[int64](column.Data(), 1)
	}
	*scratch = Resize(*scratch, column.Len())
	switch column.(type) {
	case *array.Int32, *array.Date32:
		widen[int32](*scratch, column)
	case *array.Int16:
		widen[int16](*scratch, column)
	case *array.Int8:
		widen[int8](*scratch, column)
	}
	return *scratch
}

func widen[T int8 | int16 | int32](dst []int64, column arrow.Array) {
	for i, v := range arrow.GetValues[T](column.Data(), 1) {
		dst[i] = int64(v)
	}
}

// Resize returns n elements of any content, in the memory of s if they fit.
func Resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

// AppendInt appends the encoding of a key for which IsInt holds.
func AppendInt(dst []byte, key int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, tagValue), uint64(key)^signBit)
}

// AppendValues appends the encoding of one key, given as a value.Value for each column.
func AppendValues(dst []byte, types []arrow.DataType, values []any) []byte {
	for i, v := range values {
		switch v := v.(type) {
		case nil:
			dst = append(dst, tagNull)
		case bool:
			dst = appendBool(dst, v)
		case int64:
			dst = AppendInt(dst, v)
		case float64:
			dst = AppendInt(dst, orderedFloat(v))
		case decimal128.Num:
			dst = appendDecimal(dst, v)
		default:
			dst = appendText(dst, v.(string), i == len(types)-1)
		}
	}
	return dst
}

func appendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, tagValue, 1)
	}
	return append(dst, tagValue, 0)
}

// orderedFloat returns an integer that sorts as the float does.
func orderedFloat(f float64) int64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.MaxInt64
	case f < 0:
		return int64(math.Float64bits(f) ^ math.MaxInt64)
	}
	return int64(math.Float64bits(f))
}

func appendDecimal(dst []byte, v decimal128.Num) []byte {
	return binary.BigEndian.AppendUint64(AppendInt(dst, v.HighBits()), v.LowBits())
}

func appendText(dst []byte, text string, last bool) []byte {
	dst = append(dst, tagValue)
	if last {
		return append(dst, text...)
	}
	for zero := strings.IndexByte(text, 0); zero >= 0; zero = strings.IndexByte(text, 0) {
		dst, text = append(append(dst, text[:zero]...), 0, 255), text[zero+1:]
	}
	return append(append(dst, text...), 0)
}
