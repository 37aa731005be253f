// Package rowsort sorts any number of rows by some of their columns, spilling sorted runs when the pool is full.
// The order is that of package keys, and equal keys keep the order in which they were added.
package rowsort

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/pkg/memlimit"
)

// freeBytes of rows are held outside the pool, so that runs are not tiny however small it is.
const freeBytes = 2 << 20

// Sorter belongs to one goroutine.
type Sorter struct {
	pool   *memlimit.Pool
	name   string
	packer *Packer
	share  int64
	memory *memlimit.Reservation

	// blocks are the records of each batch.
	blocks [][]byte
	rows   int
	bytes  int64
	runs   *runs // nil until something is spilled

	longestKey int
}

// New returns a sorter for rows of these stored types that holds at most share bytes of the pool. The name appears
// in errors.
func New(pool *memlimit.Pool, name string, share int64, types []arrow.DataType, by []int) *Sorter {
	return &Sorter{
		pool: pool, name: name, packer: NewPacker(name, types, by), share: share, memory: pool.Reserve(name),
	}
}

// Add takes rows, and keeps no reference to them.
func (s *Sorter) Add(ctx context.Context, columns []arrow.Array) error {
	blocks, err := s.packer.Pack(columns, 1, nil)
	if err != nil {
		return err
	}
	return s.AddBlock(ctx, &blocks[0])
}

// AddBlock takes the rows out of a block.
func (s *Sorter) AddBlock(ctx context.Context, b *Block) error {
	if b.rows == 0 {
		return nil
	}
	s.blocks, s.rows, s.longestKey = append(s.blocks, b.records), s.rows+b.rows, max(s.longestKey, b.longestKey)
	s.bytes += int64(len(b.records) + b.rows*entryBytes)
	isLarge := b.hasLarge // while the next is added, it would be a third copy
	*b = Block{}
	needed := s.bytes - freeBytes
	if held := s.memory.Size(); needed <= held || !isLarge && needed <= s.share && s.memory.TryGrow(needed-held) {
		return nil
	}
	return s.spill(ctx)
}

func (s *Sorter) spill(ctx context.Context) (err error) {
	if s.runs == nil {
		s.runs, err = newRuns(s)
		if err != nil {
			return err
		}
	}
	return s.runs.add(func(out io.Writer) error {
		return s.drain(ctx, func(record []byte) error {
			_, err := out.Write(record)
			return err
		})
	})
}

// Each passes all the rows to visit, sorted, in batches. It can be called once.
func (s *Sorter) Each(ctx context.Context, visit func(columns []arrow.Array) error) error {
	out := &collector{
		format: s.packer.format, mostRows: s.pool.BatchRows(), mostBytes: s.pool.BatchBytes(), visit: visit,
	}
	var err error
	if s.runs == nil {
		err = s.drain(ctx, func(record []byte) error { return out.add(ctx, record[headerBytes+len(keyOf(record)):]) })
	} else {
		err = s.mergeInto(ctx, out)
	}
	if err != nil {
		return err
	}
	return out.flush(ctx)
}

func (s *Sorter) mergeInto(ctx context.Context, out *collector) error {
	for len(s.runs.spans) > s.runs.fanIn() {
		longer, err := s.runs.lengthen(ctx)
		if err != nil {
			return err
		}
		s.runs.close()
		s.runs = longer
	}
	sorted := s.runs.readers(s.runs.spans)
	if s.rows > 0 { // the last run need not go to disk
		sorted = append(sorted, s.sortRows())
	}
	defer s.dropRows()
	return merge(ctx, sorted, func(h *head) error { return out.addFrom(ctx, h.unread, h.rowBytes) })
}

// Close frees the memory and the spill file.
func (s *Sorter) Close() {
	s.dropRows()
	if s.runs != nil {
		s.runs.close()
	}
}

// checkRows rows are passed on between two looks at the context.
const checkRows = 1024

// drain passes the records in memory to take, in order, and frees them.
func (s *Sorter) drain(ctx context.Context, take func(record []byte) error) error {
	run := s.sortRows()
	for i := range s.rows {
		if i%checkRows == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := take(run.next()); err != nil {
			return err
		}
	}
	s.dropRows()
	return nil
}

func (s *Sorter) sortRows() *memoryRun {
	return &memoryRun{blocks: s.blocks, entries: sortedEntries(s.blocks, s.rows)}
}

func (s *Sorter) dropRows() {
	s.blocks, s.rows, s.bytes = nil, 0, 0
	s.memory.Release()
}
