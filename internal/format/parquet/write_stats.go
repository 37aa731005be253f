package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

// maxBoundBytes is where the bounds of long strings are cut.
const maxBoundBytes = 64

// valueStats is the statistics of a page or a chunk.
type valueStats struct {
	// min and max are plain values without a length. They are nil if there is no value, or if unbounded.
	min, max []byte
	nulls    int64
	// unbounded means that no bounds are written, as when there is a NaN: readers disagree on how bounds treat it.
	unbounded bool
}

// statsOf returns the bounds of plain values. They share no memory with them.
func (l *leafLayout) statsOf(data []byte) valueStats {
	if len(data) == 0 {
		return valueStats{}
	}
	if !l.hasBounds() {
		return valueStats{unbounded: true}
	}
	switch l.physical {
	case format.Boolean:
		ones := countLevel(data, 1)
		return valueStats{min: []byte{byte(ones / len(data))}, max: []byte{byte(min(ones, 1))}}
	case format.Int32:
		return integerStats(mem.ViewAs[int32](data))
	case format.Int64:
		return integerStats(mem.ViewAs[int64](data))
	case format.Float:
		return floatStats(mem.ViewAs[float32](data))
	case format.Double:
		return floatStats(mem.ViewAs[float64](data))
	case format.ByteArray:
		low, high := prefixedBounds(data)
		return valueStats{min: l.lowerBound(low), max: l.upperBound(high)}
	}
	low, high := data[:l.width], data[:l.width]
	for v := range slices.Chunk(data, l.width) {
		if l.compare(v, low) < 0 {
			low = v
		} else if l.compare(v, high) > 0 {
			high = v
		}
	}
	return valueStats{min: bytes.Clone(low), max: bytes.Clone(high)}
}

func boundsAsStats[T int32 | int64 | float32 | float64](low, high T) valueStats {
	both := mem.ViewAs[byte]([]T{low, high})
	return valueStats{min: both[:len(both)/2], max: both[len(both)/2:]}
}

func integerStats[T int32 | int64](values []T) valueStats {
	low, high := values[0], values[0]
	for _, v := range values {
		low, high = min(low, v), max(high, v)
	}
	return boundsAsStats(low, high)
}

func floatStats[T float32 | float64](values []T) valueStats {
	low, high := values[0], values[0]
	for _, v := range values {
		switch {
		case v >= low && v <= high:
		case v < low:
			low = v
		case v > high:
			high = v
		default:
			return valueStats{unbounded: true}
		}
	}
	// The format asks for bounds that enclose both zeros.
	if low == 0 {
		low = T(math.Copysign(0, -1))
	}
	if high == 0 {
		high = 0
	}
	return boundsAsStats(low, high)
}

// prefixedBounds returns the least and greatest of some values of variable size. Their first eight bytes, as a
// number, settle nearly every comparison.
func prefixedBounds(data []byte) (low, high []byte) {
	low = data[encoding.LengthPrefix:encoding.PrefixedEnd(data, 0)]
	high = low
	lowHead, highHead := headOf(low), headOf(low)
	for at := 0; at < len(data); {
		end := encoding.PrefixedEnd(data, at)
		v := data[at+encoding.LengthPrefix : end]
		at = end
		head := headOf(v)
		if head <= lowHead && bytes.Compare(v, low) < 0 {
			low, lowHead = v, head
		} else if head >= highHead && bytes.Compare(v, high) > 0 {
			high, highHead = v, head
		}
	}
	return low, high
}

func headOf(v []byte) uint64 {
	if len(v) >= 8 {
		return binary.BigEndian.Uint64(v)
	}
	var head uint64
	for i, b := range v {
		head |= uint64(b) << (56 - 8*uint(i))
	}
	return head
}

// lowerBound returns a short copy of v that is not greater than it.
func (l *leafLayout) lowerBound(v []byte) []byte {
	n := min(len(v), maxBoundBytes)
	for l.stored.ID() == arrow.STRING && n > 0 && n < len(v) && !utf8.RuneStart(v[n]) {
		n--
	}
	return append([]byte{}, v[:n]...)
}

// upperBound returns a short copy of v that is not less than it; all of it if no shorter one exists.
func (l *leafLayout) upperBound(v []byte) []byte {
	bound := l.lowerBound(v)
	if len(bound) == len(v) {
		return bound
	}
	for len(bound) > 0 {
		if l.stored.ID() != arrow.STRING {
			if last := len(bound) - 1; bound[last] < math.MaxUint8 {
				bound[last]++
				return bound
			}
			bound = bound[:len(bound)-1]
			continue
		}
		r, size := utf8.DecodeLastRune(bound)
		bound = bound[:len(bound)-size]
		if r != utf8.RuneError && utf8.ValidRune(r+1) {
			return utf8.AppendRune(bound, r+1)
		}
	}
	return bytes.Clone(v)
}

// compare orders two bounds.
func (l *leafLayout) compare(a, b []byte) int {
	switch l.physical {
	case format.Int32:
		return compareAs[int32](a, b)
	case format.Int64:
		return compareAs[int64](a, b)
	case format.Float:
		return compareAs[float32](a, b)
	case format.Double:
		return compareAs[float64](a, b)
	case format.FixedLenByteArray:
		if int8(a[0]^b[0]) < 0 && l.stored.ID() == arrow.DECIMAL128 { // the signs differ
			return cmp.Compare(int8(a[0]), int8(b[0]))
		}
	}
	return bytes.Compare(a, b)
}

func compareAs[T int32 | int64 | float32 | float64](a, b []byte) int {
	return cmp.Compare(mem.ViewAs[T](a)[0], mem.ViewAs[T](b)[0])
}

// widen makes total cover part too.
func (l *leafLayout) widen(total *valueStats, part valueStats) {
	total.nulls += part.nulls
	switch {
	case total.unbounded || part.unbounded:
		total.min, total.max, total.unbounded = nil, nil, true
	case part.min == nil:
	case total.min == nil:
		total.min, total.max = part.min, part.max
	default:
		if l.compare(part.min, total.min) < 0 {
			total.min = part.min
		}
		if l.compare(part.max, total.max) > 0 {
			total.max = part.max
		}
	}
}

// columnIndexOf returns the column index of pages that are all bounded.
func (l *leafLayout) columnIndexOf(pages []valueStats) *format.ColumnIndex {
	index := &format.ColumnIndex{
		NullPages: make([]bool, len(pages)), NullCounts: make([]int64, len(pages)),
		MinValues: make([][]byte, len(pages)), MaxValues: make([][]byte, len(pages)),
	}
	ascending, descending := true, true
	var previous valueStats
	for i, stats := range pages {
		index.NullPages[i], index.NullCounts[i] = stats.min == nil, stats.nulls
		index.MinValues[i], index.MaxValues[i] = stats.min, stats.max
		if stats.min == nil {
			continue
		}
		if previous.min != nil {
			low, high := l.compare(previous.min, stats.min), l.compare(previous.max, stats.max)
			ascending = ascending && low <= 0 && high <= 0
			descending = descending && low >= 0 && high >= 0
		}
		previous = stats
	}
	if ascending {
		index.BoundaryOrder = format.Ascending
	} else if descending {
		index.BoundaryOrder = format.Descending
	}
	return index
}
