package rowsort

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
)

// arrayOverhead is what an array takes apart from its values.
const arrayOverhead = 400

// block is a batch of rows with their keys and sizes.
type block struct {
	columns []arrow.Array
	keys    keys.Encoded
	// A row takes fixedBytes, and its entry of sizes if there is one. Sorting brings large rows together, so an
	// average would not bound a batch.
	fixedBytes int
	sizes      []uint32
	// slot is the block's place among the sources of a collector, during that one's batch of this number.
	slot  int32
	batch int
}

func newBlock(columns []arrow.Array, by []int) *block {
	b := &block{columns: columns}
	key := make([]arrow.Array, len(by))
	for i, column := range by {
		key[i] = columns[column]
	}
	b.keys.Encode(key)
	for _, column := range columns {
		if fixed, ok := column.DataType().(arrow.FixedWidthDataType); ok {
			b.fixedBytes += (fixed.BitWidth() + 7) / 8
			continue
		}
		if b.sizes == nil {
			b.sizes = make([]uint32, b.rows())
		}
		b.addSizes(column)
	}
	return b
}

func (b *block) addSizes(column arrow.Array) {
	const offsetBytes = 4
	if text, ok := column.(interface{ ValueLen(row int) int }); ok { // far quicker than RangeBytes
		for row := range b.sizes {
			b.sizes[row] += uint32(offsetBytes + text.ValueLen(row))
		}
		return
	}
	for row := range b.sizes {
		b.sizes[row] += uint32(batch.RangeBytes(column, row, 1))
	}
}

func (b *block) rows() int { return b.keys.Len() }

func (b *block) memory() int64 {
	size := cap(b.keys.Data) + 4*cap(b.keys.Offsets) + len(b.keys.HasNull) + 4*len(b.sizes)
	for _, column := range b.columns {
		size += arrayOverhead + batch.Bytes(column)
	}
	return int64(size)
}

// collector builds batches from rows of blocks.
type collector struct {
	mostRows, mostBytes int
	visit               func(columns []arrow.Array) error

	batch   int             // from 1
	sources [][]arrow.Array // by column, then by slot
	refs    []batch.Ref
	bytes   int
}

func newCollector(columns, mostRows, mostBytes int, visit func([]arrow.Array) error) *collector {
	return &collector{mostRows: mostRows, mostBytes: mostBytes, visit: visit, batch: 1,
		sources: make([][]arrow.Array, columns)}
}

func (c *collector) add(ctx context.Context, from *block, row int32) error {
	if from.batch != c.batch {
		from.batch, from.slot = c.batch, int32(len(c.sources[0]))
		for i, column := range from.columns {
			c.sources[i] = append(c.sources[i], column)
		}
	}
	c.refs, c.bytes = append(c.refs, batch.Ref{Array: from.slot, Row: row}), c.bytes+from.fixedBytes
	if from.sizes != nil {
		c.bytes += int(from.sizes[row])
	}
	if len(c.refs) < c.mostRows && c.bytes < c.mostBytes {
		return nil
	}
	return c.flush(ctx)
}

func (c *collector) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil || len(c.refs) == 0 {
		return err
	}
	columns := make([]arrow.Array, len(c.sources))
	for i, sources := range c.sources {
		columns[i] = batch.Gather(sources, c.refs)
		clear(sources)
		c.sources[i] = sources[:0]
	}
	c.batch, c.refs, c.bytes = c.batch+1, c.refs[:0], 0
	return c.visit(columns)
}
