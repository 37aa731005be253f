package table

import (
	"github.com/klauspost/compress/s2"

	"mergeinsert/internal/base/parallel"
)

// pageSpiller compresses and writes one page of files while the next is being filled.
type pageSpiller struct {
	arena *FileArena
	// done answers for the page that is being written, and is nil if there is none.
	done chan error
	// heads and details are the buffers of that page.
	heads, details, packed []byte
}

func startSpiller(arena *FileArena) (*pageSpiller, error) {
	return &pageSpiller{arena: arena}, arena.openSpill()
}

// spill takes the buffers of a page, and returns empty ones.
func (s *pageSpiller) spill(page *filePage, heads, details []byte) (_, _ []byte, err error) {
	if err := s.stop(); err != nil {
		return nil, nil, err
	}
	heads, details, s.heads, s.details = s.heads[:0], s.details[:0], heads, details
	s.done = make(chan error, 1)
	go func(done chan<- error) { done <- s.write(page) }(s.done)
	return heads, details, nil
}

func (s *pageSpiller) write(page *filePage) (err error) {
	defer parallel.Recover(&err)
	if err := s.writeBlock(&page.heads, s.heads); err != nil {
		return err
	}
	return s.writeBlock(&page.details, s.details)
}

func (s *pageSpiller) writeBlock(to *block, plain []byte) (err error) {
	s.packed = s2.EncodeSnappy(s.packed[:cap(s.packed)], plain)
	to.arena, to.length = s.arena, int64(len(s.packed))
	to.offset, err = s.arena.spill.Append(s.packed)
	return err
}

// stop waits for the page that is being written.
func (s *pageSpiller) stop() error {
	done := s.done
	s.done = nil
	if done == nil {
		return nil
	}
	return <-done
}
