package avro

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/twmb/avro"
)

// valueBytes is about what a value takes in a batch, besides its text or bytes.
const valueBytes = 8

// add appends a decoded value, and returns about how many bytes that took.
func (c *converter) add(builder array.Builder, value any) (int, error) {
	if value == nil {
		builder.AppendNull()
		return c.nullBytes(), nil
	}
	if _, isText := value.(string); c.asJSON != nil && !isText {
		text, err := c.asJSON.EncodeJSON(value)
		if err != nil {
			return 0, err
		}
		value = string(text)
	}
	switch value := value.(type) {
	case map[string]any:
		if records, ok := builder.(*array.StructBuilder); ok {
			return c.addRecord(records, value)
		}
		return c.addMap(builder.(*array.MapBuilder), value)
	case []any:
		lists := builder.(*array.ListBuilder)
		lists.Append(true)
		return c.addItems(lists.ValueBuilder(), value)
	case string:
		builder.(*array.StringBuilder).Append(value)
		return valueBytes + len(value), nil
	case []byte:
		builder.(interface{ Append([]byte) }).Append(value)
		return valueBytes + len(value), nil
	case *big.Rat:
		return valueBytes, c.addDecimal(builder, value)
	}
	return valueBytes, c.addFixed(builder, value)
}

func (c *converter) nullBytes() int {
	size := valueBytes
	if c.dataType.ID() == arrow.STRUCT {
		for _, child := range c.children {
			size += child.nullBytes()
		}
	}
	return size
}

func (c *converter) addRecord(builder *array.StructBuilder, record map[string]any) (size int, err error) {
	builder.Append(true)
	for i, child := range c.children {
		name := c.dataType.(*arrow.StructType).Field(i).Name
		added, err := child.add(builder.FieldBuilder(i), record[name])
		if err != nil {
			return 0, fmt.Errorf("field %q: %w", name, err)
		}
		size += added
	}
	return size, nil
}

// addMap sorts the keys, since the library does not keep their order.
func (c *converter) addMap(builder *array.MapBuilder, entries map[string]any) (int, error) {
	builder.Append(true)
	keyBytes, items := 0, make([]any, 0, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		builder.KeyBuilder().(*array.StringBuilder).Append(key)
		keyBytes, items = keyBytes+len(key), append(items, entries[key])
	}
	size, err := c.addItems(builder.ItemBuilder(), items)
	return keyBytes + size, err
}

func (c *converter) addItems(builder array.Builder, items []any) (int, error) {
	size := valueBytes
	for _, item := range items {
		added, err := c.children[0].add(builder, item)
		if err != nil {
			return 0, err
		}
		size += added
	}
	return size, nil
}

func (c *converter) addDecimal(builder array.Builder, value *big.Rat) error {
	decimal, ok := c.dataType.(arrow.DecimalType)
	if !ok {
		return errors.New("a decimal without a precision cannot be read")
	}
	unscaled := decimal256.GetScaleMultiplier(int(decimal.GetScale())).BigInt()
	unscaled.Quo(unscaled.Mul(unscaled, value.Num()), value.Denom())
	if unscaled.CmpAbs(decimal256.GetScaleMultiplier(int(decimal.GetPrecision())).BigInt()) >= 0 {
		return fmt.Errorf("a value has more digits than its %s allows", decimal)
	}
	if narrow, ok := builder.(*array.Decimal128Builder); ok {
		narrow.Append(decimal128.FromBigInt(unscaled))
	} else {
		builder.(*array.Decimal256Builder).Append(decimal256.FromBigInt(unscaled))
	}
	return nil
}

// addFixed appends a value of a fixed size.
func (c *converter) addFixed(builder array.Builder, value any) error {
	switch value := value.(type) {
	case bool:
		builder.(*array.BooleanBuilder).Append(value)
	case int32:
		addWidened[int64](builder, value)
	case int64:
		builder.(*array.Int64Builder).Append(value)
	case float32:
		addWidened[float64](builder, value)
	case float64:
		builder.(*array.Float64Builder).Append(value)
	case [16]byte:
		builder.(*array.ExtensionBuilder).StorageBuilder().(*array.FixedSizeBinaryBuilder).Append(value[:])
	case time.Duration:
		builder.(*array.Time64Builder).Append(arrow.Time64(value.Microseconds()))
	case avro.Duration:
		if value.Months > math.MaxInt32 || value.Days > math.MaxInt32 {
			return errors.New("a duration is too long")
		}
		builder.(*array.MonthDayNanoIntervalBuilder).Append(arrow.MonthDayNanoInterval{
			Months: int32(value.Months), Days: int32(value.Days), Nanoseconds: int64(value.Milliseconds) * 1e6,
		})
	case time.Time:
		if dates, ok := builder.(*array.Date32Builder); ok {
			dates.Append(arrow.Date32FromTime(value))
			return nil
		}
		stamp, err := arrow.TimestampFromTime(value, c.dataType.(*arrow.TimestampType).Unit)
		builder.(*array.TimestampBuilder).Append(stamp)
		return err
	default:
		return fmt.Errorf("a value of the Go type %T cannot be read as %s", value, c.dataType)
	}
	return nil
}

// addWidened appends a number to a column of its own type, or of the wider one that a union gave it.
func addWidened[Wide int64 | float64, Own int32 | float32](builder array.Builder, value Own) {
	if own, ok := builder.(interface{ Append(Own) }); ok {
		own.Append(value)
	} else {
		builder.(interface{ Append(Wide) }).Append(Wide(value))
	}
}
