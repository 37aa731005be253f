package cast

import (
	"bytes"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
)

// spell returns a value of any type, for a message.
func spell(column arrow.Array, row int) string { return string(spellerOf(column)(nil, row)) }

func formatAll(column arrow.Array, valid mask) (arrow.Array, error) {
	const typicalSize = 12
	return fillBytes(arrow.BinaryTypes.String, column.Len(), column.Len()*typicalSize, valid, spellerOf(column))
}

// spellerOf returns a function that appends a value as text. That of a primitive is exact.
func spellerOf(column arrow.Array) func(dst []byte, row int) []byte {
	switch dataType := column.DataType(); familyOf(dataType) {
	case familyBool:
		return func(dst []byte, row int) []byte { return batch.AppendText(dst, column, row) }
	case familyInteger, familyDuration:
		if column, ok := column.(*array.Uint64); ok {
			return func(dst []byte, row int) []byte { return strconv.AppendUint(dst, column.Value(row), 10) }
		}
		at, unit := intsOf(column), ""
		if duration, ok := dataType.(*arrow.DurationType); ok {
			unit = duration.Unit.String()
		}
		return func(dst []byte, row int) []byte { return append(strconv.AppendInt(dst, at(row), 10), unit...) }
	case familyFloat:
		at, bitSize := floatsOf(column), max(32, dataType.(arrow.FixedWidthDataType).BitWidth())
		return func(dst []byte, row int) []byte { return batch.AppendFloat(dst, at(row), bitSize) }
	case familyDecimal:
		return decimalSpeller(column)
	case familyDate, familyTimestamp, familyTime:
		return temporalSpeller(column)
	case familyInterval:
		return func(dst []byte, row int) []byte { return appendInterval(dst, intervalAt(column, row)) }
	case familyText, familyBinary:
		at := textsOf(column)
		return func(dst []byte, row int) []byte { return append(dst, at(row)...) }
	}
	return func(dst []byte, row int) []byte { return append(dst, column.ValueStr(row)...) }
}

func decimalSpeller(column arrow.Array) func(dst []byte, row int) []byte {
	scale := column.DataType().(arrow.DecimalType).GetScale()
	var unscaled func(row int) *big.Int
	if wide, ok := column.(*array.Decimal256); ok {
		unscaled = func(row int) *big.Int { return wide.Value(row).BigInt() }
	} else if at := decimalsOf(column); scale < 0 || scale > value.MaxDigits {
		unscaled = func(row int) *big.Int { return at(row).BigInt() }
	} else {
		return func(dst []byte, row int) []byte { return batch.AppendDecimal(dst, at(row), scale) }
	}
	return func(dst []byte, row int) []byte {
		const widest = 76
		text := strconv.AppendInt(append(unscaled(row).Append(nil, 10), 'e'), -int64(scale), 10)
		if scale < -widest || scale > widest {
			return append(dst, text...)
		}
		exact, _ := new(big.Rat).SetString(string(text))
		return append(dst, exact.FloatString(int(max(scale, 0)))...)
	}
}

func temporalSpeller(column arrow.Array) func(dst []byte, row int) []byte {
	at, perSecond := intsOf(column), ticksPerSecond(column.DataType())
	timeAt := func(row int) time.Time { return time.Unix(at(row)/perSecond, at(row)%perSecond*(1e9/perSecond)) }
	switch dataType := column.DataType().(type) {
	case *arrow.Date32Type:
		return func(dst []byte, row int) []byte { return batch.AppendDate(dst, at(row)) }
	case *arrow.Date64Type:
		return func(dst []byte, row int) []byte {
			return bytes.TrimSuffix(batch.AppendTimestamp(dst, timeAt(row), false), []byte("T00:00:00"))
		}
	case *arrow.TimestampType:
		return func(dst []byte, row int) []byte {
			return batch.AppendTimestamp(dst, timeAt(row), dataType.TimeZone != "")
		}
	}
	return func(dst []byte, row int) []byte { return appendClock(dst, timeAt(row)) }
}
