package parquet

import (
	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/pkg/memlimit"
)

// A batch has a few rows of every column, but a page is decompressed whole and a dictionary is needed whole: up to
// 2 MiB for each column, as pyarrow writes them. A leaf whose page and dictionary do not fit in memory decodes them
// at once into small blocks, which it spills, and then holds only one block at a time.

const (
	// freePageBytes is what the pages of a cursor may take beside the pool.
	freePageBytes = budget.FreePageBytes
	// The leaves share sharedBlockBytes of that for spilled blocks, and for pages that are no larger.
	sharedBlockBytes, leastBlockBytes, mostBlockBytes = 2 << 20, 2 << 10, 64 << 10
	// A run ends once it is runGrowth times as large as its page and dictionary. A longer one takes more disk, and a
	// shorter one has the dictionary read more often.
	runGrowth, leastRunBytes = 4, 256 << 10
	// streamBytes is about what the decoder of a huge page holds.
	streamBytes = 4 << 20
)

// pageBudget is the memory for the pages and dictionaries of one cursor.
type pageBudget struct {
	blockBytes int
	// used bytes are within limit, which can grow from the pool by up to share more.
	used, limit, share int
	memory             *memlimit.Reservation

	runs    *runWriter
	scratch leafBatch
}

func newPageBudget(pool *memlimit.Pool, leaves int) *pageBudget {
	const name = "Parquet pages"
	blockBytes := min(max(sharedBlockBytes/leaves, leastBlockBytes), mostBlockBytes)
	return &pageBudget{
		blockBytes: blockBytes, limit: freePageBytes - blockBytes*leaves,
		share:  int(budget.ReaderPages.PerWorker(pool)),
		memory: pool.Reserve(name), runs: newRunWriter(pool, name),
	}
}

// grant takes n bytes, if it can. A first page is always granted, since spilling it would take as much.
func (b *pageBudget) grant(n int) bool {
	if lack := b.used + n - b.limit; lack > 0 {
		if lack <= b.share && b.memory.TryGrow(int64(lack)) {
			b.limit, b.share = b.limit+lack, b.share-lack
		} else if b.used > 0 {
			return false
		}
	}
	b.used += n
	return true
}

func (b *pageBudget) release() {
	b.memory.Release()
	b.runs.close()
}

// memory returns what the current page and the dictionary take.
func (r *leafReader) memory() int {
	size := r.decoder.memory.Size() + r.decoder.scratch.Size()
	size += r.dictionary.memory.Size() + r.dictionary.scratch.Size()
	if _, streamed := r.decoder.values.(*streamedValues); streamed {
		size += streamBytes
	}
	if r.hugeDictionary != nil {
		size += streamBytes + keptFirstBytes
	}
	return size
}

// keepsPage settles with the budget, and reports whether the current page and the dictionary may stay in memory.
func (r *leafReader) keepsPage() bool {
	if r.budget == nil {
		return true
	}
	r.budget.used -= r.granted
	r.granted = 0
	size := r.memory()
	if size <= r.budget.blockBytes {
		return true
	}
	if !r.budget.grant(size) {
		return false
	}
	r.granted = size
	return true
}

// spillPages spills the rest of the current page, and the pages after it that use the same dictionary. If the run
// ends inside a page, resumePage comes back to that.
func (r *leafReader) spillPages() error {
	source := r.decoder.page.uncompressedSize + len(r.dictionary.Data)
	if r.hugeDictionary != nil {
		source += r.hugeDictionary.values.stream.page.uncompressedSize
	}
	for room := max(runGrowth*source, leastRunBytes); room > 0 && r.decoder.left > 0; {
		size, err := r.spillBlock()
		if err != nil {
			return err
		}
		room -= size
		r.unread = r.decoder.left
		if r.unread == 0 && room > 0 && r.decoder.page.usesDictionary() {
			if err := r.followDictionary(); err != nil {
				return err
			}
		}
	}
	r.decoder.release()
	r.dropDictionary()
	var err error
	r.spilled, err = r.budget.runs.finish()
	if err != nil {
		return readerError{err}
	}
	return nil
}

// followDictionary moves to the next page, if there is one, and loads it if it uses the dictionary.
func (r *leafReader) followDictionary() error {
	if err := r.nextDataPage(false); err != nil {
		return endAs(err, nil)
	}
	r.unread = r.pages.page.entries
	if !r.pages.page.usesDictionary() {
		return nil
	}
	return r.loadPage()
}

// spillBlock spills the next entries of the page, and returns their size.
func (r *leafReader) spillBlock() (size int, err error) {
	block, err := r.decoder.next(maxBlockEntries)
	if err != nil {
		return 0, err
	}
	entryBytes, part := r.entryBytes(block), &r.budget.scratch
	step := min(max(r.budget.blockBytes/entryBytes, 1), r.blockEntries)
	part.leaf = r.leaf
	for r.entry, r.value = 0, 0; r.entry < block.entries; size += part.bytes() {
		part.reset(true)
		if err := r.consume(min(r.entry+step, block.entries), part); err != nil {
			return 0, err
		}
		err := r.budget.runs.add(spilledBlock{
			entries: part.entries, count: part.values.Count, longest: entryBytes - r.leaf.entryBytes(),
			data: part.values.Data, offsets: mem.ViewAs[byte](part.values.Offsets), rep: part.rep, def: part.def,
		})
		if err != nil {
			return 0, readerError{err}
		}
	}
	return size, nil
}

// resumePage loads the current page again, and passes the entries that were spilled.
func (r *leafReader) resumePage() error {
	unread := r.unread
	r.unread = 0
	err := r.loadPage()
	for err == nil && r.decoder.left > unread {
		_, err = r.decoder.next(min(r.decoder.left-unread, r.blockEntries))
	}
	return err
}

// nextSpilled makes the next block of the run the decoder's.
func (r *leafReader) nextSpilled() (*entryBlock, error) {
	b, err := r.spilled.next(&r.decoder.memory)
	if err != nil {
		return nil, readerError{err}
	}
	r.decoder.block = entryBlock{
		entries: b.entries, def: b.def, rep: b.rep, count: b.count,
		values: encoding.Values{
			Count: b.count, Width: r.leaf.width, Data: b.data, Offsets: mem.ViewAs[int32](b.offsets),
			Longest: b.longest,
		},
	}
	return &r.decoder.block, nil
}
