package parquet

import (
	"sync"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet/mem"
)

const (
	sinkBufferBytes = 256 << 10
	// minCopyBytes is the shortest range that is worth a call of CopyFrom.
	minCopyBytes   = 32 << 10
	heldBlockBytes = 256 << 10
)

// fileSink gathers small writes, and joins copies of neighbouring ranges. After an error, it does nothing.
type fileSink struct {
	out    blob.Writer
	buffer []byte
	// A copy that follows the buffer, and may yet grow.
	from blob.Reader
	span blob.Range
	// offset is the size of the file, with all that is still to be flushed.
	offset int64
	err    error
}

func (s *fileSink) write(data []byte) {
	s.finishCopy()
	s.offset += int64(len(data))
	if len(s.buffer)+len(data) > sinkBufferBytes {
		s.flush()
	}
	if len(data) > sinkBufferBytes {
		s.send(data)
	} else {
		s.buffer = append(s.buffer, data...)
	}
}

// copyFrom appends a range of a file, which is the same for all calls until finishCopy.
func (s *fileSink) copyFrom(from blob.Reader, span blob.Range) {
	if s.from == nil || s.span.Offset+s.span.Length != span.Offset {
		s.finishCopy()
		s.from, s.span = from, blob.Range{Offset: span.Offset}
	}
	s.span.Length += span.Length
	s.offset += span.Length
}

func (s *fileSink) finishCopy() {
	from, span := s.from, s.span
	s.from = nil
	if from == nil {
		return
	}
	if span.Length >= minCopyBytes || len(s.buffer)+int(span.Length) > sinkBufferBytes {
		s.flush()
	}
	switch {
	case s.err != nil:
	case span.Length >= minCopyBytes:
		s.err = s.out.CopyFrom(from, span)
	default:
		var added []byte
		s.buffer, added = mem.Extend(s.buffer, int(span.Length))
		s.err = blob.ReadFull(from, added, span.Offset)
	}
}

func (s *fileSink) flush() {
	s.send(s.buffer)
	s.buffer = s.buffer[:0]
}

func (s *fileSink) send(data []byte) {
	if s.err == nil && len(data) > 0 {
		_, s.err = s.out.Write(data)
	}
}

// pageArena holds the encoded pages of all columns until their turn in the file, so that no column needs a large
// buffer of its own.
type pageArena struct {
	blocks []*[heldBlockBytes]byte
	size   int
}

var heldBlocks = sync.Pool{New: func() any { return new([heldBlockBytes]byte) }}

// hold copies data, and appends the pieces of the copy.
func (a *pageArena) hold(pieces [][]byte, data []byte) [][]byte {
	for len(data) > 0 {
		if a.size == len(a.blocks)*heldBlockBytes {
			a.blocks = append(a.blocks, heldBlocks.Get().(*[heldBlockBytes]byte))
		}
		free := a.blocks[len(a.blocks)-1][a.size%heldBlockBytes:]
		n := copy(free, data)
		pieces, data = append(pieces, free[:n]), data[n:]
		a.size += n
	}
	return pieces
}

func (a *pageArena) release() {
	for _, block := range a.blocks {
		heldBlocks.Put(block)
	}
	*a = pageArena{}
}
