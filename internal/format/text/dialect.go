package text

import (
	"bytes"
	"errors"
	"strings"
)

// dialect is how the fields of a CSV file are written. A line end is LF, CRLF or CR.
type dialect struct {
	delimiter byte
	// unquoted says that a quote is a character like any other, as in many TSV files.
	unquoted bool
	// spaced says that spaces after a delimiter are padding, and aligned that those before one are too.
	spaced, aligned bool
	// quotesAll says that the writer quoted every field, so that quotes do not set text apart from null.
	quotesAll bool
}

var (
	errOpenQuote  = errors.New("a quote is never closed; the file may be cut short")
	errAfterQuote = errors.New(`text follows a closing quote; a quote inside a quoted field must be doubled ("")`)
)

func (d dialect) endsField(c byte) bool { return c == d.delimiter || isLineEnd(c) }

func (d dialect) skipSpaces(data []byte, at int) int {
	for at < len(data) && data[at] == ' ' && d.delimiter != ' ' {
		at++
	}
	return at
}

// field appends the value of the field at a position to dst, and returns where the field ends.
func (d dialect) field(dst, data []byte, at int) (_ []byte, end int, quoted bool, err error) {
	if d.spaced {
		at = d.skipSpaces(data, at)
	}
	if d.unquoted || at == len(data) || data[at] != '"' {
		for end = at; end < len(data) && !d.endsField(data[end]); {
			end++
		}
		if d.aligned {
			return append(dst, bytes.TrimRight(data[at:end], " ")...), end, false, nil
		}
		return append(dst, data[at:end]...), end, false, nil
	}
	for end = at + 1; ; end++ {
		n := bytes.IndexByte(data[end:], '"')
		if n < 0 {
			return dst, at, true, errOpenQuote
		}
		dst, end = append(dst, data[end:end+n]...), end+n+1
		if end == len(data) || data[end] != '"' {
			break
		}
		dst = append(dst, '"')
	}
	if end = d.skipSpaces(data, end); end < len(data) && !d.endsField(data[end]) {
		return dst, at, true, errAfterQuote
	}
	return dst, end, true, nil
}

// blankEnd returns the start of the next line if the one at a position holds no value, and else 0.
func (d dialect) blankEnd(data []byte, at int) int {
	const endOfFile = 0x1a // from DOS
	for ; at < len(data) && !isLineEnd(data[at]); at++ {
		switch c := data[at]; {
		case c == d.delimiter || c == ' ' || c == '\t' || c == endOfFile:
		case d.quotesAll && c == '"' && at+2 < len(data) && data[at+1] == '"' && d.endsField(data[at+2]):
			at++
		default:
			return 0
		}
	}
	return pastLineEnd(data, at)
}

// cut returns the length of the whole records at the start of data. It hops from quote to quote, as a quote opens
// a field only at the field's start, and counting them would be thrown by one in 5" disk.
func (d dialect) cut(data []byte) int {
	whole := 0
	for at := 0; ; {
		opening := d.nextOpening(data, at)
		if n := wholeLines(data[at:min(opening+1, len(data))]); n > 0 {
			whole = at + n
		}
		if opening == len(data) {
			return whole
		}
		for at = opening; at < len(data) && data[at] == '"'; {
			n := bytes.IndexByte(data[at+1:], '"')
			if n < 0 {
				return whole
			}
			at += n + 2
		}
	}
}

// nextOpening returns where the next quoted field starts, or the end of data.
func (d dialect) nextOpening(data []byte, at int) int {
	for ; !d.unquoted; at++ {
		if at+1 < len(data) && data[at] != '"' && data[at+1] == '"' {
			at++ // the usual case when every field is quoted
		} else if n := bytes.IndexByte(data[at:], '"'); n >= 0 {
			at += n
		} else {
			break
		}
		before := at
		for d.spaced && before > 0 && data[before-1] == ' ' {
			before--
		}
		if before == 0 || d.endsField(data[before-1]) {
			return at
		}
	}
	return len(data)
}

// record is a line of the sample that the dialect is detected from.
type record struct {
	start, end int
	cells      []string
	quoted     int
	afterBlank bool
	err        error
}

// filled returns the number of cells that are not empty.
func (r record) filled() (n int) {
	for _, cell := range r.cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

// width returns the number of cells up to the last that is not empty.
func (r record) width() int {
	n := len(r.cells)
	for n > 0 && strings.TrimSpace(r.cells[n-1]) == "" {
		n--
	}
	return n
}

// records returns the first records that are not blank. A line that cannot be read is a record with an error.
func (d dialect) records(data []byte, limit int) (list []record) {
	var value []byte
	for at, afterBlank := 0, false; at < len(data) && len(list) < limit; {
		if next := d.blankEnd(data, at); next > 0 {
			at, afterBlank = next, true
			continue
		}
		r := record{start: at, afterBlank: afterBlank}
		for more := true; more; at++ {
			var quoted bool
			if value, at, quoted, r.err = d.field(value[:0], data, at); r.err != nil || len(r.cells) > MaxColumns {
				at = lineEnd(data, at)
			}
			if r.cells = append(r.cells, string(value)); quoted {
				r.quoted++
			}
			more = at < len(data) && data[at] == d.delimiter
		}
		at, afterBlank = pastLineEnd(data, at-1), false
		r.end = at
		list = append(list, r)
	}
	return list
}
