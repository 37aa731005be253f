package join

import (
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"mergeinsert/pkg/memlimit"
)

// IntRange is the integers from Low to High.
type IntRange struct{ Low, High int64 }

// dense holds the source keys of one range in an array indexed by key. Generated ids lie close together and are
// mostly stored in order, so probing it walks memory forwards where a hash table would miss the cache on every row.
// Keys outside the range go to the hash tables.
type dense struct {
	keep Keep
	low  uint64

	mu sync.Mutex
	// slots has one more than the source position of each key, and zero where the source lacks it.
	slots      []uint32
	duplicates int64
	matched    []uint32 // a bit for each slot
}

const (
	// mostGap is the widest mean distance between keys at which an array beats a hash table.
	mostGap = 16
	// denseChunk is how many slots are concluded at once.
	denseChunk = 64 << 10
)

// newDense returns nil if the keys lie too far apart, or if the array does not fit in share.
func newDense(memory *memlimit.Reservation, share int64, config Config) *dense {
	likely := config.LikelyKeys
	if likely == nil || uint64(likely.High-likely.Low)/mostGap >= uint64(config.SourceRows) {
		return nil
	}
	// A sample misses the very ends.
	margin := (likely.High - likely.Low) / 256
	width := likely.High - likely.Low + 1 + 2*margin
	if size := 4 * (width + width/32 + 1); size > share || !memory.TryGrow(size) {
		return nil
	}
	return &dense{
		keep: config.Keep, low: uint64(likely.Low - margin),
		slots: zeroed(nil, int(width)), matched: make([]uint32, width/32+1),
	}
}

// insert takes the keys in its range, of rows whose positions rise by one from first, and appends the others to rest.
func (d *dense) insert(batch *keyBatch, first uint64, rest []int32) ([]int32, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for row, word := range batch.words {
		if word-d.low >= uint64(len(d.slots)) || batch.isUnmatchable(row) {
			rest = append(rest, int32(row))
			continue
		}
		held, offered := &d.slots[word-d.low], uint32(first)+uint32(row)+1
		switch {
		case *held == 0:
			*held = offered
		case d.keep == KeepNone:
			return rest, &DuplicateError{uint64(min(*held, offered) - 1), uint64(max(*held, offered) - 1)}
		default:
			d.duplicates++
			if (offered > *held) == (d.keep == KeepLast) {
				*held = offered
			}
		}
	}
	return rest, nil
}

// probe joins the rows whose keys are in its range, and appends the others to rest.
func (d *dense) probe(batch *keyBatch, target *TargetBatch, rows rowSet, rest []int32, out *output) []int32 {
	// Neighbouring keys share a word of bits, and so one atomic write.
	var word uint64
	var marks uint32
	for i, live := range rows {
		first := i * wordRows
		words := batch.wordsFrom(first)
		found, outside := d.test(words)
		for n := 0; len(batch.unmatchable) > 0 && n < len(words); n++ {
			if batch.unmatchable[first+n] {
				outside |= 1 << n
			}
		}
		found, outside = found&live&^outside, outside&live
		rest = appendRows(rest, first, outside)
		out.allTargetOnly(target, first, live&^(found|outside))
		for ; found != 0; found &= found - 1 {
			n := bits.TrailingZeros64(found)
			slot := words[n] - d.low
			if slot/32 != word {
				atomic.OrUint32(&d.matched[word], marks)
				word, marks = slot/32, 0
			}
			marks |= 1 << (slot % 32)
			out.matched(uint64(d.slots[slot]-1), target.First+uint64(first+n))
		}
	}
	atomic.OrUint32(&d.matched[word], marks)
	return rest
}

// test returns two bits for each of up to 64 keys: whether the source has it, and whether it is out of range.
//
//go:noinline
func (d *dense) test(words []uint64) (found, outside uint64) {
	slots, low := d.slots, d.low
	for i := len(words) - 1; i >= 0; i-- {
		found += found
		if slot := words[i] - low; slot < uint64(len(slots)) {
			found |= -uint64(slots[slot]) >> 63
		} else {
			outside |= 1 << (i % wordRows)
		}
	}
	return found, outside
}

// reportUnmatched reports the keys of a chunk that matched nothing, and returns how many keys the chunk has.
func (d *dense) reportUnmatched(chunk int, out *output) (keys int) {
	for start := chunk * denseChunk; start < min((chunk+1)*denseChunk, len(d.slots)); start += 32 {
		slots, held := d.slots[start:min(start+32, len(d.slots))], uint64(0)
		for i := len(slots) - 1; i >= 0; i-- {
			held = held<<1 | -uint64(slots[i])>>63
		}
		keys += bits.OnesCount64(held)
		for lone := held &^ uint64(d.matched[start/32]); lone != 0; lone &= lone - 1 {
			out.sourceOnly(uint64(slots[bits.TrailingZeros64(lone)] - 1))
		}
	}
	return keys
}

func (d *dense) chunks() int {
	if d == nil {
		return 0
	}
	return (len(d.slots) + denseChunk - 1) / denseChunk
}

// list makes t hold the entries of a chunk and their marks. It cannot be probed.
func (d *dense) list(chunk int, t *table) {
	start := chunk * denseChunk
	slots := d.slots[start:min(start+denseChunk, len(d.slots))]
	t.entries, t.matched = slices.Grow(t.entries[:0], len(slots)), zeroed(t.matched, len(slots)/32+1)
	for i, held := range slots {
		if slot := start + i; held != 0 {
			t.matched[len(t.entries)/32] |= d.matched[slot/32] >> (slot % 32) & 1 << (len(t.entries) % 32)
			t.entries = append(t.entries, entry{d.low + uint64(slot), uint64(held - 1)})
		}
	}
}

// Densifiable reports whether LikelyKeys could help a join, whose source positions lie below end.
func (c Config) Densifiable(end uint64) bool {
	const fewestRows = 16 << 10
	return c.layout().headOnly() && c.SourceRows >= fewestRows && end < math.MaxUint32
}
