package cast

import (
	"errors"
	"math"
	"math/bits"
	"strings"
)

var (
	errNotMoment = errors.New("is not a date or time, such as 2024-01-31 or 2024-01-31 12:00:00")
	errCount     = errors.New("is a number; if it counts from 1970, convert it with --derive and timestamp_seconds, timestamp_millis or timestamp_micros")
	errOffset    = errors.New("has an offset, which a column without a zone cannot hold; name its zone with --time-zone")
)

// Moment is a date as it was written, perhaps with a time of day and an offset.
type Moment struct {
	Days               int64 // since 1970-01-01
	Nanos              int64 // since midnight
	Offset             int64 // seconds east of UTC
	HasTime, HasOffset bool

	finer bool // there were digits beyond the nanoseconds
}

// ParseMoment reads a date or a timestamp.
func ParseMoment(text, order string) (Moment, error) {
	s := scanner{text: trim(text)}
	days, err := s.date(order)
	m := Moment{Days: days}
	if s.text == "" || err != nil && !errors.Is(err, ErrAmbiguousDate) {
		return m, err
	}
	if !s.timeSeparator() || !s.timeOfDay(&m) || !s.offset(&m) || s.text != "" {
		return m, errNotMoment
	}
	return m, err
}

// ParseDate reads a date, or a timestamp at midnight, as days since 1970-01-01.
func ParseDate(text, order string) (int32, error) {
	m, err := ParseMoment(text, order)
	switch {
	case err != nil:
		return 0, err
	case m.Nanos != 0 || m.Offset != 0 || m.finer:
		return 0, errTimeOfDay
	case m.Days != int64(int32(m.Days)):
		return 0, errNoFit
	}
	return int32(m.Days), nil
}

// ParseTimestamp reads a timestamp or a date as the microseconds that a column, zoned or not, stores.
func ParseTimestamp(text string, zoned bool, options Options) (int64, error) {
	m, err := ParseMoment(text, options.DateOrder)
	if err != nil {
		if len(text) > len("20240131") && strings.Trim(text, "0123456789") == "" {
			err = errCount
		}
		return 0, err
	}
	if (m.Nanos%1000 != 0 || m.finer) && !options.TruncateTimestamps {
		return 0, errNanoseconds
	}
	micros, ok := m.micros()
	switch {
	case !ok:
		return 0, errNoFit
	case zoned == m.HasOffset:
		return micros, nil
	case zoned:
		return instantOf(micros, options.TimeZone)
	case m.Offset != 0 && options.TimeZone == nil:
		return 0, errOffset
	}
	return wallClockOf(micros, options.TimeZone)
}

func (m *Moment) micros() (int64, bool) {
	seconds, rest := m.Days*secondsPerDay+m.Nanos/1e9-m.Offset, m.Nanos%1e9/1000
	if seconds >= 0 {
		hi, lo := bits.Mul64(uint64(seconds), microsPerSecond)
		return int64(lo) + rest, hi == 0 && lo <= math.MaxInt64-uint64(rest)
	}
	hi, lo := bits.Mul64(uint64(-seconds), microsPerSecond)
	return rest - int64(lo), hi == 0 && lo-uint64(rest) <= 1<<63
}

// scanner consumes text from its start.
type scanner struct{ text string }

func (s *scanner) skip(c byte) bool {
	if s.text == "" || s.text[0] != c {
		return false
	}
	s.text = s.text[1:]
	return true
}

func (s *scanner) skipSpaces() bool {
	before := len(s.text)
	if before > 0 && !isVisible(s.text[0]) {
		s.text = strings.TrimLeft(s.text, " \t\u00a0\u202f")
	}
	return len(s.text) < before
}

// digits reads up to most digits, and says how many there were.
func (s *scanner) digits(most int) (v int64, length int) {
	for ; length < most && length < len(s.text) && isDigit(s.text[length]); length++ {
		v = v*10 + int64(s.text[length]-'0')
	}
	s.text = s.text[length:]
	return v, length
}

// skipWord consumes a whole word, in any case.
func (s *scanner) skipWord(word string) bool {
	n := len(word)
	if len(s.text) < n || !strings.EqualFold(s.text[:n], word) || len(s.text) > n && isLetter(s.text[n]) {
		return false
	}
	s.text = s.text[n:]
	return true
}

func (s *scanner) timeSeparator() bool {
	if s.skip('T') || s.skip('t') {
		return true
	}
	s.skip(',')
	return s.skipSpaces()
}

func (s *scanner) timeOfDay(m *Moment) bool {
	hour, minute, second, parts := s.clock()
	if parts == 3 && (s.skip('.') || s.skip(',')) && !s.fraction(m) {
		return false
	}
	s.skipSpaces()
	if s.text != "" && s.text[0] != 'Z' {
		am := s.skipWord("am") || s.skipWord("a.m.")
		if pm := !am && (s.skipWord("pm") || s.skipWord("p.m.")); am || pm {
			if hour > 12 || parts == 0 {
				return false
			}
			if hour, parts = hour%12, 2; pm {
				hour += 12
			}
		}
	}
	m.HasTime, m.Nanos = true, m.Nanos+(hour*3600+minute*60+second)*1e9
	return parts >= 2 && hour < 24
}

// clock reads up to three parts, with colons between all or none. It returns no parts for a wrong one.
func (s *scanner) clock() (hour, minute, second int64, parts int) {
	hour, length := s.digits(2)
	if length == 0 {
		return 0, 0, 0, 0
	}
	colons := s.skip(':')
	if minute, length = s.digits(2); length == 0 && !colons {
		return hour, 0, 0, 1
	}
	if length != 2 || minute > 59 {
		return 0, 0, 0, 0
	}
	if colons && !s.skip(':') {
		return hour, minute, 0, 2
	}
	if second, length = s.digits(2); length == 0 && !colons {
		return hour, minute, 0, 2
	}
	if length != 2 || second > 59 {
		return 0, 0, 0, 0
	}
	return hour, minute, second, 3
}

func (s *scanner) fraction(m *Moment) bool {
	nanos, length := s.digits(9)
	m.Nanos = nanos * int64(exactPowersOfTen[9-length])
	for s.text != "" && isDigit(s.text[0]) {
		m.finer, s.text = m.finer || s.text[0] != '0', s.text[1:]
	}
	return length > 0
}

func (s *scanner) offset(m *Moment) bool {
	if s.skipSpaces(); s.text == "" {
		return true
	}
	m.HasOffset = true
	if s.skip('Z') || s.skip('z') {
		return true
	}
	if (s.skipWord("UTC") || s.skipWord("GMT")) && s.text == "" {
		return true
	}
	negative := s.skip('-')
	if !negative && !s.skip('+') {
		return false
	}
	hour, minute, second, parts := s.clock()
	if m.Offset = hour*3600 + minute*60 + second; negative {
		m.Offset = -m.Offset
	}
	return parts > 0 && hour <= 18
}

// ParseOffset reads a fixed zone, such as +02:00 or UTC-5, as seconds east of UTC.
func ParseOffset(text string) (seconds int, ok bool) {
	s, m := scanner{text: text}, Moment{}
	ok = s.offset(&m) && m.HasOffset && s.text == ""
	return int(m.Offset), ok
}
