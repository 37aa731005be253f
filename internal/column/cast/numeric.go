package cast

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

// intsOf reads any column that holds integers, dates and times too. A uint64 wraps.
func intsOf(column arrow.Array) func(row int) int64 {
	switch column.DataType().ID() {
	case arrow.BOOL:
		bools := column.(*array.Boolean)
		return func(row int) int64 {
			if bools.Value(row) {
				return 1
			}
			return 0
		}
	case arrow.INT8:
		return widened[int8](column)
	case arrow.INT16:
		return widened[int16](column)
	case arrow.INT32, arrow.DATE32, arrow.TIME32, arrow.DECIMAL32:
		return widened[int32](column)
	case arrow.UINT8:
		return widened[uint8](column)
	case arrow.UINT16:
		return widened[uint16](column)
	case arrow.UINT32:
		return widened[uint32](column)
	}
	return widened[int64](column)
}

func widened[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](column arrow.Array) func(int) int64 {
	values := arrow.GetValues[T](column.Data(), 1)
	return func(row int) int64 { return int64(values[row]) }
}

func floatsOf(column arrow.Array) func(row int) float64 {
	switch column := column.(type) {
	case *array.Float16:
		return func(row int) float64 { return fromHalf(column.Value(row).Uint16()) }
	case *array.Float32:
		return func(row int) float64 { return float64(column.Value(row)) }
	}
	return column.(*array.Float64).Value
}

// fromHalf reads a float16, subnormal ones too.
func fromHalf(half uint16) float64 {
	exponent, fraction := int(half>>10&0x1f), float64(half&0x3ff)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1f:
		return math.NaN()
	}
	if half>>15 != 0 {
		return -f
	}
	return f
}

// decimalsOf reads the unscaled values of integers, and of decimals of up to 128 bits.
func decimalsOf(column arrow.Array) func(row int) decimal128.Num {
	switch column := column.(type) {
	case *array.Decimal128:
		return column.Value
	case *array.Uint64:
		return func(row int) decimal128.Num { return decimal128.FromU64(column.Value(row)) }
	}
	at := intsOf(column)
	return func(row int) decimal128.Num { return decimal128.FromI64(at(row)) }
}

// fromNumber casts between booleans, integers, floats and decimals.
func fromNumber(column arrow.Array, to arrow.DataType, valid mask) (arrow.Array, error) {
	from := column.DataType()
	if decimalType, ok := to.(*arrow.Decimal128Type); ok {
		return toDecimal(column, decimalType, valid)
	}
	if familyOf(from) == familyDecimal {
		return parseAll(column, spelled(column), to, valid, Options{DecimalMark: '.'}, true)
	}
	switch to.ID() {
	case arrow.FLOAT64:
		return fill(column, to, valid, exactFloats(column))
	case arrow.FLOAT32:
		at := exactFloats(column)
		return fill(column, to, valid, func(row int) (float32, error) {
			f, err := at(row)
			if float64(float32(f)) != f && !math.IsNaN(f) {
				err = parse.ErrNoFit
			}
			return float32(f), err
		})
	case arrow.BOOL:
		at := exactInts(column)
		return fillBools(column, valid, func(row int) (bool, error) {
			v, err := at(row)
			if v != 0 && v != 1 {
				err = parse.ErrNoFit
			}
			return v == 1, err
		})
	}
	return fillInts(column, to, valid, exactInts(column))
}

func (o Options) toRoundedFloats(column arrow.Array, valid mask) (arrow.Array, error) {
	wide, err := o.convert(column, arrow.PrimitiveTypes.Float64, valid)
	if err != nil {
		return nil, err
	}
	at := floatsOf(wide)
	return fill(wide, arrow.PrimitiveTypes.Float32, valid.and(batch.Validity(wide)), func(row int) (float32, error) {
		rounded := float32(at(row))
		if math.IsInf(float64(rounded), 0) && !math.IsInf(at(row), 0) {
			return 0, parse.ErrNoFit
		}
		return rounded, nil
	})
}

// spelled reads a column as text, which is valid until the next row is read.
func spelled(column arrow.Array) func(row int) string {
	appendRow := spellerOf(column)
	var text []byte
	return func(row int) string {
		text = appendRow(text[:0], row)
		return batch.View(text)
	}
}

func exactInts(column arrow.Array) func(row int) (int64, error) {
	if familyOf(column.DataType()) == familyFloat {
		at := floatsOf(column)
		return func(row int) (int64, error) {
			f := at(row)
			if f != math.Trunc(f) || f < math.MinInt64 || f >= 1<<63 {
				return 0, parse.ErrNoFit
			}
			return int64(f), nil
		}
	}
	at, wraps := intsOf(column), column.DataType().ID() == arrow.UINT64
	return func(row int) (int64, error) {
		v := at(row)
		if wraps && v < 0 {
			return 0, parse.ErrNoFit
		}
		return v, nil
	}
}

func exactFloats(column arrow.Array) func(row int) (float64, error) {
	if familyOf(column.DataType()) == familyFloat {
		at := floatsOf(column)
		return func(row int) (float64, error) { return at(row), nil }
	}
	at, unsigned := intsOf(column), column.DataType().ID() == arrow.UINT64
	return func(row int) (float64, error) {
		const mantissaBits = 53
		v := at(row)
		size, f := uint64(v), float64(v)
		if unsigned {
			f = float64(size)
		} else if v < 0 {
			size = -size
		}
		if bits.Len64(size)-bits.TrailingZeros64(size) > mantissaBits {
			return 0, parse.ErrNoFit
		}
		return f, nil
	}
}

func toDecimal(column arrow.Array, to *arrow.Decimal128Type, valid mask) (arrow.Array, error) {
	from, shift := column.DataType(), int64(to.Scale)
	if decimalType, ok := from.(arrow.DecimalType); ok {
		shift -= int64(decimalType.GetScale())
	}
	if familyOf(from) == familyFloat || from.ID() == arrow.DECIMAL256 || shift < 0 || shift > int64(to.Precision) {
		return parseAll(column, spelled(column), to, valid, Options{DecimalMark: '.'}, true)
	}
	at, factor := decimalsOf(column), decimal128.GetScaleMultiplier(int(shift))
	limit := decimal128.GetScaleMultiplier(int(to.Precision) - int(shift))
	lowest := limit.Negate()
	return fill(column, to, valid, func(row int) (decimal128.Num, error) {
		v := at(row)
		if !v.Less(limit) || !v.Greater(lowest) {
			return v, parse.ErrNoFit
		}
		return value.Multiply(v, factor), nil
	})
}
