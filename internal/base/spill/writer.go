package spill

import (
	"mergeinsert/internal/base/budget"
	"mergeinsert/pkg/memlimit"
)

// Writer gathers small records into chunks for Buckets. It belongs to one goroutine, and holds about one batch of
// bytes. A record never spans two chunks.
type Writer struct {
	to         *Buckets
	buffers    [][]byte
	chunkBytes int
	// room is what the buffers may still grow by.
	room, budget int
	err          error
}

const (
	smallestChunk = 128
	largestChunk  = 64 << 10
)

// NewWriter returns a writer for the buckets below count.
func (b *Buckets) NewWriter(count int) *Writer {
	bytes := budget.RecordBytes(b.pool)
	chunkBytes := min(max(bytes/max(count, 1), smallestChunk), largestChunk)
	return &Writer{to: b, buffers: make([][]byte, count), chunkBytes: chunkBytes, room: 2 * bytes, budget: 2 * bytes}
}

// Next returns n bytes in a bucket for the caller to fill. A failure is kept for Err and Flush.
func (w *Writer) Next(id, n int) []byte {
	buffer := &w.buffers[id]
	if len(*buffer)+n > cap(*buffer) {
		w.makeRoom(id, n)
	}
	start := len(*buffer)
	*buffer = (*buffer)[:start+n]
	return (*buffer)[start:]
}

func (w *Writer) makeRoom(id, n int) {
	if len(w.buffers[id])+n > w.chunkBytes {
		w.emit(id)
		if n <= cap(w.buffers[id]) {
			return
		}
	}
	if w.room <= 0 {
		_ = w.Flush() // kept in w.err
	}
	old := w.buffers[id]
	size := max(len(old)+n, min(max(4*cap(old), smallestChunk), w.chunkBytes))
	w.room -= size - cap(old)
	w.buffers[id] = append(make([]byte, 0, size), old...)
}

func (w *Writer) emit(id int) {
	if len(w.buffers[id]) > 0 && w.err == nil {
		w.err = w.to.Add(id, w.buffers[id])
	}
	w.buffers[id] = w.buffers[id][:0]
}

// Err returns the first failure so far.
func (w *Writer) Err() error { return w.err }

// Flush hands every record to the buckets, and frees the buffers.
func (w *Writer) Flush() error {
	for id := range w.buffers {
		w.emit(id)
	}
	clear(w.buffers)
	w.room = w.budget
	return w.err
}

// Claim reserves working memory: want bytes if the pool has them, else as much as it can. It returns the bytes to
// work with, which are at least floor, since that much fits in the allowance beside the pool.
func Claim(memory *memlimit.Reservation, want, floor int64) int64 {
	for size := want; size > 0; size /= 2 {
		if memory.TryGrow(size) {
			return max(size, floor)
		}
	}
	return floor
}
