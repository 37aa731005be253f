package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

// badValue is a value that its type cannot hold.
type badValue struct {
	index  int
	reason string
}

// checkValues refuses values that a cursor would refuse with every check on.
func (l *leafColumn) checkValues(values *encoding.Values) error {
	var bad *badValue
	if l.dataType.ID() == arrow.STRING {
		bad = findInvalidText(values)
	} else if l.needsConversion() {
		var scratch mem.Buffer
		defer scratch.Release()
		bad = l.convert(scratch.Sized(values.Count*l.arrowWidth()), values, true)
	}
	if bad != nil {
		return encoding.Refusal(bad.reason)
	}
	return nil
}

func findInvalidText(values *encoding.Values) *badValue {
	if values.Count == 0 {
		return nil
	}
	offsets := values.Offsets[:values.Count+1]
	all := values.Data[offsets[0]:offsets[values.Count]]
	if batch.IsASCII(all) || values.Gap == 0 && utf8.Valid(all) && startAtRunes(values.Data, offsets) {
		return nil
	}
	for i := range values.Count {
		if text := values.At(i); !utf8.Valid(text) {
			return &badValue{i, fmt.Sprintf("the text %+.40q is not valid UTF-8; write the column as binary", text)}
		}
	}
	return nil
}

func startAtRunes(text []byte, offsets []int32) bool {
	end := offsets[len(offsets)-1]
	for _, offset := range offsets {
		if offset < end && !utf8.RuneStart(text[offset]) {
			return false
		}
	}
	return true
}

// needsConversion reports whether Arrow lays a value out differently from Parquet.
func (l *leafColumn) needsConversion() bool {
	switch l.dataType.ID() {
	case arrow.INT8, arrow.INT16, arrow.UINT8, arrow.UINT16, arrow.DECIMAL128, arrow.DECIMAL256,
		arrow.INTERVAL_MONTH_DAY_NANO:
		return true
	case arrow.TIMESTAMP:
		return l.physical == format.Int96
	}
	return false
}

// convert writes values to dst in Arrow's layout. Exact refuses to drop nanoseconds.
func (l *leafColumn) convert(dst []byte, values *encoding.Values, exact bool) *badValue {
	switch dataType := l.dataType.(type) {
	case *arrow.Int8Type:
		return narrowInt32s(mem.ViewAs[int8](dst), values)
	case *arrow.Int16Type:
		return narrowInt32s(mem.ViewAs[int16](dst), values)
	case *arrow.Uint8Type:
		return narrowInt32s(dst, values)
	case *arrow.Uint16Type:
		return narrowInt32s(mem.ViewAs[uint16](dst), values)
	case *arrow.Decimal128Type:
		return convertDecimals(mem.ViewAs[decimal128.Num](dst), values, l.physical, dataType)
	case *arrow.MonthDayNanoIntervalType:
		convertIntervals(arrow.GetData[arrow.MonthDayNanoInterval](dst), values)
		return nil
	case *arrow.Decimal256Type:
		return convertWideDecimals(mem.ViewAs[decimal256.Num](dst), values, l.physical, dataType)
	}
	return convertInt96s(mem.ViewAs[int64](dst), values, exact)
}

func narrowInt32s[T int8 | int16 | uint8 | uint16](dst []T, values *encoding.Values) *badValue {
	for i, v := range mem.ViewAs[int32](values.Data) {
		dst[i] = T(v)
		if int32(dst[i]) != v {
			return &badValue{i, fmt.Sprintf("%d does not fit the column's type, %T", v, dst[i])}
		}
	}
	return nil
}

const (
	unixJulianDay = 2440588
	microsInDay   = 86_400_000_000
	maxMicroDays  = math.MaxInt64/microsInDay + 1
)

func convertInt96s(dst []int64, values *encoding.Values, exact bool) *badValue {
	for i := range dst {
		stored := values.Data[12*i : 12*i+12]
		nanos, day := int64(binary.LittleEndian.Uint64(stored)), int64(int32(binary.LittleEndian.Uint32(stored[8:])))
		if exact && nanos%1000 != 0 {
			return &badValue{i, "a timestamp has digits below a microsecond; pass --truncate-timestamps to drop them"}
		}
		// Spark's sum overflows for the last years that it can write. Overflowing back gives them exactly.
		if day < -maxMicroDays || day >= maxMicroDays+unixJulianDay-1 {
			return &badValue{i, fmt.Sprintf("a timestamp on Julian day %d is out of range", day)}
		}
		dst[i] = (day-unixJulianDay)*microsInDay + value.FloorDiv(nanos, 1000)
	}
	return nil
}

// intervalBytes is the size of an INTERVAL: months, days and milliseconds.
const intervalBytes = 12

// convertIntervals reads months and days as signed, though the format says unsigned: no real count is that large.
func convertIntervals(dst []arrow.MonthDayNanoInterval, values *encoding.Values) {
	for i := range dst {
		part := func(k int) uint32 { return binary.LittleEndian.Uint32(values.Data[intervalBytes*i+4*k:]) }
		dst[i] = arrow.MonthDayNanoInterval{Months: int32(part(0)), Days: int32(part(1)),
			Nanoseconds: int64(part(2)) * 1e6}
	}
}

func convertDecimals(
	dst []decimal128.Num, values *encoding.Values, physical format.Type, to *arrow.Decimal128Type,
) *badValue {
	switch physical {
	case format.Int32:
		widenToDecimals(dst, mem.ViewAs[int32](values.Data))
	case format.Int64:
		widenToDecimals(dst, mem.ViewAs[int64](values.Data))
	default:
		for i := range dst {
			var ok bool
			dst[i], ok = bigEndianDecimal(values.At(i))
			if !ok {
				return misfit(i, to)
			}
		}
	}
	above := decimal128.GetScaleMultiplier(int(to.Precision))
	below := above.Negate()
	for i, v := range dst {
		if !v.Less(above) || !below.Less(v) {
			return misfit(i, to)
		}
	}
	return nil
}

func misfit(index int, to arrow.DataType) *badValue {
	return &badValue{index, fmt.Sprintf("a value does not fit the column's type, %s", to)}
}

func widenToDecimals[T int32 | int64](dst []decimal128.Num, src []T) {
	for i, v := range src {
		dst[i] = decimal128.New(int64(v)>>63, uint64(v))
	}
}

func bigEndianDecimal(stored []byte) (decimal128.Num, bool) {
	if n := len(stored); n > 0 && n <= 16 && cap(stored) >= 16 {
		// Load sixteen bytes, and shift out those that belong to the next value.
		high, low := int64(binary.BigEndian.Uint64(stored[:8])), binary.BigEndian.Uint64(stored[8:16])
		if n <= 8 {
			return decimal128.New(high>>63, uint64(high>>(64-8*n))), true
		}
		shift := 128 - 8*n
		return decimal128.New(high>>shift, low>>shift|uint64(high)<<(64-shift)), true
	}
	var wide [16]byte
	ok := signExtend(wide[:], stored)
	return decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:])), ok
}

// signExtend copies a big-endian integer into another size, and reports whether it fits.
func signExtend(dst, src []byte) bool {
	if len(src) == 0 {
		return false
	}
	sign := byte(int8(src[0]) >> 7)
	for ; len(src) > len(dst); src = src[1:] {
		if src[0] != sign || byte(int8(src[1])>>7) != sign {
			return false
		}
	}
	mem.Fill(dst, sign)
	copy(dst[len(dst)-len(src):], src)
	return true
}

func convertWideDecimals(
	dst []decimal256.Num, values *encoding.Values, physical format.Type, to *arrow.Decimal256Type,
) *badValue {
	for i := range dst {
		if physical == format.Int32 || physical == format.Int64 {
			dst[i] = decimal256.FromI64(littleEndianInt(values.At(i)))
			continue
		}
		var wide [32]byte
		ok := signExtend(wide[:], values.At(i))
		word := func(k int) uint64 { return binary.BigEndian.Uint64(wide[8*k:]) }
		dst[i] = decimal256.New(word(0), word(1), word(2), word(3))
		if !ok || !dst[i].FitsInPrecision(to.Precision) {
			return misfit(i, to)
		}
	}
	return nil
}

// littleEndianInt reads a plain INT32 or INT64.
func littleEndianInt(stored []byte) int64 {
	if len(stored) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(stored)))
	}
	return int64(binary.LittleEndian.Uint64(stored))
}
