package batch

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/value"
)

// Format returns a value as users write it, for messages and text output. Null is "null".
func Format(column arrow.Array, row int) string { return string(AppendText(nil, column, row)) }

// IsNull is column.IsNull, but right for the null type too.
func IsNull(column arrow.Array, row int) bool {
	_, nullType := column.(*array.Null)
	return nullType || column.IsNull(row)
}

// AppendText appends what Format returns, which package cast reads back exactly. Dates and times are ISO 8601,
// binary is \x and hex digits, and nested values are JSON.
func AppendText(dst []byte, column arrow.Array, row int) []byte {
	if IsNull(column, row) {
		return append(dst, "null"...)
	}
	switch column := column.(type) {
	case *array.String:
		return append(dst, column.Value(row)...)
	case *array.Int64:
		return strconv.AppendInt(dst, column.Value(row), 10)
	case *array.Int32:
		return strconv.AppendInt(dst, int64(column.Value(row)), 10)
	case *array.Int16:
		return strconv.AppendInt(dst, int64(column.Value(row)), 10)
	case *array.Int8:
		return strconv.AppendInt(dst, int64(column.Value(row)), 10)
	case *array.Boolean:
		return strconv.AppendBool(dst, column.Value(row))
	case *array.Float64:
		return AppendFloat(dst, column.Value(row), 64)
	case *array.Float32:
		return AppendFloat(dst, float64(column.Value(row)), 32)
	case *array.Decimal128:
		return AppendDecimal(dst, column.Value(row), column.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Date32:
		return AppendDate(dst, int64(column.Value(row)))
	case *array.Timestamp:
		zoned := column.DataType().(*arrow.TimestampType).TimeZone != ""
		return AppendTimestamp(dst, value.TimeOf(int64(column.Value(row)), column.DataType()), zoned)
	case *array.Binary:
		return hex.AppendEncode(append(dst, `\x`...), column.Value(row))
	case *array.List, *array.Map, *array.Struct:
		return AppendJSON(dst, column, row)
	}
	panic(fmt.Sprintf("%s is not a stored type", column.DataType()))
}

// AppendJSON appends a value as JSON. What JSON has no type for, NaN and the infinities too, is a string.
func AppendJSON(dst []byte, column arrow.Array, row int) []byte {
	if IsNull(column, row) {
		return append(dst, "null"...)
	}
	switch column := column.(type) {
	case *array.String:
		return AppendJSONString(dst, column.Value(row))
	case *array.Binary:
		return append(hex.AppendEncode(append(dst, `"\\x`...), column.Value(row)), '"')
	case *array.List:
		start, end := column.ValueOffsets(row)
		return appendEach(dst, "[]", int(start), int(end), func(dst []byte, i int) []byte {
			return AppendJSON(dst, column.ListValues(), i)
		})
	case *array.Map:
		start, end := column.ValueOffsets(row)
		entries := column.ListValues().(*array.Struct)
		return appendEach(dst, "{}", int(start), int(end), func(dst []byte, i int) []byte {
			dst = AppendJSONString(dst, Format(entries.Field(0), i))
			return AppendJSON(append(dst, ':'), entries.Field(1), i)
		})
	case *array.Struct:
		structType := column.DataType().(*arrow.StructType)
		if value.IsVariant(structType) {
			return appendVariantRow(dst, column, row)
		}
		return appendEach(dst, "{}", 0, column.NumField(), func(dst []byte, i int) []byte {
			dst = AppendJSONString(dst, structType.Field(i).Name)
			return AppendJSON(append(dst, ':'), column.Field(i), row)
		})
	}
	if needsQuotes(column, row) {
		return append(AppendText(append(dst, '"'), column, row), '"')
	}
	return AppendText(dst, column, row)
}

func needsQuotes(column arrow.Array, row int) bool {
	var f float64
	switch column := column.(type) {
	case *array.Date32, *array.Timestamp:
		return true
	case *array.Float32:
		f = float64(column.Value(row))
	case *array.Float64:
		f = column.Value(row)
	}
	return math.IsNaN(f) || math.IsInf(f, 0)
}

func appendEach(dst []byte, brackets string, start, end int, appendOne func([]byte, int) []byte) []byte {
	dst = append(dst, brackets[0])
	for i := start; i < end; i++ {
		if i > start {
			dst = append(dst, ',')
		}
		dst = appendOne(dst, i)
	}
	return append(dst, brackets[1])
}

// AppendJSONString appends text as a JSON string. It escapes every control character, so the result is safe on a
// terminal.
func AppendJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	plain := 0
	for i := 0; i < len(text); {
		if c := text[i]; c >= ' ' && c < 0x7f && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if r < 0xa0 || r == utf8.RuneError {
			dst, plain = appendJSONEscape(append(dst, text[plain:i]...), r), i+size
		}
		i += size
	}
	return append(append(dst, text[plain:]...), '"')
}

func appendJSONEscape(dst []byte, r rune) []byte {
	switch r {
	case '"', '\\':
		return append(dst, '\\', byte(r))
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return hex.AppendEncode(append(dst, `\u`...), []byte{byte(r >> 8), byte(r)})
}

// AppendFloat appends the shortest spelling that reads back as the same float of this many bits, and never as an
// integer.
func AppendFloat(dst []byte, f float64, bitSize int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-5 || size >= 1e16):
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendDecimal appends an unscaled decimal with all the digits of its scale, which is not negative.
func AppendDecimal(dst []byte, unscaled decimal128.Num, scale int32) []byte {
	if unscaled.Sign() < 0 {
		dst, unscaled = append(dst, '-'), unscaled.Negate()
	}
	var buffer [40]byte
	digits := buffer[:0]
	if hi, lo := uint64(unscaled.HighBits()), unscaled.LowBits(); hi == 0 {
		digits = strconv.AppendUint(digits, lo, 10)
	} else {
		upper, lower := bits.Div64(hi, lo, 1e19)
		digits = appendPadded(strconv.AppendUint(digits, upper, 10), lower, 19)
	}
	whole := len(digits) - int(scale)
	if whole > 0 {
		dst, digits = append(dst, digits[:whole]...), digits[whole:]
	} else {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for ; whole < 0; whole++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// appendPadded appends the last digits of n.
func appendPadded(dst []byte, n uint64, digits int) []byte {
	dst, added := extend(dst, digits)
	for i := digits - 1; i >= 0; i-- {
		added[i], n = '0'+byte(n%10), n/10
	}
	return dst
}

// AppendDate appends the date that many days after 1970-01-01. Years outside 0000 to 9999 have a sign.
func AppendDate(dst []byte, days int64) []byte {
	return appendDate(dst, time.Unix(days*value.SecondsPerDay, 0).UTC())
}

func appendDate(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	if year < 0 {
		dst, year = append(dst, '-'), -year
	} else if year > 9999 {
		dst = append(dst, '+')
	}
	if year > 9999 {
		dst = strconv.AppendInt(dst, int64(year), 10)
	} else {
		dst = appendPadded(dst, uint64(year), 4)
	}
	dst = appendPadded(append(dst, '-'), uint64(month), 2)
	return appendPadded(append(dst, '-'), uint64(day), 2)
}

// AppendTimestamp appends a time in UTC, with Z if it is zoned.
func AppendTimestamp(dst []byte, t time.Time, zoned bool) []byte {
	t = t.UTC()
	hour, minute, second := t.Clock()
	dst = appendPadded(append(appendDate(dst, t), 'T'), uint64(hour), 2)
	dst = appendPadded(append(dst, ':'), uint64(minute), 2)
	dst = appendPadded(append(dst, ':'), uint64(second), 2)
	if fraction, digits := uint64(t.Nanosecond()), 9; fraction != 0 {
		for fraction%1000 == 0 {
			fraction, digits = fraction/1000, digits-3
		}
		dst = appendPadded(append(dst, '.'), fraction, digits)
	}
	if zoned {
		dst = append(dst, 'Z')
	}
	return dst
}
