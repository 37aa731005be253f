package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/syntax"
)

// patternPart is a part of a pattern such as yyyy-MM-dd: a run of one letter, or else plain text.
type patternPart struct{ letters, text string }

// timePattern splits a pattern, and refuses the runs of letters that a function does not know.
func (c *checker) timePattern(function string, pattern *node, known func(letters string) bool) (parts []patternPart) {
	for rest := c.constantText(pattern); rest != ""; {
		run := rest[:len(rest)-len(strings.TrimLeft(rest, rest[:1]))]
		part := patternPart{text: rest[:1]}
		switch letter := rest[0] | 0x20; {
		case rest[0] == '\'' && strings.IndexByte(rest[1:], '\'') > 0:
			part.text, _, _ = strings.Cut(rest[1:], "'")
			run = rest[:len(part.text)+2]
		case known(run):
			part = patternPart{letters: run}
		case letter >= 'a' && letter <= 'z' || strings.ContainsAny(part.text, "'[]{}#"):
			c.fail(pattern.at, "%s does not support the pattern %q", function, syntax.Shorten(run))
		default:
			run = part.text
		}
		parts, rest = append(parts, part), rest[len(run):]
	}
	return parts
}

// formatTime is date_format, for the patterns that need no locale but English.
func (c *checker) formatTime(n, pattern *node) *node {
	layouts := map[string]string{
		"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2",
		"DDD": "002", "EEEE": "Monday", "EEE": "Mon", "E": "Mon", "HH": "15", "hh": "03", "h": "3", "a": "PM",
		"mm": "04", "m": "4", "ss": "05", "s": "5", "SSS": ".000", "SSSSSS": ".000000",
	}
	parts := c.timePattern("date_format", pattern, func(letters string) bool { return layouts[letters] != "" })
	return c.apply("date_format", textType, writing(func(dst []byte, micros int64) []byte {
		t := timeOfMicros(micros)
		for _, part := range parts {
			start := len(dst)
			dst = t.AppendFormat(append(dst, part.text...), layouts[part.letters])
			if strings.HasPrefix(part.letters, "S") { // Go writes a fraction only with its point
				dst = slices.Delete(dst, start, start+1)
			}
		}
		return dst
	}), c.wallClock(n), pattern)
}

// readTime returns the first argument of to_date or to_timestamp, as a timestamp if the second is a pattern for it.
func (c *checker) readTime(args []*node) *node {
	if len(args) == 1 || isTime(args[0].typ) { // as in Spark, the pattern is only for text
		return args[0]
	}
	known := strings.Fields("yyyy yy y MMMM MMM MM M dd d DDD D HH H hh h a mm m ss s XXX XX X Z")
	parts := c.timePattern("reading a time", args[1], func(letters string) bool {
		return slices.Contains(known, letters) || letters != "" && letters[0] == 'S' && len(letters) <= 9
	})
	zone := cmp.Or(c.zone(), time.UTC)
	n := &node{op: "to_timestamp", typ: value.Timestamp, args: []*node{c.stringOrNumber(args[0]), args[1]}}
	if c.zone() != nil {
		n.needs = "--time-zone"
	}
	n.kernel = checkedUnary(func(text string) (int64, string) {
		r := timeReader{text: text, year: 1970, zone: zone}
		for _, part := range parts {
			r.read(part)
		}
		t, ok := r.time()
		return t.UnixMicro(), unless(ok, "is not a time in this pattern")
	})
	return c.add(n)
}

// timeReader collects the fields of a time. Month, day and dayOfYear are 0 until they are read.
type timeReader struct {
	text                        string
	year, month, day, dayOfYear int
	hour, minute, second, nanos int
	afternoon, failed           bool
	zone                        *time.Location
}

func (r *timeReader) read(part patternPart) {
	count := len(part.letters)
	switch part.letters {
	case "":
		r.word(part.text)
	case "yy":
		r.year = 2000 + r.number(2, 2, 0, 99)
	case "MMM", "MMMM":
		months := make([]string, 12)
		for i := range months {
			months[i] = time.Month(i + 1).String()
			if count == 3 {
				months[i] = months[i][:3]
			}
		}
		r.month = 1 + r.word(months...)
	case "a":
		r.afternoon = r.word("am", "pm") == 1
	default:
		r.readNumber(part.letters[0], count)
	}
}

func (r *timeReader) readNumber(letter byte, count int) {
	switch letter {
	case 'y':
		r.year = r.number(count, 4, 0, 9999)
	case 'M':
		r.month = r.number(count, 2, 1, 12)
	case 'd':
		r.day = r.number(count, 2, 1, 31)
	case 'D':
		r.dayOfYear = r.number(count, 3, 1, 366)
	case 'H':
		r.hour = r.number(count, 2, 0, 23)
	case 'h':
		r.hour = r.number(count, 2, 1, 12) % 12
	case 'm':
		r.minute = r.number(count, 2, 0, 59)
	case 's':
		r.second = r.number(count, 2, 0, 59)
	case 'S':
		before := len(r.text)
		fraction := r.number(1, count, 0, math.MaxInt32)
		r.nanos = fraction * int(math.Pow10(9-before+len(r.text)))
	default:
		r.readOffset(letter, count)
	}
}

// readOffset takes +01 or +0130 for X, +0130 for XX and Z, and +01:30 for XXX. For an X, Z stands for UTC.
func (r *timeReader) readOffset(letter byte, count int) {
	signs := []string{"+", "-", "Z"}[:2+bit(letter == 'X')]
	r.zone = time.UTC
	if sign := r.word(signs...); sign < 2 {
		minutes := 60 * r.number(2, 2, 0, 18)
		if count == 3 {
			r.word(":")
		}
		if count > 1 || letter == 'Z' || r.text != "" && r.text[0]-'0' <= 9 {
			minutes += r.number(2, 2, 0, 59)
		}
		r.zone = time.FixedZone("", 60*minutes*(1-2*sign))
	}
}

// word consumes one of some words, in any case, and returns which.
func (r *timeReader) word(words ...string) int {
	for i, word := range words {
		if len(r.text) >= len(word) && strings.EqualFold(r.text[:len(word)], word) {
			r.text = r.text[len(word):]
			return i
		}
	}
	r.failed = true
	return 0
}

func (r *timeReader) number(fewest, most, lowest, highest int) (v int) {
	n := 0
	for ; n < most && n < len(r.text) && r.text[n]-'0' <= 9; n++ {
		v = v*10 + int(r.text[n]-'0')
	}
	r.text, r.failed = r.text[n:], r.failed || n < fewest || v < lowest || v > highest
	return v
}

func (r *timeReader) time() (time.Time, bool) {
	month, hour := time.Month(max(r.month, 1)), r.hour
	if r.afternoon {
		hour = hour%12 + 12
	}
	day := time.Date(r.year, month, max(r.day, 1), 0, 0, 0, 0, time.UTC)
	exists := day.Month() == month
	if r.dayOfYear > 0 {
		day = time.Date(r.year, time.January, r.dayOfYear, 0, 0, 0, 0, time.UTC)
		exists = day.Year() == r.year && cmp.Or(r.month, int(day.Month())) == int(day.Month()) &&
			cmp.Or(r.day, day.Day()) == day.Day()
	}
	t := time.Date(r.year, day.Month(), day.Day(), hour, r.minute, r.second, r.nanos, r.zone)
	return t, exists && !r.failed && r.text == ""
}
