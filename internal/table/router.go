package table

import (
	"bytes"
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

// router splits the rows of one appender by partition. It gathers them, except for one partition that has proved
// large, which it writes directly.
type router struct {
	gathering *gathering
	lanes     map[string]*lane
	// pending are the lanes whose block may hold rows, and pendingBytes the memory of those blocks.
	pending      []*lane
	pendingBytes int

	direct *lane
	files  series
	// idleBytes were gathered since the direct lane last had a row.
	idleBytes int

	// Scratch for one batch.
	keys    keys.Encoded
	touched []*lane
	runs    []run
	order   []int32
}

// lane is the rows of one partition that one router has seen.
type lane struct {
	to *destination
	// block holds encoded rows that are not in a bucket yet, and shelf those that are.
	block     []byte
	shelf     shelf
	bytes     int
	isPending bool
	// count rows of the current batch belong here; next is where the next of them goes in the router's order.
	count, next int32
}

// run is neighbouring rows of one partition.
type run struct {
	lane       *lane
	start, end int32
}

func newRouter(g *gathering) *router {
	return &router{gathering: g, lanes: map[string]*lane{}, files: series{stream: g.stream}}
}

// route takes the partition columns and the other columns of some rows.
func (r *router) route(partition, columns []arrow.Array) error {
	if err := r.gathering.stream.txn.ctx.Err(); err != nil {
		return err
	}
	if err := r.group(partition); err != nil {
		return err
	}
	for _, lane := range r.touched {
		var rows []int32 // nil is all
		if len(r.touched) > 1 {
			rows = r.order[lane.next-lane.count : lane.next]
		}
		lane.count = 0
		if err := r.send(lane, columns, rows); err != nil {
			return err
		}
	}
	if r.pendingBytes > routerBytes {
		return r.shelveAll()
	}
	return nil
}

// group finds the lanes of a batch, and sorts its rows by lane, keeping their order within each.
func (r *router) group(partition []arrow.Array) error {
	r.keys.Encode(asBits(partition))
	r.touched, r.runs = r.touched[:0], r.runs[:0]
	rows := r.keys.Len()
	for start, end := 0, 0; start < rows; start = end {
		key := r.keys.Key(start)
		for end = start + 1; end < rows && bytes.Equal(r.keys.Key(end), key); end++ {
		}
		found := r.lanes[string(key)]
		if found == nil {
			to, err := r.gathering.destination(key, partition, start)
			if err != nil {
				return err
			}
			found = &lane{to: to}
			r.lanes[to.key] = found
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
	for _, lane := range r.touched {
		lane.next, position = position, position+lane.count
	}
	r.order = slices.Grow(r.order[:0], rows)[:rows]
	for _, run := range r.runs {
		for row := run.start; row < run.end; row++ {
			r.order[run.lane.next] = row
			run.lane.next++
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

func (r *router) send(l *lane, columns []arrow.Array, rows []int32) error {
	if l == r.direct {
		r.idleBytes = 0
		return r.files.write(takeAll(columns, rows))
	}
	before, held := len(l.block), cap(l.block)
	l.block = batch.Encode(append(l.block, make([]byte, lengthBytes)...), columns, rows)
	added := len(l.block) - before
	binary.LittleEndian.PutUint64(l.block[before:], uint64(added-lengthBytes))
	l.bytes, r.idleBytes, r.pendingBytes = l.bytes+added, r.idleBytes+added, r.pendingBytes+cap(l.block)-held
	if !l.isPending {
		l.isPending, r.pending = true, append(r.pending, l)
	}
	if len(l.block) < blockBytes {
		return nil
	}
	if err := r.shelve(l); err != nil {
		return err
	}
	if l.bytes >= directBytes && (r.direct == nil || r.idleBytes >= directBytes) {
		return r.promote(l)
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

// promote makes a lane the direct one, starting with the rows that it gathered.
func (r *router) promote(l *lane) error {
	if err := r.files.close(); err != nil {
		return err
	}
	r.direct, r.files.partition, r.idleBytes = l, l.to.partition, 0
	gathered := l.shelf
	l.shelf, l.bytes = shelf{}, 0
	return r.gathering.drain(gathered, &r.files)
}

func (r *router) shelve(l *lane) error {
	if len(l.block) == 0 {
		return nil
	}
	err := r.gathering.shelve(&l.shelf, l.block)
	l.block = l.block[:0]
	return err
}

func (r *router) shelveAll() error {
	for _, lane := range r.pending {
		if err := r.shelve(lane); err != nil {
			return err
		}
		lane.block, lane.isPending = nil, false
	}
	r.pending, r.pendingBytes = r.pending[:0], 0
	return nil
}

// close hands the gathered rows to the commit.
func (r *router) close() error {
	if err := r.shelveAll(); err != nil {
		return err
	}
	for _, lane := range r.lanes {
		r.gathering.deliver(lane.to, lane.shelf)
	}
	r.lanes, r.direct = map[string]*lane{}, nil
	return r.files.close()
}
