package cast

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

var (
	errNotUUID = errors.New("is neither a UUID nor 16 bytes, as the column's values are")
	errNotUTF8 = errors.New("is not valid UTF-8")
)

// textsOf reads any text or binary column, without copying.
func textsOf(column arrow.Array) func(row int) string {
	switch column := column.(type) {
	case *array.String:
		offsets, values := arrow.GetOffsets[int32](column.Data(), 1), ""
		if buffer := column.Data().Buffers()[2]; buffer != nil {
			values = batch.View(buffer.Bytes())
		}
		return func(row int) string { return values[offsets[row]:offsets[row+1]] }
	case interface{ Value(int) string }:
		return column.Value
	}
	binary := column.(interface{ Value(int) []byte })
	return func(row int) string { return batch.View(binary.Value(row)) }
}

func (o Options) fromBytes(column arrow.Array, to arrow.DataType, valid mask) (arrow.Array, error) {
	at := textsOf(column)
	switch to.ID() {
	case arrow.STRING:
		return o.toText(column, valid, at)
	case arrow.BINARY:
		return o.toBinary(column, valid, at)
	}
	isDuration := to.ID() == arrow.INT64 && (is(o.To, arrow.DURATION) || is(o.From, arrow.DURATION))
	if text, ok := column.(*array.String); ok && !isDuration && !IsWideDecimal(o.From) {
		if parsed, err := o.parseUsual(text, to, valid); parsed != nil || err != nil {
			return parsed, err
		}
	}
	valid = withoutBlanks(column.Len(), valid, at)
	switch {
	case arrow.IsNested(to.ID()):
		return o.parseNested(column.Len(), at, to, valid)
	case isDuration:
		return fill(column, to, valid, func(row int) (int64, error) { return o.parseMicros(at(row)) })
	case IsWideDecimal(o.From):
		o.DecimalMark = '.'
	}
	return parseAll(column, at, to, valid, o, IsWideDecimal(o.From) && !o.RoundDecimals && !o.RoundFloats)
}

const uuidBytes = 16

// widthOf returns the number of bytes that every value of a logical type has, or 0.
func widthOf(logical arrow.DataType) int {
	if fixed, ok := logical.(*arrow.FixedSizeBinaryType); ok {
		return fixed.ByteWidth
	}
	return 0
}

func (o Options) toText(column arrow.Array, valid mask, at func(int) string) (arrow.Array, error) {
	to := arrow.BinaryTypes.String
	if value.IsUUID(o.From) {
		return fillBytes(to, column.Len(), 0, valid, func(dst []byte, row int) []byte {
			return append(dst, uuid.UUID([]byte(at(row))).String()...)
		})
	}
	if widthOf(o.From) == uuidBytes {
		return fillBytes(to, column.Len(), 0, valid, func(dst []byte, row int) []byte {
			return appendUUID(dst, at(row))
		})
	}
	text, err := relabel(column, to, valid, at)
	if err == nil {
		err = checkUTF8(text.(*array.String), valid)
	}
	if err != nil || !is(o.To, arrow.TIME64) {
		return text, err
	}
	return respellTimes(text, withoutBlanks(column.Len(), valid, at))
}

// appendUUID spells 16 bytes as a UUID, unless they are a code of printable characters, which no standard UUID is.
func appendUUID(dst []byte, id string) []byte {
	isCode := !strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' })
	if isCode || len(id) != uuidBytes {
		return append(dst, strings.ToValidUTF8(id, "\ufffd")...)
	}
	return append(dst, uuid.UUID([]byte(id)).String()...)
}

func (o Options) toBinary(column arrow.Array, valid mask, at func(int) string) (arrow.Array, error) {
	to, width, isText := arrow.BinaryTypes.Binary, widthOf(o.To), familyOf(column.DataType()) == familyText
	if !isText && (width == 0 || width == widthOf(o.From)) {
		return relabel(column, to, valid, at)
	}
	if isText && width > 0 {
		valid = withoutBlanks(column.Len(), valid, at)
	}
	converted, err := fillBytes(to, column.Len(), 0, valid, func(dst []byte, row int) []byte {
		if width == uuidBytes && len(at(row)) > uuidBytes {
			if id, err := uuid.Parse(strings.TrimSpace(at(row))); err == nil {
				return append(dst, id[:]...)
			}
		}
		if isText {
			return parse.AppendBytes(dst, at(row), o.EscapedBytes)
		}
		return append(dst, at(row)...)
	})
	for row := 0; err == nil && width > 0 && row < column.Len(); row++ {
		if valid.has(row) && converted.(*array.Binary).ValueLen(row) != width {
			reason := fmt.Errorf("does not have the %d bytes of the column's values", width)
			if width == uuidBytes {
				reason = errNotUUID
			}
			return nil, rowError(row, at(row), reason, to)
		}
	}
	return converted, err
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
	if batch.IsASCII(column.ValueBytes()) {
		return nil
	}
	for row := range column.Len() {
		if valid.has(row) && !utf8.ValidString(column.Value(row)) {
			return rowError(row, column.Value(row), errNotUTF8, column.DataType())
		}
	}
	return nil
}

func withoutBlanks(n int, valid mask, at func(int) string) mask {
	var kept mask
	for row := range n {
		if !valid.has(row) || !parse.IsBlank(at(row)) {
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
func parseAll(
	column arrow.Array, at func(int) string, to arrow.DataType, valid mask, o Options, exact bool,
) (arrow.Array, error) {
	switch to := to.(type) {
	case *arrow.BooleanType:
		return fillBools(column, valid, func(row int) (bool, error) { return parse.Bool(at(row)) })
	case *arrow.Float64Type:
		return fill(column, to, valid, func(row int) (float64, error) {
			if exact {
				return parse.ExactFloat(at(row), o.DecimalMark)
			}
			return parse.Float(at(row), 64, o.DecimalMark)
		})
	case *arrow.Float32Type:
		return fill(column, to, valid, func(row int) (float32, error) {
			f, err := parse.Float(at(row), 32, o.DecimalMark)
			return float32(f), err
		})
	case *arrow.Decimal128Type:
		return fill(column, to, valid, func(row int) (decimal128.Num, error) { return o.parseDecimal(at(row), to) })
	case *arrow.Date32Type:
		return fill(column, to, valid, func(row int) (int32, error) { return parse.Date(at(row), o.DateOrder) })
	case *arrow.TimestampType:
		if to.Unit == arrow.Nanosecond {
			return fill(column, to, valid, func(row int) (int64, error) {
				return o.parseNanos(at(row), to.TimeZone != "")
			})
		}
		return fill(column, to, valid, func(row int) (int64, error) {
			return ParseTimestamp(at(row), to.TimeZone != "", o)
		})
	}
	return fillInts(column, to, valid, func(row int) (int64, error) { return parse.Int(at(row), o.DecimalMark) })
}

func (o Options) parseNested(n int, at func(int) string, to arrow.DataType, valid mask) (arrow.Array, error) {
	nested := parse.NewNested(to, o.DecimalMark)
	for row := range n {
		if !valid.has(row) {
			nested.AppendNull()
		} else if err := nested.Append(at(row)); err != nil {
			return nil, rowError(row, strings.TrimSpace(at(row)), err, to)
		}
	}
	o.From = nil
	return o.convert(nested.Array(), to, nil)
}
