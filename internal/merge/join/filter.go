package join

import (
	"math/bits"
	"sync/atomic"

	"mergeinsert/pkg/memlimit"
)

// filter is a Bloom filter of the source keys, with all the bits of a key in one word. A nil filter passes all.
type filter []uint64

const (
	filterBitsPerKey = 32
	fewestBitsPerKey = 8
	// Unless the target has this many times the rows of the source, a filter costs more than it saves.
	filterRatio = 4
)

func newFilter(memory *memlimit.Reservation, share, sourceRows, targetRows int64) filter {
	if sourceRows == 0 || sourceRows*filterRatio > targetRows {
		return nil
	}
	words := int64(1) << (bits.Len64(uint64(min(max(sourceRows*filterBitsPerKey/64, 1024), share/8))) - 1)
	if words*64 < sourceRows*fewestBitsPerKey || !memory.TryGrow(words*8) {
		return nil
	}
	return make(filter, words)
}

func (f filter) locate(hash uint64) (word, mask uint64) {
	return hash >> 32 & uint64(len(f)-1), 1<<(hash>>14&63) | 1<<(hash>>20&63) | 1<<(hash>>26&63)
}

func (f filter) add(hash uint64) {
	word, mask := f.locate(hash)
	atomic.OrUint64(&f[word], mask)
}

func (f filter) mayContain(hash uint64) bool {
	word, mask := f.locate(hash)
	return f[word]&mask == mask
}

// pass copies to passed the rows whose keys may be in the source. It does not branch on the outcome.
func (f filter) pass(words []uint64, rows, passed []int32) []int32 {
	n := 0
	for _, row := range rows {
		passed[n] = row
		if f.mayContain(hashOf(words[row], 0)) {
			n++
		}
	}
	return passed[:n]
}
