package parse

import "mergeinsert/internal/column/value"

const dateBytes, clockBytes = len("2024-01-31"), len("12:00:00")

func wordOf(text string) uint64 {
	_ = text[7]
	return uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
}

// threePairs reads eight bytes such as 12:00:00, which have a separator between three numbers of two digits.
func threePairs(word uint64, separator byte) (a, b, c int64, ok bool) {
	const separators = 1<<16 | 1<<40
	word ^= zeros&^(0xff*separators) | separators*uint64(separator)
	pairs := word*10 + word>>8
	return int64(byte(pairs)), int64(byte(pairs >> 24)), int64(byte(pairs >> 48)),
		notDigits(word)|word&(0xff*separators) == 0
}

// daysBeforeMonth counts from March, so that a leap day comes last.
var daysBeforeMonth = [...]uint32{306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275}

// usualDate reads the first ten bytes of a text that has as many.
func usualDate(text string) (days int64, ok bool) {
	century := pair(text)
	year, month, day, ok := threePairs(wordOf(text[2:]), '-')
	if !ok || century < 1 || uint64(month-1) >= 12 || uint64(day-1) >= uint64(daysInMonth[month-1]) {
		return 0, false
	}
	year += 100 * century
	if month == 2 && day == 29 {
		days, err := daysOf(year, month, day)
		return days, err == nil
	}
	const daysBefore1970 = 719468
	whole := uint32(year + (month-3)>>63)
	return int64(whole*365+whole/4-whole/100+whole/400+daysBeforeMonth[month-1]) + day - 1 - daysBefore1970, true
}

// UsualMoment reads a date such as 2024-01-31, perhaps with a time such as T12:00:00.25+01:00.
func UsualMoment(text string) (m Moment, ok bool) {
	if len(text) < dateBytes {
		return m, false
	}
	m.Days, ok = usualDate(text)
	text = text[dateBytes:]
	if len(text) <= clockBytes || !ok || text[0] != ' ' && text[0] != 'T' {
		return m, ok && text == ""
	}
	hour, minute, second, ok := threePairs(wordOf(text[1:]), ':')
	if !ok || hour > 23 || minute > 59 || second > 59 {
		return m, false
	}
	nanos, text := usualFraction(text[1+clockBytes:])
	m.HasTime, m.Nanos = true, (hour*3600+minute*60+second)*1e9+nanos
	if text != "" {
		m.HasOffset = true
		m.Offset, ok = usualOffset(text)
	}
	return m, ok
}

// usualFraction reads a point and up to nine digits, if the text starts so.
func usualFraction(text string) (nanos int64, rest string) {
	if len(text) < 2 || text[0] != '.' || !isDigit(text[1]) {
		return 0, text
	}
	at := 1
	for ; at < len(text) && at <= 9 && isDigit(text[at]); at++ {
		nanos = nanos*10 + int64(text[at]-'0')
	}
	return nanos * int64(powersOfTen[10-at]), text[at:]
}

// usualOffset reads Z, +01 or +01:00 as seconds.
func usualOffset(text string) (seconds int64, ok bool) {
	var minute int64
	switch {
	case text == "Z":
		return 0, true
	case len(text) == len("+01:00") && text[3] == ':':
		minute = pair(text[4:])
	case len(text) != len("+01"):
		return 0, false
	}
	hour := pair(text[1:])
	seconds = hour*3600 + minute*60
	if text[0] == '-' {
		seconds = -seconds
	}
	return seconds, (text[0] == '+' || text[0] == '-') && uint64(hour) <= 18 && uint64(minute) <= 59
}

// UsualDates is Date for a column.
func UsualDates(dst []int32, from Texts) int {
	for row := range dst {
		text := from.At(row)
		if len(text) != dateBytes {
			return row
		}
		days, ok := usualDate(text)
		if !ok {
			return row
		}
		dst[row] = int32(days)
	}
	return len(dst)
}

// Offsets says which timestamps need no time zone to be stored.
type Offsets struct{ None, Zero, Other bool }

// UsualTimestamps reads a column as microseconds since 1970, less any offset.
func UsualTimestamps(dst []int64, from Texts, taken Offsets) int {
	for row := range dst {
		m, ok := UsualMoment(from.At(row))
		switch {
		case !m.HasOffset:
			ok = ok && taken.None
		case m.Offset == 0:
			ok = ok && taken.Zero
		default:
			ok = ok && taken.Other
		}
		if !ok || m.Nanos%1000 != 0 {
			return row
		}
		dst[row] = (m.Days*value.SecondsPerDay-m.Offset)*value.MicrosPerSecond + m.Nanos/1000
	}
	return len(dst)
}
