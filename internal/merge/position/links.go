package position

import (
	"encoding/binary"
	"math/bits"

	"mergeinsert/internal/base/spill"
	"mergeinsert/pkg/memlimit"
)

// None is the other end of a link that has none.
const None = ^uint64(0)

// Links holds labelled rows of one space, each with a position in another, by block. A row may have any number of
// links. It is safe for concurrent use.
type Links struct {
	*spill.Buckets
	blocks int
}

const (
	linkBytes = 12
	// linksAtOnce is above a block's worth by the size of a chunk, so that only repeated rows split a block.
	linksAtOnce = BlockRows + BlockRows/8
)

// NewLinks returns links from the rows of a space, that keep at most share bytes in memory.
func NewLinks(pool *memlimit.Pool, name string, share int64, from *Space) *Links {
	return &Links{spill.NewBuckets(pool, name, share), from.Blocks()}
}

// Count returns the number of links from a block.
func (l *Links) Count(block int) int64 { return l.Bytes(block) / linkBytes }

// Total returns the number of links.
func (l *Links) Total() (total int64) {
	for block := range l.blocks {
		total += l.Count(block)
	}
	return total
}

// Each passes the links of a block to visit, in no stated order.
func (l *Links) Each(block int, visit func(from Tag, to uint64) error) error {
	return l.Buckets.Each(block, func(chunk []byte) error {
		for ; len(chunk) >= linkBytes; chunk = chunk[linkBytes:] {
			if err := visit(Tag(binary.LittleEndian.Uint32(chunk)), binary.LittleEndian.Uint64(chunk[4:])); err != nil {
				return err
			}
		}
		return nil
	})
}

// LinkWriter adds links. It belongs to one goroutine, and must be flushed.
type LinkWriter struct{ *spill.Writer }

// NewWriter returns a writer.
func (l *Links) NewWriter() LinkWriter { return LinkWriter{l.Buckets.NewWriter(l.blocks)} }

// Add adds a link.
func (w LinkWriter) Add(from uint64, label int, to uint64) {
	record := w.Next(Block(from), linkBytes)
	binary.LittleEndian.PutUint32(record, uint32(NewTag(from, label)))
	binary.LittleEndian.PutUint64(record[4:], to)
}

// LinkReader reads links in order. The zero value is ready, and reuses its memory.
type LinkReader struct {
	sorter           Sorter
	tags, sortedTags []Tag
	to, sortedTo     []uint64
}

// Read passes the links of a block to visit, sorted by row. If rows have so many links that they do not fit in
// memory, it calls visit several times, and each call is sorted on its own.
func (r *LinkReader) Read(links *Links, block int, visit func(from []Tag, to []uint64) error) error {
	if n := int(min(links.Count(block), linksAtOnce)); cap(r.tags) < n {
		n = min(n+n/4, linksAtOnce)
		r.tags, r.sortedTags, r.to, r.sortedTo = make([]Tag, n), make([]Tag, n), make([]uint64, n), make([]uint64, n)
	}
	n := 0
	flush := func() error {
		count := n
		n = 0
		if count == 0 {
			return nil
		}
		for i, from := range r.sorter.Order(r.tags[:count]) {
			r.sortedTags[i], r.sortedTo[i] = r.tags[from], r.to[from]
		}
		return visit(r.sortedTags[:count], r.sortedTo[:count])
	}
	err := links.Buckets.Each(block, func(chunk []byte) error {
		for ; len(chunk) >= linkBytes; chunk = chunk[linkBytes:] {
			if n == len(r.tags) {
				if err := flush(); err != nil {
					return err
				}
			}
			r.tags[n], r.to[n] = Tag(binary.LittleEndian.Uint32(chunk)), binary.LittleEndian.Uint64(chunk[4:])
			n++
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// Marks holds labelled rows of one space, by block; each row at most once. It is safe for concurrent use.
type Marks struct {
	*spill.Buckets
	blocks int
}

const markBytes = 4

// NewMarks returns marks on the rows of a space, that keep at most share bytes in memory.
func NewMarks(pool *memlimit.Pool, name string, share int64, on *Space) *Marks {
	return &Marks{spill.NewBuckets(pool, name, share), on.Blocks()}
}

// Count returns the number of marks in a block.
func (m *Marks) Count(block int) int64 { return m.Bytes(block) / markBytes }

// MarkWriter adds marks. It belongs to one goroutine, and must be flushed.
type MarkWriter struct{ *spill.Writer }

// NewWriter returns a writer.
func (m *Marks) NewWriter() MarkWriter { return MarkWriter{m.Buckets.NewWriter(m.blocks)} }

// Add marks a row.
func (w MarkWriter) Add(position uint64, label int) {
	binary.LittleEndian.PutUint32(w.Next(Block(position), markBytes), uint32(NewTag(position, label)))
}

// AppendRows appends the marked rows of a block in rising order, each plus start.
func (m *Marks) AppendRows(rows []int64, block int, start int64) ([]int64, error) {
	var marked [BlockRows / 64]uint64
	err := m.Each(block, func(chunk []byte) error {
		for ; len(chunk) >= markBytes; chunk = chunk[markBytes:] {
			row := Tag(binary.LittleEndian.Uint32(chunk)).Row()
			marked[row/64] |= 1 << (row % 64)
		}
		return nil
	})
	for at := range marked {
		for word := marked[at]; word != 0; word &= word - 1 {
			rows = append(rows, start+int64(64*at+bits.TrailingZeros64(word)))
		}
	}
	return rows, err
}

// Sorted returns the marks of a block by rising row.
func (m *Marks) Sorted(block int, sorter *Sorter) ([]Tag, error) {
	tags := make([]Tag, 0, m.Count(block))
	err := m.Each(block, func(chunk []byte) error {
		for ; len(chunk) >= markBytes; chunk = chunk[markBytes:] {
			tags = append(tags, Tag(binary.LittleEndian.Uint32(chunk)))
		}
		return nil
	})
	if err != nil || len(tags) == 0 {
		return nil, err
	}
	sorted := make([]Tag, len(tags))
	for i, from := range sorter.Order(tags) {
		sorted[i] = tags[from]
	}
	return sorted, nil
}
