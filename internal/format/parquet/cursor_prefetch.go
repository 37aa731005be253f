package parquet

import (
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/blob"
)

const (
	// A chunk up to this size comes whole sooner than its offset index and then its pages.
	wholeChunkBytes = 512 << 10
	// Take announces later groups too, up to about this many chunks.
	announcedChunks = 256
)

// fetchPlan remembers what a cursor has announced to a blob.Prefetcher.
type fetchPlan struct {
	// end is the row before which everything that is wanted was announced.
	end int64
	// locations are the offset indexes read on the way, by the start of their chunk.
	locations map[int64][]format.PageLocation
}

func (p *fetchPlan) takeLocations(c *chunkMeta) []format.PageLocation {
	locations := p.locations[c.start]
	delete(p.locations, c.start)
	return locations
}

// wantedChunk is a chunk and the rows to read from it.
type wantedChunk struct {
	*chunkMeta
	group  Group
	chosen rowChoice
}

// announce tells a slow reader which ranges hold the wanted rows, if they are exact, and else the rest of their group.
func (c *cursor) announce(wanted rowChoice, exact bool) error {
	prefetcher, slow := c.file.reader.(blob.Prefetcher)
	if !slow || len(c.leaves) == 0 || wanted.first < c.fetches.end {
		return nil
	}
	if !exact {
		group := c.file.groups[c.file.groupOf(wanted.first)]
		wanted.count = int(group.Start + group.Rows - wanted.first)
	}
	chunks, err := c.wantedChunks(wanted)
	if err != nil {
		return err
	}
	var ranges []blob.Range
	for _, chunk := range chunks {
		if chunk.byPages() {
			ranges = c.file.appendRange(ranges, chunk.offsetIndexAt, int64(chunk.offsetIndexLength))
		}
	}
	if len(ranges) > 0 {
		prefetcher.Prefetch(ranges)
	}
	ranges = nil
	for _, chunk := range chunks {
		ranges, err = c.appendChunkRanges(ranges, chunk)
		if err != nil {
			return c.file.failure(chunk.leaf, err)
		}
	}
	if len(ranges) > 0 {
		prefetcher.Prefetch(ranges)
	}
	return nil
}

func (c *cursor) wantedChunks(wanted rowChoice) ([]wantedChunk, error) {
	var chunks []wantedChunk
	for done := 0; done < wanted.count && len(chunks) < announcedChunks; {
		index := c.file.groupOf(wanted.row(done))
		group := c.file.groups[index]
		end := max(wanted.before(group.Start+group.Rows), done+1)
		chosen := wanted.part(done, end)
		done, c.fetches.end = end, wanted.row(end-1)+1
		for _, leaf := range c.leaves {
			chunk, err := c.file.chunk(index, leaf.reader.leaf)
			if err != nil {
				return nil, c.file.failure(leaf.reader.leaf, err)
			}
			// A chunk that comes whole was announced when the cursor entered its group.
			if next := (wantedChunk{chunk, group, chosen}); index != c.group || next.byPages() {
				chunks = append(chunks, next)
			}
		}
	}
	return chunks, nil
}

func (c wantedChunk) byPages() bool {
	return c.size > wholeChunkBytes && c.hasOffsetIndex() && int64(c.chosen.count) < c.rows
}

func (c *cursor) appendChunkRanges(ranges []blob.Range, chunk wantedChunk) ([]blob.Range, error) {
	if !chunk.byPages() {
		return c.file.appendRange(ranges, chunk.start, chunk.size), nil
	}
	locations, err := c.file.pageLocations(chunk.chunkMeta)
	if err != nil || locations == nil {
		return ranges, err
	}
	if c.group != c.file.groupOf(chunk.group.Start) {
		if c.fetches.locations == nil {
			c.fetches.locations = map[int64][]format.PageLocation{}
		}
		c.fetches.locations[chunk.start] = locations
		ranges = c.file.appendRange(ranges, chunk.start, locations[0].Offset-chunk.start) // the dictionary
	}
	for i, page := range locations {
		first := chunk.group.Start + page.FirstRowIndex
		if chunk.chosen.before(first) < chunk.chosen.before(first+chunk.pageRows(locations, i)) {
			ranges = c.file.appendRange(ranges, page.Offset, int64(page.CompressedPageSize))
		}
	}
	return ranges, nil
}

// appendRange adds what the file's tail does not already hold of a range.
func (f *File) appendRange(ranges []blob.Range, offset, length int64) []blob.Range {
	if !f.holds(offset, length) {
		return ranges
	}
	length = min(length, f.reader.Size()-int64(len(f.tail))-offset)
	if length <= 0 {
		return ranges
	}
	return append(ranges, blob.Range{Offset: offset, Length: length})
}
