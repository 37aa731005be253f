package value

import "github.com/apache/arrow-go/v18/arrow"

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
