package parquet

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// describeType annotates the element of a leaf and returns its physical type, or false if there is none.
func describeType(element *format.SchemaElement, dataType arrow.DataType) (format.Type, bool) {
	switch dataType := dataType.(type) {
	case *arrow.NullType:
		element.LogicalType.Value = &format.NullType{}
		return format.Int32, true
	case *arrow.BooleanType:
		return format.Boolean, true
	case *arrow.Int32Type:
		return format.Int32, true
	case *arrow.Int64Type, *arrow.DurationType:
		return format.Int64, true
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Uint8Type, *arrow.Uint16Type, *arrow.Uint32Type, *arrow.Uint64Type:
		return describeInteger(element, dataType.(arrow.FixedWidthDataType)), true
	case *arrow.Float16Type:
		element.LogicalType.Value, element.TypeLength = &format.Float16Type{}, thrift.New(int32(dataType.Bytes()))
		return format.FixedLenByteArray, true
	case *arrow.Float32Type:
		return format.Float, true
	case *arrow.Float64Type:
		return format.Double, true
	case *arrow.Decimal128Type:
		return describeDecimal(element, dataType), true
	case *arrow.StringType:
		annotate(element, &format.StringType{}, deprecated.UTF8)
		return format.ByteArray, true
	case *arrow.BinaryType:
		return format.ByteArray, true
	case *arrow.FixedSizeBinaryType:
		element.TypeLength = thrift.New(int32(dataType.ByteWidth))
		return format.FixedLenByteArray, dataType.ByteWidth > 0
	case *arrow.Date32Type:
		annotate(element, &format.DateType{}, deprecated.Date)
		return format.Int32, true
	case *arrow.Time32Type:
		element.LogicalType.Value = &format.TimeType{Unit: parquetUnit(dataType.Unit)}
		return format.Int32, dataType.Unit == arrow.Millisecond
	case *arrow.Time64Type:
		element.LogicalType.Value = &format.TimeType{Unit: parquetUnit(dataType.Unit)}
		return format.Int64, dataType.Unit >= arrow.Microsecond
	case *arrow.TimestampType:
		describeTimestamp(element, dataType)
		return format.Int64, dataType.Unit != arrow.Second
	}
	return 0, false
}

func annotate(element *format.SchemaElement, logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	element.LogicalType.Value = logical
	element.ConvertedType = thrift.New(converted)
}

func describeInteger(element *format.SchemaElement, integer arrow.FixedWidthDataType) format.Type {
	signed, converted := arrow.IsSignedInteger(integer.ID()), deprecated.Uint8
	if signed {
		converted = deprecated.Int8
	}
	converted += deprecated.ConvertedType(bits.TrailingZeros(uint(integer.Bytes())))
	annotate(element, &format.IntType{BitWidth: int8(integer.BitWidth()), IsSigned: signed}, converted)
	if integer.BitWidth() == 64 {
		return format.Int64
	}
	return format.Int32
}

// describeDecimal picks the narrowest physical type.
func describeDecimal(element *format.SchemaElement, decimal *arrow.Decimal128Type) format.Type {
	annotate(element, &format.DecimalType{Scale: decimal.Scale, Precision: decimal.Precision}, deprecated.Decimal)
	element.Scale, element.Precision = thrift.New(decimal.Scale), thrift.New(decimal.Precision)
	size := decimalBytes(decimal.Precision)
	switch {
	case size <= 4:
		return format.Int32
	case size <= 8:
		return format.Int64
	}
	element.TypeLength = thrift.New(int32(size))
	return format.FixedLenByteArray
}

// decimalBytes returns the fewest bytes that hold so many digits and a sign.
func decimalBytes(precision int32) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

func describeTimestamp(element *format.SchemaElement, timestamp *arrow.TimestampType) {
	zoned := timestamp.TimeZone != ""
	element.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: zoned, Unit: parquetUnit(timestamp.Unit)}
	switch {
	case zoned && timestamp.Unit == arrow.Millisecond:
		element.ConvertedType = thrift.New(deprecated.TimestampMillis)
	case zoned && timestamp.Unit == arrow.Microsecond:
		element.ConvertedType = thrift.New(deprecated.TimestampMicros)
	}
}

func parquetUnit(unit arrow.TimeUnit) format.TimeUnit {
	switch unit {
	case arrow.Millisecond:
		return format.TimeUnit{Value: &format.MilliSeconds{}}
	case arrow.Microsecond:
		return format.TimeUnit{Value: &format.MicroSeconds{}}
	}
	return format.TimeUnit{Value: &format.NanoSeconds{}}
}

func valueWidth(physical format.Type, typeLength int) int {
	switch physical {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return typeLength
	}
	return 0
}
