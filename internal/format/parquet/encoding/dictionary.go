package encoding

import (
	"encoding/binary"
	"math/bits"

	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/format/parquet/mem"
)

const (
	// A dictionary is read whole for any one row, so it stays small.
	MaxDictionaryBytes   = 512 << 10
	MaxDictionaryEntries = 1 << 15
	// DictionarySample is how many values show whether a column repeats itself.
	DictionarySample = 1024
)

// Dictionary numbers distinct physical values.
type Dictionary struct {
	width int // zero for byte arrays
	// Data is the entries in the plain encoding; ends is where each ends, if their size varies.
	Data    []byte
	ends    []uint32
	Entries int
	Longest int
	// slots is a hash table of the first so many entries, each plus one. It is built on the first lookup.
	slots  []uint32
	hashed int
	// seen marks the entries that distinct met, with the number of its call.
	seen  []uint32
	calls uint32
}

// Reset empties the dictionary, for values of a width. Zero is for byte arrays.
func (d *Dictionary) Reset(width int) {
	*d = Dictionary{width: width, Longest: width, Data: d.Data[:0], ends: d.ends[:0], slots: d.slots[:0],
		seen: d.seen[:0]}
}

// Memory returns the bytes that are in use.
func (d *Dictionary) Memory() int {
	return len(d.Data) + 4*(len(d.ends)+len(d.slots)+len(d.seen))
}

// Overfull reports whether the dictionary is too large to be written.
func (d *Dictionary) Overfull() bool {
	return d.Entries > MaxDictionaryEntries || len(d.Data) > MaxDictionaryBytes
}

// Prefix returns the first n entries.
func (d *Dictionary) Prefix(n int) []byte {
	if d.width > 0 || n == 0 {
		return d.Data[:n*d.width]
	}
	return d.Data[:d.ends[n-1]]
}

// entry returns a value in the plain encoding.
func (d *Dictionary) entry(i uint32) []byte {
	if d.width > 0 {
		return d.Data[int(i)*d.width:][:d.width]
	}
	if i == 0 {
		return d.Data[:d.ends[0]]
	}
	return d.Data[d.ends[i-1]:d.ends[i]]
}

// Add appends plain values as entries, whether or not they are there already.
func (d *Dictionary) Add(plain []byte) {
	at := len(d.Data)
	d.Data = append(d.Data, plain...)
	if d.width > 0 {
		d.Entries = len(d.Data) / d.width
		return
	}
	for at < len(d.Data) {
		end := PrefixedEnd(d.Data, at)
		d.ends = append(d.ends, uint32(end))
		d.Longest = max(d.Longest, end-at)
		at = end
	}
	d.Entries = len(d.ends)
}

func hashWord(word uint64) uint64 {
	high, low := bits.Mul64(word, 0x9E3779B97F4A7C15)
	return (high ^ low) * 0xBF58476D1CE4E5B9 >> 32
}

func (d *Dictionary) hash(v []byte) uint64 {
	switch d.width {
	case 4:
		return hashWord(uint64(binary.LittleEndian.Uint32(v)))
	case 8:
		return hashWord(binary.LittleEndian.Uint64(v))
	}
	return keys.HashBytes(v)
}

// rehash brings the hash table up to date, and keeps it at most a quarter full.
func (d *Dictionary) rehash() {
	if 4*d.Entries >= len(d.slots) {
		d.slots = append(d.slots[:0], make([]uint32, max(256, 8<<bits.Len(uint(d.Entries))/2))...)
		d.hashed = 0
	}
	mask := uint64(len(d.slots) - 1)
	for ; d.hashed < d.Entries; d.hashed++ {
		v := d.entry(uint32(d.hashed))
		slot := d.hash(v) & mask
		for d.slots[slot] != 0 && string(d.entry(d.slots[slot]-1)) != string(v) {
			slot = (slot + 1) & mask
		}
		d.slots[slot] = uint32(d.hashed) + 1
	}
}

// Encode sets the indices of the first values of plain, adding those that are new, and returns the other values.
func (d *Dictionary) Encode(indices []uint32, plain []byte) (rest []byte) {
	d.rehash()
	switch d.width {
	case 4:
		encodeWords(d, indices, mem.ViewAs[uint32](plain))
		return plain[4*len(indices):]
	case 8:
		encodeWords(d, indices, mem.ViewAs[uint64](plain))
		return plain[8*len(indices):]
	}
	for i := range indices {
		end := d.width
		if end == 0 {
			end = PrefixedEnd(plain, 0)
		}
		indices[i], plain = d.indexOf(plain[:end]), plain[end:]
	}
	return plain
}

func (d *Dictionary) indexOf(v []byte) uint32 {
	mask := uint64(len(d.slots) - 1)
	for slot := keys.HashBytes(v) & mask; d.slots[slot] != 0; slot = (slot + 1) & mask {
		if index := d.slots[slot] - 1; string(d.entry(index)) == string(v) {
			return index
		}
	}
	return d.insert(v)
}

func (d *Dictionary) insert(v []byte) uint32 {
	d.Add(v)
	d.rehash()
	return uint32(d.Entries - 1)
}

func encodeWords[T uint32 | uint64](d *Dictionary, indices []uint32, values []T) {
	entries, slots := mem.ViewAs[T](d.Data), d.slots
	for i, v := range values[:len(indices)] {
		mask := uint64(len(slots) - 1)
		slot := hashWord(uint64(v)) & mask
		for slots[slot] != 0 && entries[slots[slot]-1] != v {
			slot = (slot + 1) & mask
		}
		if slots[slot] != 0 {
			indices[i] = slots[slot] - 1
			continue
		}
		indices[i] = d.insert(mem.ViewAs[byte](values[i : i+1]))
		entries, slots = mem.ViewAs[T](d.Data), d.slots
	}
}

// Decode appends the entry of each index.
func (d *Dictionary) Decode(dst []byte, indices []uint32) []byte {
	if d.width > 0 {
		dst, added := mem.Extend(dst, len(indices)*d.width)
		pickFixed(added, d.Data, d.width, mem.ViewAs[int32](indices))
		return dst
	}
	for _, index := range indices {
		dst = append(dst, d.entry(index)...)
	}
	return dst
}

// Distinct appends each entry that the indices name, once.
func (d *Dictionary) Distinct(dst []byte, indices []uint32) []byte {
	d.seen = append(d.seen, make([]uint32, d.Entries-len(d.seen))...)
	d.calls++
	seen, call := d.seen, d.calls
	for _, index := range indices {
		if seen[index] != call {
			seen[index] = call
			dst = append(dst, d.entry(index)...)
		}
	}
	return dst
}

// IndexBits returns the width of the indices into so many entries.
func IndexBits(entries int) int { return max(1, bits.Len(uint(max(entries, 1)-1))) }
