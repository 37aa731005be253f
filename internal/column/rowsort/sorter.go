// Package rowsort sorts any number of rows by some of their columns, spilling sorted runs when the pool is full.
// The order is that of package keys, and equal keys keep the order in which they were added.
package rowsort

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/pkg/memlimit"
)

// freeBytes of rows are held outside the pool, so that runs are not tiny however small it is.
const freeBytes = 2 << 20

// Sorter belongs to one goroutine.
type Sorter struct {
	pool   *memlimit.Pool
	name   string
	types  []arrow.DataType
	by     []int
	share  int64
	memory *memlimit.Reservation

	blocks []*block
	rows   int
	bytes  int64
	runs   *runs // nil until something is spilled
}

// New returns a sorter for rows of these stored types that holds at most share bytes of the pool. The name appears
// in errors.
func New(pool *memlimit.Pool, name string, share int64, types []arrow.DataType, by []int) *Sorter {
	return &Sorter{pool: pool, name: name, types: types, by: by, share: share, memory: pool.Reserve(name)}
}

// Add takes rows. It keeps the arrays, so they must not be overwritten.
func (s *Sorter) Add(ctx context.Context, columns []arrow.Array) error {
	b := newBlock(columns, s.by)
	s.blocks, s.rows, s.bytes = append(s.blocks, b), s.rows+b.rows(), s.bytes+b.memory()+int64(b.rows())*entryBytes
	needed := s.bytes - freeBytes
	if held := s.memory.Size(); needed <= held || needed <= s.share && s.memory.TryGrow(needed-held) {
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
	return s.runs.write(func(out *collector) error { return s.drain(ctx, out) })
}

// Each passes all the rows to visit, sorted, in batches. It can be called once.
func (s *Sorter) Each(ctx context.Context, visit func(columns []arrow.Array) error) error {
	out := newCollector(len(s.types), s.pool.BatchRows(), s.pool.BatchBytes(), visit)
	if s.runs == nil {
		return s.drain(ctx, out)
	}
	if len(s.runs.spans) <= s.runs.fanIn() && s.rows > 0 { // the newest rows need not go to disk and back
		defer s.memory.Release()
		return s.runs.merge(ctx, s.runs.spans, headInMemory(s.blocks, s.rows), out)
	}
	if err := s.spill(ctx); err != nil {
		return err
	}
	for len(s.runs.spans) > s.runs.fanIn() {
		longer, err := s.runs.lengthen(ctx)
		if err != nil {
			return err
		}
		s.runs.close()
		s.runs = longer
	}
	return s.runs.merge(ctx, s.runs.spans, nil, out)
}

// Close frees the memory and the spill file.
func (s *Sorter) Close() {
	s.blocks = nil
	s.memory.Release()
	if s.runs != nil {
		s.runs.close()
	}
}

// drain sorts the rows in memory into out, and frees them.
func (s *Sorter) drain(ctx context.Context, out *collector) error {
	blocks := s.blocks
	for _, e := range sortedEntries(blocks, s.rows) {
		if err := out.add(ctx, blocks[e.block], e.row); err != nil {
			return err
		}
	}
	s.blocks, s.rows, s.bytes = nil, 0, 0
	defer s.memory.Release()
	return out.flush(ctx)
}
