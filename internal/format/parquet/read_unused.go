package parquet

import (
	"context"
	"io"

	"github.com/bits-and-blooms/bitset"
)

// HasUnusedValues reports whether a dictionary holds a value that no row refers to. A splice leaves such values
// behind, since it keeps a dictionary as it is. Statistics need no such check: a splice works them out again.
func (f *File) HasUnusedValues(ctx context.Context) (bool, error) {
	for group := range f.groups {
		for _, leaf := range f.leaves {
			chunk, err := f.chunk(group, leaf)
			if err != nil {
				return false, f.failure(leaf, err)
			}
			unused, err := f.countUnused(chunk)
			if err != nil {
				return false, f.failure(leaf, err)
			}
			if unused > 0 || ctx.Err() != nil {
				return unused > 0, ctx.Err()
			}
		}
	}
	return false, nil
}

// countUnused reads the pages of a chunk until it has seen each entry of its dictionary, if it has one.
func (f *File) countUnused(chunk *chunkMeta) (int, error) {
	var pages pageReader
	var decoder pageDecoder
	defer pages.release()
	defer decoder.release()
	pages.reset(f, chunk)
	page, err := pages.next()
	if err != nil || page.isData() {
		return 0, endAs(err, nil)
	}
	entries, used := page.entries, new(bitset.BitSet)
	for int(used.Count()) < entries {
		page, err = pages.next()
		if err == io.EOF {
			break
		} else if err != nil {
			return 0, err
		}
		if !page.isData() || !page.usesDictionary() || page.entries == 0 {
			continue
		}
		if err := decoder.load(&pages, entries); err != nil {
			return 0, err
		}
		for decoder.left > 0 {
			block, err := decoder.next(spliceBlockEntries)
			if err != nil {
				return 0, err
			}
			for _, index := range block.indices {
				used.Set(uint(index))
			}
		}
	}
	return entries - int(used.Count()), nil
}
