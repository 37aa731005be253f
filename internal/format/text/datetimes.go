package text

import (
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
)

// datetimes is what the dates and times of a column look like.
type datetimes struct {
	count                            int64
	hasTime, hasOffset               bool
	provesDayFirst, provesMonthFirst bool
}

func isISO(value string) bool { return len(value) >= 10 && value[4] == '-' && value[7] == '-' }

// add reports whether a value is a date or a time. order is that of --date-order.
func (m *datetimes) add(value, order string) bool {
	const days1900, days2200 = -25567, 84006
	parsed, err := parse.DateTime(value, order)
	switch {
	case errors.Is(err, parse.ErrAmbiguousDate):
		// With a short year, 1.2.10 is rather a version and 10-11-12 a code.
		date, _, _ := strings.Cut(value, " ")
		hasShortYear := len(date)-strings.LastIndexAny(date, ".-") == 3
		if hasShortYear && !strings.ContainsAny(date, "/abcdefghijklmnopqrstuvwxyz") {
			return false
		}
	case err != nil:
		return false
	case isISO(value):
	case parsed.Days < days1900 || parsed.Days > days2200:
		return false
	default:
		m.addProof(value)
	}
	m.count++
	m.hasTime, m.hasOffset = m.hasTime || parsed.HasTime, m.hasOffset || parsed.HasOffset
	return true
}

// addUsual adds the first texts that are in the usual form of ISO 8601, and returns how many they are.
func (m *datetimes) addUsual(texts parse.Texts) (n int) {
	for ; n < texts.Len(); n++ {
		parsed, ok := parse.UsualMoment(texts.At(n))
		if !ok {
			break
		}
		m.hasTime, m.hasOffset = m.hasTime || parsed.HasTime, m.hasOffset || parsed.HasOffset
	}
	m.count += int64(n)
	return n
}

// addProof notes the order that a date with a long year shows.
func (m *datetimes) addProof(value string) {
	switch parse.OrderOf(value) {
	case "dmy":
		m.provesDayFirst = true
	case "mdy":
		m.provesMonthFirst = true
	}
}

func (m *datetimes) merge(other *datetimes) {
	m.count += other.count
	m.hasTime, m.hasOffset = m.hasTime || other.hasTime, m.hasOffset || other.hasOffset
	m.provesDayFirst = m.provesDayFirst || other.provesDayFirst
	m.provesMonthFirst = m.provesMonthFirst || other.provesMonthFirst
}

// provenOrder returns the order that the dates show, or "".
func (m *datetimes) provenOrder() string {
	switch {
	case m.provesDayFirst == m.provesMonthFirst:
		return ""
	case m.provesDayFirst:
		return "dmy"
	}
	return "mdy"
}

func (m *datetimes) dataType(options cast.Options) arrow.DataType {
	switch {
	case m.hasOffset || m.hasTime && options.TimeZone != nil:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	case m.hasTime:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	}
	return arrow.FixedWidthTypes.Date32
}
