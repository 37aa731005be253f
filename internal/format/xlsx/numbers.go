package xlsx

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"mergeinsert/internal/format/text"
)

// numberFormat is what a cell's style says about its number. Dates and times are numbers of days.
type numberFormat struct {
	hasDate, hasTime bool
	// isElapsed says that the hours may pass 24.
	isElapsed bool
	// digits is the width of a format such as 00000, which shows a code with its leading zeros.
	digits int
}

type styles struct {
	Custom []struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	} `xml:"numFmts>numFmt"`
	Cells []struct {
		Format int `xml:"numFmtId,attr"`
	} `xml:"cellXfs>xf"`
}

func (s styles) formats() []numberFormat {
	custom := map[int]numberFormat{}
	for _, format := range s.Custom {
		custom[format.ID] = parseFormat(format.Code)
	}
	formats := make([]numberFormat, len(s.Cells))
	for i, style := range s.Cells {
		format, ok := custom[style.Format]
		if !ok {
			format = builtInFormat(style.Format)
		}
		formats[i] = format
	}
	return formats
}

// builtInFormat follows ECMA-376, part 1, 18.8.30. Those from 27 to 36 and from 50 on are East Asian and Thai.
func builtInFormat(id int) numberFormat {
	within := func(low, high int) bool { return id >= low && id <= high }
	return numberFormat{
		hasDate: within(14, 17) || id == 22 || within(27, 31) || within(34, 36) || within(50, 58) ||
			within(71, 74) || id == 77 || id == 81,
		hasTime:   within(18, 22) || within(32, 33) || within(45, 47) || within(75, 80),
		isElapsed: id == 46 || id == 79,
	}
}

func parseFormat(code string) (f numberFormat) {
	code = strings.ToLower(code)
	if len(code) > 1 && strings.Trim(code, "0") == "" {
		return numberFormat{digits: len(code)}
	}
	hasM := false // which is months or minutes
	for rest := code; rest != "" && rest[0] != ';'; {
		c, bracketed := rest[0], ""
		rest = rest[1:]
		switch c {
		case '"':
			_, rest, _ = strings.Cut(rest, `"`)
		case '\\', '_', '*': // the next character is shown, or is padding
			rest = rest[min(1, len(rest)):]
		case '[': // a colour, a condition, a locale or elapsed time
			bracketed, rest, _ = strings.Cut(rest, "]")
			f.isElapsed = f.isElapsed || bracketed != "" && strings.Trim(bracketed, "hms") == ""
		case 'y', 'd':
			f.hasDate = true
		case 'h', 's':
			f.hasTime = true
		case 'm':
			hasM = true
		}
	}
	f.hasTime = f.hasTime || f.isElapsed
	f.hasDate = f.hasDate || hasM && !f.hasTime
	return f
}

// number spells the value of a numeric cell in full, whatever its format rounds away.
func (w *Workbook) number(value string, format numberFormat) text.Cell {
	const lastDay = 2958465 // 31 December 9999
	n, err := strconv.ParseFloat(value, 64)
	switch {
	case err != nil:
		return text.Cell{Text: value}
	case (format.hasDate || format.hasTime) && n >= 0 && n < lastDay+1:
		return text.Cell{Text: w.datetime(n, format)}
	case math.Abs(n) < 1e15 && (n == 0 || math.Abs(n) >= 1e-5): // 1.1 may be stored as 1.1000000000000001
		value = strconv.FormatFloat(n, 'f', -1, 64)
	}
	if n >= 0 && n == math.Trunc(n) {
		value = strings.Repeat("0", max(format.digits-len(value), 0)) + value
	}
	return text.Cell{Text: value, Kind: text.Number}
}

// datetime rounds to milliseconds, which is all that Excel keeps.
func (w *Workbook) datetime(days float64, format numberFormat) string {
	const dayMillis = 24 * 60 * 60 * 1000
	millis := int64(math.Round(days * dayMillis))
	day := millis / dayMillis
	if format.isElapsed || !format.hasDate && day == 0 {
		return fmt.Sprintf("%02d:%s", millis/(dayMillis/24), time.UnixMilli(millis).UTC().Format("04:05.999"))
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case w.from1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case day == 60: // Excel counts a day that never was
		return "1900-02-29"
	case day < 60:
		epoch = epoch.AddDate(0, 0, 1)
	}
	at := time.UnixMilli(epoch.UnixMilli() + millis).UTC()
	if !format.hasTime && millis%dayMillis == 0 {
		return at.Format(time.DateOnly)
	}
	return at.Format("2006-01-02T15:04:05.999")
}
