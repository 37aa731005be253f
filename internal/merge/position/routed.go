package position

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
	"mergeinsert/pkg/memlimit"
)

// Routed carries rows of Arrow columns to positions of a space, at most one to each. It is safe for concurrent use.
//
// A chunk is a count, then a tag and an origin for each row, then the columns.
type Routed struct {
	*spill.Buckets
	pool  *memlimit.Pool
	name  string
	types []arrow.DataType
	large largeRows

	mu     sync.Mutex
	splits spill.Usage
}

// RoutedRows is a batch of routed rows.
type RoutedRows struct {
	// Tags are where the rows go, within their block.
	Tags []Tag
	// Origins are where they came from.
	Origins []uint64
	Columns []arrow.Array
}

// NewRouted returns an empty route for columns of these types, that keeps at most share bytes in memory.
func NewRouted(pool *memlimit.Pool, name string, share int64, types []arrow.DataType) *Routed {
	return &Routed{
		Buckets: spill.NewBuckets(pool, name, share), pool: pool, name: name, types: types,
		large: largeRows{spool: spool.OnDisk(pool, name), blocks: map[int]map[Tag]spool.Block{}},
	}
}

// Close frees the memory and the spill files. Later calls do nothing.
func (r *Routed) Close() {
	r.Buckets.Close()
	r.large.spool.Close()
}

// Usage includes the splitting of blocks that were too large to sort at once.
func (r *Routed) Usage() spill.Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Buckets.Usage().Plus(r.splits).Plus(spill.Usage{SpillBytes: r.large.bytes.Load()})
}

// Delivery is one row to route.
type Delivery struct {
	Block  int
	Tag    Tag
	Row    int32 // in the columns that are sent
	Origin uint64
}

// Sender routes rows. The zero value is ready; it belongs to one goroutine, and reuses its memory.
type Sender struct {
	grouped []Delivery
	starts  []int32
	rows    []int32
	chunk   []byte
}

// Send routes rows of the columns.
func (s *Sender) Send(to *Routed, columns []arrow.Array, deliveries []Delivery) error {
	taken, deliveries, err := to.large.takeFrom(columns, deliveries)
	if len(taken) > 0 {
		nulls := make([]arrow.Array, len(columns))
		for i, dataType := range to.types {
			nulls[i] = batch.Nulls(dataType, 1)
		}
		err = s.send(to.Buckets, nulls, taken)
	}
	if err != nil {
		return err
	}
	return s.send(to.Buckets, columns, deliveries)
}

func (s *Sender) send(to *spill.Buckets, columns []arrow.Array, deliveries []Delivery) error {
	for rest := s.groupByBlock(deliveries); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Block == rest[0].Block {
			n++
		}
		s.rows = s.rows[:0]
		s.chunk = binary.LittleEndian.AppendUint32(s.chunk[:0], uint32(n))
		for _, d := range rest[:n] {
			s.chunk = binary.LittleEndian.AppendUint32(s.chunk, uint32(d.Tag))
			s.chunk = binary.LittleEndian.AppendUint64(s.chunk, d.Origin)
			s.rows = append(s.rows, d.Row)
		}
		if len(columns) > 0 {
			s.chunk = batch.Encode(s.chunk, columns, s.rows)
		}
		if err := to.Add(rest[0].Block, s.chunk); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

func (s *Sender) groupByBlock(deliveries []Delivery) []Delivery {
	if len(deliveries) == 0 {
		return nil
	}
	low, high := deliveries[0].Block, deliveries[0].Block
	for _, d := range deliveries {
		low, high = min(low, d.Block), max(high, d.Block)
	}
	if low == high {
		return deliveries
	}
	s.starts = append(s.starts[:0], make([]int32, high-low+2)...)
	for _, d := range deliveries {
		s.starts[d.Block-low+1]++
	}
	for i := 1; i < len(s.starts); i++ {
		s.starts[i] += s.starts[i-1]
	}
	s.grouped = slices.Grow(s.grouped[:0], len(deliveries))[:len(deliveries)]
	for _, d := range deliveries {
		s.grouped[s.starts[d.Block-low]] = d
		s.starts[d.Block-low]++
	}
	return s.grouped
}

// Receiver reads routed rows in order. It belongs to one goroutine, and reuses its memory.
type Receiver struct {
	from *Routed
	// window is the most bytes to sort at once. Sorting holds them twice.
	window int64
	sorter Sorter
	sender Sender
	raw    []byte
}

// ClaimWindow reserves the memory for one worker to hold the rows of a block twice, or as much as it may, and
// returns the bytes that the worker can use.
func (r *Routed) ClaimWindow(memory *memlimit.Reservation, share budget.Share) int64 {
	return spill.Claim(memory, min(2*r.largestBlock(), share.PerWorker(r.pool)), leastWindow)
}

const leastWindow = 6 << 20

// FreeWindow returns the most that a window takes beside the pool.
func (r *Routed) FreeWindow() int64 { return min(2*r.largestBlock(), leastWindow) }

func (r *Routed) largestBlock() (bytes int64) {
	for block := range r.Len() {
		bytes = max(bytes, r.Bytes(block))
	}
	return bytes
}

// NewReceiver returns a receiver that works within about memory bytes.
func (r *Routed) NewReceiver(memory int64) *Receiver { return &Receiver{from: r, window: memory / 2} }

// Receive passes the rows that were routed to a block to visit, by rising row, a batch at a time.
func (r *Receiver) Receive(block int, visit func(RoutedRows) error) error {
	defer r.from.Drop(block)
	return r.receive(r.from.Buckets, block, 0, BlockRows, r.from.large.restore(block, r.from.types, visit))
}

func (r *Receiver) receive(from *spill.Buckets, id int, low, high int64, visit func(RoutedRows) error) error {
	size := from.Bytes(id)
	switch {
	case size == 0:
		return nil
	case size > r.window && high-low > 1:
		return r.split(from, id, low, high, visit)
	}
	r.raw = slices.Grow(r.raw[:0], int(size))
	var chunks [][]byte
	err := from.Each(id, func(chunk []byte) error {
		r.raw = append(r.raw, chunk...)
		chunks = append(chunks, r.raw[len(r.raw)-len(chunk):])
		return nil
	})
	if err != nil {
		return err
	}
	all := r.decode(chunks)
	order := r.sorter.Order(all.Tags)
	pool := r.from.pool
	step := max(min(pool.BatchRows(), int(int64(pool.BatchBytes())*int64(len(order))/size)), 1)
	for rows := range slices.Chunk(order, step) {
		if err := visit(all.take(rows)); err != nil {
			return err
		}
	}
	return nil
}

// split cuts rows that are too large to sort at once into ranges, and receives each.
func (r *Receiver) split(from *spill.Buckets, id int, low, high int64, visit func(RoutedRows) error) error {
	const mostRanges = 256
	count := min(from.Bytes(id)*3/2/r.window+1, mostRanges, high-low)
	width := (high - low + count - 1) / count
	ranges := spill.NewBuckets(r.from.pool, r.from.name, 0)
	defer func() {
		r.from.mu.Lock()
		defer r.from.mu.Unlock()
		r.from.splits = r.from.splits.Plus(ranges.Usage())
		ranges.Close()
	}()
	var deliveries []Delivery
	first, last := high, low
	err := from.Each(id, func(chunk []byte) error {
		rows := r.decode([][]byte{chunk})
		deliveries = deliveries[:0]
		for i, tag := range rows.Tags {
			first, last = min(first, tag.Row()), max(last, tag.Row())
			deliveries = append(deliveries, Delivery{int((tag.Row() - low) / width), tag, int32(i), rows.Origins[i]})
		}
		return r.sender.send(ranges, rows.Columns, deliveries)
	})
	for i := 0; i < ranges.Len() && err == nil; i++ {
		start := low + int64(i)*width
		err = r.receive(ranges, i, max(start, first), min(start+width, last+1), visit)
	}
	return err
}

func (r *Receiver) decode(chunks [][]byte) RoutedRows {
	total := 0
	for _, chunk := range chunks {
		total += int(binary.LittleEndian.Uint32(chunk))
	}
	all := RoutedRows{Tags: make([]Tag, 0, total), Origins: make([]uint64, 0, total)}
	for i, chunk := range chunks {
		n := int(binary.LittleEndian.Uint32(chunk))
		for chunk = chunk[4:]; n > 0; n, chunk = n-1, chunk[linkBytes:] {
			all.Tags = append(all.Tags, Tag(binary.LittleEndian.Uint32(chunk)))
			all.Origins = append(all.Origins, binary.LittleEndian.Uint64(chunk[4:]))
		}
		chunks[i] = chunk
	}
	if len(r.from.types) > 0 {
		all.Columns = batch.Decode(r.from.types, chunks)
	}
	return all
}

func (r RoutedRows) take(rows []int32) RoutedRows {
	taken := RoutedRows{make([]Tag, len(rows)), make([]uint64, len(rows)), make([]arrow.Array, len(r.Columns))}
	for i, row := range rows {
		taken.Tags[i], taken.Origins[i] = r.Tags[row], r.Origins[row]
	}
	for i, column := range r.Columns {
		taken.Columns[i] = batch.Take(column, rows)
	}
	return taken
}
