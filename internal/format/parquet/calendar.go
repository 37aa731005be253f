package parquet

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet/mem"
)

// Parquet counts days in the Gregorian calendar, however far back. Spark 2, and later versions in their LEGACY mode,
// used a hybrid calendar that is Julian before 15 October 1582, and they say so in the footer. Such values are rebased
// as they are read, so that they keep the date and time that Spark shows.

const (
	sparkKeyPrefix  = "org.apache.spark."
	sparkVersionKey = sparkKeyPrefix + "version"
	// From these versions on, Spark writes dates and INT64 timestamps, and INT96 ones, in the Gregorian calendar.
	gregorianSince, gregorianInt96Since = "3.0.0", "3.1.0"

	firstGregorianDay = -141427 // 1582-10-15
	// Java's old time zones know no offset from before 1900, and use today's instead.
	firstZonedSecond = -2208988800
	secondsInDay     = 86_400
)

// hybridCalendar is how one file counts old dates and times.
type hybridCalendar struct {
	zone func() (*time.Location, error)
}

// markHybridLeaves follows Spark's own reading of a footer, down to comparing versions as text.
func (f *File) markHybridLeaves() {
	version, bySpark := f.metadata[sparkVersionKey]
	if !bySpark {
		return
	}
	zone := string(f.metadata[sparkKeyPrefix+"timeZone"])
	calendar := &hybridCalendar{sync.OnceValues(func() (*time.Location, error) { return javaZone(zone) })}
	for _, leaf := range f.leaves {
		since, marker := gregorianSince, "legacyDateTime"
		if leaf.physical == format.Int96 {
			since, marker = gregorianInt96Since, "legacyINT96"
		}
		_, marked := f.metadata[sparkKeyPrefix+marker]
		if dependsOnCalendar(leaf.dataType) && (marked || string(version) < since) {
			leaf.hybrid = calendar
		}
	}
}

// dependsOnCalendar reports whether Spark has ever written a type in the hybrid calendar.
func dependsOnCalendar(dataType arrow.DataType) bool {
	switch dataType := dataType.(type) {
	case *arrow.Date32Type:
		return true
	case *arrow.TimestampType:
		return dataType.TimeZone != "" && dataType.Unit != arrow.Nanosecond
	}
	return false
}

// javaZone takes a zone's name, or an offset such as +02:00 or GMT+02:00. No name is UTC.
func javaZone(name string) (*time.Location, error) {
	if at, err := time.Parse("Z07:00", strings.TrimLeft(name, "GMTUC")); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset), nil
	}
	return time.LoadLocation(name)
}

// isModern reports whether a stored bound of a hybrid leaf, and every later value, is the same in both calendars.
func (l *leafColumn) isModern(bound []byte) bool {
	if bound == nil {
		return false
	}
	if timestamp, ok := l.dataType.(*arrow.TimestampType); ok {
		// Rebasing may move an earlier time forwards, by less than two days.
		return littleEndianInt(bound)/unitsInSecond(timestamp) >= firstZonedSecond+2*secondsInDay
	}
	return littleEndianInt(bound) >= firstGregorianDay
}

func unitsInSecond(timestamp *arrow.TimestampType) int64 {
	return int64(time.Second / timestamp.Unit.Multiplier())
}

// needsRebasing reports whether a chunk may hold values that would change their meaning in a file of ours.
func (c *chunkMeta) needsRebasing() bool {
	if c.leaf.hybrid == nil {
		return false
	}
	least, _ := c.leaf.trusted(c.stats)
	return least == nil
}

// rebase turns dates or timestamps, laid out as Arrow's, into those of the Gregorian calendar.
func (h *hybridCalendar) rebase(data []byte, dataType arrow.DataType) *badValue {
	timestamp, ok := dataType.(*arrow.TimestampType)
	if !ok {
		days := mem.ViewAs[int32](data)
		for i, day := range days {
			days[i] = int32(rebaseDay(int64(day)))
		}
		return nil
	}
	times, units := mem.ViewAs[int64](data), unitsInSecond(timestamp)
	for i, stored := range times {
		if stored >= firstZonedSecond*units {
			continue
		}
		zone, err := h.zone()
		if err != nil {
			return &badValue{i, fmt.Sprintf("a time before 1900 depends on the zone in which Spark wrote it: %v", err)}
		}
		second := value.FloorDiv(stored, units)
		times[i] += (rebaseSecond(second, zone) - second) * units
	}
	return nil
}

// rebaseDay returns the Gregorian day with the year, month and day that a day has in the hybrid calendar.
func rebaseDay(day int64) int64 {
	if day >= firstGregorianDay {
		return day
	}
	// Years that start in March end with their leap day. Julian 0000-03-01 is 719,470 days before 1970.
	const daysInFourYears = 1461
	quarters := 4*(day+719_470) + 3
	year := value.FloorDiv(quarters, daysInFourYears)
	dayOfYear := (quarters - year*daysInFourYears) / 4
	return time.Date(int(year), time.March, 1+int(dayOfYear), 0, 0, 0, 0, time.UTC).Unix() / secondsInDay
}

// rebaseSecond returns the moment at which a zone's clocks showed what Java's old calendar makes of a second.
func rebaseSecond(second int64, zone *time.Location) int64 {
	_, winter := time.Date(2025, time.January, 1, 0, 0, 0, 0, zone).Zone()
	_, summer := time.Date(2025, time.July, 1, 0, 0, 0, 0, zone).Zone()
	local := second + int64(min(winter, summer))
	day := value.FloorDiv(local, secondsInDay)
	return time.Date(1970, time.January, 1+int(rebaseDay(day)), 0, 0, int(local-day*secondsInDay), 0, zone).Unix()
}
