package batch

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/large"
)

// A chunk is a row count (uvarint), then a block for each column. A block of no rows, or of the null type, is
// empty. Any other has a byte that says whether a validity bitmap follows, and then:
//
//	boolean        a bitmap
//	fixed width    the values
//	text, binary   the end of each value (int32), then the bytes
//	list, map      the end of each list (int32), then pairs of a count (uvarint) and a block of that many elements
//	struct         a block for each field
//
// Chunks never outlive the process, so the format is free to change.

// Encode appends these rows of the columns (nil means all rows) to dst, as one chunk for Decode. It is built for
// routing: small overhead, and no allocation when dst has room.
func Encode(dst []byte, columns []arrow.Array, rows []int32) []byte {
	n := len(rows)
	if rows == nil && len(columns) > 0 {
		n = columns[0].Len()
	}
	dst = binary.AppendUvarint(dst, uint64(n))
	for _, column := range columns {
		from := viewOf(column.Data())
		if rows == nil {
			dst = encodeRange(dst, from, 0, n)
		} else {
			dst = encodeRows(dst, from, rows)
		}
	}
	return dst
}

// extend lengthens dst by n bytes of any content, and returns them too.
func extend(dst []byte, n int) (all, added []byte) {
	all = slices.Grow(dst, n)[:len(dst)+n]
	return all, all[len(dst):]
}

// encodeRange takes its view by value, as a pointer passed round a recursion would move it to the heap.
func encodeRange(dst []byte, from view, row, n int) []byte {
	if n == 0 || from.layout == layoutNull {
		return dst
	}
	if from.valid == nil {
		dst = append(dst, 0)
	} else {
		dst = appendBitRange(append(dst, 1), from.valid, from.offset+row, n)
	}
	switch from.layout {
	case layoutBits:
		dst = appendBitRange(dst, from.values, from.offset+row, n)
	case layoutFixed:
		dst = append(dst, from.values[row*from.width:(row+n)*from.width]...)
	case layoutBytes:
		start, size := from.extent(row, n)
		dst = append(appendEndRange(dst, from.offsets[row:row+n+1]), from.values[start:start+size]...)
	case layoutList:
		elements := viewOf(from.children[0])
		dst = appendElements(appendEndRange(dst, from.offsets[row:row+n+1]), from, elements, row, n)
	case layoutStruct:
		for _, data := range from.children {
			dst = encodeRange(dst, viewOf(data), from.offset+row, n)
		}
	}
	return dst
}

func encodeRows(dst []byte, from view, rows []int32) []byte {
	if len(rows) == 0 || from.layout == layoutNull {
		return dst
	}
	if from.valid == nil {
		dst = append(dst, 0)
	} else {
		dst = appendBitRows(append(dst, 1), from.valid, from.offset, rows)
	}
	var added []byte
	switch from.layout {
	case layoutBits:
		dst = appendBitRows(dst, from.values, from.offset, rows)
	case layoutFixed:
		dst, added = extend(dst, len(rows)*from.width)
		takeFixed(added, &from, rows)
	case layoutBytes:
		dst, added = extend(appendEndRows(dst, from.offsets, rows))
		for _, row := range rows {
			start, size := from.extent(int(row), 1)
			copyShort(added, from.values[start:], size)
			added = added[size:]
		}
	case layoutList:
		dst, _ = appendEndRows(dst, from.offsets, rows)
		elements := viewOf(from.children[0])
		eachRun(rows, func(row, n int) { dst = appendElements(dst, from, elements, row, n) })
	case layoutStruct:
		for _, data := range from.children {
			child := viewOf(data)
			child.skip(from.offset)
			dst = encodeRows(dst, child, rows)
		}
	}
	return dst
}

// skip drops the first rows of a view.
func (v *view) skip(rows int) {
	v.offset += rows
	switch v.layout {
	case layoutFixed:
		v.values = v.values[rows*v.width:]
	case layoutBytes, layoutList:
		v.offsets = v.offsets[rows:]
	}
}

func appendElements(dst []byte, lists, elements view, row, n int) []byte {
	start, size := lists.extent(row, n)
	if size == 0 {
		return dst
	}
	return encodeRange(binary.AppendUvarint(dst, uint64(size)), elements, start, size)
}

func appendBitRange(dst, bitmap []byte, from, n int) []byte {
	dst, added := extend(dst, bitmapBytes(n))
	added[len(added)-1] = 0
	copyBits(added, 0, bitmap, from, n)
	return dst
}

func appendBitRows(dst, bitmap []byte, offset int, rows []int32) []byte {
	dst, added := extend(dst, bitmapBytes(len(rows)))
	clear(added)
	takeBits(added, bitmap, offset, rows)
	return dst
}

func appendEndRange(dst []byte, offsets []int32) []byte {
	dst, added := extend(dst, 4*(len(offsets)-1))
	ends := arrow.GetData[int32](added)
	for i := range ends {
		ends[i] = offsets[i+1] - offsets[0]
	}
	return dst
}

func appendEndRows(dst []byte, offsets, rows []int32) (all []byte, total int) {
	all, added := extend(dst, 4*len(rows))
	ends := arrow.GetData[int32](added)[:len(rows)]
	for i, row := range rows {
		total += int(offsets[row+1] - offsets[row])
		ends[i] = int32(total)
	}
	checkOffset(total)
	return all, total
}

// Decode returns the rows of the chunks, one after another. The arrays share no memory with the chunks.
func Decode(types []arrow.DataType, chunks [][]byte) []arrow.Array {
	return new(Decoder).Decode(types, chunks)
}

// Decoder decodes into the memory of the arrays that it returned last. The zero value is ready.
type Decoder struct{ last []sink }

// Decode is like the function, but overwrites the result of the call before it, which had the same types.
func (d *Decoder) Decode(types []arrow.DataType, chunks [][]byte) []arrow.Array {
	// Columns may be large in turn, and a large value is never overwritten.
	if d.heldBytes() >= large.Bytes/2 {
		d.last = nil
	}
	sinks := make([]sink, len(types))
	for i, dataType := range types {
		sinks[i] = newSink(dataType)
		if d.last != nil {
			sinks[i].Values, sinks[i].Offsets = d.last[i].Values, d.last[i].Offsets
		}
	}
	d.last = sinks
	pass := func(copying bool) {
		for _, chunk := range chunks {
			n, rest := readCount(chunk)
			for i := range sinks {
				rest = sinks[i].decode(rest, n, copying)
			}
		}
	}
	pass(false)
	for i := range sinks {
		sinks[i].allocate()
	}
	pass(true)
	columns := make([]arrow.Array, len(types))
	for i := range sinks {
		columns[i] = array.MakeFromData(sinks[i].finish())
	}
	return columns
}

func (d *Decoder) heldBytes() (bytes int) {
	for i := range d.last {
		bytes += cap(d.last[i].Values) + arrow.Int32SizeBytes*cap(d.last[i].Offsets)
	}
	return bytes
}

func readCount(chunk []byte) (n int, rest []byte) {
	count, size := binary.Uvarint(chunk)
	return int(count), chunk[size:]
}

// decode reserves or copies a block of n rows, and returns what follows it.
func (s *sink) decode(block []byte, n int, copying bool) []byte {
	if !copying {
		s.rows += n
	}
	if n == 0 || s.layout == layoutNull {
		return block
	}
	hasValidity, block := block[0] != 0, block[1:]
	if hasValidity {
		if copying {
			s.copyValidity(block, 0, n)
		}
		block = block[bitmapBytes(n):]
	}
	block = s.decodeValues(block, n, copying)
	if copying {
		s.at += n
	}
	return block
}

func (s *sink) decodeValues(block []byte, n int, copying bool) []byte {
	switch s.layout {
	case layoutBits:
		if copying {
			copyBits(s.Values, s.at, block, 0, n)
		}
		return block[bitmapBytes(n):]
	case layoutFixed:
		if copying {
			copy(s.Values[s.at*s.width:], block[:n*s.width])
		}
		return block[n*s.width:]
	case layoutBytes:
		size, block := s.decodeEnds(block, n, copying)
		if copying {
			copy(s.Values[s.Offsets[s.at]:], block[:size])
		} else {
			s.bytes += size
		}
		return block[size:]
	case layoutList:
		left, block := s.decodeEnds(block, n, copying)
		for left > 0 {
			count, rest := readCount(block)
			block, left = s.children[0].decode(rest, count, copying), left-count
		}
		return block
	}
	for i := range s.children {
		block = s.children[i].decode(block, n, copying)
	}
	return block
}

func (s *sink) decodeEnds(block []byte, n int, copying bool) (total int, rest []byte) {
	ends := arrow.GetData[int32](block[:4*n])
	if copying {
		base, dst := s.Offsets[s.at], s.Offsets[s.at+1:][:len(ends)]
		for i, end := range ends {
			dst[i] = base + end
		}
	}
	return int(ends[n-1]), block[4*n:]
}
