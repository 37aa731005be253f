package rowsort

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"fmt"
	"io"
	"slices"

	"mergeinsert/pkg/memlimit"
)

const (
	bufferBytes = 64 << 10
	// mergeBytes bounds what a merge holds: a buffer and a key for each run.
	mergeBytes = 8 << 20
)

// runs is sorted runs of records in one spill file, oldest first.
type runs struct {
	sorter *Sorter
	file   *memlimit.SpillFile
	spans  []span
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

// Write appends to the run in progress.
func (r *runs) Write(data []byte) (int, error) {
	if _, err := r.file.Append(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// add adds the run that fill writes.
func (r *runs) add(fill func(out io.Writer) error) error {
	start, out := r.file.Size(), bufio.NewWriterSize(r, 4*bufferBytes)
	err := fill(out)
	if err == nil {
		err = out.Flush()
	}
	if end := r.file.Size(); end > start {
		r.spans = append(r.spans, span{start, end})
	}
	return err
}

// fanIn returns how many runs can be merged at once.
func (r *runs) fanIn() int { return max(mergeBytes/(bufferBytes+r.sorter.longestKey), 2) }

// lengthen merges neighbouring runs into a new file.
func (r *runs) lengthen(ctx context.Context) (*runs, error) {
	longer, err := newRuns(r.sorter)
	if err != nil {
		return nil, err
	}
	for spans := range slices.Chunk(r.spans, r.fanIn()) {
		err := longer.add(func(out io.Writer) error {
			return merge(ctx, r.readers(spans), func(h *head) error { return h.copyTo(out) })
		})
		if err != nil {
			longer.close()
			return nil, err
		}
	}
	return longer, nil
}

func (r *runs) readers(spans []span) []io.Reader {
	readers := make([]io.Reader, len(spans))
	for i, span := range spans {
		readers[i] = io.NewSectionReader(runReader{r}, span.start, span.end-span.start)
	}
	return readers
}

// memoryRun reads the records of some entries.
type memoryRun struct {
	blocks  [][]byte
	entries []entry
	rest    []byte
	// found is the next records. Finding many at once lets their cache misses overlap.
	found   [][]byte
	room    [64][]byte
	touched byte
}

// next returns the next record, of which there must be one.
func (m *memoryRun) next() []byte {
	if len(m.found) == 0 {
		m.found = m.room[:min(len(m.room), len(m.entries))]
		for i, e := range m.entries[:len(m.found)] {
			m.found[i] = recordAt(m.blocks[e.block][e.offset:])
		}
		for _, record := range m.found {
			m.touched += record[len(record)/2] + record[len(record)-1]
		}
		m.entries = m.entries[len(m.found):]
	}
	record := m.found[0]
	m.found = m.found[1:]
	return record
}

func (m *memoryRun) Read(p []byte) (n int, _ error) {
	for n < len(p) && len(m.rest)+len(m.found)+len(m.entries) > 0 {
		if len(m.rest) == 0 {
			m.rest = m.next()
		}
		copied := copy(p[n:], m.rest)
		m.rest, n = m.rest[copied:], n+copied
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

// merge passes the run that has the least key to take, which reads its row, until all have ended. No run is empty,
// and the oldest is the first.
func merge(ctx context.Context, sorted []io.Reader, take func(*head) error) error {
	queue := make(heads, len(sorted))
	for i, run := range sorted {
		queue[i] = &head{age: i, unread: bufio.NewReaderSize(run, bufferBytes)}
		if err := queue[i].advance(); err != nil {
			return err
		}
	}
	heap.Init(&queue)
	for taken := 0; len(queue) > 0; taken++ {
		if taken%checkRows == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := take(queue[0]); err != nil {
			return err
		}
		switch err := queue[0].advance(); err {
		case nil:
			heap.Fix(&queue, 0)
		case io.EOF:
			heap.Pop(&queue)
		default:
			return err
		}
	}
	return nil
}

// runReader says who failed to read.
type runReader struct{ *runs }

func (r runReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.file.ReadAt(p, offset)
	if err != nil {
		err = fmt.Errorf("%s cannot read its spill file: %w", r.sorter.name, err)
	}
	return n, err
}

// head is a run that was read up to its next row. So a merge holds no row that it has not taken, however large.
type head struct {
	header   [headerBytes]byte
	key      []byte
	rowBytes int
	unread   *bufio.Reader
	age      int
}

// advance reads the next key, or returns io.EOF.
func (h *head) advance() error {
	if _, err := io.ReadFull(h.unread, h.header[:]); err != nil {
		return err
	}
	keyBytes, rowBytes := sizesOf(h.header[:])
	h.key, h.rowBytes = slices.Grow(h.key[:0], keyBytes)[:keyBytes], rowBytes
	_, err := io.ReadFull(h.unread, h.key)
	return err
}

// copyTo reads the row, and writes the whole record.
func (h *head) copyTo(out io.Writer) error {
	_, err := out.Write(h.header[:])
	if err == nil {
		_, err = out.Write(h.key)
	}
	for left := h.rowBytes; left > 0 && err == nil; left -= bufferBytes {
		var piece []byte
		piece, err = h.unread.Peek(min(left, bufferBytes))
		if err == nil {
			_, err = out.Write(piece)
		}
		_, _ = h.unread.Discard(len(piece)) // they are buffered
	}
	return err
}

// heads is a heap by key, and then by the age of the run.
type heads []*head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(*head)) }

func (h heads) Less(i, j int) bool {
	order := bytes.Compare(h[i].key, h[j].key)
	return order < 0 || order == 0 && h[i].age < h[j].age
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
