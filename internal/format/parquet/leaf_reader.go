package parquet

import (
	"errors"
	"io"
	"sort"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/mem"
)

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
	// hugeDictionary takes the place of dictionary when that would not fit.
	hugeDictionary *streamedDictionary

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

	startMemory, pickMemory mem.Buffer

	// budget, if there is one, has granted so many bytes for the page and the dictionary.
	budget  *pageBudget
	granted int
	// The entries of spilled come before those of any page, and then the unread ones of the current page.
	spilled spillRun
	unread  int
}

// start moves to the first row of a chunk. The locations of its pages may be nil.
func (r *leafReader) start(f *File, c *chunkMeta, locations []format.PageLocation) {
	r.pages.reset(f, c)
	r.dropDictionary()
	r.locations, r.hasLocations, r.expectedRows = locations, locations != nil, -1
	r.enterPage(0)
}

// enterPage forgets the current page, before one that starts at a row.
func (r *leafReader) enterPage(row int64) {
	r.spilled.close()
	r.decoder.left, r.decoder.block, r.unread = 0, entryBlock{}, 0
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
		r.locations, err = r.pages.file.pageLocations(r.pages.chunk)
		if err != nil {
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
			if err := r.loadDictionary(&r.pages); err != nil {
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
	r.pageEnd += int64(page.entries)
	if r.pageEnd > r.pages.chunk.rows {
		return errTooManyRows
	}
	return nil
}

// loadNextPage returns io.EOF after the last.
func (r *leafReader) loadNextPage() error {
	if err := r.nextDataPage(true); err != nil {
		return err
	}
	return r.loadPage()
}

func (r *leafReader) loadPage() error {
	if !r.pages.page.usesDictionary() {
		r.dropDictionary() // writers do not go back to one that grew too large
	} else if !r.dictionary.loaded && r.hugeDictionary == nil {
		if err := r.fetchDictionary(); err != nil {
			return err
		}
	}
	err := r.decoder.load(&r.pages, r.dictionary.Count)
	if r.hugeDictionary != nil {
		r.decoder.lookUpIn(r.hugeDictionary)
	}
	return err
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
	return r.loadDictionary(&pages)
}

func (r *leafReader) loadDictionary(pages *pageReader) (err error) {
	if pages.isStreamedDictionary() {
		r.hugeDictionary, err = newStreamedDictionary(pages)
		return err
	}
	return r.dictionary.load(pages)
}

func (r *leafReader) dropDictionary() {
	r.dictionary.release()
	r.hugeDictionary = nil
}

func (r *leafReader) release() {
	r.spilled.close()
	r.pages.release()
	r.decoder.release()
	r.dropDictionary()
	r.startMemory.Release()
	r.pickMemory.Release()
}
