package keyindex

import (
	"context"
	"errors"
	"io"
	"path"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/keys"
)

// The first read of a segment takes this much of its end, which holds the footer and the upper levels.
const localEndBytes, remoteEndBytes = 4 << 10, 256 << 10

// segment is an open segment file.
type segment struct {
	footer
	name   string
	salt   uint64
	reader blob.Reader
	end    []byte
	// starts has the first position of each slot.
	starts []uint64

	// serves has for each slot the live file that it answers for, or notServed. inherited marks the aliases in use.
	serves    []int
	inherited []bool
	// lost is set once a read has failed.
	lost atomic.Bool
}

const notServed = -1

func saltOf(name string) uint64 { return xxh3.HashString(path.Base(name)) }

func openSegment(ctx context.Context, store blob.Store, file blob.Info) (*segment, error) {
	reader, err := store.Open(ctx, file.Name, file.Size)
	if err != nil {
		return nil, err
	}
	endBytes := int64(localEndBytes)
	if store.Traits().Slow() {
		endBytes = remoteEndBytes
	}
	s := &segment{name: file.Name, salt: saltOf(file.Name), reader: reader}
	if err := s.readFooter(endBytes); err != nil {
		s.close()
		return nil, err
	}
	var start uint64
	for _, each := range s.slots {
		s.starts, s.serves = append(s.starts, start), append(s.serves, notServed)
		start += uint64(each.rows)
	}
	s.inherited = make([]bool, len(s.aliases))
	return s, nil
}

func (s *segment) close() { _ = s.reader.Close() }

func (s *segment) readFooter(endBytes int64) error {
	size := s.reader.Size()
	if size < trailerBytes {
		return errDamaged
	}
	endBytes = min(endBytes, size)
	end, err := s.read(new([]byte), blob.Range{Offset: size - endBytes, Length: endBytes})
	if err != nil {
		return err
	}
	s.end = end
	length, err := footerSize(end[len(end)-trailerBytes:])
	if err != nil {
		return err
	}
	length += trailerBytes
	if length > size {
		return errDamaged
	}
	data, err := s.read(new([]byte), blob.Range{Offset: size - length, Length: length})
	if err != nil {
		return err
	}
	return s.decode(data, s.salt, size-length)
}

// unreadBytes returns how much of the file comes before the end that is held in memory.
func (s *segment) unreadBytes() int64 { return s.reader.Size() - int64(len(s.end)) }

// read returns a range of the file, in *buffer if it must be read.
func (s *segment) read(buffer *[]byte, span blob.Range) ([]byte, error) {
	if at := span.Offset - s.unreadBytes(); at >= 0 {
		return s.end[at : at+span.Length], nil
	}
	*buffer = keys.Resize(*buffer, int(span.Length))
	err := blob.ReadFull(s.reader, *buffer, span.Offset)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errDamaged
	}
	return *buffer, err
}

// locate returns the slot of a position, which is below the number of entries, and the row in its file.
func (s *segment) locate(position uint64) (slot int, row int64) {
	for n := len(s.starts); n > 1; n -= n / 2 {
		if s.starts[slot+n/2] <= position {
			slot += n / 2
		}
	}
	return slot, int64(position - s.starts[slot])
}

// child returns where a child of a block is. Children lie before their parent, which is at the given offset.
func (s *segment) child(parent *block, offset int64, i int) (blob.Range, error) {
	start, size := parent.positions.at(i), parent.ends.at(i)
	if start > uint64(offset) || size > uint64(offset)-start || size > uint64(s.tree.largestBlock) {
		return blob.Range{}, errDamaged
	}
	return blob.Range{Offset: int64(start), Length: int64(size)}, nil
}

// writeSegment publishes a segment under a name, with the entries that fill adds in rank order.
func writeSegment(
	ctx context.Context, store blob.Store, name string, about footer, fill func(*treeWriter) error,
) (size int64, err error) {
	file, err := store.CreateVolatile(ctx, name)
	if err != nil {
		return 0, err
	}
	defer file.Abort()
	var w treeWriter
	w.start(file, segmentShape, saltOf(name))
	if err := fill(&w); err != nil {
		return 0, err
	}
	about.tree, err = w.finish()
	if err != nil {
		return 0, err
	}
	n, err := file.Write(about.encode(w.salt))
	if err != nil {
		return 0, err
	}
	return about.tree.bytes + int64(n), file.Close()
}
