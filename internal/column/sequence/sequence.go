// Package sequence orders the events of a change log.
package sequence

import (
	"bytes"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
)

// Order is a sequence as bytes that compare as it does. No Order of a row starts with another, so more may follow
// it in a sort key. Tables keep orders, so the encoding must not change. The empty Order is below all others.
type Order []byte

// Before reports whether o is lower than other.
func (o Order) Before(other Order) bool { return bytes.Compare(o, other) < 0 }

// Equal reports whether o is the same as other.
func (o Order) Equal(other Order) bool { return bytes.Equal(o, other) }

// JustBefore returns an order that is below that of a row, and above that of every lower row.
func (o Order) JustBefore() Order { return o[:len(o)-1] }

// Orders is the orders of a batch.
type Orders struct{ encoded keys.Encoded }

// At returns the order of a row.
func (o *Orders) At(row int) Order { return o.encoded.Key(row) }

// Of orders rows by some columns, from left to right and nulls first. Text that is a position in a log compares by
// its numbers: 0/FFFFFF8, 1042, 00000027000007A8 and binlog.000003:154 are such positions.
func Of(columns ...arrow.Array) *Orders {
	columns = slices.Clone(columns)
	for i, column := range columns {
		if text, ok := column.(*array.String); ok {
			columns[i] = sortablePositions(text)
		}
	}
	return OfValues(columns...)
}

// OfValues is Of with all text in the order of its bytes, as in a key.
func OfValues(columns ...arrow.Array) *Orders {
	o := new(Orders)
	// Only the last part of a key lacks an end, so that part is a null.
	o.encoded.Encode(append(slices.Clip(columns), batch.Nulls(arrow.Null, columns[0].Len())))
	return o
}

func sortablePositions(text *array.String) arrow.Array {
	out := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	out.Reserve(text.Len())
	var scratch []byte
	for row := range text.Len() {
		if text.IsNull(row) {
			out.AppendNull()
			continue
		}
		scratch = appendPosition(scratch[:0], text.Value(row))
		out.Append(scratch)
	}
	return out.NewArray()
}

func appendPosition(dst []byte, text string) []byte {
	const digitsPerHalf = 8
	if isNumber(text) {
		return appendNumber(dst, text)
	}
	high, low, _ := strings.Cut(text, "/")
	if isNumber(high) && isNumber(low) && max(len(high), len(low)) <= digitsPerHalf {
		return appendNumber(appendNumber(dst, high), low)
	}
	name, place, _ := strings.Cut(text, ".")
	if file, offset, _ := strings.Cut(place, ":"); isNumber(file) && isNumber(offset) {
		return appendNumber(appendNumber(append(dst, name...), file), offset)
	}
	return append(dst, text...)
}

// isNumber reports whether text is digits. Decimal ones have the same order when they are read as hexadecimal.
func isNumber(text string) bool {
	const mostDigits = 200
	isOther := func(r rune) bool { return (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'f') }
	return text != "" && len(text) <= mostDigits && !strings.ContainsFunc(text, isOther)
}

// appendNumber appends the count of the digits before them, so that a longer number is greater.
func appendNumber(dst []byte, digits string) []byte {
	digits = strings.TrimLeft(digits, "0")
	dst = append(dst, byte(len(digits)+1))
	for i := range len(digits) {
		dst = append(dst, digits[i]|0x20) // lower case
	}
	return dst
}
