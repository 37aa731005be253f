package keys

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Hashes is a hash of each key of a batch. Keys with the same encoding have the same hash, but it comes straight from
// the columns, which costs a fraction of encoding them. It is never stored. The zero value is ready, and Hash reuses
// its memory.
type Hashes struct {
	Words []uint64
	// HasNull marks the keys with a null part. It is empty if there are none.
	HasNull []bool

	values []int64
}

// Odd numbers without a pattern: the fractions of the golden ratio and of the square roots of 3, 5 and 7.
const (
	seed0 = 0x9e3779b97f4a7c15
	seed1 = 0xbb67ae8584caa73b
	seed2 = 0x3c6ef372fe94f82b
	seed3 = 0xa54ff53a5f1d36f1
)

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

func mix(word uint64) uint64 { return fold(word^seed1, seed0) }

// Hash replaces the contents with the hashes of these columns, which have primitive stored types or the null type.
func (h *Hashes) Hash(columns []arrow.Array) {
	h.Words, h.HasNull = Resize(h.Words, columns[0].Len()), h.HasNull[:0]
	clear(h.Words)
	if len(h.Words) == 0 {
		return
	}
	for _, column := range columns {
		p := partOf(column, false)
		values := h.valuesOf(&p)
		if p.allNull || p.valid != nil {
			values = h.withNulls(values, &p)
		}
		words := h.Words[:len(values)]
		for i, v := range values {
			words[i] = mix(words[i] ^ uint64(v))
		}
	}
}

// valuesOf returns a number for each row of a column.
func (h *Hashes) valuesOf(p *part) []int64 {
	h.values = Resize(h.values, len(h.Words))
	switch column := p.column.(type) {
	case *array.Null:
	case *array.Boolean:
		clear(h.values)
		for i := range h.values {
			if column.Value(i) {
				h.values[i] = 1
			}
		}
	case *array.Decimal128:
		for i, v := range column.Values() {
			h.values[i] = int64(v.LowBits() ^ mix(uint64(v.HighBits())))
		}
	case *array.String, *array.Binary:
		values, text, start := h.values, p.bytes, p.offsets[0]
		for i, end := range p.offsets[1:][:len(values)] {
			values[i], start = int64(HashBytes(text[start:end])), end
		}
	case *array.Float32:
		return orderedFloats(h.values, column.Values())
	case *array.Float64:
		return orderedFloats(h.values, column.Values())
	default:
		return Ints(column, &h.values)
	}
	return h.values
}

// withNulls gives the nulls of a column one number, whatever lies under them.
func (h *Hashes) withNulls(values []int64, p *part) []int64 {
	for i, v := range values {
		if p.allNull || p.isNull(i) {
			v, h.HasNull = seed2, markNull(h.HasNull, i, len(values))
		}
		h.values[i] = v
	}
	return h.values
}

// HashBytes is a hash for short texts, of one multiplication for every 16 bytes. It is never stored.
func HashBytes(text []byte) uint64 {
	var first, last uint64
	n := len(text)
	state := uint64(n) * seed0
	switch {
	case n > 16:
		for at := 0; at < n-16; at += 16 {
			pair := text[at : at+16]
			state += fold(binary.LittleEndian.Uint64(pair)^seed3, binary.LittleEndian.Uint64(pair[8:])^seed2^state)
		}
		first, last = binary.LittleEndian.Uint64(text[n-16:]), binary.LittleEndian.Uint64(text[n-8:])
	case n >= 8:
		first, last = binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[n-8:])
	case n >= 4:
		first, last = uint64(binary.LittleEndian.Uint32(text)), uint64(binary.LittleEndian.Uint32(text[n-4:]))
	case n > 0:
		first = uint64(text[0]) | uint64(text[n/2])<<8 | uint64(text[n-1])<<16
	}
	return state + fold(first^seed1, last^seed2^state)
}
