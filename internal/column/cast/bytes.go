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

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
)

var (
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
		return o.parseNested(column.Len(), at, to, valid)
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
func parseAll(column arrow.Array, at func(int) string, to arrow.DataType, valid mask, o Options, exact bool) (arrow.Array, error) {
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
		return fill(column, to, valid, func(row int) (decimal128.Num, error) {
			return parse.Decimal(at(row), to.Precision, to.Scale, o.DecimalMark)
		})
	case *arrow.Date32Type:
		return fill(column, to, valid, func(row int) (int32, error) { return parse.Date(at(row), o.DateOrder) })
	case *arrow.TimestampType:
		return fill(column, to, valid, func(row int) (int64, error) { return ParseTimestamp(at(row), to.TimeZone != "", o) })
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
	return o.convert(nested.Array(), to, nil)
}
