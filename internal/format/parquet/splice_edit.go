package parquet

import (
	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/mem"
)

// maxEditBytes bounds the new values, and the expanded dictionary entries, that one edit copies.
const maxEditBytes = 512 << 10

// edit makes the changes to a block that starts at the row first, and appends it to the chunk. If the block is the
// whole of the current page and nothing really changes, the page is copied.
func (s *chunkSplice) edit(block pageValues, first int64, wholePage bool) error {
	if s.helper.isFull() { // a dictionary that is not kept can expand without limit
		return errHelperFull
	}
	rows := block.rows
	block, first = s.trim(block, first)
	if block.rows == 0 {
		return nil
	}
	drops, patches := s.edits.before(first + int64(block.rows))
	lo, hi := s.edits.next, s.edits.next+len(patches)
	s.fresh.reset()
	if len(patches) > 0 {
		if len(patches) > 1 && s.edits.values.size(lo, hi) > maxEditBytes {
			return s.editHalves(block, first)
		}
		if err := s.edits.values.shred(&s.fresh, lo, hi); err != nil {
			return err
		}
	}
	fresh := s.fresh
	if block.indexed && !s.index(&fresh) {
		if block.rows > 1 && block.count*s.dictionary.Longest > maxEditBytes {
			return s.editHalves(block, first)
		}
		block = s.expand(block)
	}
	s.edits.pass(len(drops), len(patches))
	return s.apply(block, fresh, drops, patches, first, wholePage && block.rows == rows)
}

// apply is edit, once the block and the new values are in the same form.
func (s *chunkSplice) apply(block, fresh pageValues, drops, patches []int64, first int64, wholePage bool) error {
	edits, oldBytes, changed, inPlace := len(drops)+len(patches), len(block.data), false, false
	s.kept = s.kept[:0]
	switch {
	case edits == 0:
	case len(drops) == 0 && s.leaf.maxRep == 0 && block.dense() && fresh.dense() && s.leaf.widthOf(&block) > 0:
		changed, inPlace = overwrite(block.data, fresh.data, patches, first), true
	default:
		s.merge(&block, &fresh, drops, patches, first)
		block, changed = s.merged, !s.merged.equal(&block)
	}
	switch page := &s.reader.page; {
	case !wholePage:
	case !changed && block.indexed == page.usesDictionary() && s.canCopy(page):
		return s.copyPage(page, block.rows, s.leaf.pageStats(&block))
	case changed && s.canPatchTokens(&block, edits):
		if inPlace {
			s.keepAround(&block, patches, first)
		}
		return s.writePatched(block, oldBytes)
	}
	return s.leaf.push(block)
}

// trim cuts off the rows that lie outside the splice.
func (s *chunkSplice) trim(block pageValues, first int64) (pageValues, int64) {
	lo, hi := max(first, s.Start), min(first+int64(block.rows), s.End)
	if lo >= hi {
		return pageValues{}, first
	}
	var from pagePosition
	s.leaf.advance(&block, &from, int(lo-first))
	to := from
	s.leaf.advance(&block, &to, int(hi-lo))
	return block.between(from, to), lo
}

func (s *chunkSplice) editHalves(block pageValues, first int64) error {
	var middle pagePosition
	s.leaf.advance(&block, &middle, block.rows/2)
	if err := s.edit(block.between(pagePosition{}, middle), first, false); err != nil {
		return err
	}
	return s.edit(block.between(middle, block.end()), first+int64(middle.row), false)
}

// index turns new values into indices of the source's dictionary, if the chunk has kept that and it has room.
func (s *chunkSplice) index(fresh *pageValues) bool {
	if !s.keepsIndices() || s.dictionary.Entries > s.leaf.chunk.entries {
		return false
	}
	if fresh.count > 0 {
		s.freshIndices, _ = mem.Extend(s.freshIndices[:0], indexWidth*fresh.count)
		s.dictionary.Encode(mem.ViewAs[uint32](s.freshIndices), fresh.data)
		if !s.leaf.adoptEntries() {
			return false
		}
		fresh.data = s.freshIndices
	}
	fresh.indexed = true
	return true
}

// expand replaces indices with their entries.
func (s *chunkSplice) expand(block pageValues) pageValues {
	s.expanded = s.dictionary.Decode(s.expanded[:0], mem.ViewAs[uint32](block.data))
	block.data, block.indexed = s.expanded, false
	return block
}

// overwrite puts values of one size at rows of old, and reports whether any differed.
func overwrite(old, fresh []byte, rows []int64, first int64) (changed bool) {
	width := len(fresh) / len(rows)
	switch width {
	case 1:
		return overwriteWords(old, fresh, rows, first)
	case 4:
		return overwriteWords(mem.ViewAs[uint32](old), mem.ViewAs[uint32](fresh), rows, first)
	case 8:
		return overwriteWords(mem.ViewAs[uint64](old), mem.ViewAs[uint64](fresh), rows, first)
	}
	for i, row := range rows {
		place, v := old[int(row-first)*width:][:width], fresh[i*width:][:width]
		changed = changed || string(place) != string(v)
		copy(place, v)
	}
	return changed
}

func overwriteWords[T uint8 | uint32 | uint64](old, fresh []T, rows []int64, first int64) bool {
	var differences T
	for i, row := range rows {
		differences |= old[row-first] ^ fresh[i]
		old[row-first] = fresh[i]
	}
	return differences != 0
}

// merge builds merged from runs of old rows and fresh ones.
func (s *chunkSplice) merge(old, fresh *pageValues, drops, patches []int64, first int64) {
	leaf, merged := s.leaf.leafLayout, &s.merged
	merged.reset()
	var inOld, inFresh pagePosition
	keep := func(rows int) {
		from, to := inOld.offset, len(merged.data)
		leaf.appendRows(merged, old, &inOld, rows)
		if len(s.kept) < compress.MaxKeptSpans {
			s.kept = append(s.kept, compress.KeptSpan{Old: from, New: to, Length: inOld.offset - from})
		}
	}
	for run := takeRun(&drops, &patches); run.rows > 0; run = takeRun(&drops, &patches) {
		keep(int(run.row-first) - inOld.row)
		leaf.advance(old, &inOld, run.rows)
		if run.patched {
			leaf.appendRows(merged, fresh, &inFresh, run.rows)
		}
	}
	keep(old.rows - inOld.row)
}
