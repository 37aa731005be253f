package batch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Take returns the rows at these indices; a negative index gives null. The result shares no memory with the column.
func Take(column arrow.Array, rows []int32) arrow.Array {
	return array.MakeFromData(take(column.Data(), selectRows(rows)))
}

// TakeRows is Take for every column.
func TakeRows(from arrow.RecordBatch, rows []int32) arrow.RecordBatch {
	selected := selectRows(rows)
	columns := make([]arrow.Array, from.NumCols())
	for i := range columns {
		columns[i] = array.MakeFromData(take(from.Column(i).Data(), selected))
	}
	return array.NewRecordBatch(from.Schema(), columns, int64(len(rows)))
}

// selection is row indices with what one look at them tells.
type selection struct {
	rows    []int32
	hasNull bool
	// longRuns is true when copying runs of neighbours beats copying rows.
	longRuns bool
}

func selectRows(rows []int32) selection {
	const worthRun = 16
	var signs int32
	runs, next := 0, int32(-1)
	for _, row := range rows {
		signs |= row
		if row != next {
			runs++
		}
		next = row + 1
	}
	return selection{rows: rows, hasNull: signs < 0, longRuns: signs >= 0 && runs*worthRun <= len(rows)}
}

// eachRun calls do for each run of neighbouring rows, and skips negative ones.
func eachRun(rows []int32, do func(row, n int)) {
	for i := 0; i < len(rows); {
		first, n := rows[i], 1
		if first >= 0 {
			for i+n < len(rows) && rows[i+n] == first+int32(n) {
				n++
			}
			do(int(first), n)
		}
		i += n
	}
}

func take(data arrow.ArrayData, selected selection) arrow.ArrayData {
	from, rows := viewOf(data), selected.rows
	if selected.longRuns {
		s := newSink(data.DataType())
		eachRun(rows, func(row, n int) { s.reserve(&from, row, n) })
		s.allocate()
		eachRun(rows, func(row, n int) { s.copy(&from, row, n) })
		return s.finish()
	}
	var out Parts
	if from.valid != nil || selected.hasNull {
		out.Valid = make([]byte, bitmapBytes(len(rows)))
		takeBits(out.Valid, from.valid, from.offset, rows)
	}
	switch from.layout {
	case layoutBits:
		out.Values = make([]byte, bitmapBytes(len(rows)))
		takeBits(out.Values, from.values, from.offset, rows)
	case layoutFixed:
		out.Values = make([]byte, len(rows)*from.width)
		takeFixed(out.Values, &from, rows)
	case layoutBytes:
		out.Offsets = takeOffsets(from.offsets, rows)
		out.Values = make([]byte, out.Offsets[len(rows)])
		for i, row := range rows {
			if row >= 0 {
				copyShort(out.Values[out.Offsets[i]:], from.values[from.offsets[row]:],
					int(out.Offsets[i+1]-out.Offsets[i]))
			}
		}
	case layoutList:
		out.Offsets = takeOffsets(from.offsets, rows)
		out.Children = []arrow.ArrayData{takeElements(&from, rows)}
	case layoutStruct:
		for i := range from.children {
			out.Children = append(out.Children, take(field(data, i), selected))
		}
	}
	return out.data(data.DataType(), len(rows))
}

// copyShort copies n bytes, and may overwrite the bytes of dst that follow them. A move of fixed size needs no call.
func copyShort(dst, src []byte, n int) {
	const short = 32
	if n <= short && len(dst) >= short && len(src) >= short {
		*(*[short / 2]byte)(dst) = [short / 2]byte(src)
		*(*[short / 2]byte)(dst[short/2:]) = [short / 2]byte(src[short/2:])
		return
	}
	copy(dst[:n], src)
}

// takeBits sets bits of a zeroed dst. A nil src has every bit set.
func takeBits(dst, src []byte, offset int, rows []int32) {
	for i, row := range rows {
		if row < 0 {
			continue
		}
		bit := byte(1)
		if src != nil {
			at := uint(offset) + uint(row)
			bit = src[at/8] >> (at % 8) & 1
		}
		dst[uint(i)/8] |= bit << (uint(i) % 8)
	}
}

func takeFixed(dst []byte, from *view, rows []int32) {
	switch from.width {
	case 1:
		takeValues[uint8](dst, from.values, rows)
	case 2:
		takeValues[uint16](dst, from.values, rows)
	case 4:
		takeValues[uint32](dst, from.values, rows)
	case 8:
		takeValues[uint64](dst, from.values, rows)
	default:
		takeValues[decimal128.Num](dst, from.values, rows)
	}
}

func takeValues[T arrow.FixedWidthType](dstBytes, srcBytes []byte, rows []int32) {
	dst, src := arrow.GetData[T](dstBytes)[:len(rows)], arrow.GetData[T](srcBytes)
	for i, row := range rows {
		if row >= 0 {
			dst[i] = src[row]
		}
	}
}

func takeOffsets(offsets, rows []int32) []int32 {
	out, total := make([]int32, len(rows)+1), 0
	for i, row := range rows {
		if row >= 0 {
			total += int(offsets[row+1] - offsets[row])
		}
		out[i+1] = int32(total)
	}
	checkOffset(total)
	return out
}

func takeElements(lists *view, rows []int32) arrow.ArrayData {
	elements, s := viewOf(lists.children[0]), newSink(lists.children[0].DataType())
	eachRun(rows, func(row, n int) {
		start, size := lists.extent(row, n)
		s.reserve(&elements, start, size)
	})
	s.allocate()
	eachRun(rows, func(row, n int) {
		start, size := lists.extent(row, n)
		s.copy(&elements, start, size)
	})
	return s.finish()
}
