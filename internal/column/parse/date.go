package parse

import (
	"errors"
	"time"

	"mergeinsert/internal/column/value"
)

// ErrAmbiguousDate is the reason for a date such as 01/02/2024.
var ErrAmbiguousDate = errors.New("can be read in two ways; say which with --date-order dmy or mdy")

var (
	errNoSuchDate = errors.New("is not a day of the calendar")
	errOtherOrder = errors.New("is not a date in this --date-order")
)

// OrderOf returns the only date order in which text is a date or a timestamp, or else nothing.
func OrderOf(text string) string {
	_, dayFirst := DateTime(text, "dmy")
	_, monthFirst := DateTime(text, "mdy")
	switch {
	case dayFirst == nil && monthFirst != nil:
		return "dmy"
	case monthFirst == nil && dayFirst != nil:
		return "mdy"
	}
	return ""
}

// datePart is a number, or the name of a month.
type datePart struct {
	value  int64
	digits int // zero for a name
}

func (s *scanner) date(order string) (int64, error) {
	if t := s.text; len(t) >= 10 && t[4] == '-' && t[7] == '-' && (len(t) == 10 || !isDigit(t[10])) {
		century, year, month, day := pair(t), pair(t[2:]), pair(t[5:]), pair(t[8:])
		if century|year|month|day >= 0 {
			s.text = t[10:]
			return daysOf(century*100+year, month, day)
		}
	}
	s.skipWeekday()
	negative := s.skip('-')
	signed := negative || s.skip('+')
	a, ok := s.datePart()
	if ok && a.digits == 8 && !signed {
		return daysOf(a.value/1e4, a.value/100%100, a.value%100)
	}
	separator := s.dateSeparator()
	b, okB := s.datePart()
	second := s.dateSeparator()
	c, okC := s.datePart()
	named := a.digits == 0 || b.digits == 0
	if !ok || !okB || !okC || b.digits > 2 || c.digits == 0 || !named && (separator != second || separator == 0) {
		return 0, errNotMoment
	}
	if (a.digits == 4 || a.digits > 4 && signed) && c.digits <= 2 {
		if negative {
			a.value = -a.value
		}
		return daysOf(a.value, b.value, c.value)
	}
	if signed || a.digits > 2 || a.digits == 0 && b.digits == 0 || c.digits != 2 && c.digits != 4 {
		return 0, errNotMoment
	}
	return yearLast(a, b, c, separator, order)
}

// pair reads two digits, or returns -1.
func pair(text string) int64 {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return -1
	}
	return int64(text[0]-'0')*10 + int64(text[1]-'0')
}

// yearLast reads a date that ends in its year. A year of two digits might be the day, so it needs an order; as in
// POSIX, it is from 1969 to 2068.
func yearLast(a, b, c datePart, separator byte, order string) (int64, error) {
	year := c.value
	if c.digits == 2 {
		year = 1969 + (year+31)%100
	}
	dayFirst, errDayFirst := daysOf(year, b.value, a.value)
	monthFirst, errMonthFirst := daysOf(year, a.value, b.value)
	switch {
	case errDayFirst != nil && errMonthFirst != nil:
		return 0, errNoSuchDate
	case c.digits == 2 && order == "" && a.digits != 0:
		return 0, ErrAmbiguousDate
	case a.digits == 0:
		return monthFirst, errMonthFirst
	case b.digits == 0:
		return dayFirst, errDayFirst
	case order == "dmy" && errDayFirst != nil, order == "mdy" && errMonthFirst != nil:
		return 0, errOtherOrder
	case order == "mdy", errDayFirst != nil:
		return monthFirst, nil
	case order == "dmy", errMonthFirst != nil, a.value == b.value, separator == '.': // points go with the day first
		return dayFirst, nil
	}
	return 0, ErrAmbiguousDate
}

func (s *scanner) skipWeekday() {
	for day := time.Sunday; day <= time.Saturday && s.text != "" && isLetter(s.text[0]); day++ {
		if name := day.String(); s.skipWord(name) || s.skipWord(name[:3]) {
			s.dateSeparator()
			return
		}
	}
}

func (s *scanner) datePart() (datePart, bool) {
	if v, length := s.digits(9); length > 0 {
		mayBeOrdinal := length <= 2 && s.text != "" && isLetter(s.text[0])
		_ = mayBeOrdinal && (s.skipWord("st") || s.skipWord("nd") || s.skipWord("rd") || s.skipWord("th"))
		return datePart{v, length}, true
	}
	for month := time.January; month <= time.December; month++ {
		name := month.String()
		if s.skipWord(name) || s.skipWord(name[:3]) || month == time.September && s.skipWord("Sept") {
			return datePart{value: int64(month)}, true
		}
	}
	return datePart{}, false
}

// dateSeparator consumes a mark and spaces, and returns the first of them, or zero.
func (s *scanner) dateSeparator() byte {
	var separator byte
	for _, c := range [...]byte{'-', '/', '.', ','} {
		if s.skip(c) {
			separator = c
			break
		}
	}
	if s.skipSpaces() && separator == 0 {
		return ' '
	}
	return separator
}

var daysInMonth = [...]int64{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// daysOf counts the days from 1970-01-01 in the proleptic Gregorian calendar.
func daysOf(year, month, day int64) (int64, error) {
	if month < 1 || month > 12 || day < 1 || day > daysInMonth[month-1] ||
		month == 2 && day == 29 && (year%4 != 0 || year%100 == 0 && year%400 != 0) {
		return 0, errNoSuchDate
	}
	// Years that start in March end with their leap day.
	month -= 3
	if month < 0 {
		year, month = year-1, month+12
	}
	const daysPerEra, daysBefore1970 = 146097, 719468
	era := value.FloorDiv(year, 400)
	year -= era * 400
	return era*daysPerEra + year*365 + year/4 - year/100 + (153*month+2)/5 + day - 1 - daysBefore1970, nil
}
