package parse

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
)

// The functions of this file and of usualtime.go read whole columns, eight characters at a time, for as long as the
// values have the spelling that programs write. Each returns how many it has read. They refuse nothing: the value
// that stops them goes to the function for one value, which gives the same result for all that they take.

// Texts is the values of a column of text. A null is among them, most often as empty text.
type Texts struct {
	data    []byte
	offsets []int32
}

// TextsOf shares the memory of a column that has rows.
func TextsOf(column *array.String) Texts {
	t := Texts{offsets: arrow.GetOffsets[int32](column.Data(), 1)}
	if buffer := column.Data().Buffers()[2]; buffer != nil {
		t.data = buffer.Bytes()
	}
	return t
}

// Len returns the number of values.
func (t Texts) Len() int { return len(t.offsets) - 1 }

// At returns a value.
func (t Texts) At(row int) string { return batch.View(t.data[t.offsets[row]:t.offsets[row+1]]) }

// From returns the values from a row on.
func (t Texts) From(row int) Texts { return Texts{t.data, t.offsets[row:]} }

const (
	eachByte = 0x0101010101010101
	zeros    = eachByte * '0'
	// noMark is the scale of a number without a decimal mark, and unusual that of anything but a usual number.
	noMark, unusual = -1, -2
	// mostDigits always fit in 64 bits.
	mostDigits = 19
)

var powersOfTen = [mostDigits + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// notDigits marks the bytes of a word that were not digits before zeros was taken from it by exclusive or.
func notDigits(word uint64) uint64 {
	return (word&(eachByte*0x7f) + eachByte*(0x80-10) | word) & (eachByte * 0x80)
}

// joinDigits returns the number whose digits are the bytes of a word, from the lowest byte on.
func joinDigits(word uint64) uint64 {
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

// usualNumber reads a minus and digits, with at most one decimal mark after the first of them. It loads the words
// that end where the value does, so it leaves a value at the very start of data to others.
func usualNumber(data []byte, start, end int, mark byte) (digits uint64, scale int, negative bool) {
	if end <= start {
		return 0, unusual, false
	}
	if data[start] == '-' {
		start, negative = start+1, true
	}
	length := end - start
	first := (length-1)&7 + 1
	if uint(length-1) > mostDigits || start+first < 8 || !isDigit(data[start]) {
		return 0, unusual, false
	}
	scale = noMark
	kept := ^uint64(0) << ((64 - 8*first) & 63)
	for at := start + first; at <= end; at, kept = at+8, ^uint64(0) {
		word, weight := (binary.LittleEndian.Uint64(data[at-8:at])^zeros)&kept, uint64(1e8)
		if others := notDigits(word); others != 0 {
			place := bits.TrailingZeros64(others) >> 3
			if others&(others-1) != 0 || scale != noMark || data[at-8+place] != mark {
				return 0, unusual, false
			}
			before := others>>7 - 1
			word, weight, scale = word&before<<8|word&^(before<<8|0xff), 1e7, end-at+7-place
		}
		digits = digits*weight + joinDigits(word)
	}
	if length > mostDigits && scale == noMark {
		return 0, unusual, false
	}
	return digits, scale, negative
}

// UsualInts is Int for a column.
func UsualInts[T int8 | int16 | int32 | int64](dst []T, from Texts) int {
	for row := range dst {
		digits, scale, negative := usualNumber(from.data, int(from.offsets[row]), int(from.offsets[row+1]), '.')
		v := int64(digits)
		if negative {
			v = -v
		}
		if scale != noMark || digits > math.MaxInt64 || int64(T(v)) != v {
			return row
		}
		dst[row] = T(v)
	}
	return len(dst)
}

// UsualDecimals is Decimal for a column. The mark is not zero.
func UsualDecimals(dst []decimal128.Num, from Texts, to *arrow.Decimal128Type, mark byte) int {
	limit := decimal128.GetScaleMultiplier(int(to.Precision))
	for row := range dst {
		digits, scale, negative := usualNumber(from.data, int(from.offsets[row]), int(from.offsets[row+1]), mark)
		shift := int(to.Scale) - max(scale, 0)
		if scale == unusual || uint(shift) >= mostDigits {
			return row
		}
		high, low := bits.Mul64(digits, powersOfTen[shift])
		v := decimal128.New(int64(high), low)
		if !v.Less(limit) {
			return row
		}
		dst[row] = value.WithSign(v, negative)
	}
	return len(dst)
}

// UsualFloats is Float for a column of float64. The mark is not zero.
func UsualFloats(dst []float64, from Texts, mark byte) int {
	for row := range dst {
		digits, scale, negative := usualNumber(from.data, int(from.offsets[row]), int(from.offsets[row+1]), mark)
		var f float64
		switch {
		case scale == unusual, digits >= 1e15 && scale <= 0: // the digits of a long integer must read back
			return row
		case digits < 1e15:
			f = float64(int64(digits)) / exactPowersOfTen[max(scale, 0)]
		default:
			f = nearestQuotient(digits, powersOfTen[scale])
		}
		if negative {
			f = -f
		}
		dst[row] = f
	}
	return len(dst)
}

// nearestQuotient divides two positive numbers with one rounding. The quotient of the integers has more bits than a
// float, and a remainder only has to keep it from looking like a tie.
func nearestQuotient(n, d uint64) float64 {
	const extraBits, exponentBias, fractionBits = 62, 1023, 52
	shiftN, shiftD := bits.LeadingZeros64(n), bits.LeadingZeros64(d)
	n, d = n<<shiftN, d<<shiftD
	quotient, remainder := bits.Div64(n>>(64-extraBits), n<<extraBits, d)
	power := math.Float64frombits(uint64(exponentBias+shiftD-shiftN-extraBits) << fractionBits)
	return float64(int64(quotient|min(remainder, 1))) * power
}

// UsualShapes passes over the first values that are integers or, if asked, decimals with a point, of at most 15
// digits and without a leading zero. It returns the most digits of an integer, and the widest shape of a decimal, in
// which a lone zero counts as a whole digit.
func (t Texts) UsualShapes(decimals bool) (count, integerDigits int, widest Shape) {
	const exactDigits = 15
	for ; count < t.Len(); count++ {
		start, end := int(t.offsets[count]), int(t.offsets[count+1])
		_, scale, negative := usualNumber(t.data, start, end, '.')
		if negative {
			start++
		}
		whole := end - start - scale - 1
		switch {
		case scale == unusual || whole+max(scale, 0) > exactDigits || whole > 1 && t.data[start] == '0':
			return count, integerDigits, widest
		case scale == noMark:
			integerDigits = max(integerDigits, whole)
		case !decimals:
			return count, integerDigits, widest
		default:
			widest.Whole, widest.Scale = max(widest.Whole, whole), max(widest.Scale, scale)
		}
	}
	return count, integerDigits, widest
}
