package source

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
	"mergeinsert/pkg/errs"
)

const (
	partRows  = 128 << 10
	partBytes = 64 << 20
)

// spooledContent reads an input from the spool; a part is a run of blocks.
type spooledContent struct {
	spool  *spool.Spool
	input  *input
	blocks []spool.Block
	// starts has the first block of each part, and then the number of blocks.
	starts []int
	rows   []int64
}

func newSpooledContent(from *spool.Spool, in *input, blocks []spool.Block) *spooledContent {
	c := &spooledContent{spool: from, input: in, blocks: blocks, starts: []int{0}}
	rows, bytes := 0, 0
	for i, block := range blocks {
		rows, bytes = rows+block.Rows, bytes+block.Bytes
		if rows >= partRows || bytes >= partBytes || i == len(blocks)-1 {
			c.starts, c.rows = append(c.starts, i+1), append(c.rows, int64(rows))
			rows, bytes = 0, 0
		}
	}
	return c
}

func (c *spooledContent) parts() []int64 { return c.rows }

func (c *spooledContent) cursor(_ context.Context, part int, fields []int, reuse bool) (batch.Cursor, int64, error) {
	slots, types := c.columns(fields)
	return c.spool.Cursor(c.blocks[c.starts[part]:c.starts[part+1]], slots, types, reuse), 0, nil
}

// blockOf returns the block of a row of a part, and the row's place in that block.
func (c *spooledContent) blockOf(part int, row int64) (int, int64) {
	block := c.starts[part]
	for ; row >= int64(c.blocks[block].Rows); block++ {
		row -= int64(c.blocks[block].Rows)
	}
	return block, row
}

// numbers returns a function for the line or row number that a slot has for each row of a block. It gives 0 if the
// slot cannot be read.
func (c *spooledContent) numbers(block, slot int) func(row int) int64 {
	read, err := c.spool.Read(c.blocks[block], []int{slot}, []arrow.Field{{Type: arrow.PrimitiveTypes.Int64}})
	if err != nil {
		return func(int) int64 { return 0 }
	}
	return read[0].(*array.Int64).Value
}

// columns returns where the spool has some fields of the layout, and their types.
func (c *spooledContent) columns(fields []int) ([]int, []arrow.Field) {
	slots, types := make([]int, len(fields)), make([]arrow.Field, len(fields))
	for i, index := range fields {
		field := c.input.layout.fields[index]
		slots[i], types[i] = field.slot, arrow.Field{Name: field.name, Type: field.read, Nullable: true}
	}
	return slots, types
}

func (c *spooledContent) locate(part int, row int64) errs.Location {
	return locateRow(c.rows, part, row)
}

func (c *spooledContent) close() {}
