// Package rowsort sorts any number of rows by some of their columns, spilling sorted runs when the pool is full.
// The order is that of package keys, and equal keys keep the order in which they were added.
package rowsort

import (
	"context"
	"encoding/binary"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// freeBytes of rows are held outside the pool, so that runs are not tiny however small it is.
const freeBytes = 2 << 20

// Sorter belongs to one goroutine.
type Sorter struct {
	pool   *memlimit.Pool
	name   string
	format *batch.RowFormat
	by     []int
	share  int64
	memory *memlimit.Reservation

	// blocks are the records of each batch.
	blocks [][]byte
	rows   int
	bytes  int64
	runs   *runs // nil until something is spilled

	keys       keys.Encoded
	longestKey int
	packed     [][]byte
}

// New returns a sorter for rows of these stored types that holds at most share bytes of the pool. The name appears
// in errors.
func New(pool *memlimit.Pool, name string, share int64, types []arrow.DataType, by []int) *Sorter {
	return &Sorter{
		pool: pool, name: name, format: batch.NewRowFormat(types), by: by, share: share, memory: pool.Reserve(name),
	}
}

// Add takes rows, and keeps no reference to them.
func (s *Sorter) Add(ctx context.Context, columns []arrow.Array) error {
	if columns[0].Len() == 0 {
		return nil
	}
	s.keys.Encode(batch.Pick(columns, s.by))
	err := s.format.Pack(columns, s.addRecords)
	clear(s.packed)
	if err != nil {
		return err
	}
	needed := s.bytes - freeBytes
	isLarge := batch.HasLarge(columns) // while the next is added, it would be a third copy
	if held := s.memory.Size(); needed <= held || !isLarge && needed <= s.share && s.memory.TryGrow(needed-held) {
		return nil
	}
	return s.spill(ctx)
}

// addRecords adds a block that has the keys, and returns the places of rows of these sizes in it.
func (s *Sorter) addRecords(sizes []int) ([][]byte, error) {
	total := len(s.keys.Data) + headerBytes*len(sizes)
	for _, size := range sizes {
		total += size
	}
	if total > math.MaxUint32 {
		return nil, errs.Limit.Errorf("%s cannot take a batch of more than 4 GiB", s.name)
	}
	block := large.Make(total, total)
	s.blocks, s.rows, s.bytes = append(s.blocks, block), s.rows+len(sizes), s.bytes+int64(total+len(sizes)*entryBytes)
	s.packed = s.packed[:0]
	for row, size := range sizes {
		key := s.keys.Key(row)
		binary.LittleEndian.PutUint32(block, uint32(len(key)))
		binary.LittleEndian.PutUint32(block[4:], uint32(size))
		block = block[headerBytes+copy(block[headerBytes:], key):]
		s.packed, block, s.longestKey = append(s.packed, block[:size]), block[size:], max(s.longestKey, len(key))
	}
	return s.packed, nil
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
	out := &collector{format: s.format, mostRows: s.pool.BatchRows(), mostBytes: s.pool.BatchBytes(), visit: visit}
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
		sorted = append(sorted, &memoryRun{blocks: s.blocks, entries: sortedEntries(s.blocks, s.rows)})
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
	for i, e := range sortedEntries(s.blocks, s.rows) {
		if i%checkRows == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := take(recordAt(s.blocks[e.block][e.offset:])); err != nil {
			return err
		}
	}
	s.dropRows()
	return nil
}

func (s *Sorter) dropRows() {
	s.blocks, s.rows, s.bytes = nil, 0, 0
	s.memory.Release()
}
