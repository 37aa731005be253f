package transform

import (
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/value"
)

// Span returns bounds of the values of a type that have a partition value, which is not null. Either is nil where
// the partition value does not tell.
func (t Transform) Span(partition value.Value, source arrow.DataType) (least, greatest value.Value) {
	switch t.Kind {
	case Identity:
		return partition, partition
	case Truncate:
		return t.truncatedSpan(partition, source)
	case Year, Month, Day, Hour:
		first := partition.(int64)
		if first <= 0 {
			first-- // up to version 0.10, Iceberg put times before 1970 one partition too late
		}
		least, greatest = t.startOf(first, source), t.startOf(partition.(int64)+1, source)
		if next, ok := greatest.(int64); ok {
			greatest = next - 1
		}
	}
	return least, greatest
}

// startOf returns the first date or timestamp of a period, or nil if the type does not reach it.
func (t Transform) startOf(period int64, source arrow.DataType) value.Value {
	count, length := period, ticksPerDay(source)
	switch t.Kind {
	case Hour:
		length /= hoursPerDay
	case Year:
		count = firstDayOf(period * monthsPerYear)
	case Month:
		count = firstDayOf(period)
	}
	if most := greatestOf(source) / length; count > most || count < -most {
		return nil
	}
	return count * length
}

func firstDayOf(month int64) int64 {
	return time.Date(firstYear, time.January+time.Month(month), 1, 0, 0, 0, 0, time.UTC).Unix() / value.SecondsPerDay
}

func greatestOf(integer arrow.DataType) int64 {
	return math.MaxInt64 >> (64 - integer.(arrow.FixedWidthDataType).BitWidth())
}

func (t Transform) truncatedSpan(partition value.Value, source arrow.DataType) (least, greatest value.Value) {
	width := int64(t.Width)
	switch v := partition.(type) {
	case int64:
		if v%width != 0 { // the least integers wrap around
			return nil, nil
		}
		return v, min(v, greatestOf(source)-width+1) + width - 1
	case decimal128.Num:
		return v, v.Add(decimal128.FromI64(width - 1))
	}
	prefix := partition.(string)
	length := len(prefix)
	if source.ID() == arrow.STRING {
		length = utf8.RuneCountInString(prefix)
	}
	if length < int(width) {
		return prefix, prefix
	}
	if last := len(prefix) - 1; prefix[last] < utf8.RuneSelf-1 { // the bound of a text stays text
		return prefix, prefix[:last] + string(rune(prefix[last]+1))
	}
	return prefix, nil
}
