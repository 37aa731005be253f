package expr

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/syntax"
)

func midnightOf(day int64) time.Time      { return time.Unix(day*value.SecondsPerDay, 0).UTC() }
func timeOfMicros(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// microsOf fails for a time that a timestamp cannot hold.
func microsOf(t time.Time) (int64, string) {
	return t.UnixMicro(), unless(time.UnixMicro(t.UnixMicro()).Equal(t), "overflows timestamp")
}

// zone returns the zone in which timestamps have dates and hours, or nil for UTC.
func (c *checker) zone() *time.Location {
	if c.Cast.TimeZone == time.UTC {
		return nil
	}
	return c.Cast.TimeZone
}

func timeConversion(from, to arrow.DataType, zone *time.Location) kernel {
	fromDate, toDate := isDate(from), isDate(to)
	fromZone, toZone := zone != nil && value.IsZoned(from), zone != nil && value.IsZoned(to)
	if !fromDate && !toDate && zone == nil && hasNanos(from) == hasNanos(to) {
		return unchanged
	}
	tooLarge := overflow(to)
	return inMicros(from, to, func(v int64) (int64, string) {
		ok := true
		if fromDate {
			v, ok = multiplyInts(v, value.MicrosPerDay)
		}
		switch {
		case !ok:
			return 0, tooLarge
		case fromZone:
			_, offset := time.UnixMicro(v).In(zone).Zone()
			v += int64(offset) * value.MicrosPerSecond
		case toZone:
			t := timeOfMicros(v)
			return microsOf(time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(),
				zone))
		}
		if toDate {
			v = value.FloorDiv(v, value.MicrosPerDay)
		}
		return v, ""
	})
}

// inMicros applies a function of microseconds, or of days, between types that may count nanoseconds. Those beyond a
// microsecond are kept if both types have them.
func inMicros(from, to arrow.DataType, f func(int64) (int64, string)) kernel {
	if !hasNanos(from) && !hasNanos(to) {
		return checkedUnary(f)
	}
	perMicro, toNanos, tooLarge := value.TicksPerMicro(from), hasNanos(to), overflow(to)
	return checkedUnary(func(ticks int64) (int64, string) {
		micros := value.FloorDiv(ticks, perMicro)
		result, failure := f(micros)
		if failure != "" || !toNanos {
			return result, failure
		}
		nanos, fits := value.Nanos(result, ticks-micros*perMicro)
		return nanos, unless(fits, tooLarge)
	})
}

func (c *checker) now() *node { return c.literal(value.Timestamp, c.Now.UnixMicro()) }

// fromEpoch makes a function that reads an integer as so many units, of a length in microseconds, since 1970.
func fromEpoch(name string, unit int64) function {
	return function{name, 1, 1, func(c *checker, args []*node) *node {
		return c.applyMonotonic(name, value.Timestamp, checkedUnary(func(count int64) (int64, string) {
			micros, ok := multiplyInts(count, unit)
			return micros, unless(ok, "overflows timestamp")
		}), c.convert(c.integer(args[0]), bigintType))
	}}
}

// date returns the day of a date, a timestamp or a text.
func (c *checker) date(n *node) *node {
	if !isText(n.typ) {
		n = c.moment(n)
	}
	return c.convert(n, dateType)
}

// wallClock returns a date or timestamp as the time that a clock in the zone shows.
func (c *checker) wallClock(n *node) *node { return c.convert(c.moment(n), value.TimestampNTZ) }

// datePart and timePart make the functions that return one number of a date or timestamp.
func datePart(name string, part func(time.Time) int) function {
	return function{name, 1, 1, func(c *checker, args []*node) *node {
		k := unary(func(day int64) int64 { return int64(part(midnightOf(day))) })
		return c.add(&node{op: name, typ: intType, args: []*node{c.date(args[0])}, kernel: k,
			monotonic: name == "year"})
	}}
}

func timePart(name string, part func(time.Time) int) function {
	return function{name, 1, 1, func(c *checker, args []*node) *node {
		k := unary(func(micros int64) int64 { return int64(part(timeOfMicros(micros))) })
		return c.apply(name, intType, k, c.wallClock(args[0]))
	}}
}

func (c *checker) dateArithmetic(op string, a, b *node) *node {
	switch {
	case op == "+" && isDate(b.typ) && isInteger(a.typ):
		return c.addDays("date_add", b, a)
	case op == "+" && isDate(a.typ):
		return c.addDays("date_add", a, b)
	case op == "-" && isDate(a.typ) && (isInteger(b.typ) || isUnknown(b.typ)):
		return c.addDays("date_sub", a, b)
	case op == "-" && isDate(c.adapt(a, b.typ).typ) && isDate(c.adapt(b, a.typ).typ):
		return c.daysBetween(a, b)
	}
	c.fail(c.at, "%s does not apply to %s and %s; a time takes an interval, as in now() - interval 7 days",
		op, cast.TypeName(a.typ), cast.TypeName(b.typ))
	return nil
}

func (c *checker) addDays(op string, day, count *node) *node {
	sign := int64(1 - 2*bit(op == "date_sub"))
	return c.applyMonotonic(op, dateType, checkedBinary(func(day, count int64) (int64, string) {
		return day + sign*count, unless(fitsInteger(day+sign*count, 32), "overflows date")
	}), c.date(day), c.convert(c.integer(count), intType))
}

func (c *checker) daysBetween(end, start *node) *node {
	return c.applyMonotonic("datediff", bigintType, binary(func(a, b int64) int64 { return a - b }), c.date(end),
		c.date(start))
}

// addInterval moves by calendar days and months, and by elapsed hours, minutes and seconds.
func (c *checker) addInterval(n *node, interval *syntax.Node, subtract bool) *node {
	units := map[string]struct{ months, days, seconds int64 }{
		"year": {months: 12}, "month": {months: 1}, "week": {days: 7}, "day": {days: 1},
		"hour": {seconds: 3600}, "minute": {seconds: 60}, "second": {seconds: 1},
	}
	unit, ok := units[interval.Text]
	count, err := strconv.ParseInt(interval.Args[0].Text, 10, 32)
	if !ok || err != nil {
		c.fail(interval.Span, "expected a whole number of years, months, weeks, days, hours, minutes or seconds")
	}
	if subtract {
		count = -count
	}
	n = c.moment(n)
	t, moving := n.typ, value.TimestampOf(false, hasNanos(n.typ))
	if unit.seconds != 0 {
		if isDate(t) {
			t = value.Timestamp
		}
		moving = t
	}
	move := inMicros(moving, moving, func(micros int64) (int64, string) {
		moved := addMonths(timeOfMicros(micros), count*unit.months)
		return microsOf(time.Unix(moved.Unix()+count*(unit.days*value.SecondsPerDay+unit.seconds),
			int64(moved.Nanosecond())))
	})
	// Months are not monotonic: noon on 30 January and dawn on 31 January both move to the last day of February.
	return c.convert(c.add(&node{op: OpInterval, typ: moving, kernel: move, monotonic: unit.months == 0,
		args: []*node{c.convert(n, moving), c.literal(textType, strconv.FormatInt(count, 10)+" "+interval.Text)}}), t)
}

// duration is an interval that stands alone.
func (c *checker) duration(interval *syntax.Node) *node {
	micros, finer, err := parse.Duration(interval.Args[0].Text + " " + interval.Text)
	if err != nil || finer {
		c.fail(c.at, "this interval can only be added to, or taken from, a date or timestamp")
	}
	return c.literal(bigintType, micros).withLogical(arrow.FixedWidthTypes.Duration_us)
}

// addMonths keeps to the last day of a month that is too short.
func addMonths(t time.Time, months int64) time.Time {
	moved := t.AddDate(0, int(months), 0)
	if moved.Day() != t.Day() {
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

// truncate is date_trunc, which gives a timestamp even for a date.
func (c *checker) truncate(unitArg, n *node) *node {
	known := []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"}
	unit := strings.ToLower(c.constantText(unitArg))
	synonyms := map[string]string{"yyyy": "year", "yy": "year", "mm": "month", "mon": "month", "dd": "day"}
	unit = cmp.Or(synonyms[unit], unit)
	if names.Find(known, unit) < 0 {
		c.fail(unitArg.at, "no such unit; %s", names.Hint(known, unit))
	}
	months := map[string]time.Month{"year": 12, "quarter": 3, "month": 1}[unit]
	length := map[string]time.Duration{ // the zero time, from which Truncate counts, is a Monday
		"week": 7 * 24 * time.Hour, "day": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute,
		"second": time.Second, "millisecond": time.Millisecond,
	}[unit]
	n = c.moment(n)
	truncated := c.applyMonotonic("date_trunc", value.TimestampNTZ, checkedUnary(func(micros int64) (int64, string) {
		t := timeOfMicros(micros)
		if months == 0 {
			return microsOf(t.Truncate(length))
		}
		return microsOf(time.Date(t.Year(), t.Month()-(t.Month()-1)%months, 1, 0, 0, 0, 0, time.UTC))
	}), c.wallClock(n), c.literal(textType, unit))
	if value.IsZoned(n.typ) || isDate(n.typ) {
		return c.convert(truncated, value.Timestamp)
	}
	return truncated
}
