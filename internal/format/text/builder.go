package text

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
)

// sequence is the offsets and the nulls of an array that is being built.
type sequence struct {
	// offsets is empty, or has one more than there are rows.
	offsets []int32
	nulls   []int32
}

func (s *sequence) rows() int { return max(len(s.offsets)-1, 0) }

// add appends a row that ends at an offset.
func (s *sequence) add(end int) {
	if len(s.offsets) == 0 {
		s.offsets = append(s.offsets, 0)
	}
	s.offsets = append(s.offsets, int32(end))
}

func (s *sequence) addNull(end int) {
	s.nulls = append(s.nulls, int32(s.rows()))
	s.add(end)
}

func (s *sequence) validity() *memory.Buffer {
	if len(s.nulls) == 0 {
		return nil
	}
	bits := bytes.Repeat([]byte{0xff}, (s.rows()+7)/8)
	for _, row := range s.nulls {
		bitutil.ClearBit(bits, int(row))
	}
	return memory.NewBufferBytes(bits)
}

func (s *sequence) offsetBuffer() *memory.Buffer {
	return memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(grown(s.offsets, 1)))
}

// textBuilder builds a column of text. Callers append a value to data, and then end it.
type textBuilder struct {
	sequence
	data []byte
}

func (b *textBuilder) end()     { b.add(len(b.data)) }
func (b *textBuilder) endNull() { b.addNull(len(b.data)) }

// addShort appends a value and ends it, in a column that has rows. It is quickest for a short one with spare room
// after it.
func (b *textBuilder) addShort(value []byte) {
	if size := len(b.data); len(value) <= shortBytes && cap(value) >= shortBytes && cap(b.data)-size >= shortBytes {
		*(*[shortBytes]byte)(b.data[size : size+shortBytes]) = [shortBytes]byte(value[:shortBytes])
		b.data = b.data[:size+len(value)]
	} else {
		b.reserve(len(value))
		b.data = append(b.data, value...)
	}
	b.offsets = append(b.offsets, int32(len(b.data)))
}

// reserve makes room for a value of at most a size, if that is large: growing by steps would leave copies behind.
func (b *textBuilder) reserve(size int) {
	if size >= large.Bytes {
		b.data = append(large.Make(0, len(b.data)+size+chunkBytes), b.data...)
	}
}

// open returns the value that has not been ended.
func (b *textBuilder) open() []byte {
	if len(b.offsets) == 0 {
		return b.data
	}
	return b.data[b.offsets[len(b.offsets)-1]:]
}

// discard makes the open value a null.
func (b *textBuilder) discard() {
	b.data = b.data[:len(b.data)-len(b.open())]
	b.endNull()
}

func (b *textBuilder) padTo(rows int) {
	for b.rows() < rows {
		b.endNull()
	}
}

// array shares the builder's memory.
func (b *textBuilder) array() *array.String {
	buffers := []*memory.Buffer{b.validity(), b.offsetBuffer(), memory.NewBufferBytes(b.data)}
	return array.NewStringData(array.NewData(arrow.BinaryTypes.String, b.rows(), buffers, nil, len(b.nulls), 0))
}

// reset keeps the memory unless it is far more than the last block used, as any column may have one huge value.
func (b *textBuilder) reset() {
	if cap(b.data) > 4*len(b.data)+4<<10 {
		*b = textBuilder{}
	}
	b.offsets, b.nulls, b.data = b.offsets[:0], b.nulls[:0], large.Reuse(b.data)
}

type spooledBlock struct {
	spool.Block
	firstLine int64
}

// blockBuilder gathers rows, by slot, and spools them. It belongs to one goroutine.
type blockBuilder struct {
	writer  *spool.Writer
	columns []textBuilder
	traits  []Traits
	// starts has the offset in the chunk of each row. For rows that come from no chunk, lines has their lines.
	starts []int32
	lines  []int64
	blocks []spooledBlock
	index  separatorIndex
}

func (b *blockBuilder) rows() int { return len(b.starts) + len(b.lines) }

func (b *blockBuilder) grow(slots int) {
	b.columns, b.traits = grown(b.columns, slots), grown(b.traits, slots)
}

// put gives the row that is not ended a value.
func (b *blockBuilder) put(slot int, value string) {
	column := &b.columns[slot]
	column.padTo(b.rows())
	column.data = append(column.data, value...)
	column.end()
}

// endRow ends a row that comes from no chunk.
func (b *blockBuilder) endRow(line int64) error {
	b.lines = append(b.lines, line)
	size := 0
	for i := range b.columns {
		size += len(b.columns[i].data)
	}
	if size < chunkBytes && b.rows()*len(b.columns) < maxBlockCells {
		return nil
	}
	return b.flushRows()
}

// flushRows spools the rows that endRow ended.
func (b *blockBuilder) flushRows() error {
	if len(b.lines) == 0 {
		return nil
	}
	return b.spool(b.lines[0], b.lines)
}

// flush spools the rows, which came from this chunk.
func (b *blockBuilder) flush(in chunk) error {
	if len(b.starts) == 0 {
		return nil
	}
	firstLine := in.lineAt(int(b.starts[0]))
	return b.spool(firstLine, b.irregularLines(in, firstLine))
}

func (b *blockBuilder) spool(firstLine int64, lines []int64) error {
	rows := b.rows()
	arrays := make([]arrow.Array, max(len(b.columns), lineSlot+1))
	for slot := range b.columns {
		if column := &b.columns[slot]; column.rows() > len(column.nulls) {
			column.padTo(rows)
			arrays[slot] = column.array()
			b.traits[slot] |= traitsOf(column)
		}
	}
	if lines != nil {
		arrays[lineSlot] = batch.Int64s(lines)
	}
	block, err := b.writer.Put(arrays, rows)
	b.blocks, b.starts, b.lines = append(b.blocks, spooledBlock{block, firstLine}), b.starts[:0], b.lines[:0]
	for slot := range b.columns {
		b.columns[slot].reset()
	}
	return err
}

// irregularLines returns the line of each row, or nil if each is on the line after the one before.
func (b *blockBuilder) irregularLines(in chunk, firstLine int64) []int64 {
	rows, newline := len(b.starts), []byte{in.newline}
	midLine := func(start int32) bool { return in.data[start-1] != in.newline }
	lineEnds := bytes.Count(in.data[b.starts[0]:b.starts[rows-1]], newline)
	if lineEnds == rows-1 && !slices.ContainsFunc(b.starts[1:], midLine) {
		return nil
	}
	lines := make([]int64, rows)
	lines[0] = firstLine
	for i := 1; i < rows; i++ {
		lines[i] = lines[i-1] + int64(bytes.Count(in.data[b.starts[i-1]:b.starts[i]], newline))
	}
	return lines
}
