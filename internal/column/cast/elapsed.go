package cast

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

// fromElapsed converts durations, intervals and times of day by way of their carriers, so that they give the same
// result as when they have been spooled or stored.
func (o Options) fromElapsed(column arrow.Array, to arrow.DataType, valid mask) (carried arrow.Array, err error) {
	switch {
	case to.ID() == arrow.BINARY:
		return parquetIntervals(column, valid)
	case column.DataType().ID() == arrow.DURATION:
		carried, err = fill(column, arrow.PrimitiveTypes.Int64, valid, o.microsOf(column))
	default:
		carried, err = formatAll(column, valid)
	}
	if err != nil || to.ID() == carried.DataType().ID() {
		return carried, err
	}
	o.From, _ = Logical(column.DataType())
	return o.convert(carried, to, nil)
}

// parseMicros reads a number of microseconds, or a duration in words.
func (o Options) parseMicros(text string) (int64, error) {
	if micros, err := parse.Int(text, o.DecimalMark); err == nil {
		return micros, nil
	}
	micros, finer, err := parse.Duration(text)
	if finer && !o.TruncateTimestamps {
		return 0, errNanoseconds
	}
	return micros, err
}

func intervalAt(column arrow.Array, row int) arrow.MonthDayNanoInterval {
	if column, ok := column.(*array.DayTimeInterval); ok {
		v := column.Value(row)
		return arrow.MonthDayNanoInterval{Days: v.Days, Nanoseconds: int64(v.Milliseconds) * 1e6}
	}
	return column.(*array.MonthDayNanoInterval).Value(row)
}

// appendInterval appends microseconds, like a duration, where they say it all, and else ISO 8601.
func appendInterval(dst []byte, v arrow.MonthDayNanoInterval) []byte {
	const mostDays = 100_000_000 // so that the sum fits
	if v.Months == 0 && v.Nanoseconds%1000 == 0 && v.Days > -mostDays && v.Days < mostDays {
		return strconv.AppendInt(dst, int64(v.Days)*value.MicrosPerDay+v.Nanoseconds/1000, 10)
	}
	dst = batch.AppendDecimal(fmt.Appendf(dst, "P%dM%dDT", v.Months, v.Days), decimal128.FromI64(v.Nanoseconds), 9)
	return append(bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte(".")), 'S')
}

// parquetIntervals gives intervals the 12 bytes that Parquet has for them. Tables exist that hold them as binary.
func parquetIntervals(column arrow.Array, valid mask) (arrow.Array, error) {
	return fillBytes(arrow.BinaryTypes.Binary, column.Len(), 0, valid, func(dst []byte, row int) []byte {
		v := intervalAt(column, row)
		for _, part := range [...]int64{int64(v.Months), int64(v.Days), v.Nanoseconds / 1e6} {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(part))
		}
		return dst
	})
}

// respellTimes gives the times of day in a text column the spelling that they are stored in, so that 10:30 and
// 10:30:00.000 are one value. Other text stays.
func respellTimes(column arrow.Array, valid mask) (arrow.Array, error) {
	at := textsOf(column)
	return fillBytes(column.DataType(), column.Len(), 0, valid, func(dst []byte, row int) []byte {
		nanos, ok := parse.TimeOfDay(at(row))
		if !ok {
			return append(dst, at(row)...)
		}
		return appendClock(dst, time.Unix(0, nanos))
	})
}

// SpellTime returns a time of day in microseconds as it is stored.
func SpellTime(micros int64) string { return string(appendClock(nil, time.UnixMicro(micros))) }

// appendClock appends a time on 1970-01-01. One outside that day, which Arrow forbids, keeps its date and so loses
// nothing.
func appendClock(dst []byte, t time.Time) []byte {
	start := len(dst)
	dst = batch.AppendTimestamp(dst, t, false)
	return append(dst[:start], bytes.TrimPrefix(dst[start:], []byte("1970-01-01T"))...)
}
