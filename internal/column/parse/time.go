package parse

import (
	"errors"
	"math"
	"math/bits"

	"mergeinsert/internal/column/value"
)

var (
	// ErrTimeOfDay is the reason for a timestamp that is not at midnight, where a date is wanted.
	ErrTimeOfDay = errors.New("has a time of day, which a date cannot hold")
	errNotMoment = errors.New("is not a date or time, such as 2024-01-31 or 2024-01-31 12:00:00")
)

// Moment is a date as it was written, perhaps with a time of day and an offset.
type Moment struct {
	Days               int64 // since 1970-01-01
	Nanos              int64 // since midnight
	Offset             int64 // seconds east of UTC
	HasTime, HasOffset bool
	Finer              bool // there were digits beyond the nanoseconds
}

// DateTime reads a date or a timestamp.
func DateTime(text, order string) (Moment, error) {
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

// Date reads a date, or a timestamp at midnight, as days since 1970-01-01.
func Date(text, order string) (int32, error) {
	m, err := DateTime(text, order)
	switch {
	case err != nil:
		return 0, err
	case m.Nanos != 0 || m.Offset != 0 || m.Finer:
		return 0, ErrTimeOfDay
	case m.Days != int64(int32(m.Days)):
		return 0, ErrNoFit
	}
	return int32(m.Days), nil
}

// Micros returns the microseconds since 1970, less the offset, and whether they fit.
func (m *Moment) Micros() (int64, bool) {
	seconds, rest := m.Days*value.SecondsPerDay+m.Nanos/1e9-m.Offset, m.Nanos%1e9/1000
	if seconds >= 0 {
		hi, lo := bits.Mul64(uint64(seconds), value.MicrosPerSecond)
		return int64(lo) + rest, hi == 0 && lo <= math.MaxInt64-uint64(rest)
	}
	hi, lo := bits.Mul64(uint64(-seconds), value.MicrosPerSecond)
	return rest - int64(lo), hi == 0 && lo-uint64(rest) <= 1<<63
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
		pm := !am && (s.skipWord("pm") || s.skipWord("p.m."))
		if am || pm {
			if hour > 12 || parts == 0 {
				return false
			}
			hour, parts = hour%12, 2
			if pm {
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
	minute, length = s.digits(2)
	if length == 0 && !colons {
		return hour, 0, 0, 1
	}
	if length != 2 || minute > 59 {
		return 0, 0, 0, 0
	}
	if colons && !s.skip(':') {
		return hour, minute, 0, 2
	}
	second, length = s.digits(2)
	if length == 0 && !colons {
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
		m.Finer, s.text = m.Finer || s.text[0] != '0', s.text[1:]
	}
	return length > 0
}

func (s *scanner) offset(m *Moment) bool {
	s.skipSpaces()
	if s.text == "" {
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
	m.Offset = hour*3600 + minute*60 + second
	if negative {
		m.Offset = -m.Offset
	}
	return parts > 0 && hour <= 18
}

// Offset reads a fixed zone, such as +02:00 or UTC-5, as seconds east of UTC.
func Offset(text string) (seconds int, ok bool) {
	s, m := scanner{text: text}, Moment{}
	ok = s.offset(&m) && m.HasOffset && s.text == ""
	return int(m.Offset), ok
}

// TimeOfDay reads a time such as 10:30 or 1:05:00.25 PM as nanoseconds since midnight.
func TimeOfDay(text string) (nanos int64, ok bool) {
	s, m := scanner{text: trim(text)}, Moment{}
	ok = s.timeOfDay(&m) && s.text == "" && !m.Finer
	return m.Nanos, ok
}
