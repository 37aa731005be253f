package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

// maxRowEntries bounds one row's list, which a few bytes of levels could make endless.
const maxRowEntries = 1 << 25

// isBetweenPages reports whether the next block is the first of a page.
func (r *leafReader) isBetweenPages() bool {
	return r.decoder.left == 0 && r.unread == 0 && r.spilled.isEmpty()
}

// decodeBlock returns the next entries, from a page or from what was spilled of it.
func (r *leafReader) decodeBlock() (_ *entryBlock, err error) {
	switch {
	case !r.spilled.isEmpty():
		return r.nextSpilled()
	case r.unread > 0:
		err = r.resumePage()
	case r.decoder.left == 0:
		err = r.loadNextPage()
	}
	if err != nil {
		return nil, err
	}
	if r.keepsPage() {
		return r.decoder.next(r.blockEntries)
	}
	if err := r.spillPages(); err != nil {
		return nil, err
	}
	return r.nextSpilled()
}

// nextBlock moves to the next entries, or returns io.EOF.
func (r *leafReader) nextBlock() error {
	block, err := r.decodeBlock()
	if err != nil {
		return err
	}
	r.entry, r.value, r.rowBytes = 0, 0, r.entryBytes(block)
	if block.rep == nil {
		return nil
	}
	if r.atRowStart && block.rep[0] != 0 {
		return r.decoder.page.describe(errors.New("it starts in the middle of a row"))
	}
	r.atRowStart = false
	r.rowBytes *= r.findRowStarts(block.rep)
	return nil
}

// entryBytes returns at least what any entry of a block takes in a batch.
func (r *leafReader) entryBytes(block *entryBlock) int {
	longest := block.values.Longest
	if block.indexed {
		const worthLooking = 256
		longest = r.dictionary.Longest
		if longest > worthLooking && r.leaf.width == 0 {
			longest = 0
			for _, index := range block.indices {
				longest = max(longest, len(r.dictionary.At(int(index))))
			}
		}
	}
	if r.leaf.width > 0 {
		longest = 0
	}
	return longest + r.leaf.entryBytes()
}

// findRowStarts returns the most entries that a row has in the block.
func (r *leafReader) findRowStarts(rep []byte) (longest int) {
	r.rowStarts = r.startMemory.Int32s(countLevel(rep, 0))
	previous, from := 0, 0
	for i := range r.rowStarts {
		start := from + bytes.IndexByte(rep[from:], 0)
		r.rowStarts[i], longest = int32(start), max(longest, start-previous)
		previous, from = start, start+1
	}
	return max(longest, len(rep)-previous)
}

// peek moves to a row, and returns the end of the rows that start in the same block, each of at most rowBytes there.
func (r *leafReader) peek(row int64) (end int64, err error) {
	if err := r.seek(row); err != nil {
		return 0, err
	}
	if r.entry == r.decoder.block.entries {
		if err := r.nextBlock(); err != nil {
			return 0, endAs(err, errTooFewRows)
		}
	}
	if r.leaf.maxRep > 0 {
		return row + int64(len(r.rowStarts)), nil
	}
	return row + int64(r.decoder.block.entries-r.entry), nil
}

// advance moves past n rows, and appends them to out unless that is nil.
func (r *leafReader) advance(n int64, out *leafBatch) error {
	if r.leaf.maxRep > 0 && n > 0 {
		return r.advanceLists(n, out)
	}
	for n > 0 {
		if r.entry == r.decoder.block.entries {
			if err := r.nextBlock(); err != nil {
				return endAs(err, errTooFewRows)
			}
		}
		step := min(n, int64(r.decoder.block.entries-r.entry))
		if err := r.consume(r.entry+int(step), out); err != nil {
			return err
		}
		r.row, n = r.row+step, n-step
	}
	return nil
}

// advanceLists stops at the start of the next row, which may lie in another block or page.
func (r *leafReader) advanceLists(n int64, out *leafBatch) error {
	r.row += n
	for rowEntries := 0; n >= int64(len(r.rowStarts)); {
		if len(r.rowStarts) > 0 {
			rowEntries = 0
		}
		rowEntries += r.decoder.block.entries
		if rowEntries > maxRowEntries {
			return encoding.Refusal(fmt.Sprintf("a row has more than %d values", maxRowEntries))
		}
		if err := r.consume(r.decoder.block.entries, out); err != nil {
			return err
		}
		n, r.rowStarts = n-int64(len(r.rowStarts)), nil
		if n == 0 && r.isBetweenPages() && r.indexSaysRowEnds() {
			r.atRowStart = true
			return nil
		}
		if err := r.nextBlock(); err == io.EOF && n == 0 {
			return nil
		} else if err != nil {
			return endAs(err, errTooFewRows)
		}
	}
	if r.row >= r.pages.chunk.rows {
		return errTooManyRows
	}
	r.rowStarts = r.rowStarts[n:]
	return r.consume(int(r.rowStarts[0]), out)
}

// indexSaysRowEnds reports whether the next page is known to start the next row.
func (r *leafReader) indexSaysRowEnds() bool {
	i, found := slices.BinarySearchFunc(r.locations, r.pages.offset, func(page format.PageLocation, offset int64) int {
		return cmp.Compare(page.Offset, offset)
	})
	return found && r.locations[i].FirstRowIndex == r.row
}

// consume moves to an entry of the block, and appends those before it to out unless that is nil.
func (r *leafReader) consume(end int, out *leafBatch) error {
	block := &r.decoder.block
	firstEntry, firstValue := r.entry, r.value
	if block.def == nil {
		r.entry, r.value = end, end
	} else {
		r.entry, r.value = end, r.value+countLevel(block.def[firstEntry:end], r.leaf.maxDef)
	}
	if out == nil || firstEntry == end {
		return nil
	}
	if err := out.appendLevels(block, firstEntry, end); err != nil {
		return err
	}
	if block.indexed {
		return out.values.AppendPicked(&r.dictionary.Values, block.indices[firstValue:r.value])
	}
	return out.values.AppendRange(&block.values, firstValue, r.value)
}

// read appends the chosen rows of a group that starts at a row of the file.
func (r *leafReader) read(chosen rowChoice, groupStart int64, out *leafBatch) error {
	if chosen.rows == nil {
		if err := r.seek(chosen.first - groupStart); err != nil {
			return err
		}
		return r.advance(int64(chosen.count), out)
	}
	for rows := chosen.rows; len(rows) > 0; {
		end, err := r.peek(rows[0] - groupStart)
		if err != nil {
			return err
		}
		n := 1
		if r.leaf.maxRep > 0 {
			err = r.advance(1, out)
		} else {
			n, _ = slices.BinarySearch(rows, groupStart+end)
			err = r.gather(rows[:n], out)
		}
		if err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// gather appends rows of the block, of which the first is the next row, and moves past them.
func (r *leafReader) gather(rows []int64, out *leafBatch) error {
	block := &r.decoder.block
	picks, shift := r.pickMemory.Int32s(len(rows)), int64(r.entry)-rows[0]
	for i, row := range rows {
		picks[i] = int32(row + shift)
	}
	end := int(picks[len(picks)-1]) + 1
	r.row += int64(end - r.entry)
	out.appendPickedLevels(block, picks)
	if block.def == nil {
		r.entry, r.value = end, end
	} else {
		picks = r.valuesAt(picks)
	}
	if !block.indexed {
		return out.values.AppendPicked(&block.values, picks)
	}
	mem.Pick(picks, block.indices, picks)
	return out.values.AppendPicked(&r.dictionary.Values, picks)
}

// valuesAt turns entries of the block into the indices of their values, dropping nulls, and moves past them.
func (r *leafReader) valuesAt(entries []int32) []int32 {
	def, top, values := r.decoder.block.def, r.leaf.maxDef, entries[:0]
	for _, entry := range entries {
		if int(entry) > r.entry {
			r.value += countLevel(def[r.entry:entry], top)
		}
		r.entry = int(entry) + 1
		if def[entry] == top {
			values = append(values, int32(r.value))
			r.value++
		}
	}
	return values
}
