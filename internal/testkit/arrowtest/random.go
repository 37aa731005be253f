package arrowtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Primitives returns one of each kind of primitive stored type.
func Primitives() []arrow.DataType {
	return []arrow.DataType{
		arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int16,
		arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64,
		arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64,
		&arrow.Decimal128Type{Precision: 6, Scale: 1}, &arrow.Decimal128Type{Precision: 18, Scale: 3},
		&arrow.Decimal128Type{Precision: 38, Scale: 20}, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary,
		arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Timestamp_us, &arrow.TimestampType{Unit: arrow.Microsecond},
	}
}

// RandomType returns a stored type that is nested at most depth deep.
func RandomType(r *rand.Rand, depth int) arrow.DataType {
	if depth > 0 {
		switch r.IntN(5) {
		case 0:
			return arrow.ListOf(RandomType(r, depth-1))
		case 1:
			return arrow.MapOf(RandomType(r, 0), RandomType(r, depth-1))
		case 2:
			fields := make([]arrow.Field, 1+r.IntN(3))
			for i := range fields {
				fields[i] = arrow.Field{Name: fmt.Sprint("f", i), Type: RandomType(r, depth-1), Nullable: true}
			}
			return arrow.StructOf(fields...)
		}
	}
	return pick(r, Primitives()...)
}

// RandomArray returns n values of a stored type, with repeats, extremes and this share of nulls at each level. It
// is often a slice with an offset.
func RandomArray(r *rand.Rand, dataType arrow.DataType, n int, nullShare float64) arrow.Array {
	before, after := pick(r, 0, 0, 3, 8, 13), pick(r, 0, 2)
	builder := array.NewBuilder(memory.DefaultAllocator, dataType)
	for range before + n + after {
		appendRandom(r, builder, nullShare, nullShare)
	}
	return array.NewSlice(builder.NewArray(), int64(before), int64(before+n))
}

// RandomBatch is RandomArray for every column.
func RandomBatch(r *rand.Rand, schema *arrow.Schema, n int, nullShare float64) arrow.RecordBatch {
	columns := make([]arrow.Array, schema.NumFields())
	for i, field := range schema.Fields() {
		columns[i] = RandomArray(r, field.Type, n, nullShare)
	}
	return array.NewRecordBatch(schema, columns, int64(n))
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomInt(r *rand.Rand, lowest, highest int64) int64 {
	return pick(r, lowest, highest, r.Int64N(5)-2, r.Int64N(5)-2, r.Int64N(highest), r.Int64N(highest)+lowest)
}

func randomFloat(r *rand.Rand) float64 {
	special := pick(r, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0)
	return pick(r, special, float64(r.IntN(5)), float64(r.IntN(2000)-1000)/100,
		math.Ldexp(r.NormFloat64(), r.IntN(200)-100))
}

func randomText(r *rand.Rand) string {
	var text strings.Builder
	for range pick(r, 0, 1, 1, 2, 5, 40) {
		text.WriteString(pick(r, "a", "a", "b", "Z", "7", " ", ",", `"`, "\n", "\x00", `\`, "é", "世", "😀"))
	}
	return text.String()
}

func randomDecimal(r *rand.Rand, precision int32) decimal128.Num {
	var v decimal128.Num
	for range pick(r, 1, r.Int32N(precision)+1, precision) {
		v = v.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(r.Uint64N(10)))
	}
	return pick(r, v, v.Negate())
}

func appendRandom(r *rand.Rand, builder array.Builder, nullShare, childNullShare float64) {
	// Dates and timestamps stay in the years 1 to 9999, as Delta's do.
	const firstDay, lastDay, microsPerDay = -719162, 2932896, 86400e6
	if r.Float64() < nullShare {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(pick(r, true, false))
	case *array.Int8Builder:
		b.Append(int8(randomInt(r, math.MinInt8, math.MaxInt8)))
	case *array.Int16Builder:
		b.Append(int16(randomInt(r, math.MinInt16, math.MaxInt16)))
	case *array.Int32Builder:
		b.Append(int32(randomInt(r, math.MinInt32, math.MaxInt32)))
	case *array.Int64Builder:
		b.Append(randomInt(r, math.MinInt64, math.MaxInt64))
	case *array.Float32Builder:
		b.Append(float32(randomFloat(r)))
	case *array.Float64Builder:
		b.Append(randomFloat(r))
	case *array.Decimal128Builder:
		b.Append(randomDecimal(r, b.Type().(*arrow.Decimal128Type).Precision))
	case *array.StringBuilder:
		b.Append(randomText(r))
	case *array.BinaryBuilder:
		b.AppendString(randomText(r) + pick(r, "", "", "\xff"))
	case *array.Date32Builder:
		b.Append(arrow.Date32(randomInt(r, firstDay, lastDay)))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(randomInt(r, firstDay*microsPerDay, lastDay*microsPerDay)))
	case *array.ListBuilder:
		b.Append(true)
		for range pick(r, 0, 1, 2, 5) {
			appendRandom(r, b.ValueBuilder(), childNullShare, childNullShare)
		}
	case *array.MapBuilder:
		b.Append(true)
		for range r.IntN(3) {
			appendRandom(r, b.KeyBuilder(), 0, childNullShare)
			appendRandom(r, b.ItemBuilder(), childNullShare, childNullShare)
		}
	case *array.StructBuilder:
		b.Append(true)
		for i := range b.NumField() {
			appendRandom(r, b.FieldBuilder(i), childNullShare, childNullShare)
		}
	default:
		builder.AppendNull()
	}
}
