package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/pkg/errs"
)

// maxHeldBytes bounds the pages that a streamed chunk holds back while its dictionary grows.
const maxHeldBytes = 1 << 20

// chunkOutput is what the columns of a writer share.
type chunkOutput struct {
	codec   format.CompressionCodec
	sink    fileSink
	arena   pageArena
	encoder pageEncoder
	// keptBytes is about how large a buffer each leaf may keep from one chunk to the next.
	keptBytes, keptDictionaryBytes int
	// pageBytes is where a page of large values ends.
	pageBytes int
	// spares are the buffers that the leaves of the last file had, for those of the next.
	spares      []leafBuffers
	favoursSize bool
}

// chooseEffort favours size for the new rows of a large file, which make up most of a table. A merge should be quick
// to write a few rows, and to patch pages that may well change again.
func (o *chunkOutput) chooseEffort(newRows bool) {
	const smallFileBytes = 8 << 20
	o.favoursSize = newRows && o.sink.offset >= smallFileBytes
}

type leafBuffers struct {
	pending    pageValues
	dictionary encoding.Dictionary
}

// writtenPage is a data page of the chunk in progress.
type writtenPage struct {
	rows, bytes int
	stats       valueStats
}

// chunkProgress is the state of one column chunk.
type chunkProgress struct {
	// streamed means that the chunk is next in the file, so that only a growing dictionary holds its pages back.
	streamed bool
	// started means that the dictionary and the held pages are written, and that pages go straight to the file.
	started bool
	held    [][]byte
	// plain means that the dictionary serves no more pages: not every reader can return to it.
	plain bool
	// entries is how much of the dictionary belongs to the chunk, and indexed counts the values that use it.
	entries, indexed int
	// dictionaryPage is the first so many entries as another file stored them, which saves compressing them again.
	dictionaryPage   []byte
	dictionaryHeader pageHeader

	pages []writtenPage
	meta  format.ColumnMetaData
}

// chunkWriter writes the chunks of one leaf.
type chunkWriter struct {
	shredder
	out *chunkOutput
	// pending is the rows of the next page.
	pending    pageValues
	dictionary encoding.Dictionary
	chunk      chunkProgress

	tryDelta, tryCompression compress.Backoff
}

// memory returns the bytes that the chunk in progress takes outside the arena.
func (c *chunkWriter) memory() int { return c.pending.size() + c.dictionary.Memory() }

// writeRows appends rows of the column that a shredder is bound to.
func (c *chunkWriter) writeRows(from *shredder, lo, hi int) error {
	for lo < hi {
		n := from.fit(lo, min(hi, lo+targetPageRows-c.pending.rows), c.out.pageBytes-c.pending.size())
		if n == 0 && c.pending.rows > 0 {
			if err := c.flushPending(false); err != nil {
				return err
			}
			continue
		}
		var err error
		if n == 0 && from.size(lo, lo+1) >= large.Bytes {
			err = c.writeLargeRow(from, lo)
		} else {
			err = from.shred(&c.pending, lo, lo+max(n, 1))
		}
		if err != nil {
			return err
		}
		lo += max(n, 1)
	}
	return nil
}

func (c *chunkWriter) flushPending(last bool) error {
	if c.pending.rows == 0 {
		return nil
	}
	err := c.writePage(c.pending, last)
	c.pending.reset()
	return err
}

// writePage appends rows as one page. If they are indexed, the chunk has adopted their entries.
func (c *chunkWriter) writePage(page pageValues, last bool) error {
	header, stats, err := c.encodePage(page, last)
	if err != nil {
		return err
	}
	return c.compressAndPut(header, page.rows, stats)
}

// encodePage leaves the next page in the body of the encoder.
func (c *chunkWriter) encodePage(page pageValues, last bool) (header pageHeader, stats valueStats, err error) {
	encoder := &c.out.encoder
	if !page.indexed && !c.chunk.plain {
		c.indexIfWorthwhile(&page, last)
	}
	header = pageHeader{kind: format.DataPage, encoding: format.RLEDictionary, values: page.levels}
	stats = c.pageStats(&page)
	err = encoder.encodeLevels(c.leafLayout, &page)
	switch {
	case err != nil:
	case page.indexed:
		err = encoder.appendIndices(page.data, c.chunk.entries, compress.IsThorough(c.out.codec))
	default:
		header.encoding, err = encoder.appendValues(c.leafLayout, &page, stats, c.out.codec, &c.tryDelta)
	}
	header.size = len(encoder.body)
	if header.size > maxEncodedPageBytes {
		err = c.rowTooLarge(header.size)
	}
	if err == nil {
		err = c.prepareFor(page.indexed)
	}
	return header, stats, err
}

func (c *chunkWriter) rowTooLarge(size int) error {
	return errs.Data.Errorf("column %q has a row of %d bytes, which is too large for Parquet", c.name(), size)
}

func (c *chunkWriter) compressAndPut(header pageHeader, rows int, stats valueStats) (err error) {
	encoder := &c.out.encoder
	c.tryCompression.Smaller = c.out.favoursSize
	encoder.compressed, err = compress.Encode(encoder.compressed, encoder.body, c.out.codec, &c.tryCompression)
	if err == nil {
		c.putPage(header, encoder.compressed, rows, stats)
	}
	return err
}

// pageStats returns the statistics of a page.
func (c *chunkWriter) pageStats(page *pageValues) valueStats {
	values := page.data
	if page.indexed {
		values = c.dictionary.Distinct(c.out.encoder.distinct[:0], mem.ViewAs[uint32](page.data))
		c.out.encoder.distinct = values
	}
	stats := c.statsOf(values)
	stats.nulls = int64(page.levels - page.count)
	return stats
}

// indexIfWorthwhile replaces the values of a page with dictionary indices, unless they repeat too little.
func (c *chunkWriter) indexIfWorthwhile(page *pageValues, last bool) {
	first := len(c.chunk.pages) == 0
	if c.physical == format.Boolean || len(page.data) > encoding.MaxDictionaryBytes || first && page.count == 0 {
		return
	}
	encoder, dictionary := &c.out.encoder, &c.dictionary
	encoder.indices, _ = mem.Extend(encoder.indices[:0], indexWidth*page.count)
	indices := mem.ViewAs[uint32](encoder.indices)

	sample := min(page.count, encoding.DictionarySample)
	rest := dictionary.Encode(indices[:sample], page.data)
	if first && !repeatsEnough(indices[:sample], dictionary.Entries, c.width) {
		return
	}
	dictionary.Encode(indices[sample:], rest)
	if first && last && len(dictionary.Data)+page.count*encoding.IndexBits(dictionary.Entries)/8+32 >= len(page.data) {
		return
	}
	if seen := c.chunk.indexed + page.count; seen > 2*targetPageRows && dictionary.Entries > seen/8*7 {
		return
	}
	if c.adoptEntries() {
		page.data, page.indexed = encoder.indices, true
	}
}

// repeatsEnough reports whether a sample, with so many distinct values, calls for a dictionary. Numbers that repeat
// only in short runs, as a sorted key with a few rows for each value does, take far less room as differences.
func repeatsEnough(indices []uint32, entries, width int) bool {
	const longRun = 16
	chances := len(indices)
	if runs := encoding.CountRuns(indices); width > 0 && runs*longRun > len(indices) {
		chances = runs
	}
	// One repeat in 64 is what a sample shows of a column whose values would just fill the dictionary.
	return 64*(chances-entries) >= chances
}

// adoptEntries makes every entry of the dictionary part of the chunk, and reports whether that was still possible.
func (c *chunkWriter) adoptEntries() bool {
	grew := c.dictionary.Entries > c.chunk.entries
	if c.chunk.plain || grew && (c.chunk.started || c.dictionary.Overfull()) {
		return false
	}
	c.chunk.entries = c.dictionary.Entries
	return true
}

// prepareFor comes before each data page. It starts a streamed chunk once the dictionary can or should not grow.
func (c *chunkWriter) prepareFor(indexed bool) error {
	c.chunk.plain = c.chunk.plain || !indexed
	if c.chunk.streamed && (c.chunk.plain || c.out.arena.size > maxHeldBytes) {
		return c.start()
	}
	return nil
}

// putPage appends an encoded data page.
func (c *chunkWriter) putPage(header pageHeader, compressed []byte, rows int, stats valueStats) {
	c.putHeader(header, c.out.encoder.encodeHeader(header, compressed), len(compressed), rows, stats)
	c.put(compressed)
}

// put appends bytes of a data page.
func (c *chunkWriter) put(data []byte) {
	if c.chunk.started {
		c.out.sink.write(data)
	} else {
		c.chunk.held = c.out.arena.hold(c.chunk.held, data)
	}
}

// putHeader starts a data page, whose compressed bytes must follow.
func (c *chunkWriter) putHeader(header pageHeader, encoded []byte, compressed, rows int, stats valueStats) {
	chunk := &c.chunk
	c.put(encoded)
	if !chunk.plain {
		chunk.indexed += header.values
	}
	chunk.meta.NumValues += int64(header.values)
	chunk.pages = append(chunk.pages, writtenPage{rows: rows, bytes: len(encoded) + compressed, stats: stats})
	c.countPage(header, len(encoded), compressed)
}

func (c *chunkWriter) countPage(header pageHeader, headerBytes, compressed int) {
	meta := &c.chunk.meta
	meta.TotalCompressedSize += int64(headerBytes + compressed)
	meta.TotalUncompressedSize += int64(headerBytes + header.size)
	for i := range meta.EncodingStats {
		if kind := &meta.EncodingStats[i]; kind.PageType == header.kind && kind.Encoding == header.encoding {
			kind.Count++
			return
		}
	}
	meta.EncodingStats = append(meta.EncodingStats,
		format.PageEncodingStats{PageType: header.kind, Encoding: header.encoding, Count: 1})
}

// start writes the dictionary and the pages that were held back.
func (c *chunkWriter) start() error {
	chunk, sink := &c.chunk, &c.out.sink
	if chunk.started {
		return nil
	}
	chunk.started = true
	if chunk.indexed > 0 {
		if err := c.writeDictionary(); err != nil {
			return err
		}
	}
	chunk.meta.DataPageOffset = sink.offset
	for _, piece := range chunk.held {
		sink.write(piece)
	}
	chunk.held = nil
	return sink.err
}

func (c *chunkWriter) writeDictionary() (err error) {
	chunk, encoder := &c.chunk, &c.out.encoder
	header, compressed := chunk.dictionaryHeader, chunk.dictionaryPage
	if compressed == nil || header.values != chunk.entries {
		entries := c.dictionary.Prefix(chunk.entries)
		header = pageHeader{kind: format.DictionaryPage, encoding: format.Plain, values: chunk.entries,
			size: len(entries)}
		encoder.compressed, err = compress.Encode(encoder.compressed, entries, c.out.codec, new(compress.Backoff))
		if err != nil {
			return err
		}
		compressed = encoder.compressed
	}
	encoded := encoder.encodeHeader(header, compressed)
	chunk.meta.DictionaryPageOffset = c.out.sink.offset
	c.out.sink.write(encoded)
	c.out.sink.write(compressed)
	c.countPage(header, len(encoded), len(compressed))
	return nil
}

// finishChunk writes what is left of a chunk that has rows, and readies the writer for the next.
func (c *chunkWriter) finishChunk() (writtenChunk, error) {
	if err := c.flushPending(true); err != nil {
		return writtenChunk{}, err
	}
	if err := c.start(); err != nil {
		return writtenChunk{}, err
	}
	meta, pages := c.chunk.meta, c.chunk.pages
	meta.Codec, meta.Encoding = c.out.codec, []format.Encoding{format.RLE}
	for _, kind := range meta.EncodingStats {
		if !slices.Contains(meta.Encoding, kind.Encoding) {
			meta.Encoding = append(meta.Encoding, kind.Encoding)
		}
	}
	var stats valueStats
	pageStats := make([]valueStats, len(pages))
	locations := make([]format.PageLocation, len(pages))
	offset, row := meta.DataPageOffset, int64(0)
	for i, page := range pages {
		c.widen(&stats, page.stats)
		pageStats[i] = page.stats
		locations[i] = format.PageLocation{Offset: offset, CompressedPageSize: int32(page.bytes), FirstRowIndex: row}
		offset, row = offset+int64(page.bytes), row+int64(page.rows)
	}
	c.resetChunk()
	return c.describeChunk(meta, stats, pageStats, locations)
}

func (c *chunkWriter) resetChunk() {
	c.chunk = chunkProgress{}
	c.pending.reset()
	// Buffers that one unusual chunk made large are not kept for the life of the file.
	if cap(c.pending.data)+cap(c.pending.rep) > 2*c.out.keptBytes {
		c.pending = pageValues{}
	}
	if c.dictionary.Memory() > c.out.keptDictionaryBytes {
		c.dictionary = encoding.Dictionary{}
	}
	c.dictionary.Reset(c.width)
}
