package parse

import (
	"errors"
	"math/big"
	"slices"
	"strings"
	"time"
)

var (
	errNotDuration = errors.New("is not a number of microseconds, nor a duration such as PT90S or 1 day 02:30:00")
	errMonths      = errors.New("counts months or years, which have no fixed length in microseconds")
)

// calendarUnit stands for a month or a year.
const calendarUnit time.Duration = 0

// Duration reads a length of time as microseconds, rounded down; finer says that this dropped something. It takes
// ISO 8601 (PT1M30S), and amounts with units and a clock, as in "1 day 02:30:00", "1h 30m" and "@ 5 mins ago",
// and SQL's INTERVAL '1 02:30' DAY TO MINUTE. A day is 24 hours.
func Duration(text string) (micros int64, finer bool, err error) {
	const longest = 200
	d := durationScanner{scanner: scanner{text: strings.ToLower(trim(text))}}
	body, negative := cutSign(d.text)
	switch {
	case len(d.text) > longest:
	case strings.HasPrefix(body, "p"):
		d.text = body[1:]
		d.iso(negative)
	case strings.HasPrefix(d.text, "interval '"):
		d.literal()
	default:
		d.words()
	}
	switch {
	case d.amounts == 0 || d.text != "" || d.malformed:
		return 0, false, errNotDuration
	case d.months:
		return 0, false, errMonths
	}
	d.nanos.Quo(&d.nanos, big.NewRat(1000, 1))
	whole := new(big.Int).Div(d.nanos.Num(), d.nanos.Denom())
	if !whole.IsInt64() {
		return 0, false, ErrNoFit
	}
	return whole.Int64(), !d.nanos.IsInt(), nil
}

type durationScanner struct {
	scanner
	nanos             big.Rat
	amounts           int
	months, malformed bool
}

func (d *durationScanner) iso(negative bool) {
	for inTime := false; d.text != "" && !d.malformed; {
		inTime = inTime || d.skip('t')
		var minus bool
		d.text, minus = cutSign(d.text)
		amount, letter := d.span("0123456789.,"), d.text[:min(len(d.text), 1)]
		d.text = d.text[len(letter):]
		if letter == "m" && !inTime {
			letter = "month"
		}
		d.add(strings.Replace(amount, ",", ".", 1), letter, minus != negative)
	}
}

// literal reads an interval as Spark writes it: one sign, and an amount for each unit from the first to the last.
func (d *durationScanner) literal() {
	units := []string{"year", "month", "day", "hour", "minute", "second"}
	value, qualifier, _ := strings.Cut(strings.TrimPrefix(d.text, "interval '"), "' ")
	firstUnit, lastUnit, isRange := strings.Cut(qualifier, " to ")
	if !isRange {
		lastUnit = firstUnit
	}
	value, negative := cutSign(value)
	amounts := strings.Split(strings.NewReplacer(" ", ":", "-", ":").Replace(value), ":")
	first, last := slices.Index(units, firstUnit), slices.Index(units, lastUnit)
	if first < 0 || len(amounts) != last-first+1 || strings.Trim(value, "0123456789 :.-") != "" {
		return
	}
	for i, amount := range amounts {
		d.add(amount, units[first+i], negative)
	}
	d.text = ""
}

// words reads amounts that each have their own sign, as pandas writes "-1 days +23:59:59" for a second back. Those
// that are joined, as in -1h30m and in a clock, share one.
func (d *durationScanner) words() {
	d.text = strings.TrimPrefix(d.text, "@ ")
	var ago, negative bool
	d.text, ago = strings.CutSuffix(d.text, " ago")
	for apart := true; d.text != "" && !d.malformed; apart = d.span(" ,") != "" {
		if apart {
			d.text, negative = cutSign(d.text)
		}
		amount := d.span("0123456789.")
		if d.skip(':') {
			d.clock(amount, negative != ago)
			return
		}
		d.skipSpaces()
		unit := d.span("abcdefghijklmnopqrstuvwxyzµμ")
		if unit == "" && d.amounts == 0 && !negative && strings.Contains(d.text, ":") { // SQL's "1 02:30:00"
			unit = "d"
		}
		d.add(amount, unit, negative != ago)
	}
}

func (d *durationScanner) clock(hours string, negative bool) {
	minutes, seconds := d.span("0123456789"), "00"
	if d.skip(':') {
		seconds = d.span("0123456789.")
	}
	wholeSeconds, _, _ := strings.Cut(seconds, ".")
	d.malformed = strings.Contains(hours, ".") || len(minutes) != 2 || minutes > "59" ||
		len(wholeSeconds) != 2 || wholeSeconds > "59"
	d.add(hours, "h", negative)
	d.add(minutes, "m", negative)
	d.add(seconds, "s", negative)
}

func (d *durationScanner) add(amount, unit string, negative bool) {
	count, isNumber := new(big.Rat).SetString(amount)
	length, isUnit := durationUnit(unit)
	if !isNumber || !isUnit {
		d.malformed = true
		return
	}
	if negative {
		length = -length
	}
	d.amounts++
	d.months = d.months || length == calendarUnit && count.Sign() != 0
	d.nanos.Add(&d.nanos, count.Mul(count, big.NewRat(int64(length), 1)))
}

func durationUnit(word string) (time.Duration, bool) {
	if len(word) > len("ms") {
		word = strings.TrimSuffix(word, "s")
	}
	switch word {
	case "y", "yr", "year", "mo", "mon", "month":
		return calendarUnit, true
	case "w", "week":
		return 7 * 24 * time.Hour, true
	case "d", "day":
		return 24 * time.Hour, true
	case "h", "hr", "hour":
		return time.Hour, true
	case "m", "min", "minute":
		return time.Minute, true
	case "s", "sec", "second":
		return time.Second, true
	case "ms", "millisecond":
		return time.Millisecond, true
	case "us", "µ", "μ", "microsecond":
		return time.Microsecond, true
	case "ns", "nanosecond":
		return time.Nanosecond, true
	}
	return 0, false
}
