package cast

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

var (
	errNanoseconds = errors.New("is finer than a microsecond; pass --truncate-timestamps to drop the rest")
	errCount       = errors.New("is a number; if it counts from 1970, convert it with --derive and " +
		"timestamp_seconds, timestamp_millis or timestamp_micros")
	errOffset = errors.New("has an offset, which a column without a zone cannot hold; " +
		"name its zone with --time-zone")
)

func ticksPerSecond(dataType arrow.DataType) int64 {
	if dataType.ID() == arrow.DATE64 {
		return 1000
	}
	if withUnit, ok := dataType.(arrow.TemporalWithUnit); ok {
		return int64(time.Second / withUnit.TimeUnit().Multiplier())
	}
	return 1
}

func scaleUp(v, factor int64) (int64, error) {
	if v > math.MaxInt64/factor || v < math.MinInt64/factor {
		return 0, parse.ErrNoFit
	}
	return v * factor, nil
}

// microsOf reads dates, timestamps and durations as microseconds.
func (o Options) microsOf(column arrow.Array) func(row int) (int64, error) {
	at, perSecond := intsOf(column), ticksPerSecond(column.DataType())
	factor := value.MicrosPerSecond / perSecond
	if column.DataType().ID() == arrow.DATE32 {
		factor = value.MicrosPerDay
	}
	if factor > 0 {
		return func(row int) (int64, error) { return scaleUp(at(row), factor) }
	}
	return func(row int) (int64, error) {
		if at(row)%1000 != 0 && !o.TruncateTimestamps {
			return 0, errNanoseconds
		}
		return value.FloorDiv(at(row), 1000), nil
	}
}

func (o Options) fromTemporal(column arrow.Array, to arrow.DataType, valid mask) (arrow.Array, error) {
	if value.TicksPerMicro(to) > 1 {
		return o.toNanos(column, to, valid)
	}
	at, fromZoned, toZoned := o.microsOf(column), value.IsZoned(column.DataType()), value.IsZoned(to)
	if o.TimeZone == nil && to.ID() != arrow.DATE32 {
		return fill(column, to, valid, at)
	}
	return fillInts(column, to, valid, func(row int) (int64, error) {
		micros, err := at(row)
		switch {
		case err != nil:
			return 0, err
		case toZoned && !fromZoned:
			return instantOf(micros, o.TimeZone)
		case fromZoned && !toZoned:
			micros, err = wallClockOf(micros, o.TimeZone)
			if err != nil {
				return 0, err
			}
		}
		if to.ID() != arrow.DATE32 {
			return micros, nil
		}
		if micros%value.MicrosPerDay != 0 {
			return 0, parse.ErrTimeOfDay
		}
		return micros / value.MicrosPerDay, nil
	})
}

// toNanos converts the whole microseconds, and then adds what there was beyond them.
func (o Options) toNanos(column arrow.Array, to arrow.DataType, valid mask) (arrow.Array, error) {
	o.TruncateTimestamps = true
	whole, err := o.fromTemporal(column, value.TimestampOf(value.IsZoned(to), false), valid)
	if err != nil {
		return nil, err
	}
	microsAt, ticksAt, perMicro := intsOf(whole), intsOf(column), value.TicksPerMicro(column.DataType())
	return fill(column, to, valid, func(row int) (int64, error) {
		return nanosOf(microsAt(row), (ticksAt(row)%perMicro+perMicro)%perMicro)
	})
}

func nanosOf(micros, more int64) (int64, error) {
	if nanos, fits := value.Nanos(micros, more); fits {
		return nanos, nil
	}
	return 0, parse.ErrNoFit
}

// parseNanos is ParseTimestamp for a column of nanoseconds.
func (o Options) parseNanos(text string, zoned bool) (int64, error) {
	m, _ := parse.DateTime(text, o.DateOrder) // ParseTimestamp words the error
	if m.Finer && !o.TruncateTimestamps {
		return 0, errors.New("is finer than a nanosecond; pass --truncate-timestamps to drop the rest")
	}
	o.TruncateTimestamps = true
	micros, err := ParseTimestamp(text, zoned, o)
	if err != nil {
		return 0, err
	}
	return nanosOf(micros, m.Nanos%1000)
}

func offsetAt(micros int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(micros).In(zone).Zone()
	return int64(seconds) * value.MicrosPerSecond
}

// instantOf returns the instant at which the clocks of a zone show a time, if there is just one.
func instantOf(wallClock int64, zone *time.Location) (int64, error) {
	if zone == nil || zone == time.UTC {
		return wallClock, nil
	}
	if wallClock < math.MinInt64+2*value.MicrosPerDay || wallClock > math.MaxInt64-2*value.MicrosPerDay {
		return 0, parse.ErrNoFit
	}
	before, after := offsetAt(wallClock-value.MicrosPerDay, zone), offsetAt(wallClock+value.MicrosPerDay, zone)
	beforeHolds := offsetAt(wallClock-before, zone) == before
	afterHolds := before != after && offsetAt(wallClock-after, zone) == after
	switch {
	case beforeHolds && afterHolds:
		return 0, fmt.Errorf("occurs twice in %s, as the clocks go back; "+
			"give it an offset, or a fixed one to --time-zone", zone)
	case beforeHolds:
		return wallClock - before, nil
	case afterHolds:
		return wallClock - after, nil
	}
	return 0, fmt.Errorf("does not occur in %s, as the clocks go forward; check --time-zone", zone)
}

// wallClockOf returns what the clocks of a zone show at an instant, if they show it at no other.
func wallClockOf(instant int64, zone *time.Location) (int64, error) {
	if zone == nil {
		return instant, nil
	}
	wallClock := instant + offsetAt(instant, zone)
	_, err := instantOf(wallClock, zone)
	return wallClock, err
}

// ParseTimestamp reads a timestamp or a date as the microseconds that a column, zoned or not, stores.
func ParseTimestamp(text string, zoned bool, options Options) (int64, error) {
	m, err := parse.DateTime(text, options.DateOrder)
	if err != nil {
		if len(text) > len("20240131") && strings.Trim(text, "0123456789") == "" {
			err = errCount
		}
		return 0, err
	}
	if (m.Nanos%1000 != 0 || m.Finer) && !options.TruncateTimestamps {
		return 0, errNanoseconds
	}
	micros, ok := m.Micros()
	switch {
	case !ok:
		return 0, parse.ErrNoFit
	case zoned == m.HasOffset:
		return micros, nil
	case zoned:
		return instantOf(micros, options.TimeZone)
	case m.Offset != 0 && options.TimeZone == nil:
		return 0, errOffset
	}
	return wallClockOf(micros, options.TimeZone)
}
