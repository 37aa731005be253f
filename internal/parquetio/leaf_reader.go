package parquetio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go/format"
)

// maxRowEntries bounds one row's list, which a few bytes of levels could make endless.
const maxRowEntries = 1 << 25

var (
	errTooFewRows  = errors.New("it has fewer rows than its row group")
	errTooManyRows = errors.New("it has more rows than its row group")
)

// leafReader moves forwards through the rows of a column chunk, holding one page and its dictionary.
type leafReader struct {
	leaf         *leafColumn
	blockEntries int
	pages        pageReader
	decoder      pageDecoder
	dictionary   pageDictionary

	// row is the next row, counted in the group. It starts at an entry and a value of the decoder's block.
	row          int64
	entry, value int
	// pageEnd is the row after the current page. It is not known inside lists.
	pageEnd int64
	// In a list, rowStarts are the entries of the block that start a row, from that of row on.
	rowStarts []int32
	// atRowStart is true if the next block must start a row.
	atRowStart bool
	// rowBytes is at least what any row takes of the block, in a batch.
	rowBytes int

	locations    []format.PageLocation
	hasLocations bool
	// expectedRows is what the offset index says of the next page, or -1.
	expectedRows int64

	startMemory, pickMemory buffer
}

// start moves to the first row of a chunk. The locations of its pages may be nil.
func (r *leafReader) start(f *File, c *chunkMeta, locations []format.PageLocation) {
	r.pages.reset(f, c)
	r.dictionary.release()
	r.locations, r.hasLocations, r.expectedRows = locations, locations != nil, -1
	r.enterPage(0)
}

// enterPage forgets the current page, before one that starts at a row.
func (r *leafReader) enterPage(row int64) {
	r.decoder.left, r.decoder.block = 0, entryBlock{}
	r.row, r.pageEnd, r.entry, r.value, r.rowStarts, r.atRowStart = row, row, 0, 0, nil, true
}

// seek moves forwards to a row.
func (r *leafReader) seek(row int64) error {
	if row == r.row && !r.hasLocations {
		return nil
	}
	if row >= max(r.pageEnd, r.row+int64(len(r.rowStarts))) {
		if err := r.jumpTowards(row); err != nil {
			return err
		}
	}
	if r.leaf.maxRep == 0 && row >= r.pageEnd && row > r.row {
		if err := r.walkTowards(row); err != nil {
			return err
		}
	}
	return r.advance(row-r.row, nil)
}

// jumpTowards moves to the page that holds a row, if there is an offset index and that page is still ahead.
func (r *leafReader) jumpTowards(row int64) (err error) {
	if !r.hasLocations {
		if r.locations, err = r.pages.file.pageLocations(r.pages.chunk); err != nil {
			return err
		}
		r.hasLocations = true
	}
	i := sort.Search(len(r.locations), func(i int) bool { return r.locations[i].FirstRowIndex > row }) - 1
	if i < 0 || r.locations[i].Offset < r.pages.offset {
		return nil
	}
	page := r.locations[i]
	if page.FirstRowIndex < r.row {
		return errOffsetIndex
	}
	r.pages.seek(page.Offset, int64(page.CompressedPageSize))
	r.enterPage(page.FirstRowIndex)
	r.expectedRows = r.pages.chunk.pageRows(r.locations, i)
	return nil
}

// walkTowards reads headers up to the page that holds a row, and loads that.
func (r *leafReader) walkTowards(row int64) error {
	for row >= r.pageEnd {
		r.enterPage(r.pageEnd)
		if err := r.nextDataPage(false); err != nil {
			return endAs(err, errTooFewRows)
		}
	}
	return r.loadPage()
}

func endAs(err, meaning error) error {
	if err == io.EOF {
		return meaning
	}
	return err
}

// nextDataPage reads the header of the next page that has entries, or returns io.EOF. A dictionary on the way is
// left for later unless it is wanted: the page that is sought may not use it.
func (r *leafReader) nextDataPage(wantDictionary bool) error {
	for {
		page, err := r.pages.next()
		switch {
		case err != nil:
			return err
		case page.isData() && page.entries > 0:
			return r.countRows(page)
		case page.isData():
		case page.offset != r.pages.chunk.start:
			return page.describe(errors.New("it is a dictionary, but not the first page"))
		case wantDictionary:
			if err := r.dictionary.load(&r.pages); err != nil {
				return err
			}
		}
	}
}

func (r *leafReader) countRows(page *pageInfo) error {
	if r.leaf.maxRep > 0 {
		return nil
	}
	if r.expectedRows >= 0 && r.expectedRows != int64(page.entries) {
		return errOffsetIndex
	}
	r.expectedRows = -1
	if r.pageEnd += int64(page.entries); r.pageEnd > r.pages.chunk.rows {
		return errTooManyRows
	}
	return nil
}

func (r *leafReader) loadPage() error {
	if !r.pages.page.usesDictionary() {
		r.dictionary.release() // writers do not go back to one that grew too large
	} else if !r.dictionary.loaded {
		if err := r.fetchDictionary(); err != nil {
			return err
		}
	}
	return r.decoder.load(&r.pages, r.dictionary.count)
}

func (r *leafReader) fetchDictionary() error {
	pages := pageReader{readAhead: r.pages.readAhead}
	defer pages.release()
	c := r.pages.chunk
	pages.reset(r.pages.file, c)
	if len(r.locations) > 0 {
		pages.seek(c.start, r.locations[0].Offset-c.start)
	}
	page, err := pages.next()
	if err != nil || page.isData() {
		return err // without a dictionary, any index is out of range
	}
	return r.dictionary.load(&pages)
}

// nextBlock decodes the next entries, or returns io.EOF.
func (r *leafReader) nextBlock() error {
	if r.decoder.left == 0 {
		if err := r.nextDataPage(true); err != nil {
			return err
		}
		if err := r.loadPage(); err != nil {
			return err
		}
	}
	block, err := r.decoder.next(r.blockEntries)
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
	longest := block.values.longest
	if block.indexed {
		const worthLooking = 256
		if longest = r.dictionary.longest; longest > worthLooking && r.leaf.width == 0 {
			longest = 0
			for _, index := range block.indices {
				longest = max(longest, len(r.dictionary.at(int(index))))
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
	r.rowStarts = r.startMemory.int32s(countLevel(rep, 0))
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
		if rowEntries += r.decoder.block.entries; rowEntries > maxRowEntries {
			return refusal(fmt.Sprintf("a row has more than %d values", maxRowEntries))
		}
		if err := r.consume(r.decoder.block.entries, out); err != nil {
			return err
		}
		n, r.rowStarts = n-int64(len(r.rowStarts)), nil
		if n == 0 && r.decoder.left == 0 && r.indexSaysRowEnds() {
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
		return out.values.appendPicked(&r.dictionary.physicalValues, block.indices[firstValue:r.value])
	}
	return out.values.appendRange(&block.values, firstValue, r.value)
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
	picks, shift := r.pickMemory.int32s(len(rows)), int64(r.entry)-rows[0]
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
		return out.values.appendPicked(&block.values, picks)
	}
	pick(picks, block.indices, picks)
	return out.values.appendPicked(&r.dictionary.physicalValues, picks)
}

// valuesAt turns entries of the block into the indices of their values, dropping nulls, and moves past them.
func (r *leafReader) valuesAt(entries []int32) []int32 {
	def, top, values := r.decoder.block.def, r.leaf.maxDef, entries[:0]
	for _, entry := range entries {
		if int(entry) > r.entry {
			r.value += countLevel(def[r.entry:entry], top)
		}
		if r.entry = int(entry) + 1; def[entry] == top {
			values = append(values, int32(r.value))
			r.value++
		}
	}
	return values
}

func (r *leafReader) release() {
	r.pages.release()
	r.decoder.release()
	r.dictionary.release()
	r.startMemory.release()
	r.pickMemory.release()
}
