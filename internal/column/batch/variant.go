package batch

import (
	"bytes"
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet/variant"
	"github.com/google/uuid"
)

func variantAt(column *array.Struct, row int) (variant.Value, error) {
	encoded, metadata := column.Field(0).(*array.Binary), column.Field(1).(*array.Binary)
	return variant.New(metadata.Value(row), encoded.Value(row))
}

// appendVariantRow appends a variant that is not null as JSON.
func appendVariantRow(dst []byte, column *array.Struct, row int) []byte {
	v, err := variantAt(column, row)
	if err != nil { // package cast lets no such bytes in
		return AppendJSON(dst, column.Field(0), row)
	}
	return appendVariant(dst, v)
}

// appendVariant stands in for the library's JSON, which shows times in the local zone and fails on NaN.
func appendVariant(dst []byte, v variant.Value) []byte {
	switch content := v.Value().(type) {
	case variant.ObjectValue:
		return appendEach(dst, "{}", 0, int(content.NumElements()), func(dst []byte, i int) []byte {
			field, _ := content.FieldAt(uint32(i)) // the whole value was validated
			return appendVariant(append(AppendJSONString(dst, field.Key), ':'), field.Value)
		})
	case variant.ArrayValue:
		return appendEach(dst, "[]", 0, int(content.Len()), func(dst []byte, i int) []byte {
			element, _ := content.Value(uint32(i))
			return appendVariant(dst, element)
		})
	case string:
		return AppendJSONString(dst, content)
	case bool:
		return strconv.AppendBool(dst, content)
	case int8:
		return strconv.AppendInt(dst, int64(content), 10)
	case int16:
		return strconv.AppendInt(dst, int64(content), 10)
	case int32:
		return strconv.AppendInt(dst, int64(content), 10)
	case int64:
		return strconv.AppendInt(dst, content, 10)
	case float32:
		return appendJSONFloat(dst, float64(content), 32)
	case float64:
		return appendJSONFloat(dst, content, 64)
	case variant.DecimalValue[decimal.Decimal32]:
		return AppendDecimal(dst, decimal128.FromI64(int64(content.Value.(decimal.Decimal32))), int32(content.Scale))
	case variant.DecimalValue[decimal.Decimal64]:
		return AppendDecimal(dst, decimal128.FromI64(int64(content.Value.(decimal.Decimal64))), int32(content.Scale))
	case variant.DecimalValue[decimal.Decimal128]:
		return AppendDecimal(dst, content.Value.(decimal.Decimal128), int32(content.Scale))
	case nil:
		return append(dst, "null"...)
	}
	return append(appendVariantText(append(dst, '"'), v), '"')
}

func appendJSONFloat(dst []byte, f float64, bitSize int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(AppendFloat(append(dst, '"'), f, bitSize), '"')
	}
	return AppendFloat(dst, f, bitSize)
}

// appendVariantText spells a primitive that JSON has no type for. Bytes are in Base64, as Spark shows them.
func appendVariantText(dst []byte, v variant.Value) []byte {
	switch content := v.Value().(type) {
	case arrow.Date32:
		return AppendDate(dst, int64(content))
	case arrow.Time64:
		return time.UnixMicro(int64(content)).UTC().AppendFormat(dst, "15:04:05.999999")
	case arrow.Timestamp:
		if kind := v.Type(); kind == variant.TimestampNanos || kind == variant.TimestampNanosNTZ {
			return AppendTimestamp(dst, time.Unix(0, int64(content)), kind == variant.TimestampNanos)
		}
		return AppendTimestamp(dst, time.UnixMicro(int64(content)), v.Type() == variant.TimestampMicros)
	case uuid.UUID:
		return append(dst, content.String()...)
	case []byte:
		return base64.StdEncoding.AppendEncode(dst, content)
	}
	return dst
}

// variantsDiffer compares what two variants hold, since one value has many encodings.
func variantsDiffer(a *array.Struct, i int, b *array.Struct, j int) bool {
	x, errA := variantAt(a, i)
	y, errB := variantAt(b, j)
	return errA != nil || errB != nil || !sameVariant(x, y)
}

func sameVariant(a, b variant.Value) bool {
	if variantClass(a) != variantClass(b) {
		return false
	}
	switch x := a.Value().(type) {
	case variant.ObjectValue:
		y := b.Value().(variant.ObjectValue)
		same := x.NumElements() == y.NumElements()
		for i := uint32(0); same && i < x.NumElements(); i++ {
			ofX, _ := x.FieldAt(i)
			ofY, _ := y.FieldAt(i)
			same = ofX.Key == ofY.Key && sameVariant(ofX.Value, ofY.Value)
		}
		return same
	case variant.ArrayValue:
		y := b.Value().(variant.ArrayValue)
		return slices.EqualFunc(slices.Collect(x.Values()), slices.Collect(y.Values()), sameVariant)
	}
	return bytes.Equal(a.Bytes(), b.Bytes()) || bytes.Equal(appendVariant(nil, a), appendVariant(nil, b))
}

// variantClass is the type of a value, with one for all the widths of exact numbers.
func variantClass(v variant.Value) variant.Type {
	switch v.Type() {
	case variant.Int8, variant.Int16, variant.Int32, variant.Int64, variant.Decimal4, variant.Decimal8:
		return variant.Decimal16
	}
	return v.Type()
}
