package parquet

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

const (
	spliceReadAhead = 256 << 10
	// spliceBlockEntries is more than any flat page of ours holds, so that each decodes at once.
	spliceBlockEntries = 4 * targetPageRows
	// maxValidatedPageBytes is the largest page of a user's file that becomes a page of a table.
	maxValidatedPageBytes = 4 * targetPageBytes
)

var (
	errSpliceRows       = errors.New("its pages do not hold the rows that the footer claims")
	errSpliceDictionary = errors.New("a dictionary page is not the first of its column")
)

// spliceScratch is the memory of a chunkSplice.
type spliceScratch struct {
	// whole gathers a page of lists, fresh holds new values, and merged the old ones with them.
	whole, fresh, merged             pageValues
	prefixed, freshIndices, expanded []byte
	// discarded holds a dictionary that the new chunk does not keep.
	discarded encoding.Dictionary
	// kept is the spans of values that the last edit left as they were.
	kept    []compress.KeptSpan
	patcher compress.SnappyPatcher
}

var spliceScratches = sync.Pool{New: func() any { return new(spliceScratch) }}

// chunkSplice writes a chunk from the pages of another in the same layout.
type chunkSplice struct {
	*groupSplice
	*spliceScratch
	leaf   *chunkWriter
	source *chunkMeta
	edits  rowEdits

	reader  pageReader
	decoder pageDecoder
	// contents is the current page, uncompressed, in memory.
	contents []byte
	memory   mem.Buffer
	// dictionary is the source's: either the leaf's own, or discarded. stored is how many entries the source gave it.
	dictionary *encoding.Dictionary
	stored     int
	// The page index of the source, or nil; page is the next data page, and row its first row.
	locations []format.PageLocation
	stats     []valueStats
	page      int
	row       int64

	tryCutting compress.Backoff
}

func (g *groupSplice) patchChunk(leaf *chunkWriter, source *chunkMeta) (writtenChunk, error) {
	leaf.chunk.streamed = true
	if err := g.patchPages(leaf, source); err != nil {
		return writtenChunk{}, err
	}
	defer leaf.out.arena.release()
	return leaf.finishChunk()
}

// patchPages gives a leaf the pages of a chunk, and leaves it unfinished.
func (g *groupSplice) patchPages(leaf *chunkWriter, source *chunkMeta) (err error) {
	s := &chunkSplice{groupSplice: g, leaf: leaf, source: source, row: g.From.groups[g.group].Start}
	s.edits, err = g.editsOf(leaf.leafLayout)
	if err != nil {
		return err
	}
	s.locations, s.stats, err = g.From.readPageIndex(source)
	if err != nil {
		return err
	}
	s.spliceScratch = spliceScratches.Get().(*spliceScratch)
	defer s.release()
	s.dictionary = &s.discarded
	s.discarded.Reset(leaf.width)
	s.reader.readAhead, s.reader.keepsBody = spliceReadAhead, true
	s.reader.reset(g.From, source)
	return s.splicePages()
}

func (s *chunkSplice) release() {
	s.reader.release()
	s.decoder.release()
	s.memory.Release()
	spliceScratches.Put(s.spliceScratch)
}

func (s *chunkSplice) damaged(err error) error { return s.From.failure(s.source.leaf, err) }

func (s *chunkSplice) splicePages() error {
	for first := true; s.row < s.End; first = false {
		if err := errors.Join(s.ctx.Err(), s.leaf.out.sink.err); err != nil {
			return err
		}
		page, err := s.reader.next()
		switch {
		case err == io.EOF:
			return s.damaged(errSpliceRows)
		case err != nil:
			return s.damaged(err)
		case page.isData():
			// A chunk that had no dictionary gets none: the pages that are copied could not use it.
			s.leaf.chunk.plain = s.leaf.chunk.plain || first
			err = s.spliceDataPage(page)
		case first:
			err = s.loadDictionary(page)
		default:
			err = s.damaged(errSpliceDictionary)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadDictionary reads the dictionary, and makes it that of the new chunk unless it is wasteful.
func (s *chunkSplice) loadDictionary(page *pageInfo) error {
	var loaded pageDictionary
	defer loaded.release()
	if err := loaded.load(&s.reader); err != nil {
		return s.damaged(err)
	}
	if err := s.validate(&loaded.Values); err != nil {
		return err
	}
	entries := s.plainValues(&loaded.Values)
	uses := float64(s.source.entries) * float64(s.rows()) / float64(s.source.rows)
	keep := s.leaf.physical != format.Boolean && loaded.Count > 0 && loaded.Count <= encoding.MaxDictionaryEntries &&
		len(entries) <= encoding.MaxDictionaryBytes && float64(loaded.Count) <= uses*7/8
	if s.Validate && s.leaf.allowsDelta() { // many integers that repeat little are better judged by their pages
		const fewEntries, usesEach = 1024, 8
		keep = keep && float64(loaded.Count) <= max(uses/usesEach, fewEntries)
	}
	if keep {
		s.dictionary = &s.leaf.dictionary
	}
	s.dictionary.Add(entries)
	s.stored = loaded.Count
	if !keep {
		return nil
	}
	s.leaf.adoptEntries()
	if s.source.codec == s.leaf.out.codec {
		body, err := s.reader.body()
		if err != nil {
			return s.damaged(err)
		}
		s.leaf.chunk.dictionaryPage, s.leaf.chunk.dictionaryHeader = bytes.Clone(body), copiedHeader(page, format.Plain)
	}
	return nil
}

func copiedHeader(page *pageInfo, enc format.Encoding) pageHeader {
	return pageHeader{
		kind: page.kind, encoding: enc, values: page.entries, size: page.uncompressedSize, crc: page.crc,
		hasCRC: page.hasCRC,
	}
}

func (s *chunkSplice) validate(values *encoding.Values) error {
	if !s.Validate {
		return nil
	}
	if err := s.source.leaf.checkValues(values); err != nil {
		return s.damaged(err)
	}
	return nil
}

// plainValues returns values in the form of a pageValues.
func (s *chunkSplice) plainValues(values *encoding.Values) []byte {
	switch {
	case values.Count == 0:
		return nil
	case values.Width > 0:
		return values.Data
	case values.Gap == encoding.LengthPrefix:
		return values.Data[values.Offsets[0]:values.Offsets[values.Count]]
	}
	s.prefixed = encoding.AppendPrefixed(s.prefixed[:0], values.Data, values.Offsets[:values.Count+1])
	return s.prefixed
}

func (s *chunkSplice) spliceDataPage(page *pageInfo) error {
	if page.entries == 0 {
		if s.page < len(s.locations) && s.locations[s.page].Offset == page.offset {
			s.page++
		}
		return nil
	}
	rows, err := s.rowsOf(page)
	if err != nil {
		return s.damaged(page.describe(err))
	}
	first, end := s.row, s.row+rows
	s.row, s.page = end, s.page+1
	drops, patches := s.edits.before(end)
	switch kept := min(end, s.End) - max(first, s.Start) - int64(len(drops)); {
	case kept <= 0:
		s.edits.pass(len(drops), 0)
		s.skipToStart()
		return nil
	case kept == rows && len(patches) == 0 && s.canCopy(page):
		stats, err := s.statsOfPage(page, rows)
		if err != nil {
			return err
		}
		return s.copyPage(page, int(rows), stats)
	case kept == rows && len(patches) == 0 && s.canCut(page):
		return s.cutPage(page, rows)
	}
	return s.decodePage(page, rows, func(block pageValues) error {
		first += int64(block.rows)
		return s.edit(block, first-int64(block.rows), int64(block.rows) == rows)
	})
}

// rowsOf returns the number of rows in the next data page, on which all that the file says must agree.
func (s *chunkSplice) rowsOf(page *pageInfo) (int64, error) {
	rows, group := int64(page.entries), s.From.groups[s.group]
	if s.locations != nil || s.leaf.maxRep > 0 {
		if s.page >= len(s.locations) || s.locations[s.page].Offset != page.offset {
			return 0, errOffsetIndex
		}
		rows = s.source.pageRows(s.locations, s.page)
	}
	if rows == 0 || rows > int64(page.entries) || s.leaf.maxRep == 0 && rows != int64(page.entries) ||
		s.row+rows > group.Start+group.Rows {
		return 0, errSpliceRows
	}
	return rows, nil
}

// skipToStart moves past the pages before the splice, if the offset index tells where they end.
func (s *chunkSplice) skipToStart() {
	groupStart, from := s.From.groups[s.group].Start, s.page
	for s.page+1 < len(s.locations) && groupStart+s.locations[s.page+1].FirstRowIndex <= s.Start {
		s.page++
	}
	if s.page > from {
		page := s.locations[s.page]
		s.row = groupStart + page.FirstRowIndex
		s.reader.seek(page.Offset, s.source.start+s.source.size-page.Offset)
	}
}

// canCopy reports whether the stored bytes of a page can be the next page of the chunk. Rows that are pending are
// few, and join the page instead.
func (s *chunkSplice) canCopy(page *pageInfo) bool {
	leaf := s.leaf
	switch {
	case leaf.pending.rows > 0, page.kind != format.DataPage, s.source.codec != leaf.out.codec,
		leaf.maxDef > 0 && page.defEncoding != format.RLE, leaf.maxRep > 0 && page.repEncoding != format.RLE,
		s.Validate && page.uncompressedSize > maxValidatedPageBytes:
		return false
	case page.usesDictionary():
		return s.keepsIndices()
	}
	return page.encoding == format.Plain || page.encoding == format.DeltaBinaryPacked && leaf.allowsDelta()
}

// keepsIndices reports whether the source's indices can be the next values of the chunk.
func (s *chunkSplice) keepsIndices() bool {
	leaf := s.leaf
	return s.dictionary == &leaf.dictionary && !leaf.chunk.plain && (leaf.pending.rows == 0 || leaf.pending.indexed)
}

// statsOfPage returns the statistics of the current page: from the column index if it can, and else from the values.
func (s *chunkSplice) statsOfPage(page *pageInfo, rows int64) (stats valueStats, err error) {
	if s.stats != nil && !s.Validate {
		return s.stats[s.page-1], nil
	}
	err = s.decodePage(page, rows, func(block pageValues) error {
		s.leaf.widen(&stats, s.leaf.pageStats(&block))
		return nil
	})
	return stats, err
}

func (s *chunkSplice) copyPage(page *pageInfo, rows int, stats valueStats) error {
	body, err := s.reader.body()
	if err != nil {
		return s.damaged(err)
	}
	header := copiedHeader(page, page.encoding)
	if page.usesDictionary() {
		header.encoding = format.RLEDictionary // the same bytes under their current name
	}
	if err := s.leaf.prepareFor(page.usesDictionary()); err != nil {
		return err
	}
	s.leaf.putPage(header, body, rows, stats)
	return nil
}

// decodePage passes the current page to visit, in blocks of whole rows that visit may overwrite.
func (s *chunkSplice) decodePage(page *pageInfo, rows int64, visit func(pageValues) error) (err error) {
	s.contents, err = s.reader.contents(&s.memory)
	if err == nil {
		err = s.decoder.reset(s.source.leaf, page, s.contents, s.stored)
	}
	if err != nil {
		return s.damaged(err)
	}
	s.whole.reset()
	for s.decoder.left > 0 {
		block, err := s.nextBlock()
		switch {
		case err != nil:
		case s.leaf.maxRep == 0:
			err = visit(block)
		default: // a block may end inside a row
			block.rows = countLevel(block.rep, 0)
			s.leaf.appendRows(&s.whole, &block, new(pagePosition), block.rows)
		}
		if err != nil {
			return err
		}
	}
	if s.leaf.maxRep == 0 {
		return nil
	}
	if int64(s.whole.rows) != rows || s.whole.rep[0] != 0 {
		return s.damaged(page.describe(errSpliceRows))
	}
	return visit(s.whole)
}

func (s *chunkSplice) nextBlock() (pageValues, error) {
	if err := s.ctx.Err(); err != nil {
		return pageValues{}, err
	}
	decoded, err := s.decoder.next(spliceBlockEntries)
	if err != nil {
		return pageValues{}, s.damaged(err)
	}
	block := pageValues{
		rows: decoded.entries, levels: decoded.entries, count: decoded.count,
		rep: decoded.rep, def: decoded.def, indexed: decoded.indexed,
	}
	if decoded.indexed {
		block.data = mem.ViewAs[byte](decoded.indices)
		return block, nil
	}
	block.data = s.plainValues(&decoded.values)
	return block, s.validate(&decoded.values)
}
