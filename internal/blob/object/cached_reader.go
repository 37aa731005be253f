package object

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"

	"mergeinsert/internal/blob"
)

const (
	pieceBytes = 1 << 20
	// joinGapBytes is about what arrives in the time that one more request takes, with many in flight.
	joinGapBytes = 128 << 10
	// A file of up to wholeFileBytes comes in one request, whichever part is read first.
	wholeFileBytes = 2 * joinGapBytes
	// Reads that were not announced fetch ahead, from minAheadBytes on, and more the longer they go on in sequence.
	// maxAnnouncedBytes bounds that, and the part of an announced range that is planned at once.
	minAheadBytes, maxAnnouncedBytes = 64 << 10, 256 << 20
)

// fetcher returns a range of a file.
type fetcher func(context.Context, blob.Range) ([]byte, error)

// cachedReader is a blob.Reader and blob.Prefetcher over a slow fetch.
type cachedReader struct {
	cache  *cache
	ctx    context.Context
	cancel context.CancelFunc
	size   int64
	fetch  fetcher

	// pieces are sorted and do not overlap. queue has them in the order in which to fetch them.
	pieces, queue []*piece
	freshBytes    int64
	// ahead is how far the last read that was not announced fetched.
	ahead  int64
	closed bool
}

// open returns a reader for a file of which the head, if not empty, is already here.
func (c *cache) open(ctx context.Context, size int64, head []byte, fetch fetcher) *cachedReader {
	r := &cachedReader{cache: c, size: size, fetch: fetch}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if len(head) > 0 {
		p := &piece{Range: blob.Range{Length: int64(len(head))}, reader: r, data: head, done: make(chan struct{})}
		close(p.done)
		r.pieces = []*piece{p}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.makeRoom(p.Length)
		c.move(p, spent)
	}
	return r
}

func (r *cachedReader) Size() int64 { return r.size }

func (r *cachedReader) Close() error {
	r.cancel()
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	for _, p := range r.pieces {
		r.cache.move(p, dropped)
	}
	r.pieces, r.closed = nil, true
	r.setQueue(nil)
	return nil
}

func (r *cachedReader) Prefetch(ranges []blob.Range) {
	byOffset := func(a, b blob.Range) int { return cmp.Compare(a.Offset, b.Offset) }
	ranges = slices.SortedFunc(slices.Values(ranges), byOffset)
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	if r.closed {
		return
	}
	for _, span := range ranges {
		if span.Offset >= 0 {
			r.announce(span.Offset, min(span.Offset+min(span.Length, maxAnnouncedBytes), r.size))
		}
	}
	r.fetchAhead()
}

// withdraw takes back the announcement of the pieces that lie inside a range.
func (r *cachedReader) withdraw(span blob.Range) {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	for _, p := range slices.Clone(r.pieces[r.search(span.Offset):r.search(span.End())]) {
		if p.Offset >= span.Offset {
			r.drop(p)
		}
	}
}

// search returns the index of the first piece that ends after an offset.
func (r *cachedReader) search(offset int64) int {
	return sort.Search(len(r.pieces), func(i int) bool { return r.pieces[i].End() > offset })
}

// announce makes sure that pieces cover a range.
func (r *cachedReader) announce(start, end int64) {
	for start < end {
		i, stop := r.search(start), end
		if i < len(r.pieces) && r.pieces[i].Offset <= start {
			p := r.pieces[i]
			stop = min(end, p.End())
			p.unread = min(max(p.unread, 0)+stop-start, p.Length)
		} else {
			if i < len(r.pieces) {
				stop = min(end, r.pieces[i].Offset)
			}
			stop = r.cover(i, start, stop)
		}
		start = stop
	}
}

// cover takes the start of a range that lies before piece i into the piece before it, or into a new one. It returns
// how far that goes.
func (r *cachedReader) cover(i int, start, end int64) int64 {
	var p *piece
	if i > 0 {
		p = r.pieces[i-1]
	}
	if p == nil || p.state != queued || start-p.End() > joinGapBytes || start >= p.Offset+pieceBytes {
		p = &piece{Range: blob.Range{Offset: start}, reader: r, done: make(chan struct{})}
		r.pieces = slices.Insert(r.pieces, i, p)
		r.setQueue(append(r.queue, p))
	}
	end = min(end, p.Offset+pieceBytes)
	p.Length, p.unread = end-p.Offset, p.unread+end-start
	return end
}

func (r *cachedReader) setQueue(queue []*piece) {
	r.cache.hungry += min(len(queue), 1) - min(len(r.queue), 1)
	r.queue = queue
}

func (r *cachedReader) drop(p *piece) {
	if p.state != dropped {
		r.cache.move(p, dropped)
		if i := slices.Index(r.queue, p); i >= 0 && p.arrived() { // it was fetched out of turn
			r.setQueue(slices.Delete(r.queue, i, i+1))
		}
		i := r.search(p.Offset)
		r.pieces = slices.Delete(r.pieces, i, i+1)
	}
}

func (r *cachedReader) fetchAhead() {
	for len(r.queue) > 0 && r.ctx.Err() == nil {
		if p := r.queue[0]; p.state == queued {
			if !r.cache.mayFetchAhead(p) {
				return
			}
			r.start(p)
		}
		r.queue[0] = nil // or the queue would keep its bytes alive
		r.setQueue(r.queue[1:])
	}
}

func (r *cachedReader) start(p *piece) {
	c := r.cache
	c.makeRoom(p.Length)
	c.move(p, fresh)
	c.fetches++
	go func() {
		data, err := r.fetch(r.ctx, p.Range)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.fetches--
		p.data, p.err = data, err
		close(p.done)
		if err != nil {
			r.drop(p) // a later read tries again
		} else {
			r.fetchAhead()
		}
	}()
}

func (r *cachedReader) ReadAt(to []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, errors.New("read at a negative offset")
	}
	for end := min(offset+int64(len(to)), r.size); offset < end; {
		p, err := r.demand(offset, end)
		if err != nil {
			return n, err
		}
		<-p.done
		if p.err != nil {
			return n, p.err
		}
		copied := copy(to[n:], p.data[offset-p.Offset:])
		r.consume(p, int64(copied))
		n, offset = n+copied, offset+int64(copied)
	}
	if n < len(to) {
		return n, io.EOF
	}
	return n, nil
}

// demand returns the piece in which a read starts, with its fetch under way.
func (r *cachedReader) demand(start, end int64) (*piece, error) {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	if r.closed {
		return nil, fs.ErrClosed
	}
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	if len(r.pieces) == 0 && r.size <= wholeFileBytes {
		r.announce(0, r.size)
		r.pieces[0].unread = end - start
	}
	i := r.search(start)
	if i == len(r.pieces) || r.pieces[i].Offset > start {
		r.ahead = min(max(4*r.ahead, minAheadBytes), maxAnnouncedBytes)
		if i == 0 || r.pieces[i-1].End() != start {
			r.ahead = minAheadBytes
		}
		r.announce(start, min(start+min(max(end-start, r.ahead), maxAnnouncedBytes), r.size))
		i = r.search(start)
	}
	p := r.pieces[i]
	if p.state == queued {
		r.start(p)
	}
	r.fetchAhead()
	return p, nil
}

func (r *cachedReader) consume(p *piece, n int64) {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	p.unread -= n
	if p.state == dropped {
		return
	}
	if p.unread <= 0 {
		r.cache.move(p, spent)
	} else {
		r.cache.move(p, p.state)
	}
	r.fetchAhead()
}
