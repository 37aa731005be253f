package rowsort

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
)

// A record is the size of a key and of a row, in four bytes each, and then the key and the packed row. Rows are
// sorted and merged as records, so the work for each does not grow with the number of its columns.
const headerBytes = 8

func sizesOf(header []byte) (key, row int) {
	return int(binary.LittleEndian.Uint32(header)), int(binary.LittleEndian.Uint32(header[4:]))
}

// keyOf and recordAt take data that starts with a record.
func keyOf(data []byte) []byte {
	key, _ := sizesOf(data)
	return data[headerBytes : headerBytes+key]
}

func recordAt(data []byte) []byte {
	key, row := sizesOf(data)
	return data[:headerBytes+key+row]
}

// collector builds batches from packed rows.
type collector struct {
	format              *batch.RowFormat
	mostRows, mostBytes int
	visit               func(columns []arrow.Array) error

	rows  [][]byte
	bytes int
	// read holds the rows that came from a run.
	read []byte
}

// makeRoom ends the batch unless it can take a row of a size.
func (c *collector) makeRoom(ctx context.Context, size int) error {
	if len(c.rows) < c.mostRows && c.bytes+size <= c.mostBytes {
		return nil
	}
	return c.flush(ctx)
}

func (c *collector) add(ctx context.Context, row []byte) error {
	err := c.makeRoom(ctx, len(row))
	c.rows, c.bytes = append(c.rows, row), c.bytes+len(row)
	return err
}

// addFrom reads a row of a size.
func (c *collector) addFrom(ctx context.Context, from io.Reader, size int) error {
	if err := c.makeRoom(ctx, size); err != nil {
		return err
	}
	if room := max(size, c.mostBytes); len(c.rows) == 0 && cap(c.read) < room {
		c.read = large.Make(0, room)
	}
	row := c.read[c.bytes : c.bytes+size]
	c.rows, c.bytes = append(c.rows, row), c.bytes+size
	_, err := io.ReadFull(from, row)
	return err
}

func (c *collector) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil || len(c.rows) == 0 {
		return err
	}
	columns := c.format.Unpack(c.rows)
	if len(c.rows) == 1 {
		c.read = nil // the columns share it
	}
	clear(c.rows)
	c.rows, c.bytes = c.rows[:0], 0
	return c.visit(columns)
}
