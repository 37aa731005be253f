package join

import (
	"math/bits"
	"sync/atomic"

	"mergeinsert/pkg/memlimit"
)

// filter is a Bloom filter of the source keys, with all the bits of a key in one word.
type filter struct {
	words []uint64
	// patterns are the sets of bits that a key can have. Loading one is quicker than shifting its bits into place.
	patterns [1 << patternBits]uint64
}

const (
	patternBits      = 10
	filterBitsPerKey = 32
	fewestBitsPerKey = 8
	// Unless the target has this many times the rows of the source, a filter costs more than it saves.
	filterRatio = 4
)

// newFilter returns nil if a filter does not pay or does not fit.
func newFilter(memory *memlimit.Reservation, share, sourceRows, targetRows int64) *filter {
	if sourceRows == 0 || sourceRows*filterRatio > targetRows {
		return nil
	}
	words := int64(1) << (bits.Len64(uint64(min(max(sourceRows*filterBitsPerKey/64, 1024), share/8))) - 1)
	if words*64 < sourceRows*fewestBitsPerKey || !memory.TryGrow(words*8) {
		return nil
	}
	f := &filter{words: make([]uint64, words)}
	for i := range f.patterns {
		random := hashOf(uint64(i), 0)
		f.patterns[i] = 1<<(random>>58) | 1<<(random>>52&63) | 1<<(random>>46&63) | 1<<(random>>40&63)
	}
	return f
}

// filterHash is one multiplication. Its top bits choose a pattern, and those below them a word.
func filterHash(word uint64) uint64 { return word * 0x9e3779b97f4a7c15 }

func (f *filter) add(word uint64) {
	hash := filterHash(word)
	atomic.OrUint64(&f.words[hash>>32&uint64(len(f.words)-1)], f.patterns[hash>>(64-patternBits)])
}

// test returns a bit for each of up to 64 keys, which is set if the key may be in the source.
//
//go:noinline
func (f *filter) test(words []uint64) (passing uint64) {
	set, patterns := f.words, &f.patterns
	mask := uint64(len(set) - 1)
	_ = set[mask]
	for i := len(words) - 1; i >= 0; i-- {
		hash := filterHash(words[i])
		_, hasAll := bits.Sub64(patterns[hash>>(64-patternBits)]&^set[hash>>32&mask], 1, 0)
		passing, _ = bits.Add64(passing, passing, hasAll)
	}
	return passing
}
