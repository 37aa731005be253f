package join

import (
	"math"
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
		slots: make([]uint32, width), matched: make([]uint32, width/32+1),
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
func (d *dense) probe(batch *keyBatch, target *TargetBatch, rows, rest []int32, out *output) []int32 {
	// Neighbouring keys share a word of bits, and so one atomic write.
	var word uint64
	var bits uint32
	for _, row := range rows {
		slot := batch.words[row] - d.low
		switch {
		case slot >= uint64(len(d.slots)) || batch.isUnmatchable(int(row)):
			rest = append(rest, row)
		case d.slots[slot] != 0:
			if slot/32 != word {
				atomic.OrUint32(&d.matched[word], bits)
				word, bits = slot/32, 0
			}
			bits |= 1 << (slot % 32)
			out.matched(uint64(d.slots[slot]-1), target.First+uint64(row))
		case target.Labels != nil:
			out.targetOnly(target.labelled(row))
		}
	}
	atomic.OrUint32(&d.matched[word], bits)
	return rest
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
	return c.layout().fixed() && c.SourceRows >= fewestRows && end < math.MaxUint32
}
