package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
)

const (
	// A partition's rows go to the buckets once they fill a block, and every partition's once they fill the router.
	blockBytes  = 64 << 10
	routerBytes = 4 << 20
	// directBytes of rows make a partition large enough for a file from each appender.
	directBytes = 8 << 20
)

// router splits the rows of one appender by partition. It buffers them, except for one partition that has proved
// large, which it writes directly.
type router struct {
	buffer *partitionBuffer
	parts  map[string]*routedPartition
	// pending are the partitions whose block may hold rows, and pendingBytes the memory of those blocks.
	pending      []*routedPartition
	pendingBytes int

	direct *routedPartition
	files  rollingWriter
	// idleBytes were buffered since the direct partition last had a row.
	idleBytes int

	// Scratch for one batch.
	keys    keys.Encoded
	touched []*routedPartition
	runs    []run
	order   []int32
}

// routedPartition is the rows of one partition that one router has seen.
type routedPartition struct {
	to *bufferedPartition
	// block holds encoded rows that are not in a bucket yet, and stored those that are.
	block     []byte
	stored    blockList
	bytes     int
	isPending bool
	// count rows of the current batch belong here; next is where the next of them goes in the router's order.
	count, next int32
}

// run is neighbouring rows of one partition.
type run struct {
	part       *routedPartition
	start, end int32
}

func newRouter(b *partitionBuffer) *router {
	return &router{buffer: b, parts: map[string]*routedPartition{}, files: rollingWriter{stream: b.stream}}
}

// route takes the partition columns and the other columns of some rows.
func (r *router) route(partition, columns []arrow.Array) error {
	if err := r.buffer.stream.txn.ctx.Err(); err != nil {
		return err
	}
	if err := r.group(partition); err != nil {
		return err
	}
	for _, part := range r.touched {
		var rows []int32 // nil is all
		if len(r.touched) > 1 {
			rows = r.order[part.next-part.count : part.next]
		}
		part.count = 0
		if err := r.send(part, columns, rows); err != nil {
			return err
		}
	}
	if r.pendingBytes > routerBytes {
		return r.flushBlocks()
	}
	return nil
}

// group finds the partitions of a batch, and sorts its rows by partition, keeping their order within each.
func (r *router) group(partition []arrow.Array) error {
	r.keys.Encode(asBits(partition))
	r.touched, r.runs = r.touched[:0], r.runs[:0]
	rows := r.keys.Len()
	for start, end := 0, 0; start < rows; start = end {
		key := r.keys.Key(start)
		for end = start + 1; end < rows && bytes.Equal(r.keys.Key(end), key); end++ {
		}
		found := r.parts[string(key)]
		if found == nil {
			to, err := r.buffer.partitionOf(key, partition, start)
			if err != nil {
				return err
			}
			found = &routedPartition{to: to}
			r.parts[to.key] = found
		}
		if found.count == 0 {
			r.touched = append(r.touched, found)
		}
		found.count += int32(end - start)
		r.runs = append(r.runs, run{found, int32(start), int32(end)})
	}
	if len(r.touched) == 1 {
		return nil
	}
	var position int32
	for _, part := range r.touched {
		part.next, position = position, position+part.count
	}
	r.order = slices.Grow(r.order[:0], rows)[:rows]
	for _, run := range r.runs {
		for row := run.start; row < run.end; row++ {
			r.order[run.part.next] = row
			run.part.next++
		}
	}
	return nil
}

// asBits reads floats as integers: -0 and 0 are one key, but two partition values.
func asBits(columns []arrow.Array) []arrow.Array {
	columns = slices.Clone(columns)
	for i, column := range columns {
		switch column.DataType().ID() {
		case arrow.FLOAT32:
			columns[i] = batch.Retype(column, arrow.PrimitiveTypes.Int32)
		case arrow.FLOAT64:
			columns[i] = batch.Retype(column, arrow.PrimitiveTypes.Int64)
		}
	}
	return columns
}

func (r *router) send(p *routedPartition, columns []arrow.Array, rows []int32) error {
	// A large value is enough for a file, and is not worth a copy.
	if p != r.direct && rows == nil && batch.HasLarge(columns) {
		if err := cmp.Or(r.flushBlock(p), r.promote(p)); err != nil {
			return err
		}
	}
	if p == r.direct {
		r.idleBytes = 0
		return r.files.write(takeAll(columns, rows))
	}
	before, held := len(p.block), cap(p.block)
	p.block = batch.Encode(append(p.block, make([]byte, lengthBytes)...), columns, rows)
	added := len(p.block) - before
	binary.LittleEndian.PutUint64(p.block[before:], uint64(added-lengthBytes))
	p.bytes, r.idleBytes, r.pendingBytes = p.bytes+added, r.idleBytes+added, r.pendingBytes+cap(p.block)-held
	if !p.isPending {
		p.isPending, r.pending = true, append(r.pending, p)
	}
	if len(p.block) < blockBytes {
		return nil
	}
	if err := r.flushBlock(p); err != nil {
		return err
	}
	if p.bytes >= directBytes && (r.direct == nil || r.idleBytes >= directBytes) {
		return r.promote(p)
	}
	return nil
}

func takeAll(columns []arrow.Array, rows []int32) []arrow.Array {
	if rows == nil {
		return columns
	}
	taken := make([]arrow.Array, len(columns))
	for i, column := range columns {
		taken[i] = batch.Take(column, rows)
	}
	return taken
}

// promote makes a partition the direct one, starting with the rows that it buffered.
func (r *router) promote(p *routedPartition) error {
	if err := r.files.close(); err != nil {
		return err
	}
	r.direct, r.files.partition, r.idleBytes = p, p.to.partition, 0
	buffered := p.stored
	p.stored, p.bytes = blockList{}, 0
	return r.buffer.drain(buffered, &r.files, new(drainMemory))
}

func (r *router) flushBlock(p *routedPartition) error {
	if len(p.block) == 0 {
		return nil
	}
	err := r.buffer.storeBlock(&p.stored, p.block)
	p.block = p.block[:0]
	return err
}

func (r *router) flushBlocks() error {
	for _, part := range r.pending {
		if err := r.flushBlock(part); err != nil {
			return err
		}
		part.block, part.isPending = nil, false
	}
	r.pending, r.pendingBytes = r.pending[:0], 0
	return nil
}

// close hands the buffered rows to the commit.
func (r *router) close() error {
	if err := r.flushBlocks(); err != nil {
		return err
	}
	for _, part := range r.parts {
		r.buffer.deliver(part.to, part.stored)
	}
	r.parts, r.direct = map[string]*routedPartition{}, nil
	return r.files.close()
}
