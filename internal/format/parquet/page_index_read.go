package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

const maxIndexBytes = 64 << 20

var errOffsetIndex = errors.New("the offset index does not match the pages")

func (f *File) readIndex(offset int64, length int32) ([]byte, error) {
	if !f.holds(offset, int64(length)) {
		return nil, fmt.Errorf("a page index claims %d bytes at offset %d", length, offset)
	}
	data := make([]byte, length)
	return data, f.readAt(data, offset)
}

func (c *chunkMeta) hasOffsetIndex() bool {
	return c.offsetIndexAt > 0 && c.offsetIndexLength > 0 && c.offsetIndexLength <= maxIndexBytes
}

func (c *chunkMeta) hasColumnIndex() bool {
	return c.columnIndexAt > 0 && c.columnIndexLength > 0 && c.columnIndexLength <= maxIndexBytes
}

// pageLocations returns the data pages of a chunk, or nil if it has no offset index. Sizes include the header.
func (f *File) pageLocations(c *chunkMeta) ([]format.PageLocation, error) {
	if !c.hasOffsetIndex() {
		return nil, nil
	}
	data, err := f.readIndex(c.offsetIndexAt, c.offsetIndexLength)
	if err != nil {
		return nil, err
	}
	r := readThrift(data)
	locations := make([]format.PageLocation, 0, len(data)/10)
	offset, row := c.start, int64(0)
	for id := range r.fields() {
		if id != 1 {
			continue
		}
		for i := range r.items() {
			page := parseLocation(&r)
			if page.Offset < offset || page.CompressedPageSize <= 0 ||
				page.Offset > c.start+c.size-int64(page.CompressedPageSize) ||
				page.FirstRowIndex < row || page.FirstRowIndex > c.rows || i == 0 && page.FirstRowIndex != 0 {
				r.fail(errOffsetIndex)
			}
			offset, row = page.Offset+int64(page.CompressedPageSize), page.FirstRowIndex
			locations = append(locations, page)
		}
	}
	if r.err != nil || len(locations) == 0 {
		return nil, r.err
	}
	return locations, nil
}

// findPages is pageLocations from the pages' headers. In a list, those do not count rows.
func (f *File) findPages(c *chunkMeta) (locations []format.PageLocation, err error) {
	pages := pageReader{readAhead: leastReadAhead}
	defer pages.release()
	pages.reset(f, c)
	for row := int64(0); row < c.rows; {
		page, err := pages.next()
		if err != nil {
			return nil, endAs(err, errTooFewRows)
		}
		if page.isData() && page.entries > 0 {
			locations = append(locations, format.PageLocation{
				Offset: page.offset, CompressedPageSize: int32(page.end() - page.offset), FirstRowIndex: row,
			})
			row += int64(page.entries)
		}
	}
	return locations, nil
}

func parseLocation(r *thriftReader) (page format.PageLocation) {
	for id := range r.fields() {
		switch id {
		case 1:
			page.Offset = r.int64()
		case 2:
			page.CompressedPageSize = r.int32()
		case 3:
			page.FirstRowIndex = r.int64()
		}
	}
	return page
}

// pageRows returns how many rows page i of a chunk holds.
func (c *chunkMeta) pageRows(locations []format.PageLocation, i int) int64 {
	if i+1 < len(locations) {
		return locations[i+1].FirstRowIndex - locations[i].FirstRowIndex
	}
	return c.rows - locations[i].FirstRowIndex
}

// indexedStats is one page's part of a column index.
type indexedStats struct {
	rawStats
	allNulls bool
}

// pageStats returns the statistics of each of a chunk's data pages, or nil if it has no column index.
func (f *File) pageStats(c *chunkMeta, pages int) ([]indexedStats, error) {
	if !c.hasColumnIndex() || pages == 0 {
		return nil, nil
	}
	data, err := f.readIndex(c.columnIndexAt, c.columnIndexLength)
	if err != nil {
		return nil, err
	}
	stats := make([]indexedStats, pages)
	fillWith(stats, indexedStats{rawStats: rawStats{nulls: -1, nans: -1}})
	r := readThrift(data)
	for id := range r.fields() {
		if id > 3 && id != 5 && id != 8 {
			continue
		}
		listed := 0
		for i := range r.items() {
			stats[min(i, pages-1)].parseItem(&r, id)
			listed++
		}
		if listed != pages && listed != 0 {
			r.fail(errors.New("the column index does not match the offset index"))
		}
	}
	return stats, r.err
}

func (s *indexedStats) parseItem(r *thriftReader, list int) {
	switch list {
	case 1:
		s.allNulls = r.bool()
	case 2:
		s.min = r.bytes()
	case 3:
		s.max = r.bytes()
	case 5:
		s.nulls = r.int64()
	default:
		s.nans = r.int64()
	}
}
