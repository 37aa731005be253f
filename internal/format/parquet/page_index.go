package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/internal/format/parquet/thrift"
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
	r := thrift.NewReader(data)
	locations := make([]format.PageLocation, 0, len(data)/10)
	offset, row := c.start, int64(0)
	for id := range r.Fields() {
		if id != 1 {
			continue
		}
		for i := range r.Items() {
			page := parseLocation(&r)
			if page.Offset < offset || page.CompressedPageSize <= 0 ||
				page.Offset > c.start+c.size-int64(page.CompressedPageSize) ||
				page.FirstRowIndex < row || page.FirstRowIndex > c.rows || i == 0 && page.FirstRowIndex != 0 {
				r.Fail(errOffsetIndex)
			}
			offset, row = page.Offset+int64(page.CompressedPageSize), page.FirstRowIndex
			locations = append(locations, page)
		}
	}
	if r.Err != nil || len(locations) == 0 {
		return nil, r.Err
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

func parseLocation(r *thrift.Reader) (page format.PageLocation) {
	for id := range r.Fields() {
		switch id {
		case 1:
			page.Offset = r.Int64()
		case 2:
			page.CompressedPageSize = r.Int32()
		case 3:
			page.FirstRowIndex = r.Int64()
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
	mem.Fill(stats, indexedStats{rawStats: rawStats{nulls: -1, nans: -1}})
	r := thrift.NewReader(data)
	for id := range r.Fields() {
		if id > 3 && id != 5 && id != 8 {
			continue
		}
		listed := 0
		for i := range r.Items() {
			stats[min(i, pages-1)].parseItem(&r, id)
			listed++
		}
		if listed != pages && listed != 0 {
			r.Fail(errors.New("the column index does not match the offset index"))
		}
	}
	return stats, r.Err
}

func (s *indexedStats) parseItem(r *thrift.Reader, list int) {
	switch list {
	case 1:
		s.allNulls = r.Bool()
	case 2:
		s.min = r.Bytes()
	case 3:
		s.max = r.Bytes()
	case 5:
		s.nulls = r.Int64()
	default:
		s.nans = r.Int64()
	}
}
