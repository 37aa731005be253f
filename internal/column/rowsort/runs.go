package rowsort

import (
	"bytes"
	"container/heap"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/pkg/memlimit"
)

const (
	// A run is chunks of batch.Encode, each after its length.
	lengthBytes           = 8
	chunkRows, chunkBytes = 4 << 10, 64 << 10
	// mergeBytes bounds the chunks that a merge holds, one of each run.
	mergeBytes = 8 << 20
)

// runs is sorted runs of rows in one spill file, oldest first.
type runs struct {
	sorter *Sorter
	file   *memlimit.SpillFile
	spans  []span
	// largest is the size of the largest chunk.
	largest int
	buffer  []byte
}

type span struct{ start, end int64 }

func newRuns(s *Sorter) (*runs, error) {
	file, err := s.pool.CreateSpill(s.name)
	if err != nil {
		return nil, err
	}
	return &runs{sorter: s, file: file}, nil
}

func (r *runs) close() {
	_ = r.file.Close() // nothing in it is needed any more
}

// write adds the run that fill passes to its collector.
func (r *runs) write(fill func(out *collector) error) error {
	start := r.file.Size()
	size := max(chunkBytes, r.overhead()) // so that a chunk of a wide table is not mostly overhead
	err := fill(newCollector(len(r.sorter.types), chunkRows, size, func(columns []arrow.Array) error {
		r.buffer = batch.Encode(append(r.buffer[:0], make([]byte, lengthBytes)...), columns, nil)
		binary.LittleEndian.PutUint64(r.buffer, uint64(len(r.buffer)-lengthBytes))
		r.largest = max(r.largest, len(r.buffer))
		_, err := r.file.Append(r.buffer)
		return err
	}))
	if end := r.file.Size(); end > start {
		r.spans = append(r.spans, span{start, end})
	}
	return err
}

// overhead returns what a decoded chunk takes apart from its values.
func (r *runs) overhead() int { return len(r.sorter.types) * arrayOverhead }

// fanIn returns how many runs can be merged at once.
func (r *runs) fanIn() int { return max(mergeBytes/(max(r.largest, chunkBytes)+r.overhead()), 2) }

// lengthen merges neighbouring runs into a new file.
func (r *runs) lengthen(ctx context.Context) (*runs, error) {
	longer, err := newRuns(r.sorter)
	if err != nil {
		return nil, err
	}
	for spans := range slices.Chunk(r.spans, r.fanIn()) {
		if err := longer.write(func(out *collector) error { return r.merge(ctx, spans, nil, out) }); err != nil {
			longer.close()
			return nil, err
		}
	}
	return longer, nil
}

// merge passes on the rows of some runs, and of a newer one in memory, which may be nil.
func (r *runs) merge(ctx context.Context, spans []span, newest *head, out *collector) error {
	queue := make(heads, len(spans))
	for i, span := range spans {
		queue[i] = &head{unread: span}
		if err := r.load(queue[i]); err != nil {
			return err
		}
	}
	if newest != nil {
		queue = append(queue, newest)
	}
	heap.Init(&queue)
	for len(queue) > 0 {
		least := queue[0]
		if err := out.add(ctx, least.block, int32(least.row)); err != nil {
			return err
		}
		least.row++
		switch {
		case len(least.entries) > 0:
			least.takeEntry()
		case least.blocks == nil && least.row < least.block.rows():
			least.key = least.block.keys.Key(least.row)
		case least.unread.start == least.unread.end:
			heap.Pop(&queue)
			continue
		default:
			if err := r.load(least); err != nil {
				return err
			}
		}
		heap.Fix(&queue, 0)
	}
	return out.flush(ctx)
}

// load moves a head to the first row of its next chunk.
func (r *runs) load(h *head) error {
	var length [lengthBytes]byte
	_, err := r.file.ReadAt(length[:], h.unread.start)
	if err == nil {
		size := int(binary.LittleEndian.Uint64(length[:]))
		r.buffer = slices.Grow(r.buffer[:0], size)[:size]
		_, err = r.file.ReadAt(r.buffer, h.unread.start+lengthBytes)
	}
	if err != nil {
		return fmt.Errorf("%s cannot read its spill file: %w", r.sorter.name, err)
	}
	h.unread.start += lengthBytes + int64(len(r.buffer))
	h.block, h.row = newBlock(batch.Decode(r.sorter.types, [][]byte{r.buffer}), r.sorter.by), 0
	h.key = h.block.keys.Key(0)
	return nil
}

// head is the next row of a run.
type head struct {
	key    []byte
	block  *block
	row    int
	unread span
	// A run in memory has blocks, and the entries that come after this row.
	blocks  []*block
	entries []entry
}

func headInMemory(blocks []*block, rows int) *head {
	h := &head{unread: span{math.MaxInt64, math.MaxInt64}, blocks: blocks, entries: sortedEntries(blocks, rows)}
	h.takeEntry()
	return h
}

func (h *head) takeEntry() {
	h.block, h.row, h.entries = h.blocks[h.entries[0].block], int(h.entries[0].row), h.entries[1:]
	h.key = h.block.keys.Key(h.row)
}

// heads is a heap by key, and then by the age of the run.
type heads []*head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(*head)) }

func (h heads) Less(i, j int) bool {
	order := bytes.Compare(h[i].key, h[j].key)
	return order < 0 || order == 0 && h[i].unread.end < h[j].unread.end
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
