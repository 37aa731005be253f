// Package value holds single values and the bounds of columns, for statistics and pruning. Rows never pass
// through it.
package value

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Value is one value of a primitive stored type: nil for null, bool, int64 (integers, days of a date, microseconds
// of a timestamp), float64, decimal128.Num (unscaled, at the scale of its column) or string (text and binary).
type Value = any

// Bounds is what is known of a column over some rows. It may be loose, but is never wrong.
type Bounds struct {
	// Min and Max enclose every value that is neither null nor NaN. Either is nil when unknown.
	Min, Max Value
	// NoNulls and AllNulls are true only when that is certain.
	NoNulls, AllNulls bool
	// NoNaN is true when a floating-point column certainly holds no NaN.
	NoNaN bool
	// Bucket, if set, is where every value that is not null hashes to.
	Bucket *Bucket
}

// Bucket is one of those of a Bucketing.
type Bucket struct {
	By     Bucketing
	Number int64
}

// Bucketing hashes the values of a column to buckets. It can be compared with ==.
type Bucketing interface {
	Count() int64
	// Of takes a value that is not null. It returns -1 for one that the column cannot hold.
	Of(v Value) int64
}

// MayHold reports whether a value that is not null is in the bucket. A nil Bucket holds them all.
func (b *Bucket) MayHold(v Value) bool { return b == nil || b.By.Of(v) == b.Number }

// Intersect returns all that two bounds of the same rows say.
func (b Bounds) Intersect(other Bounds) Bounds {
	if b.Min == nil || other.Min != nil && Compare(other.Min, b.Min) > 0 {
		b.Min = other.Min
	}
	if b.Max == nil || other.Max != nil && Compare(other.Max, b.Max) < 0 {
		b.Max = other.Max
	}
	b.NoNulls, b.AllNulls, b.NoNaN = b.NoNulls || other.NoNulls, b.AllNulls || other.AllNulls, b.NoNaN || other.NoNaN
	b.Bucket = cmp.Or(b.Bucket, other.Bucket)
	return b
}

// IsDisjoint reports whether no value can be within both bounds, where null equals null and NaN equals NaN.
func (b Bounds) IsDisjoint(other Bounds) bool {
	isBelow := func(a, b Bounds) bool { return a.Max != nil && b.Min != nil && Compare(a.Max, b.Min) < 0 }
	return (b.NoNulls || other.NoNulls) && (b.NoNaN || other.NoNaN) &&
		(b.AllNulls || other.AllNulls || isBelow(b, other) || isBelow(other, b))
}

// InUnitOf returns bounds in microseconds, of which the upper was rounded up, in the unit of a timestamp type.
func (b Bounds) InUnitOf(timestamp arrow.DataType) Bounds {
	ticks := TicksPerMicro(timestamp)
	for _, bound := range []*Value{&b.Min, &b.Max} {
		if micros, ok := (*bound).(int64); ok && ticks > 1 {
			*bound = micros * ticks
			if micros > math.MaxInt64/ticks || micros < math.MinInt64/ticks {
				*bound = nil
			}
		}
	}
	return b
}

// Exactly returns the bounds of rows that all hold v.
func Exactly(v Value) Bounds {
	if v == nil {
		return Bounds{AllNulls: true, NoNaN: true}
	}
	if f, ok := v.(float64); ok && math.IsNaN(f) {
		return Bounds{NoNulls: true}
	}
	return Bounds{Min: v, Max: v, NoNulls: true, NoNaN: true}
}

// At returns a value of an array of a primitive stored type. It shares no memory with the array.
func At(column arrow.Array, row int) Value {
	if column.IsNull(row) {
		return nil
	}
	switch column := column.(type) {
	case *array.Null:
		return nil
	case *array.Boolean:
		return column.Value(row)
	case *array.Int8:
		return int64(column.Value(row))
	case *array.Int16:
		return int64(column.Value(row))
	case *array.Int32:
		return int64(column.Value(row))
	case *array.Int64:
		return column.Value(row)
	case *array.Date32:
		return int64(column.Value(row))
	case *array.Timestamp:
		return int64(column.Value(row))
	case *array.Float32:
		return float64(column.Value(row))
	case *array.Float64:
		return column.Value(row)
	case *array.Decimal128:
		return column.Value(row)
	case *array.String:
		return strings.Clone(column.Value(row))
	case *array.Binary:
		return string(column.Value(row))
	}
	panic(fmt.Sprintf("%s is not a primitive stored type", column.DataType()))
}

// Compare orders two non-null values of one column. As in SQL, NaN is the greatest number and -0 equals 0.
func Compare(a, b Value) int {
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case string:
		return strings.Compare(a, b.(string))
	case float64:
		return -cmp.Compare(-a, -b.(float64)) // cmp puts NaN first
	case decimal128.Num:
		return a.Cmp(b.(decimal128.Num))
	case bool:
		switch {
		case a == b.(bool):
			return 0
		case a:
			return 1
		}
		return -1
	}
	panic(fmt.Sprintf("%T is not a value", a))
}

// FloorDiv divides by a positive number and rounds down, as times before 1970 need for a coarser unit.
func FloorDiv(a, b int64) int64 { return a/b + a%b>>63 }

// Multiply is Mul for a product that is known to fit, and allocates nothing.
func Multiply(a, b decimal128.Num) decimal128.Num {
	hi, lo := bits.Mul64(a.LowBits(), b.LowBits())
	return decimal128.New(int64(hi)+a.HighBits()*int64(b.LowBits())+b.HighBits()*int64(a.LowBits()), lo)
}

// WithSign negates a decimal if it is to be negative.
func WithSign(v decimal128.Num, negative bool) decimal128.Num {
	if negative {
		return v.Negate()
	}
	return v
}
