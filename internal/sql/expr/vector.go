package expr

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

type decimal = decimal128.Num

// class is the Go type in which the values of a stored type are computed.
type class int

const (
	nestedClass  class = iota // an arrow.Array; also of the null type
	boolClass                 // []bool
	intClass                  // []int64: integers, dates and timestamps
	floatClass                // []float64
	decimalClass              // []decimal
	stringClass               // []string: text and binary, pointing into the arrays that they came from
)

func classOf(t arrow.DataType) class {
	switch {
	case t.ID() == arrow.BOOL:
		return boolClass
	case isInteger(t) || isTime(t):
		return intClass
	case isFloat(t):
		return floatClass
	case isDecimal(t):
		return decimalClass
	case t.ID() == arrow.STRING || t.ID() == arrow.BINARY:
		return stringClass
	}
	return nestedClass
}

// vector is a batch of values. Vectors share their slices with each other and with the input, so nothing may write
// to one that it did not make. The value in a null row is undefined.
type vector struct {
	n      int
	values any
	nulls  []bool // nil if there are none
}

func vectorOf[T any](values []T, nulls []bool) vector {
	return vector{n: len(values), values: values, nulls: nulls}
}

func (v vector) isNull(i int) bool { return v.nulls != nil && v.nulls[i] }

func (v vector) withNulls(nulls []bool) vector {
	v.nulls = either(v.nulls, nulls)
	return v
}

// isTrue returns where a condition is true, and not null.
func (v vector) isTrue() []bool {
	values := v.values.([]bool)
	if v.nulls == nil {
		return values
	}
	out := make([]bool, v.n)
	for i, null := range v.nulls {
		out[i] = bit(values[i])&^bit(null) != 0
	}
	return out
}

// at returns one value of a primitive type.
func (v vector) at(i int) value.Value {
	if v.isNull(i) {
		return nil
	}
	switch values := v.values.(type) {
	case []bool:
		return values[i]
	case []int64:
		return values[i]
	case []float64:
		return values[i]
	case []decimal:
		return values[i]
	}
	return v.values.([]string)[i]
}

// format returns one value, for a message.
func (v vector) format(t arrow.DataType, i int) string {
	if nested, ok := v.values.(arrow.Array); ok {
		return batch.Format(nested, i)
	}
	return batch.Format(batch.Repeat(t, v.at(i), 1), 0)
}

func repeat(t arrow.DataType, v value.Value, n int) vector {
	var nulls []bool
	if v == nil {
		nulls = filled[bool](true, n)
	}
	switch classOf(t) {
	case boolClass:
		return vectorOf(filled[bool](v, n), nulls)
	case intClass:
		return vectorOf(filled[int64](v, n), nulls)
	case floatClass:
		return vectorOf(filled[float64](v, n), nulls)
	case decimalClass:
		return vectorOf(filled[decimal](v, n), nulls)
	case stringClass:
		return vectorOf(filled[string](v, n), nulls)
	}
	return vector{n: n, values: batch.Nulls(t, n), nulls: nulls}
}

func filled[T any](v value.Value, n int) []T {
	one, _ := v.(T)
	return slices.Repeat([]T{one}, n)
}

// bit lets loops over unpredictable conditions do without branches.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// either returns where a or b is set. Nil stands for nowhere.
func either(a, b []bool) []bool {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	out := make([]bool, len(a))
	for i := range out {
		out[i] = bit(a[i])|bit(b[i]) != 0
	}
	return out
}

// partition returns the rows that are marked and those that are not. Nil rows count from zero.
func partition(marks []bool, rows []int32) (marked, others []int32) {
	count := 0
	for _, mark := range marks {
		count += bit(mark)
	}
	both := make([]int32, len(marks)+2)
	marked, others = both[:count+1], both[count+1:]
	m := 0
	for i, mark := range marks {
		row := int32(i)
		if rows != nil {
			row = rows[i]
		}
		marked[m], others[i-m] = row, row
		m += bit(mark)
	}
	return marked[:count:count], others[:len(marks)-count]
}

// gather returns the values at some rows; nil means all.
func gather[T any](values []T, rows []int32) []T {
	if rows == nil {
		return values
	}
	return batch.Pick(values, rows)
}

type numeric interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~float32 | ~float64
}

func converted[To, From numeric](values []From) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = To(v)
	}
	return out
}

// unpack returns where the bits at some rows (nil means all n) are as wanted.
func unpack(bits []byte, offset, n int, rows []int32, wanted bool) []bool {
	if rows != nil {
		n = len(rows)
	}
	out, set := make([]bool, n), byte(bit(wanted))
	for i := range out {
		at := uint(offset + i)
		if rows != nil {
			at = uint(offset + int(rows[i]))
		}
		out[i] = bits[at/8]>>(at%8)&1 == set
	}
	return out
}

func pack(marks []bool, wanted bool) (bits *memory.Buffer, count int) {
	out := make([]byte, bitutil.BytesForBits(int64(len(marks))))
	for i, mark := range marks {
		out[i>>3] |= byte(bit(mark == wanted)) << (i & 7)
	}
	return memory.NewBufferBytes(out), bitutil.CountSetBits(out, 0, len(marks))
}

func nullsOf(column arrow.Array, rows []int32) []bool {
	switch {
	case isUnknown(column.DataType()):
		return gather(filled[bool](true, column.Len()), rows)
	case column.NullN() == 0:
		return nil
	}
	return unpack(column.NullBitmapBytes(), column.Data().Offset(), column.Len(), rows, false)
}

// load returns some rows of an array; nil means all.
func load(column arrow.Array, rows []int32) vector {
	nulls, data := nullsOf(column, rows), column.Data()
	switch column := column.(type) {
	case *array.Boolean:
		return vectorOf(unpack(data.Buffers()[1].Bytes(), data.Offset(), data.Len(), rows, true), nulls)
	case *array.Int8:
		return vectorOf(converted[int64](gather(column.Int8Values(), rows)), nulls)
	case *array.Int16:
		return vectorOf(converted[int64](gather(column.Int16Values(), rows)), nulls)
	case *array.Int32, *array.Date32:
		return vectorOf(converted[int64](gather(arrow.GetValues[int32](data, 1), rows)), nulls)
	case *array.Int64, *array.Timestamp:
		return vectorOf(gather(arrow.GetValues[int64](data, 1), rows), nulls)
	case *array.Float32:
		return vectorOf(converted[float64](gather(column.Float32Values(), rows)), nulls)
	case *array.Float64:
		return vectorOf(gather(column.Float64Values(), rows), nulls)
	case *array.Decimal128:
		return vectorOf(gather(column.Values(), rows), nulls)
	case *array.String:
		return vectorOf(loadStrings(column.ValueOffsets(), column.ValueBytes(), rows), nulls)
	case *array.Binary:
		return vectorOf(loadStrings(column.ValueOffsets(), column.ValueBytes(), rows), nulls)
	}
	if rows != nil {
		column = batch.Take(column, rows)
	}
	return vector{n: column.Len(), values: column, nulls: nulls}
}

func loadStrings(offsets []int32, data []byte, rows []int32) []string {
	n := len(offsets) - 1
	if rows != nil {
		n = len(rows)
	}
	out, all, base := make([]string, n), batch.View(data), offsets[0]
	for i := range out {
		row := i
		if rows != nil {
			row = int(rows[i])
		}
		out[i] = all[offsets[row]-base : offsets[row+1]-base]
	}
	return out
}

// array returns the values as an array of their type, which they are known to fit.
func (v vector) array(t arrow.DataType) (arrow.Array, error) {
	buffers := make([]*memory.Buffer, 2, 3)
	switch t.ID() {
	case arrow.BOOL:
		buffers[1], _ = pack(v.values.([]bool), true)
	case arrow.INT8:
		buffers[1] = bufferOf(converted[int8](v.values.([]int64)))
	case arrow.INT16:
		buffers[1] = bufferOf(converted[int16](v.values.([]int64)))
	case arrow.INT32, arrow.DATE32:
		buffers[1] = bufferOf(converted[int32](v.values.([]int64)))
	case arrow.INT64, arrow.TIMESTAMP:
		buffers[1] = bufferOf(v.values.([]int64))
	case arrow.FLOAT32:
		buffers[1] = bufferOf(converted[float32](v.values.([]float64)))
	case arrow.FLOAT64:
		buffers[1] = bufferOf(v.values.([]float64))
	case arrow.DECIMAL128:
		buffers[1] = bufferOf(v.values.([]decimal))
	case arrow.STRING, arrow.BINARY:
		offsets, data, err := v.joinStrings()
		if err != nil {
			return nil, err
		}
		buffers = append(buffers[:1], bufferOf(offsets), memory.NewBufferBytes(data))
	default:
		return v.values.(arrow.Array), nil
	}
	return v.arrayOf(t, buffers, nil), nil
}

// arrayOf makes an array with the vector's nulls as its first buffer.
func (v vector) arrayOf(t arrow.DataType, buffers []*memory.Buffer, children []arrow.ArrayData) arrow.Array {
	valid := v.n
	if v.nulls != nil {
		buffers[0], valid = pack(v.nulls, false)
	}
	return array.MakeFromData(array.NewData(t, v.n, buffers, children, v.n-valid, 0))
}

func bufferOf[T arrow.FixedWidthType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

func (v vector) joinStrings() (offsets []int32, data []byte, err error) {
	values, total := v.values.([]string), 0
	for i, s := range values {
		total += len(s) * bit(!v.isNull(i))
	}
	if total > math.MaxInt32 {
		return nil, nil, errs.Limit.Errorf("an expression gives over 2GiB of text for one batch; lower --batch-size")
	}
	offsets, data = make([]int32, v.n+1), make([]byte, 0, total)
	for i, s := range values {
		if !v.isNull(i) {
			data = append(data, s...)
		}
		offsets[i+1] = int32(len(data))
	}
	return offsets, data, nil
}

// take returns some values of a primitive type.
func (v vector) take(rows []int32) vector {
	var nulls []bool
	if v.nulls != nil {
		nulls = gather(v.nulls, rows)
	}
	switch values := v.values.(type) {
	case []bool:
		return vectorOf(gather(values, rows), nulls)
	case []int64:
		return vectorOf(gather(values, rows), nulls)
	case []float64:
		return vectorOf(gather(values, rows), nulls)
	case []decimal:
		return vectorOf(gather(values, rows), nulls)
	}
	return vectorOf(gather(v.values.([]string), rows), nulls)
}
