package rowsort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

// entry is a row with the start of its key, which decides most comparisons without a visit to the block.
type entry struct {
	high, low     uint64
	block, offset uint32
}

const (
	entryBytes  = 24
	prefixBytes = 16
	// fewEntries are sorted by comparing them.
	fewEntries = 24
	digitBits  = 8
)

// sortedEntries returns the rows of some blocks in order.
func sortedEntries(blocks [][]byte, rows int) []entry {
	entries := make([]entry, 0, rows)
	for i, block := range blocks {
		for at := 0; at < len(block); at += len(recordAt(block[at:])) {
			key := keyOf(block[at:])
			if len(key) < prefixBytes {
				var padded [prefixBytes]byte
				copy(padded[:], key)
				key = padded[:]
			}
			entries = append(entries,
				entry{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:]), uint32(i), uint32(at)})
		}
	}
	order(blocks).sort(entries)
	return entries
}

// order compares the entries of its blocks.
type order [][]byte

func (o order) compare(a, b entry) int {
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	if a.low != b.low {
		return cmp.Compare(a.low, b.low)
	}
	if order := bytes.Compare(keyOf(o[a.block][a.offset:]), keyOf(o[b.block][b.offset:])); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.offset, b.offset))
}

// sort is a radix sort in place, on the first bits in which the prefixes differ.
func (o order) sort(entries []entry) {
	if len(entries) <= fewEntries {
		o.sortFew(entries)
		return
	}
	var high, low uint64
	isSorted := true
	for i := 1; i < len(entries); i++ {
		high, low = high|(entries[i].high^entries[0].high), low|(entries[i].low^entries[0].low)
		isSorted = isSorted && o.compare(entries[i-1], entries[i]) < 0
	}
	if isSorted {
		return
	}
	if high|low == 0 {
		slices.SortFunc(entries, o.compare)
		return
	}
	common := bits.LeadingZeros64(high)
	if high == 0 {
		common += bits.LeadingZeros64(low)
	}
	start := 0
	for _, end := range distribute(entries, uint(common)) {
		if end-start > 1 {
			o.sort(entries[start:end])
		}
		start = end
	}
}

func (o order) sortFew(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, at := entries[i], i
		for ; at > 0; at-- {
			before := &entries[at-1]
			if before.high < e.high || before.high == e.high && (before.low < e.low || o.compare(*before, e) < 0) {
				break
			}
			entries[at] = *before
		}
		entries[at] = e
	}
}

// digit returns the bits of the prefix that follow the first ones.
func (e *entry) digit(skipped uint) uint8 {
	if skipped < 64 {
		return uint8((e.high<<skipped | e.low>>(64-skipped)) >> (64 - digitBits))
	}
	return uint8(e.low << (skipped - 64) >> (64 - digitBits))
}

// distribute puts entries in the order of one digit, and returns where each of its values ends.
func distribute(entries []entry, skipped uint) (ends [1 << digitBits]int) {
	var next [1 << digitBits]int
	for i := range entries {
		ends[entries[i].digit(skipped)]++
	}
	for digit := 1; digit < len(ends); digit++ {
		next[digit] = ends[digit-1]
		ends[digit] += ends[digit-1]
	}
	for digit, end := range ends {
		for ; next[digit] < end; next[digit]++ {
			e := entries[next[digit]]
			for to := e.digit(skipped); int(to) != digit; to = e.digit(skipped) {
				e, entries[next[to]] = entries[next[to]], e
				next[to]++
			}
			entries[next[digit]] = e
		}
	}
	return ends
}
