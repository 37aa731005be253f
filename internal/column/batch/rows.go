package batch

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// RowFormat packs each row into bytes of its own, so that moving a row costs the same however many columns it has.
//
// A row is a bitmap of its nulls, a slot for each column, and then the values that vary in size. The slot of such a
// value says where it ends. A nested value is a block of one row, as in a chunk.
type RowFormat struct {
	types                 []arrow.DataType
	slots                 []slot
	nullBytes, fixedBytes int
}

type slot struct {
	layout layout
	offset int
	// previous is the offset of the slot that says where a value of varying size starts, or 0 for the first.
	previous int
}

const (
	endBytes = 4
	// tileRows rows stay in the processor's cache while one column after another is copied.
	tileRows = 128
)

// NewRowFormat returns the format for columns of these stored types.
func NewRowFormat(types []arrow.DataType) *RowFormat {
	f := &RowFormat{types: types, nullBytes: bitmapBytes(len(types)), fixedBytes: bitmapBytes(len(types))}
	previous := 0
	for _, dataType := range types {
		kind, width := layoutOf(dataType)
		f.slots = append(f.slots, slot{kind, f.fixedBytes, previous})
		if kind == layoutBits {
			width = 1
		} else if kind >= layoutBytes {
			width, previous = endBytes, f.fixedBytes
		}
		f.fixedBytes += width
	}
	return f
}

func (f *RowFormat) startOf(s *slot, row []byte) int {
	if s.previous == 0 {
		return f.fixedBytes
	}
	return int(binary.LittleEndian.Uint32(row[s.previous:]))
}

func (f *RowFormat) valueOf(s *slot, row []byte) []byte {
	return row[f.startOf(s, row):binary.LittleEndian.Uint32(row[s.offset:])]
}

// Pack writes the rows of the columns into what place returns for their sizes, which is zeroed memory. A row must
// take less than 4 GiB.
func (f *RowFormat) Pack(columns []arrow.Array, place func(sizes []int) ([][]byte, error)) error {
	n := columns[0].Len()
	views, sizes := viewsOf(dataOf(columns)), slices.Repeat([]int{f.fixedBytes}, n)
	for i := range views {
		if views[i].layout > layoutBytes {
			views[i] = asBlocks(views[i], n)
		}
		if offsets := views[i].offsets; views[i].layout == layoutBytes {
			for row := range sizes {
				sizes[row] += int(offsets[row+1] - offsets[row])
			}
		}
	}
	rows, err := place(sizes)
	for first := 0; first < n && err == nil; first += tileRows {
		for i := range views {
			f.packTile(i, &views[i], first, rows[first:min(first+tileRows, n)])
		}
	}
	return err
}

// asBlocks returns a nested column as binary, with a block for each row.
func asBlocks(nested view, n int) view {
	blocks := view{layout: layoutBytes, offsets: make([]int32, n+1)}
	for row := range n {
		blocks.values = encodeRange(blocks.values, nested, row, 1)
		checkOffset(len(blocks.values))
		blocks.offsets[row+1] = int32(len(blocks.values))
	}
	return blocks
}

func (f *RowFormat) packTile(column int, from *view, first int, rows [][]byte) {
	s := &f.slots[column]
	for i := 0; from.valid != nil && i < len(rows); i++ {
		if !from.isValid(first + i) {
			bitutil.SetBit(rows[i], column)
		}
	}
	switch from.layout {
	case layoutBits:
		for i, row := range rows {
			at := from.offset + first + i
			row[s.offset] = from.values[at/8] >> (at % 8) & 1
		}
	case layoutFixed:
		values := from.values[first*from.width:]
		for i, row := range rows {
			copyFixed(row[s.offset:], values[i*from.width:], from.width)
		}
	case layoutBytes:
		for i, row := range rows {
			start := f.startOf(s, row)
			at, size := from.extent(first+i, 1)
			copyShort(row[start:], from.values[at:], size)
			binary.LittleEndian.PutUint32(row[s.offset:], uint32(start+size))
		}
	}
}

func copyFixed(dst, src []byte, width int) {
	switch width {
	case 8:
		*(*[8]byte)(dst) = [8]byte(src)
	case 4:
		*(*[4]byte)(dst) = [4]byte(src)
	default:
		copy(dst[:width], src)
	}
}

// Unpack returns the columns of some rows. If there is only one row, its text and binary share its memory, as it may
// be a large one.
func (f *RowFormat) Unpack(rows [][]byte) []arrow.Array {
	sinks := make([]sink, len(f.types))
	for i, dataType := range f.types {
		sinks[i] = newSink(dataType)
	}
	for tile := range slices.Chunk(rows, tileRows) {
		for i := range sinks {
			f.measureTile(&f.slots[i], &sinks[i], tile)
		}
	}
	for i := range sinks {
		if s := &sinks[i]; len(rows) == 1 && s.layout == layoutBytes {
			s.Values, s.Offsets = f.valueOf(&f.slots[i], rows[0]), make([]int32, 2)
		} else {
			s.allocate()
		}
	}
	someNull := make([]byte, f.nullBytes)
	for tile := range slices.Chunk(rows, tileRows) {
		clear(someNull)
		for _, row := range tile {
			for i, nulls := range row[:len(someNull)] {
				someNull[i] |= nulls
			}
		}
		for i := range sinks {
			if bitutil.BitIsSet(someNull, i) {
				sinks[i].unpackNulls(i, tile)
			}
			f.unpackTile(&f.slots[i], &sinks[i], tile)
		}
	}
	columns := make([]arrow.Array, len(sinks))
	for i := range sinks {
		columns[i] = array.MakeFromData(sinks[i].finish())
	}
	return columns
}

func (f *RowFormat) measureTile(s *slot, to *sink, rows [][]byte) {
	if s.layout > layoutBytes {
		for _, row := range rows {
			to.decode(f.valueOf(s, row), 1, false)
		}
		return
	}
	to.rows += len(rows)
	for i := 0; s.layout == layoutBytes && i < len(rows); i++ {
		to.bytes += len(f.valueOf(s, rows[i]))
	}
}

func (s *sink) unpackNulls(column int, rows [][]byte) {
	if s.Valid == nil {
		s.Valid = allSet(s.rows)
	}
	for i, row := range rows {
		if bitutil.BitIsSet(row, column) {
			bitutil.ClearBit(s.Valid, s.at+i)
		}
	}
}

func (f *RowFormat) unpackTile(s *slot, to *sink, rows [][]byte) {
	switch s.layout {
	case layoutBits:
		for i, row := range rows {
			to.Values[(to.at+i)/8] |= row[s.offset] << ((to.at + i) % 8)
		}
	case layoutFixed:
		values := to.Values[to.at*to.width:]
		for i, row := range rows {
			copyFixed(values[i*to.width:], row[s.offset:], to.width)
		}
	case layoutBytes:
		offsets := to.Offsets[to.at:]
		for i, row := range rows {
			start := f.startOf(s, row)
			size := int(binary.LittleEndian.Uint32(row[s.offset:])) - start
			copyShort(to.Values[offsets[i]:], row[start:], size)
			offsets[i+1] = offsets[i] + int32(size)
		}
	case layoutList, layoutStruct:
		for _, row := range rows {
			to.decode(f.valueOf(s, row), 1, true)
		}
		return
	}
	to.at += len(rows)
}
