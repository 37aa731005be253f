package transform

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/twmb/murmur3"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/value"
)

// Apply returns an array in which value.At finds the partition value of each row. The transform must apply to the
// column, which has a stored type; a time of day comes as its microseconds.
func (t Transform) Apply(column arrow.Array) arrow.Array {
	source, n := column.DataType(), column.Len()
	switch {
	case t.Kind == Identity:
		return column
	case t.Kind == Void:
		return batch.Nulls(arrow.PrimitiveTypes.Int64, n)
	case t.Kind == Truncate && arrow.IsBinaryLike(source.ID()):
		return t.truncateTexts(column)
	case t.Kind == Truncate && source.ID() == arrow.DECIMAL128:
		return t.truncateDecimals(column.(*array.Decimal128))
	}
	results := make([]int64, n)
	switch column := column.(type) {
	case *array.Decimal128:
		for row, v := range column.Values() {
			results[row] = t.bucketOf(hashDecimal(v))
		}
	case *array.String, *array.Binary:
		at := textsOf(column)
		for row := range results {
			results[row] = t.bucketOf(murmur3.StringSum32(at(row)))
		}
	default:
		of := t.onIntegers(source)
		for row, v := range keys.Ints(column, new([]int64)) {
			results[row] = of(v)
		}
	}
	parts := batch.Parts{Valid: batch.Validity(column), Values: arrow.GetBytes(results)}
	return parts.Array(arrow.PrimitiveTypes.Int64, n)
}

// BucketOf is Apply of a bucket transform for one value that is not null.
func (t Transform) BucketOf(v value.Value, source arrow.DataType) int64 {
	switch v := v.(type) {
	case string:
		return t.bucketOf(murmur3.StringSum32(v))
	case decimal128.Num:
		return t.bucketOf(hashDecimal(v))
	}
	return t.bucketOf(hashInteger(value.FloorDiv(v.(int64), value.TicksPerMicro(source))))
}

func (t Transform) bucketOf(hash uint32) int64 { return int64(hash & math.MaxInt32 % uint32(t.Width)) }

func hashInteger(v int64) uint32 {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], uint64(v))
	return murmur3.Sum32(bytes[:])
}

// hashDecimal hashes the fewest big-endian bytes that hold the number and its sign.
func hashDecimal(v decimal128.Num) uint32 {
	var wide [16]byte
	binary.BigEndian.PutUint64(wide[:], uint64(v.HighBits()))
	binary.BigEndian.PutUint64(wide[8:], v.LowBits())
	bytes := wide[:]
	for len(bytes) > 1 && int8(bytes[0]) == int8(bytes[1])>>7 {
		bytes = bytes[1:]
	}
	return murmur3.Sum32(bytes)
}

const (
	hoursPerDay   = 24
	monthsPerYear = 12
	firstYear     = 1970
)

func ticksPerDay(source arrow.DataType) int64 {
	if source.ID() == arrow.DATE32 {
		return 1
	}
	return value.MicrosPerDay * value.TicksPerMicro(source)
}

// onIntegers returns the transform of an integer, a date or a timestamp. Results wrap around as they do in Java.
func (t Transform) onIntegers(source arrow.DataType) func(int64) int64 {
	width, perMicro, perDay := int64(t.Width), value.TicksPerMicro(source), ticksPerDay(source)
	switch t.Kind {
	case Bucket:
		if perMicro == 1 {
			return func(v int64) int64 { return t.bucketOf(hashInteger(v)) }
		}
		return func(v int64) int64 { return t.bucketOf(hashInteger(value.FloorDiv(v, perMicro))) }
	case Truncate:
		if source.ID() == arrow.INT32 {
			return func(v int64) int64 { return int64(int32(value.FloorDiv(v, width) * width)) }
		}
		return func(v int64) int64 { return value.FloorDiv(v, width) * width }
	case Hour:
		return func(v int64) int64 { return int64(int32(value.FloorDiv(v, perDay/hoursPerDay))) }
	case Day:
		return func(v int64) int64 { return value.FloorDiv(v, perDay) }
	}
	return func(v int64) int64 {
		year, month, _ := time.Unix(value.FloorDiv(v, perDay)*value.SecondsPerDay, 0).UTC().Date()
		if t.Kind == Year {
			return int64(year - firstYear)
		}
		return int64(year-firstYear)*monthsPerYear + int64(month-time.January)
	}
}

func textsOf(column arrow.Array) func(row int) string {
	if texts, ok := column.(*array.String); ok {
		return texts.Value
	}
	return column.(*array.Binary).ValueString
}

func (t Transform) truncateTexts(column arrow.Array) arrow.Array {
	at, source := textsOf(column), column.DataType()
	parts := batch.Parts{Valid: batch.Validity(column), Offsets: make([]int32, column.Len()+1)}
	for row := range column.Len() {
		parts.Values = append(parts.Values, t.prefix(at(row), source)...)
		parts.Offsets[row+1] = int32(len(parts.Values))
	}
	return parts.Array(source, column.Len())
}

// prefix counts the code points of text, and the bytes of binary.
func (t Transform) prefix(v string, source arrow.DataType) string {
	left := int(t.Width)
	if source.ID() == arrow.BINARY || len(v) <= left {
		return v[:min(len(v), left)]
	}
	for at := range v {
		if left == 0 {
			return v[:at]
		}
		left--
	}
	return v
}

func (t Transform) truncateDecimals(column *array.Decimal128) arrow.Array {
	width := decimal128.FromI64(int64(t.Width))
	results := make([]decimal128.Num, column.Len())
	for row, v := range column.Values() {
		small := int64(v.LowBits())
		rest := decimal128.FromI64(small % int64(t.Width))
		if v != decimal128.FromI64(small) {
			_, rest = v.Div(width)
		}
		if rest.Sign() < 0 {
			rest = rest.Add(width)
		}
		results[row] = v.Sub(rest)
	}
	parts := batch.Parts{Valid: batch.Validity(column), Values: arrow.GetBytes(results)}
	return parts.Array(column.DataType(), column.Len())
}
