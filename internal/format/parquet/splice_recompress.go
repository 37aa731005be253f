package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/encoding"
)

// patchBloat is about how much larger, in the long run, patched Snappy blocks are than fresh ones.
const patchBloat = 0.08

// canPatchTokens reports whether the edited rows of the current page stay one page that its tokens may serve.
func (s *chunkSplice) canPatchTokens(block *pageValues, edits int) bool {
	page := &s.reader.page
	return s.source.codec == format.Snappy && page.encoding == format.Plain && s.leaf.physical != format.Boolean &&
		page.hasCRC && edits < compress.MaxKeptSpans && compress.IsWorthwhile(page.bodySize, page.uncompressedSize) &&
		s.canCopy(page) && !block.small() && s.leaf.rowsToTake(block) == block.rows
}

// keepAround notes the spans that lie between overwritten values.
func (s *chunkSplice) keepAround(block *pageValues, rows []int64, first int64) {
	at, width := 0, s.leaf.width
	for _, row := range rows {
		end := int(row-first) * width
		s.kept = append(s.kept, compress.KeptSpan{Old: at, New: at, Length: end - at})
		at = end + width
	}
	s.kept = append(s.kept, compress.KeptSpan{Old: at, New: at, Length: len(block.data) - at})
}

// writePatched writes the edited rows of the current page, whose values took oldBytes.
func (s *chunkSplice) writePatched(block pageValues, oldBytes int) error {
	header, stats, err := s.leaf.encodePage(block, false)
	if err != nil {
		return err
	}
	stored, err := s.reader.body()
	if err != nil {
		return s.damaged(err)
	}
	oldStart := s.valuesStart()
	if header.encoding == format.Plain && oldStart+oldBytes == len(s.contents) {
		for i := range s.kept {
			s.kept[i].Old += oldStart
			s.kept[i].New += header.size - len(block.data)
		}
		if s.patchTokens(stored) {
			s.leaf.putPage(header, s.leaf.out.encoder.compressed, block.rows, stats)
			return nil
		}
	}
	return s.leaf.compressAndPut(header, block.rows, stats)
}

// valuesStart returns where the levels of the current page end. They were decoded, so their lengths are sound.
func (s *chunkSplice) valuesStart() (start int) {
	for _, highest := range [...]uint8{s.leaf.maxRep, s.leaf.maxDef} {
		if highest > 0 {
			start += encoding.LengthPrefix + int(binary.LittleEndian.Uint32(s.contents[start:]))
		}
	}
	return start
}

// patchTokens compresses the encoder's page with the tokens of the stored one, unless it should be compressed
// afresh. New values become literals, so each patch grows a page a little, and no file says how often it was
// patched. So a page is compressed afresh at random, with a chance in proportion to its growth. Its checksum serves
// as the random number.
func (s *chunkSplice) patchTokens(stored []byte) bool {
	encoder := &s.leaf.out.encoder
	random := float64(s.reader.page.crc) / (1 << 32)
	expected := float64(len(stored)) * float64(len(encoder.body)) / float64(len(s.contents))
	allowed := random * patchBloat * expected
	fresh := len(encoder.body)
	for _, span := range s.kept {
		fresh -= span.Length
	}
	if float64(fresh)*(1-expected/float64(len(encoder.body))) > allowed {
		return false
	}
	var ok bool
	encoder.compressed, ok = s.patcher.Patch(encoder.compressed[:0], encoder.body, stored, s.kept)
	return ok && float64(len(encoder.compressed)) <= expected+allowed
}
