package text

import (
	"bytes"
	"errors"
	"strings"
)

// dialect is how the fields of a CSV file are written. A line end is LF, CRLF or CR.
type dialect struct {
	// quote and escape are 0 if the file has none.
	delimiter, quote, escape byte
	// spaced says that spaces after a delimiter are padding, and aligned that those before one are too.
	spaced, aligned bool
	// quotedHeader says that every name is quoted, as by a writer that also quotes the fields of a blank row.
	quotedHeader bool
}

var (
	errDumpQuotes = errors.New(`a value has quotes around it; pass --quote none if they are text, as in a dump, ` +
		`or else --quote '"'`)
	errLastEscape = errors.New("the file ends in an escape; it may be cut short")
	errOpenQuote  = errors.New("a quote is never closed; the file may be cut short, or else see --quote and --escape")
	errAfterQuote = errors.New(`text follows a closing quote; if quotes in values are written as \" and not doubled, ` +
		`pass --escape '\', and if the file does not quote its fields, pass --quote none`)
)

// dosEndOfFile is the last byte of some files from DOS.
const dosEndOfFile = 0x1a

// isDump reports whether escapes take the place of quotes, as in the text dumps of MySQL and PostgreSQL.
func (d dialect) isDump() bool { return d.quote == 0 && d.escape != 0 }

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
	switch {
	case d.isDump():
		dst, end = d.dumpField(dst, data, at)
		return dst, end, false, nil
	case d.quote != 0 && at < len(data) && data[at] == d.quote:
		dst, end, err = d.quotedField(dst, data, at)
		return dst, end, true, err
	}
	for end = at; end < len(data) && !d.endsField(data[end]); {
		end++
	}
	if d.aligned {
		return append(dst, bytes.TrimRight(data[at:end], " ")...), end, false, nil
	}
	return append(dst, data[at:end]...), end, false, nil
}

// fieldBytes returns about the length of the field that data starts with, which only escapes make too short.
func (d dialect) fieldBytes(data []byte) (at int) {
	at = d.skipSpaces(data, 0)
	for d.quote != 0 && at < len(data) && data[at] == d.quote {
		at += bytes.IndexByte(data[at+1:], d.quote) + 2
	}
	for at < len(data) && !d.endsField(data[at]) {
		at++
	}
	return at
}

func (d dialect) quotedField(dst, data []byte, start int) ([]byte, int, error) {
	at := start + 1
	for {
		n := bytes.IndexByte(data[at:], d.quote)
		if n < 0 {
			return dst, start, errOpenQuote
		}
		end := at + n
		if d.escape != 0 {
			dst, at = d.unescapeQuoted(dst, data, at, end)
			if at > end {
				continue
			}
		}
		dst, at = append(dst, data[at:end]...), end+1
		if at == len(data) || data[at] != d.quote {
			break
		}
		dst, at = append(dst, d.quote), at+1
	}
	at = d.skipSpaces(data, at)
	if at < len(data) && !d.endsField(data[at]) {
		return dst, start, errAfterQuote
	}
	return dst, at, nil
}

// unescapeQuoted appends the text up to the quote at end, and that quote too if it is escaped. It returns where it
// stopped. An escape that neither Spark nor MySQL writes between quotes is text.
func (d dialect) unescapeQuoted(dst, data []byte, at, end int) ([]byte, int) {
	for ; at < end; at++ {
		switch c, next := data[at], data[at+1]; {
		case c == d.escape && (next == d.quote || next == d.escape || d.endsField(next)):
			dst, at = append(dst, next), at+1
		case c == d.escape && next == '0':
			dst, at = append(dst, 0), at+1
		default:
			dst = append(dst, c)
		}
	}
	return dst, at
}

// dumpField reads a field that has escapes. MySQL does not escape a CR, so one alone does not end the line.
func (d dialect) dumpField(dst, data []byte, at int) ([]byte, int) {
	for ; at < len(data); at++ {
		c, isLast := data[at], at+1 == len(data)
		switch {
		case c == d.escape && !isLast:
			at++
			c = data[at]
			if i := strings.IndexByte("0bfnrtvZ", c); i >= 0 {
				c = "\x00\b\f\n\r\t\v\x1a"[i]
			}
		case d.endsField(c) && (c != '\r' || isLast || data[at+1] == '\n'):
			return dst, at
		}
		dst = append(dst, c)
	}
	return dst, at
}

// blankEnd returns the start of the next line if the one at a position holds no value, and else 0.
func (d dialect) blankEnd(data []byte, at int) int {
	if end := d.quotedBlankEnd(data, at); end > 0 {
		return end
	}
	for ; at < len(data) && !isLineEnd(data[at]); at++ {
		if c := data[at]; c != d.delimiter && c != ' ' && c != '\t' && c != dosEndOfFile {
			return 0
		}
	}
	return pastLineEnd(data, at)
}

func (d dialect) quotedBlankEnd(data []byte, at int) int {
	for ; d.quotedHeader && at+2 < len(data) && data[at] == d.quote && data[at+1] == d.quote; at += 3 {
		if isLineEnd(data[at+2]) {
			return pastLineEnd(data, at+2)
		}
		if data[at+2] != d.delimiter {
			break
		}
	}
	return 0
}

// cut returns the length of the whole records at the start of data.
func (d dialect) cut(data []byte) int {
	if d.escape != 0 {
		return d.cutEscaped(data)
	}
	regular := 0
	if d.mayBeRegular() && d.quote != 0 && bytes.IndexByte(data, d.quote) >= 0 {
		regular = d.regularEnd(data)
	}
	return regular + d.cutQuoted(data[regular:])
}

// cutQuoted is cut that hops from quote to quote, as a quote opens a field only at the field's start, and counting
// them would be thrown by one in 5" disk.
func (d dialect) cutQuoted(data []byte) int {
	whole := 0
	for at := 0; ; {
		opening := d.nextOpening(data, at)
		if n := wholeLines(data[at:min(opening+1, len(data))]); n > 0 {
			whole = at + n
		}
		if opening == len(data) {
			return whole
		}
		for at = opening; at < len(data) && data[at] == d.quote; {
			n := bytes.IndexByte(data[at+1:], d.quote)
			if n < 0 {
				return whole
			}
			at += n + 2
		}
	}
}

// cutEscaped is cut where any byte may be escaped, so that each field has to be read.
func (d dialect) cutEscaped(data []byte) (whole int) {
	var value []byte
	for at := 0; ; at++ {
		var err error
		value, at, _, err = d.field(value[:0], data, at)
		switch {
		case errors.Is(err, errAfterQuote):
			return wholeLines(data) // the parser refuses it
		case err != nil || at+1 >= len(data):
			return whole
		case isLineEnd(data[at]):
			whole = pastLineEnd(data, at)
		}
	}
}

// nextOpening returns where the next quoted field starts, or the end of data.
func (d dialect) nextOpening(data []byte, at int) int {
	for ; d.quote != 0; at++ {
		if at+1 < len(data) && data[at] != d.quote && data[at+1] == d.quote {
			at++ // the usual case when every field is quoted
		} else if n := bytes.IndexByte(data[at:], d.quote); n >= 0 {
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
			value, at, quoted, r.err = d.field(value[:0], data, at)
			if r.err != nil || len(r.cells) > MaxColumns {
				at = lineEnd(data, at)
			}
			r.cells = append(r.cells, string(value))
			if quoted {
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
