package cast

import (
	"cmp"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/parse"
)

// parseUsual is fromBytes for the types that package parse reads a column at a time. It returns nil for another.
func (o Options) parseUsual(column *array.String, to arrow.DataType, valid mask) (arrow.Array, error) {
	p, mark := textParser{column, to, valid, o.Memory}, cmp.Or(o.DecimalMark, '.')
	integer := func(text string) (int64, error) { return parse.Int(text, o.DecimalMark) }
	switch to := to.(type) {
	case *arrow.Int8Type:
		return parseRuns(p, parse.UsualInts, narrow[int8](integer))
	case *arrow.Int16Type:
		return parseRuns(p, parse.UsualInts, narrow[int16](integer))
	case *arrow.Int32Type:
		return parseRuns(p, parse.UsualInts, narrow[int32](integer))
	case *arrow.Int64Type:
		return parseRuns(p, parse.UsualInts, integer)
	case *arrow.Float64Type:
		return parseRuns(p, func(dst []float64, from parse.Texts) int { return parse.UsualFloats(dst, from, mark) },
			func(text string) (float64, error) { return parse.Float(text, 64, o.DecimalMark) })
	case *arrow.Decimal128Type:
		usual := func(dst []decimal128.Num, from parse.Texts) int { return parse.UsualDecimals(dst, from, to, mark) }
		return parseRuns(p, usual, func(text string) (decimal128.Num, error) { return o.parseDecimal(text, to) })
	case *arrow.Date32Type:
		return parseRuns(p, parse.UsualDates, func(text string) (int32, error) { return parse.Date(text, o.DateOrder) })
	case *arrow.TimestampType:
		if to.Unit != arrow.Microsecond {
			break
		}
		zoned, isUTC := to.TimeZone != "", o.TimeZone == nil || o.TimeZone == time.UTC
		taken := parse.Offsets{None: !zoned || isUTC, Zero: zoned || o.TimeZone == nil, Other: zoned}
		return parseRuns(p, func(dst []int64, from parse.Texts) int { return parse.UsualTimestamps(dst, from, taken) },
			func(text string) (int64, error) { return ParseTimestamp(text, zoned, o) })
	}
	return nil, nil
}

func (o Options) parseDecimal(text string, to *arrow.Decimal128Type) (decimal128.Num, error) {
	if o.RoundDecimals {
		return parse.RoundedDecimal(text, to.Precision, to.Scale, o.DecimalMark)
	}
	return parse.Decimal(text, to.Precision, to.Scale, o.DecimalMark)
}

// textParser is a column of text on its way to a type of fixed width.
type textParser struct {
	column *array.String
	to     arrow.DataType
	valid  mask
	memory *Memory
}

// Memory is room for the values of one array after another. The zero value is ready.
type Memory struct{ words []uint64 }

func roomFor[T arrow.FixedWidthType](m *Memory, n int) []T {
	if m == nil {
		return make([]T, n)
	}
	words := (n*len(arrow.GetBytes(make([]T, 1))) + 7) / 8
	m.words = slices.Grow(m.words[:0], words)[:words]
	return arrow.GetData[T](arrow.GetBytes(m.words))[:n]
}

// parseRuns reads runs of usual values at once, and each value between them alone.
func parseRuns[T arrow.FixedWidthType](
	p textParser, usual func(dst []T, from parse.Texts) int, one func(text string) (T, error),
) (arrow.Array, error) {
	texts, values := parse.TextsOf(p.column), roomFor[T](p.memory, p.column.Len())
	var filled mask
	var zero T
	for row := usual(values, texts); row < len(values); row += usual(values[row:], texts.From(row)) {
		var err error
		switch text := texts.At(row); {
		case !p.valid.has(row):
			values[row] = zero
		case parse.IsBlank(text):
			if filled == nil {
				filled = slices.Repeat(mask{0xff}, (len(values)+7)/8)
			}
			bitutil.ClearBit(filled, row)
			values[row] = zero
		default:
			values[row], err = one(text)
		}
		if err != nil {
			return nil, rowError(row, spell(p.column, row), err, p.to)
		}
		row++
	}
	return assemble(p.to, len(values), p.valid.and(filled), [][]byte{arrow.GetBytes(values)}), nil
}
