package parquet

import (
	"bytes"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet/thrift"
)

func (f *File) isOurs() bool { return strings.HasPrefix(f.createdBy, writerName+" ") }

// reusableStats returns the statistics of so many entries of a file, if they are as good as those that we derive:
// readers will take them for ours.
func (f *File) reusableStats(leaf *leafColumn, raw rawStats, entries int64) (valueStats, bool) {
	if raw.nulls < 0 || raw.nulls > entries || leaf.miscountsNulls {
		return valueStats{}, false
	}
	stats := valueStats{nulls: raw.nulls}
	if raw.nulls == entries {
		return stats, len(raw.max) == 0 && len(raw.legacyMax) == 0
	}
	ours := f.isOurs()
	low, high := leaf.trusted(raw)
	mayHideNaN := !ours && (leaf.physical == format.Float || leaf.physical == format.Double)
	if low == nil || high == nil || mayHideNaN {
		stats.unbounded = true
		return stats, ours || leaf.maxRep > 0 // nothing is pruned by the bounds of lists
	}
	stats.min, stats.max = bytes.Clone(low), bytes.Clone(high)
	return stats, true
}

// canCopyUnread reports whether a chunk can be copied without reading it.
func (f *File) canCopyUnread(c *chunkMeta) bool {
	_, ok := f.reusableStats(c.leaf, c.stats, c.entries)
	return ok && c.dataOffset >= c.start && c.dataOffset < c.start+c.size
}

// readPageIndex returns the data pages of a chunk and their statistics. Either may be nil.
func (f *File) readPageIndex(c *chunkMeta) (locations []format.PageLocation, stats []valueStats, err error) {
	locations, err = f.pageLocations(c)
	if err != nil {
		return nil, nil, f.failure(c.leaf, err)
	}
	indexed, err := f.pageStats(c, len(locations))
	if err != nil {
		return nil, nil, f.failure(c.leaf, err)
	}
	for i, page := range indexed {
		entries := c.pageRows(locations, i)
		if c.leaf.maxRep > 0 { // the index does not count the entries of lists
			entries = page.nulls
			if !page.allNulls {
				entries++
			}
		}
		carried, ok := f.reusableStats(c.leaf, page.rawStats, entries)
		if !ok || entries == 0 || carried.unbounded || page.allNulls != (carried.min == nil) {
			return locations, nil, nil
		}
		stats = append(stats, carried)
	}
	return locations, stats, nil
}

// copyChunk appends a chunk of another file as it is, with its statistics and page index.
func (c *chunkWriter) copyChunk(from *File, source *chunkMeta) (writtenChunk, error) {
	locations, pageStats, err := from.readPageIndex(source)
	if err != nil {
		return writtenChunk{}, err
	}
	if locations == nil && source.leaf.maxRep == 0 {
		locations, err = from.findPages(source)
		if err != nil {
			return writtenChunk{}, from.failure(source.leaf, err)
		}
	}
	var original format.ColumnChunk
	if err := thrift.Unmarshal(source.raw, &original); err != nil {
		return writtenChunk{}, from.failure(source.leaf, err)
	}
	shift := c.out.sink.offset - source.start
	meta := format.ColumnMetaData{
		Codec: source.codec, Encoding: source.encodings, EncodingStats: original.MetaData.EncodingStats,
		NumValues: source.entries, TotalCompressedSize: source.size, TotalUncompressedSize: source.uncompressedSize,
		DataPageOffset: source.dataOffset + shift,
	}
	if source.start < source.dataOffset {
		meta.DictionaryPageOffset = source.start + shift
	}
	for i := range locations {
		locations[i].Offset += shift
	}
	c.out.sink.copyFrom(from.reader, blob.Range{Offset: source.start, Length: source.size})
	stats, _ := from.reusableStats(source.leaf, source.stats, source.entries)
	return c.describeChunk(meta, stats, pageStats, locations)
}
