package object

import (
	"container/list"
	"sync"

	"mergeinsert/internal/blob"
)

const (
	fetchesAtOnce = 32
	// staleBytes is how much may be fetched after a piece was last used, before we stop expecting more reads of it.
	staleBytes = 80 << 20
	// pieceOverhead makes tiny pieces count for the memory that keeps track of them.
	pieceOverhead = 512
)

// cache holds pieces of files. Its mutex guards its readers and their pieces too.
type cache struct {
	// capacity bounds all that is held. A read never waits for room, so each goroutine that reads may add one piece.
	capacity int64

	mu sync.Mutex
	// A piece is fresh from the start of its fetch until all that was announced of it has been read. It is then
	// spent, and stays only until its room is needed. Both lists have the least recently used first.
	fresh, spent           list.List
	freshBytes, spentBytes int64
	fetches                int
	// hungry counts the readers with pieces in their queue.
	hungry int
	// clock counts the bytes fetched.
	clock int64
}

type pieceState int

const (
	queued pieceState = iota
	fresh
	spent
	dropped
)

// piece is a range of a file that one request fetches.
type piece struct {
	blob.Range
	reader *cachedReader
	state  pieceState
	// unread counts down the bytes that were announced; the piece also holds the gaps between them.
	unread  int64
	usedAt  int64
	element *list.Element
	// done is closed once data or err is set.
	done chan struct{}
	data []byte
	err  error
}

func (p *piece) arrived() bool { return p.data != nil }

// move changes the state of a piece, and makes it the most recently used.
func (c *cache) move(p *piece, to pieceState) {
	size := p.Length + pieceOverhead
	switch p.state {
	case fresh:
		c.fresh.Remove(p.element)
		c.freshBytes -= size
		p.reader.freshBytes -= size
	case spent:
		c.spent.Remove(p.element)
		c.spentBytes -= size
	}
	p.state, p.usedAt = to, c.clock
	switch to {
	case fresh:
		p.element = c.fresh.PushBack(p)
		c.freshBytes += size
		p.reader.freshBytes += size
	case spent:
		p.element = c.spent.PushBack(p)
		c.spentBytes += size
	}
}

// makeRoom drops pieces until n more bytes fit: first those that are spent, then the oldest that have arrived.
func (c *cache) makeRoom(n int64) {
	c.clock += n
	for oldest := c.fresh.Front(); oldest != nil; oldest = c.fresh.Front() {
		p := oldest.Value.(*piece)
		if !p.arrived() || c.clock-p.usedAt < staleBytes {
			break
		}
		c.move(p, spent)
	}
	for _, pieces := range []*list.List{&c.spent, &c.fresh} {
		for next := pieces.Front(); next != nil && c.freshBytes+c.spentBytes+n > c.capacity; {
			p := next.Value.(*piece)
			next = next.Next()
			if p.arrived() {
				p.reader.drop(p)
			}
		}
	}
}

// aheadBytes bounds what is fetched before it is asked for.
func (c *cache) aheadBytes() int64 { return c.capacity * 4 / 5 }

// mayFetchAhead shares the room among the readers that want it.
func (c *cache) mayFetchAhead(p *piece) bool {
	share := c.aheadBytes() / int64(max(c.hungry, 1))
	return c.fetches < fetchesAtOnce && c.freshBytes+p.Length <= c.aheadBytes() && p.reader.freshBytes < share
}
