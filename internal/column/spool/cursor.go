package spool

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
)

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Read returns these columns of a block. The arrays stay valid when the spool is closed.
func (s *Spool) Read(block Block, columns []int, fields []arrow.Field) ([]arrow.Array, error) {
	return s.read(block, columns, fields, nil)
}

// readMemory is what the arrays of one block after another lie in.
type readMemory struct {
	chunks  []byte
	offsets []int32
}

// read is Read into some memory, or else into new memory for each column, so that none keeps another alive.
func (s *Spool) read(block Block, columns []int, fields []arrow.Field, into *readMemory) ([]arrow.Array, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	if block.Bytes >= large.Bytes {
		into = nil
	}
	chunks, err := s.chunks(block, columns, into)
	if err != nil {
		return nil, err
	}
	arrays, width := make([]arrow.Array, len(columns)), block.Rows+1
	for i, chunk := range chunks {
		switch dataType := fields[i].Type; {
		case len(chunk) == 0:
			arrays[i] = batch.Nulls(dataType, block.Rows)
		case !isText(dataType):
			arrays[i] = batch.Decode([]arrow.DataType{dataType}, [][]byte{chunk})[0]
		case into == nil:
			arrays[i] = decodeText(dataType, chunk, make([]int32, width))
		default:
			into.offsets = slices.Grow(into.offsets[:0], len(columns)*width)
			arrays[i] = decodeText(dataType, chunk, into.offsets[i*width:(i+1)*width])
		}
	}
	return arrays, nil
}

// chunks returns the chunks of some columns. Into reused memory, neighbours are read together.
func (s *Spool) chunks(block Block, columns []int, into *readMemory) ([][]byte, error) {
	buffer := readBuffers.Get().(*[]byte)
	defer readBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], endBytes*block.columns)
	ends, err := s.bytes(block, 0, endBytes*block.columns, *buffer)
	if err != nil {
		return nil, err
	}
	var room []byte
	if into != nil && block.memory == nil {
		size := 0
		for _, column := range columns {
			start, end := chunkSpan(ends, column)
			size += end - start
		}
		into.chunks = slices.Grow(into.chunks[:0], size)
		room = into.chunks
	}
	chunks := make([][]byte, len(columns))
	isNext := func(column, other int) bool { return other == column+1 && other < block.columns }
	for i := 0; i < len(columns); {
		last := i
		for into != nil && last+1 < len(columns) && isNext(columns[last], columns[last+1]) {
			last++
		}
		first, _ := chunkSpan(ends, columns[i])
		_, end := chunkSpan(ends, columns[last])
		run, err := s.bytes(block, first, end, room)
		if err != nil {
			return nil, err
		}
		if room != nil {
			room = room[len(run):len(run)]
		}
		for ; i <= last; i++ {
			start, end := chunkSpan(ends, columns[i])
			chunks[i] = run[start-first : end-first]
		}
	}
	return chunks, nil
}

func chunkSpan(ends []byte, column int) (start, end int) {
	if endBytes*column >= len(ends) {
		return 0, 0
	}
	start = len(ends)
	if column > 0 {
		start = int(binary.LittleEndian.Uint64(ends[endBytes*(column-1):]))
	}
	return start, int(binary.LittleEndian.Uint64(ends[endBytes*column:]))
}

// bytes returns a range of a block. It reads into room if that is large enough.
func (s *Spool) bytes(block Block, start, end int, room []byte) ([]byte, error) {
	switch {
	case start == end:
		return nil, nil
	case block.memory != nil:
		return block.memory[start:end], nil
	}
	if cap(room) < end-start {
		room = large.Make(0, end-start)
	}
	room = room[:end-start]
	if _, err := s.file.ReadAt(room, block.offset+int64(start)); err != nil {
		return nil, fmt.Errorf("%s cannot be read back: %w", s.name, err)
	}
	return room, nil
}

// Cursor reads these columns, which have these fields, of consecutive blocks. It never reads a block that it skips.
// With reuse, each batch may overwrite the one before.
func (s *Spool) Cursor(blocks []Block, columns []int, fields []arrow.Field, reuse bool) batch.Cursor {
	c := &cursor{spool: s, blocks: blocks, columns: columns, fields: fields, schema: arrow.NewSchema(fields, nil)}
	if reuse {
		c.memory = new(readMemory)
	}
	return c
}

type cursor struct {
	spool   *Spool
	columns []int
	fields  []arrow.Field
	schema  *arrow.Schema
	memory  *readMemory // nil without reuse

	blocks  []Block // from the current one on
	start   int64   // of the current block
	row     int64
	current arrow.RecordBatch // nil until it is needed
	picks   []int32
}

func (c *cursor) SkipTo(row int64) error {
	c.row = row
	for len(c.blocks) > 0 && row >= c.start+int64(c.blocks[0].Rows) {
		c.start += int64(c.blocks[0].Rows)
		c.blocks, c.current = c.blocks[1:], nil
	}
	return nil
}

// load moves to a row and reads its block.
func (c *cursor) load(row int64) error {
	if err := c.SkipTo(row); err != nil || c.current != nil {
		return err
	}
	if len(c.blocks) == 0 {
		return io.EOF
	}
	arrays, err := c.spool.read(c.blocks[0], c.columns, c.fields, c.memory)
	if err == nil {
		c.current = array.NewRecordBatch(c.schema, arrays, int64(c.blocks[0].Rows))
	}
	return err
}

func (c *cursor) Next(limit int) (arrow.RecordBatch, error) {
	if err := c.load(c.row); err != nil {
		return nil, err
	}
	from := c.row - c.start
	n := min(int64(limit), c.current.NumRows()-from)
	c.row += n
	if n == c.current.NumRows() {
		return c.current, nil
	}
	return c.current.NewSlice(from, from+n), nil
}

func (c *cursor) Take(rows []int64) (arrow.RecordBatch, error) {
	if err := c.load(rows[0]); err != nil {
		return nil, err
	}
	n, _ := slices.BinarySearch(rows, c.start+c.current.NumRows())
	if rows[n-1]-rows[0] == int64(n-1) {
		return c.Next(n)
	}
	c.picks = c.picks[:0]
	for _, row := range rows[:n] {
		c.picks = append(c.picks, int32(row-c.start))
	}
	c.row = rows[n-1] + 1
	return batch.TakeRows(c.current, c.picks), nil
}

func (c *cursor) Close() { c.blocks, c.current, c.memory = nil, nil, nil }
