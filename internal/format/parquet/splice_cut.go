package parquet

import (
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/encoding"
)

// canCut reports whether the current page, which has no edits but cannot be copied, can lend its Snappy tokens to
// the smaller pages that are made of it.
func (s *chunkSplice) canCut(page *pageInfo) bool {
	leaf := s.leaf
	return s.source.codec == format.Snappy && leaf.out.codec == format.Snappy && !page.storedPlainly &&
		page.encoding == format.Plain && leaf.maxRep == 0 &&
		(page.kind == format.DataPageV2 || leaf.maxDef == 0 || page.defEncoding == format.RLE) &&
		(leaf.width == 0 || leaf.physical == format.Double) && page.uncompressedSize > maxValidatedPageBytes &&
		compress.IsWorthwhile(page.bodySize, page.uncompressedSize)
}

// cutPage writes the current page as several, without searching their values for matches again.
func (s *chunkSplice) cutPage(page *pageInfo, rows int64) error {
	if err := s.leaf.flushPending(false); err != nil {
		return err
	}
	stored, err := s.reader.body()
	if err != nil {
		return s.damaged(err)
	}
	cutter, passed := compress.NewSnappyCutter(stored[page.defBytes+page.repBytes:]), 0
	return s.decodePage(page, rows, func(block pageValues) error {
		for block.rows > 0 {
			start := passed
			if page.kind == format.DataPage { // only there are the levels part of the block
				start += s.valuesStart()
			}
			at := s.leaf.pieceEnd(&block, start)
			if err := s.writePiece(&cutter, block.between(pagePosition{}, at), start); err != nil {
				return err
			}
			block, passed = block.between(at, block.end()), passed+at.offset
		}
		return nil
	})
}

// pieceEnd returns the first row of a flat block that starts after the end of a Snappy fragment, and leaves no small
// page on either side. The block's values start at a byte of their page.
func (l *leafLayout) pieceEnd(block *pageValues, start int) (at pagePosition) {
	const fragment, least = compress.SnappyFragmentBytes, targetPageBytes / 4
	wanted := (start+least+fragment-1)/fragment*fragment - start
	if wanted+least > len(block.data) {
		return block.end()
	}
	if l.width > 0 {
		at.value = (wanted + l.width - 1) / l.width
		at.offset = at.value * l.width
	}
	for data := block.data; at.offset < wanted; at.value++ {
		at.offset = encoding.PrefixedEnd(data, at.offset)
	}
	at.row = at.value
	if !block.dense() {
		for seen := countLevel(block.def[:at.row], l.maxDef); seen < at.value; {
			more := block.def[at.row:][:at.value-seen]
			at.row, seen = at.row+len(more), seen+countLevel(more, l.maxDef)
		}
	}
	at.level = at.row
	return at
}

// cutBloat is how much larger than its share of the old block a piece may be. An encoder that looks back across
// fragments leaves pieces that are far larger.
const cutBloat = 1.15

// writePiece writes rows whose values start at a byte of the current page.
func (s *chunkSplice) writePiece(cutter *compress.SnappyCutter, piece pageValues, start int) error {
	header, stats, err := s.leaf.encodePage(piece, false)
	if err != nil {
		return err
	}
	if encoder := &s.leaf.out.encoder; header.encoding == format.Plain && s.tryCutting.Due() {
		var ok bool
		encoder.compressed, ok = cutter.Cut(encoder.compressed[:0], encoder.body, start, start+len(piece.data))
		share := float64(s.reader.page.bodySize) * float64(len(encoder.body)) / float64(len(s.contents))
		ok = ok && float64(len(encoder.compressed)) <= cutBloat*share
		s.tryCutting.Record(ok)
		if ok {
			s.leaf.putPage(header, encoder.compressed, piece.rows, stats)
			return nil
		}
	}
	return s.leaf.compressAndPut(header, piece.rows, stats)
}
