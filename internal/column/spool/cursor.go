package spool

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
)

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Read returns these columns of a block. The arrays share no memory with the spool.
func (s *Spool) Read(block Block, columns []int, fields []arrow.Field) ([]arrow.Array, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	endsBuffer, chunkBuffer := readBuffers.Get().(*[]byte), readBuffers.Get().(*[]byte)
	defer readBuffers.Put(endsBuffer)
	defer readBuffers.Put(chunkBuffer)
	ends, err := s.bytes(block, 0, endBytes*block.columns, endsBuffer)
	if err != nil {
		return nil, err
	}
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		start, end := chunkSpan(ends, column)
		if start == end {
			arrays[i] = batch.Nulls(fields[i].Type, block.Rows)
			continue
		}
		chunk, err := s.bytes(block, start, end, chunkBuffer)
		if err != nil {
			return nil, err
		}
		arrays[i] = batch.Decode([]arrow.DataType{fields[i].Type}, [][]byte{chunk})[0]
	}
	return arrays, nil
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

func (s *Spool) bytes(block Block, start, end int, buffer *[]byte) ([]byte, error) {
	if block.memory != nil || start == end {
		return block.memory[start:end], nil
	}
	*buffer = slices.Grow((*buffer)[:0], end-start)[:end-start]
	if _, err := s.file.ReadAt(*buffer, block.offset+int64(start)); err != nil {
		return nil, fmt.Errorf("%s cannot be read back: %w", holder, err)
	}
	return *buffer, nil
}

// Cursor reads these columns, which have these fields, of consecutive blocks. It never reads a block that it skips.
func (s *Spool) Cursor(blocks []Block, columns []int, fields []arrow.Field) batch.Cursor {
	return &cursor{spool: s, blocks: blocks, columns: columns, fields: fields, schema: arrow.NewSchema(fields, nil)}
}

type cursor struct {
	spool   *Spool
	columns []int
	fields  []arrow.Field
	schema  *arrow.Schema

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
	arrays, err := c.spool.Read(c.blocks[0], c.columns, c.fields)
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

func (c *cursor) Close() { c.blocks, c.current = nil, nil }
