package cast

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"
)

var (
	errNotUTF8 = errors.New("is not valid UTF-8")
	errNotBool = errors.New("is not true or false")
)

// ParseBool reads true, t, yes, y, on and 1, and their opposites, in any case.
func ParseBool(text string) (bool, error) {
	var lower [len("false")]byte
	if text = trim(text); len(text) > len(lower) {
		return false, errNotBool
	}
	for i := range len(text) {
		if lower[i] = text[i]; isLetter(text[i]) {
			lower[i] |= 'a' - 'A'
		}
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, errNotBool
}

func isDigit(c byte) bool   { return c-'0' <= 9 }
func isLetter(c byte) bool  { return (c|('a'-'A'))-'a' <= 'z'-'a' }
func isVisible(c byte) bool { return c > ' ' && c < utf8.RuneSelf }

func trim(text string) string {
	if text != "" && isVisible(text[0]) && isVisible(text[len(text)-1]) {
		return text
	}
	return strings.TrimSpace(text)
}

// textsOf reads any text or binary column, without copying.
func textsOf(column arrow.Array) func(row int) string {
	switch column := column.(type) {
	case *array.String:
		offsets, values := arrow.GetOffsets[int32](column.Data(), 1), ""
		if buffer := column.Data().Buffers()[2]; buffer != nil {
			values = unsafeString(buffer.Bytes())
		}
		return func(row int) string { return values[offsets[row]:offsets[row+1]] }
	case interface{ Value(int) string }:
		return column.Value
	}
	binary := column.(interface{ Value(int) []byte })
	return func(row int) string { return unsafeString(binary.Value(row)) }
}

func (o Options) fromBytes(column arrow.Array, to arrow.DataType, valid mask) (arrow.Array, error) {
	at, from := textsOf(column), column.DataType()
	switch {
	case to.ID() == arrow.STRING:
		text, err := relabel(column, to, valid, at)
		if err != nil {
			return nil, err
		}
		return text, checkUTF8(text.(*array.String), valid)
	case to.ID() == arrow.BINARY && familyOf(from) == familyText:
		return fillBytes(to, column.Len(), 0, valid, func(dst []byte, row int) []byte { return o.appendBinary(dst, at(row)) })
	case to.ID() == arrow.BINARY:
		return relabel(column, to, valid, at)
	}
	valid = withoutBlanks(column.Len(), valid, at)
	if _, nested := to.(arrow.NestedType); nested {
		return o.parseJSON(column.Len(), at, to, valid)
	}
	return parseAll(column, at, to, valid, o, false)
}

// relabel gives bytes of any layout the type text or binary.
func relabel(column arrow.Array, to arrow.DataType, valid mask, at func(int) string) (arrow.Array, error) {
	if data := column.Data(); data.DataType().ID() == to.ID() {
		return column, nil
	} else if arrow.IsBinaryLike(data.DataType().ID()) {
		return array.MakeFromData(array.NewData(to, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset())), nil
	}
	size := 0
	for row := range column.Len() {
		if valid.has(row) {
			size += len(at(row))
		}
	}
	return fillBytes(to, column.Len(), size, valid, func(dst []byte, row int) []byte { return append(dst, at(row)...) })
}

func checkUTF8(column *array.String, valid mask) error {
	if all := column.ValueBytes(); isASCII(all) {
		return nil
	}
	for row := range column.Len() {
		if valid.has(row) && !utf8.ValidString(column.Value(row)) {
			return rowError(row, column.Value(row), errNotUTF8, column.DataType())
		}
	}
	return nil
}

func isASCII(text []byte) bool {
	var all uint64
	words := arrow.GetData[uint64](text)
	for ; len(words) >= 4; words = words[4:] {
		all |= words[0] | words[1] | words[2] | words[3]
	}
	for _, c := range text[len(text)/32*32:] {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

// HoldsUUIDs reports whether a type is the one that Arrow and Parquet keep UUIDs in.
func HoldsUUIDs(declared arrow.DataType) bool {
	fixed, ok := unwrap(declared).(*arrow.FixedSizeBinaryType)
	return ok && fixed.ByteWidth == len(uuid.Nil)
}

// appendBinary reads \x and hex digits as the bytes that they spell, and any other text as its own bytes.
func (o Options) appendBinary(dst []byte, text string) []byte {
	if o.UUIDs {
		if id, err := uuid.Parse(text); err == nil {
			return append(dst, id[:]...)
		}
	}
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		if decoded, err := hex.AppendDecode(dst, []byte(digits)); err == nil {
			return decoded
		}
	}
	return append(dst, text...)
}

func withoutBlanks(n int, valid mask, at func(int) string) mask {
	var kept mask
	for row := range n {
		if !valid.has(row) {
			continue
		}
		if text := at(row); text != "" && isVisible(text[0]) || strings.TrimSpace(text) != "" {
			continue
		}
		if kept == nil {
			kept = slices.Repeat(mask{0xff}, (n+7)/8)
		}
		bitutil.ClearBit(kept, row)
	}
	return valid.and(kept)
}

// parseAll reads each valid row of text as a primitive. When exact, a float64 may not round its digits either.
func parseAll(column arrow.Array, at func(int) string, to arrow.DataType, valid mask, o Options, exact bool) (arrow.Array, error) {
	switch to := to.(type) {
	case *arrow.BooleanType:
		return fillBools(column, valid, func(row int) (bool, error) { return ParseBool(at(row)) })
	case *arrow.Float64Type:
		return fill(column, to, valid, func(row int) (float64, error) { return parseFloat(at(row), 64, o.DecimalMark, exact) })
	case *arrow.Float32Type:
		return fill(column, to, valid, func(row int) (float32, error) {
			f, err := ParseFloat(at(row), 32, o.DecimalMark)
			return float32(f), err
		})
	case *arrow.Decimal128Type:
		return fill(column, to, valid, func(row int) (decimal128.Num, error) {
			return ParseDecimal(at(row), to.Precision, to.Scale, o.DecimalMark)
		})
	case *arrow.Date32Type:
		return fill(column, to, valid, func(row int) (int32, error) { return ParseDate(at(row), o.DateOrder) })
	case *arrow.TimestampType:
		return fill(column, to, valid, func(row int) (int64, error) { return ParseTimestamp(at(row), to.TimeZone != "", o) })
	}
	return fillInts(column, to, valid, func(row int) (int64, error) { return ParseInt(at(row), o.DecimalMark) })
}
