package parquet

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// leafType returns the Arrow type of a leaf, or nil if its annotation does not suit its physical type. An
// annotation that is unknown, or has no Arrow type, leaves the physical type.
func leafType(leaf *leafColumn) arrow.DataType {
	only := func(physical format.Type, dataType arrow.DataType) arrow.DataType {
		if leaf.physical != physical {
			return nil
		}
		return dataType
	}
	switch logical := logicalTypeOf(&leaf.node.element).(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		return only(format.ByteArray, arrow.BinaryTypes.String)
	case *format.DateType:
		return only(format.Int32, arrow.FixedWidthTypes.Date32)
	case *format.NullType:
		return arrow.Null
	case *format.Float16Type:
		if leaf.width != 2 {
			return nil
		}
		return arrow.FixedWidthTypes.Float16
	case *format.IntType:
		if logical.BitWidth == 64 {
			return only(format.Int64, integerType(logical))
		}
		return only(format.Int32, integerType(logical))
	case *format.DecimalType:
		return decimalType(leaf, logical)
	case *format.TimeType:
		switch unit, ok := arrowUnit(logical.Unit); {
		case !ok:
			return nil
		case unit == arrow.Millisecond:
			return only(format.Int32, &arrow.Time32Type{Unit: unit})
		default:
			return only(format.Int64, &arrow.Time64Type{Unit: unit})
		}
	case *format.TimestampType:
		switch unit, ok := arrowUnit(logical.Unit); {
		case leaf.physical == format.Int96:
		case !ok:
			return nil
		case logical.IsAdjustedToUTC:
			return only(format.Int64, &arrow.TimestampType{Unit: unit, TimeZone: "UTC"})
		default:
			return only(format.Int64, &arrow.TimestampType{Unit: unit})
		}
	case *format.ListType, *format.MapType:
		return nil
	}
	if converted := leaf.node.element.ConvertedType; converted.Valid && converted.V == deprecated.Interval &&
		leaf.physical == format.FixedLenByteArray && leaf.width == intervalBytes {
		return arrow.FixedWidthTypes.MonthDayNanoInterval
	}
	return physicalArrowType(leaf)
}

func physicalArrowType(leaf *leafColumn) arrow.DataType {
	switch leaf.physical {
	case format.Boolean:
		return arrow.FixedWidthTypes.Boolean
	case format.Int32:
		return arrow.PrimitiveTypes.Int32
	case format.Int64:
		return arrow.PrimitiveTypes.Int64
	case format.Int96:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	case format.Float:
		return arrow.PrimitiveTypes.Float32
	case format.Double:
		return arrow.PrimitiveTypes.Float64
	case format.ByteArray:
		return arrow.BinaryTypes.Binary
	case format.FixedLenByteArray:
		return &arrow.FixedSizeBinaryType{ByteWidth: leaf.width}
	}
	return nil
}

func integerType(logical *format.IntType) arrow.DataType {
	var signed, unsigned arrow.DataType
	switch types := &arrow.PrimitiveTypes; logical.BitWidth {
	case 8:
		signed, unsigned = types.Int8, types.Uint8
	case 16:
		signed, unsigned = types.Int16, types.Uint16
	case 32:
		signed, unsigned = types.Int32, types.Uint32
	case 64:
		signed, unsigned = types.Int64, types.Uint64
	}
	if logical.IsSigned {
		return signed
	}
	return unsigned
}

func decimalType(leaf *leafColumn, logical *format.DecimalType) arrow.DataType {
	switch leaf.physical {
	case format.Int32, format.Int64, format.ByteArray, format.FixedLenByteArray:
	default:
		return nil
	}
	switch precision, scale := logical.Precision, logical.Scale; {
	case precision < 1 || precision > 76 || scale < 0 || scale > precision:
		return nil
	case precision > 38:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	default:
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	}
}

func arrowUnit(unit format.TimeUnit) (arrow.TimeUnit, bool) {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return arrow.Millisecond, true
	case *format.MicroSeconds:
		return arrow.Microsecond, true
	case *format.NanoSeconds:
		return arrow.Nanosecond, true
	}
	return 0, false
}

// logicalTypeOf returns the annotation of a primitive element, in its modern form, or nil.
func logicalTypeOf(element *format.SchemaElement) format.LogicalTypeValue {
	if element.LogicalType.Value != nil || !element.ConvertedType.Valid {
		return element.LogicalType.Value
	}
	switch converted := element.ConvertedType.V; converted {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &format.StringType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: element.Scale.V, Precision: element.Precision.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MilliSeconds{}}}
	case deprecated.TimeMicros:
		return &format.TimeType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MilliSeconds{}}}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	}
	return nil
}

func describeLeaf(leaf *leafColumn) string {
	if logical := logicalTypeOf(&leaf.node.element); logical != nil {
		return fmt.Sprintf("%s as %s", logical, leaf.physical)
	}
	return fmt.Sprintf("physical type %d", leaf.physical)
}
