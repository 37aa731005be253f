package fold

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/batch"
	"mergeinsert/pkg/memlimit"
)

// byteColumn builds a binary column. Callers append a value to data, and then end it.
type byteColumn struct {
	data    []byte
	offsets []int32
}

func (c *byteColumn) end() {
	if len(c.offsets) == 0 {
		c.offsets = append(c.offsets, 0)
	}
	c.offsets = append(c.offsets, int32(len(c.data)))
}

func (c *byteColumn) add(value []byte) {
	c.data = append(c.data, value...)
	c.end()
}

// reserve makes room for so many values of about one size.
func (c *byteColumn) reserve(rows, size int) {
	c.data, c.offsets = slices.Grow(c.data, rows*size), slices.Grow(c.offsets, rows+1)
}

func (c *byteColumn) addHeader(h header) {
	c.data = h.appendTo(c.data)
	c.end()
}

// take returns the values so far, of which there must be some. The next ones overwrite them.
func (c *byteColumn) take() arrow.Array {
	column := batch.Parts{Values: c.data, Offsets: c.offsets}.Array(arrow.BinaryTypes.Binary, len(c.offsets)-1)
	c.data, c.offsets = c.data[:0], c.offsets[:0]
	return column
}

// batcher builds batches of entries from cells. It keeps its first error for flush.
type batcher struct {
	types               []arrow.DataType
	mostRows, mostBytes int
	// emit takes a batch, whose headers and details are valid during the call.
	emit func(columns []arrow.Array) error

	headers, details byteColumn
	sources          [][]arrow.Array // by field
	refs             [][]batch.Ref
	rows, bytes      int
	err              error
}

func (l *layout) newBatcher(pool *memlimit.Pool, emit func([]arrow.Array) error) *batcher {
	const bytesPerCell = 16
	n := len(l.fields)
	return &batcher{
		types: l.types(), mostRows: budget.BatchRows(pool, n*bytesPerCell), mostBytes: pool.BatchBytes(), emit: emit,
		sources: make([][]arrow.Array, n), refs: make([][]batch.Ref, n),
	}
}

func (b *batcher) add(h header, detail []byte, cells []cell) {
	b.headers.addHeader(h)
	b.details.add(detail)
	for field := range cells {
		b.refs[field] = append(b.refs[field], b.refer(field, &cells[field]))
	}
	b.rows, b.bytes = b.rows+1, b.bytes+len(detail)
	if b.rows >= b.mostRows || b.bytes >= b.mostBytes {
		_ = b.flush() // kept in b.err
	}
}

func (b *batcher) refer(field int, c *cell) batch.Ref {
	switch values := c.values.(type) {
	case nil:
		return batch.Ref{Row: -1}
	case *array.String:
		b.bytes += values.ValueLen(int(c.row))
	case *array.Binary, *array.List, *array.Map, *array.Struct:
		b.bytes += batch.RangeBytes(values, int(c.row), 1)
	}
	sources := b.sources[field]
	for i := len(sources) - 1; i >= 0; i-- {
		if sources[i] == c.values {
			return batch.Ref{Array: int32(i), Row: c.row}
		}
	}
	b.sources[field] = append(sources, c.values)
	return batch.Ref{Array: int32(len(sources)), Row: c.row}
}

func (b *batcher) flush() error {
	if b.rows == 0 {
		return b.err
	}
	columns := []arrow.Array{headerColumn: b.headers.take(), detailColumn: b.details.take()}
	for field, sources := range b.sources {
		if len(sources) == 0 {
			columns = append(columns, batch.Nulls(b.types[field], b.rows))
		} else {
			columns = append(columns, batch.Gather(sources, b.refs[field]))
		}
		clear(sources)
		b.sources[field], b.refs[field] = sources[:0], b.refs[field][:0]
	}
	b.rows, b.bytes = 0, 0
	if b.err == nil {
		b.err = b.emit(columns)
	}
	return b.err
}
