package parquet

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/mem"
)

// A large value gets a page of its own, which is compressed from where the value lies, straight into the file. As
// the writer may not keep the value, its row ends the row group.

// isLargeRow reports whether some leaf of a row of the bound columns is large.
func (w *Writer) isLargeRow(row int) bool {
	for i := range w.leaves {
		if w.leaves[i].size(row, row+1) >= large.Bytes {
			return true
		}
	}
	return false
}

// endGroupWith appends a row of the bound columns to each chunk when that chunk's turn in the file has come.
func (w *Writer) endGroupWith(row int) error {
	if w.spilled != nil {
		if err := w.endGroup(); err != nil {
			return err
		}
	}
	defer w.out.arena.release()
	offset, chunks := w.out.sink.offset, make([]writtenChunk, len(w.leaves))
	for i := range w.leaves {
		leaf := &w.leaves[i]
		leaf.chunk.streamed = true
		err := leaf.writeRows(&leaf.shredder, row, row+1)
		if err == nil {
			chunks[i], err = leaf.finishChunk()
		}
		if err != nil {
			return err
		}
	}
	w.footer.addGroup(offset, int64(w.groupRows+1), chunks)
	w.groupRows = 0
	return w.out.sink.err
}

// writeLargeRow appends a row as a page. Only the values of a list are copied, to put their lengths between them.
func (c *chunkWriter) writeLargeRow(from *shredder, row int) error {
	var page pageValues
	if value := from.soleValue(row); value != nil {
		page.rows = 1
		page.addPresent(1, c.maxDef)
		stats := valueStats{unbounded: true}
		if c.hasBounds() {
			stats = valueStats{min: c.lowerBound(value), max: c.upperBound(value)}
		}
		return c.writeLargePage(&page, stats, binary.LittleEndian.AppendUint32(nil, uint32(len(value))), value)
	}
	page.data = large.Make(0, from.size(row, row+1)+2*mem.Padding)
	if err := from.shred(&page, row, row+1); err != nil {
		return err
	}
	if c.physical == format.Boolean {
		return c.writePage(page, false)
	}
	return c.writeLargePage(&page, c.pageStats(&page), page.data)
}

// soleValue returns the text or binary of a row, or nil if it is null, of another type, or in a list.
func (s *shredder) soleValue(row int) []byte {
	if s.maxRep > 0 || s.width > 0 {
		return nil
	}
	for i := range s.views {
		row += s.views[i].offset
		if _, present := s.views[i].run(row, row+1); !present {
			return nil
		}
	}
	leaf := &s.views[len(s.views)-1]
	return leaf.values[leaf.offsets[row]:leaf.offsets[row+1]]
}

// writeLargePage appends the levels of a page, and plain values in parts. The header comes first, but needs the size
// and the checksum of what follows it. So a page that stays large is compressed twice rather than held.
func (c *chunkWriter) writeLargePage(page *pageValues, stats valueStats, values ...[]byte) error {
	if err := c.out.encoder.encodeLevels(c.leafLayout, page); err != nil {
		return err
	}
	parts := append([][]byte{c.out.encoder.body}, values...)
	header := pageHeader{kind: format.DataPage, encoding: format.Plain, values: page.levels, hasCRC: true}
	for _, part := range parts {
		header.size += len(part)
	}
	if header.size > maxEncodedPageBytes {
		return c.rowTooLarge(header.size)
	}
	var trial pageTrial
	if err := compress.EncodeTo(&trial, parts, c.out.codec); err != nil {
		return err
	}
	if err := c.prepareFor(false); err != nil {
		return err
	}
	header.crc = trial.crc
	c.putHeader(header, c.out.encoder.encodeSizedHeader(header, trial.size), trial.size, page.rows, stats)
	if len(trial.kept) == trial.size {
		c.put(trial.kept)
		return nil
	}
	again := pageTrial{to: c}
	err := compress.EncodeTo(&again, parts, c.out.codec)
	if err == nil && (again.size != trial.size || again.crc != trial.crc) {
		err = fmt.Errorf("a value of column %q changed while it was written", c.name())
	}
	return err
}

// pageTrial takes the size and the checksum of a compressed page. It passes the bytes to a chunk if it has one, and
// otherwise keeps the first of them.
type pageTrial struct {
	to   *chunkWriter
	kept []byte
	size int
	crc  uint32
}

func (t *pageTrial) Write(data []byte) (int, error) {
	t.size, t.crc = t.size+len(data), crc32.Update(t.crc, crc32.IEEETable, data)
	if t.to != nil {
		t.to.put(data)
		return len(data), t.to.out.sink.err
	}
	if t.size <= large.Bytes/2 {
		t.kept = append(t.kept, data...)
	}
	return len(data), nil
}

// largeRows returns the rows whose new values are large. The column's leaves measure them, since they may have types
// that only files have.
func (p Patch) largeRows(leaves []chunkWriter) (rows []int64, err error) {
	if len(p.Rows) == 0 {
		return nil, nil
	}
	defer unbindLeaves(leaves)
	if err := bindLeaves(leaves, p.Values); err != nil {
		return nil, err
	}
	size := func(lo, hi int) (bytes int) {
		for i := range leaves {
			bytes += leaves[i].size(lo, hi)
		}
		return bytes
	}
	if size(0, len(p.Rows)) < large.Bytes {
		return nil, nil
	}
	for i, row := range p.Rows {
		if size(i, i+1) >= large.Bytes {
			rows = append(rows, row)
		}
	}
	return rows, nil
}
