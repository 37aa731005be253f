package value

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// MaxDigits is the most digits that a stored decimal has.
const MaxDigits = 38

// The units of dates and timestamps.
const (
	SecondsPerDay   = 24 * 60 * 60
	MicrosPerSecond = 1_000_000
	MicrosPerDay    = SecondsPerDay * MicrosPerSecond
)

// The stored types of an instant, and of a time without a zone.
var (
	Timestamp    arrow.DataType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	TimestampNTZ arrow.DataType = &arrow.TimestampType{Unit: arrow.Microsecond}
)

// The same in nanoseconds. Only a table that has such a column already stores them; a Value of one counts nanoseconds.
var (
	TimestampNanos    arrow.DataType = &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}
	TimestampNanosNTZ arrow.DataType = &arrow.TimestampType{Unit: arrow.Nanosecond}
)

// IsZoned reports whether a type is a timestamp with a zone.
func IsZoned(dataType arrow.DataType) bool {
	timestamp, ok := dataType.(*arrow.TimestampType)
	return ok && timestamp.TimeZone != ""
}

// TicksPerMicro returns 1000 for a timestamp in nanoseconds, and 1 for any other type.
func TicksPerMicro(dataType arrow.DataType) int64 {
	if timestamp, ok := dataType.(*arrow.TimestampType); ok && timestamp.Unit == arrow.Nanosecond {
		return 1000
	}
	return 1
}

// TimestampOf returns one of the four stored types of timestamp.
func TimestampOf(zoned, nanos bool) arrow.DataType {
	switch {
	case zoned && nanos:
		return TimestampNanos
	case nanos:
		return TimestampNanosNTZ
	case zoned:
		return Timestamp
	}
	return TimestampNTZ
}

// TimeOf returns a value of a stored type of timestamp as a time in UTC.
func TimeOf(ticks int64, timestamp arrow.DataType) time.Time {
	if TicksPerMicro(timestamp) > 1 {
		return time.Unix(0, ticks).UTC()
	}
	return time.UnixMicro(ticks).UTC()
}

// Nanos returns so many microseconds and up to 999 nanoseconds more as nanoseconds, and whether they fit.
func Nanos(micros, more int64) (int64, bool) {
	nanos := micros*1000 + more
	return nanos, FloorDiv(nanos, 1000) == micros
}
