package batch

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// layout is how a type lies in memory, which is all that moving its rows depends on.
type layout uint8

const (
	layoutNull layout = iota
	layoutBits
	layoutFixed
	layoutBytes
	layoutList // maps too
	layoutStruct
)

// layoutOf also returns the bytes in a value of fixed width.
func layoutOf(dataType arrow.DataType) (layout, int) {
	switch dataType.ID() {
	case arrow.NULL:
		return layoutNull, 0
	case arrow.BOOL:
		return layoutBits, 0
	case arrow.INT8:
		return layoutFixed, 1
	case arrow.INT16:
		return layoutFixed, 2
	case arrow.INT32, arrow.FLOAT32, arrow.DATE32:
		return layoutFixed, 4
	case arrow.INT64, arrow.FLOAT64, arrow.TIMESTAMP:
		return layoutFixed, 8
	case arrow.DECIMAL128:
		return layoutFixed, 16
	case arrow.STRING, arrow.BINARY:
		return layoutBytes, 0
	case arrow.LIST, arrow.MAP:
		return layoutList, 0
	case arrow.STRUCT:
		return layoutStruct, 0
	}
	panic(fmt.Sprintf("%s is not a stored type", dataType))
}

// view is the buffers of an array. Offsets and values of fixed width start at its first row; bitmaps and the
// fields of a struct start offset rows before it.
type view struct {
	layout   layout
	width    int
	offset   int
	valid    []byte // nil if no row is null
	values   []byte
	offsets  []int32
	children []arrow.ArrayData
}

func viewOf(data arrow.ArrayData) view {
	v := view{offset: data.Offset(), children: data.Children()}
	v.layout, v.width = layoutOf(data.DataType())
	if v.layout == layoutNull || data.Len() == 0 {
		return v
	}
	buffers := data.Buffers()
	if data.NullN() != 0 && len(buffers) > 0 && len(bytesOf(buffers[0])) > 0 {
		v.valid = buffers[0].Bytes()
	}
	switch v.layout {
	case layoutBits:
		v.values = bytesOf(buffers[1])
	case layoutFixed:
		v.values = buffers[1].Bytes()[v.offset*v.width:][:data.Len()*v.width]
	case layoutBytes:
		v.values = bytesOf(buffers[2])
		fallthrough
	case layoutList:
		v.offsets = arrow.GetData[int32](buffers[1].Bytes())[v.offset:][:data.Len()+1]
	}
	return v
}

func viewsOf(arrays []arrow.ArrayData) []view {
	views := make([]view, len(arrays))
	for i, data := range arrays {
		views[i] = viewOf(data)
	}
	return views
}

func (v *view) isValid(row int) bool {
	return v.valid == nil || bitutil.BitIsSet(v.valid, v.offset+row)
}

// extent returns where the bytes or elements of n rows start, and how many they are.
func (v *view) extent(row, n int) (start, size int) {
	return int(v.offsets[row]), int(v.offsets[row+n] - v.offsets[row])
}

// field returns a field of a struct, with the struct's rows.
func field(parent arrow.ArrayData, i int) arrow.ArrayData {
	child := parent.Children()[i]
	if parent.Offset() == 0 && child.Len() == parent.Len() {
		return child
	}
	return array.NewSliceData(child, int64(parent.Offset()), int64(parent.Offset()+parent.Len()))
}

func bytesOf(buffer *memory.Buffer) []byte {
	if buffer == nil {
		return nil
	}
	return buffer.Bytes()
}

func bitmapBytes(n int) int { return (n + 7) / 8 }

// checkOffset stops 32-bit offsets from wrapping. Batches are sized far below that.
func checkOffset(total int) {
	if total > math.MaxInt32 {
		panic("a batch holds more than 2 GiB in one column")
	}
}

// Parts is the buffers of an array that starts at its first row.
type Parts struct {
	Valid    []byte // a bitmap, or nil if no row is null
	Values   []byte
	Offsets  []int32
	Children []arrow.ArrayData
}

// Array returns n rows of a stored type, without copying.
func (p Parts) Array(dataType arrow.DataType, n int) arrow.Array {
	return array.MakeFromData(p.data(dataType, n))
}

func (p Parts) data(dataType arrow.DataType, n int) arrow.ArrayData {
	buffers, nulls := make([]*memory.Buffer, 1, 3), 0
	if p.Valid != nil {
		nulls = n - bitutil.CountSetBits(p.Valid, 0, n)
	}
	if nulls > 0 {
		buffers[0] = memory.NewBufferBytes(p.Valid)
	}
	switch kind, _ := layoutOf(dataType); kind {
	case layoutNull:
		buffers[0], nulls = nil, n
	case layoutBits, layoutFixed:
		buffers = append(buffers, memory.NewBufferBytes(p.Values))
	case layoutBytes:
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(p.Offsets)), memory.NewBufferBytes(p.Values))
	case layoutList:
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(p.Offsets)))
	}
	return array.NewData(dataType, n, buffers, p.Children, nulls, 0)
}

// Validity returns the bitmap of a column from its first row on, or nil if no row is null. It may be the column's own.
func Validity(column arrow.Array) []byte {
	data := column.Data()
	if column.DataType().ID() == arrow.NULL {
		return make([]byte, bitmapBytes(data.Len()))
	}
	valid := column.NullBitmapBytes()
	if data.NullN() == 0 || len(valid) == 0 {
		return nil
	}
	if data.Offset()%8 == 0 {
		return valid[data.Offset()/8:][:bitmapBytes(data.Len())]
	}
	shifted := make([]byte, bitmapBytes(data.Len()))
	bitutil.CopyBitmap(valid, data.Offset(), data.Len(), shifted, 0)
	return shifted
}

// Int64s returns an array without nulls that shares the memory of values.
func Int64s(values []int64) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Int64Traits.CastToBytes(values))}
	return array.NewInt64Data(array.NewData(arrow.PrimitiveTypes.Int64, len(values), buffers, nil, 0, 0))
}
