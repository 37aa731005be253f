package text

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"mergeinsert/internal/base/large"
	"mergeinsert/pkg/errs"
)

// csvSyntax reads the rows under a header. Column i has slot i+1.
type csvSyntax struct {
	dialect
	options Options
	name    string
	names   []string
	// named is the number of columns up to the last that has a name; a row may leave out the others.
	named int
	// header is the text of the header line, which comes again in files that were joined with cat.
	header   []byte
	firstRow []string
	// unusual marks the first bytes of the lines that may be blank or a header.
	unusual [256]bool
	// mayNotQuote says that no flag names the quote, and that files with this delimiter often have none.
	mayNotQuote bool

	mu   sync.Mutex
	seen csvFindings
}

// csvFindings is what the rows of a chunk, or of the whole file, showed besides their values.
type csvFindings struct {
	blankRows, repeatedHeaders Skipped
	// hasBare says that some field has no quotes, so that quotes set text apart from null.
	hasBare bool
}

func newCSV(input *splitter, t table, options Options) (*csvSyntax, error) {
	head := input.head()
	head.data = head.data[:t.header.end]
	switch {
	case t.header.err != nil:
		return nil, head.errorAt(t.header.start, "%v", t.header.err)
	case t.header.width() == 0:
		return nil, noHeader(input.name)
	case len(t.header.cells) > MaxColumns:
		return nil, head.errorAt(t.header.start, "the header has more than the limit of %d columns", MaxColumns)
	}
	if err := head.checkEncoding(); err != nil {
		return nil, err
	}
	c := &csvSyntax{dialect: t.dialect, options: options, name: input.name, named: t.header.width()}
	for _, cell := range t.header.cells {
		c.names = append(c.names, strings.TrimSpace(strings.TrimPrefix(cell, utf8Mark)))
	}
	c.header = bytes.Clone(bytes.TrimRight(head.data[t.header.start:], "\r\n"))
	if options.isHeadless() {
		c.useGivenNames()
	} else {
		input.drop(t.header.end)
	}
	c.quotedHeader = c.named > 1 && t.header.quoted >= c.named
	c.seen.hasBare = !c.quotedHeader
	c.mayNotQuote = options.Quote == nil && c.named > 1 && c.delimiter != ',' && c.delimiter != ';'
	if c.isDump() {
		c.options.BlankRows = cmp.Or(options.BlankRows, Keep) // they are rows of empty text
	}
	firsts := []byte{c.delimiter, c.quote, c.escape, ' ', '\t', '\r', '\n', dosEndOfFile, utf8Mark[0]}
	for _, first := range append(firsts, c.header[:min(len(c.header), 1)]...) {
		c.unusual[first] = true
	}
	return c, nil
}

// useGivenNames takes the first line for a row. If it has the given names, it counts as a repeated header.
func (c *csvSyntax) useGivenNames() {
	first := c.names
	c.names = c.options.Header
	if c.options.NoHeader {
		c.names, c.firstRow = make([]string, len(first)), first
	}
	c.named = len(c.names)
	if c.options.NoHeader || !slices.EqualFunc(first, c.names, strings.EqualFold) {
		c.header = nil
	}
}

func noHeader(name string) error {
	return errs.Data.Errorf("%s has no header, only blank or skipped lines", name)
}

func (c *csvSyntax) parse(in chunk, out *blockBuilder) error {
	out.grow(1 + len(c.names))
	var seen csvFindings
	nextScan := 0
	if in.isGarbled || !c.readsRegularRows() {
		nextScan = len(in.data)
	}
	for at := 0; at < len(in.data); {
		if at >= nextScan {
			next := c.regularRows(in, at, out, &seen)
			// A scan that stops early has hardly paid for itself, so the next has to wait.
			if window := c.windowBytes(); next-at < window/4 {
				nextScan = next + window
			}
			at = next
			continue
		}
		if c.unusual[in.data[at]] {
			if next := c.passOver(in, at, &seen); next > 0 {
				at = next
				continue
			}
		}
		next, quoted, err := c.row(in, at, out)
		if err == nil && in.isGarbled {
			err = in.checkRecord(at, next)
		}
		if err != nil {
			at, err = c.skipMalformed(in, at, out, err)
			if err != nil {
				return err
			}
			continue
		}
		out.starts = append(out.starts, int32(at))
		if c.mayNotQuote && quoted > 0 && c.mayBeSeveralRows(in.data[at:next]) {
			return in.errorAt(at, `quotes join several lines into one row, but each line could be a row of its own; `+
				`pass --quote '"' if they are one row, or --quote none if the quotes are part of the text`)
		}
		at, seen.hasBare = next, seen.hasBare || quoted < c.named
	}
	c.mu.Lock()
	c.seen.blankRows.add(seen.blankRows)
	c.seen.repeatedHeaders.add(seen.repeatedHeaders)
	c.seen.hasBare = c.seen.hasBare || seen.hasBare
	c.mu.Unlock()
	return out.flush(in)
}

// mayBeSeveralRows reports whether a record has lines that would all be rows if quotes were text. Quotes around
// every value rule that out.
func (c *csvSyntax) mayBeSeveralRows(record []byte) bool {
	if bytes.Count(record, []byte{c.delimiter}) < 2*(c.named-1) {
		return false
	}
	lines := bytes.FieldsFunc(record, func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) < 2 || slices.ContainsFunc(lines, func(line []byte) bool { return !c.fits(line) }) {
		return false
	}
	row := c.records(record, 1)[0]
	return row.quoted < row.filled()
}

// fits reports whether a line has as many delimiters as a row.
func (c *csvSyntax) fits(line []byte) bool {
	fields := bytes.Count(line, []byte{c.delimiter}) + 1
	return fields >= c.named && fields <= len(c.names)
}

// passOver returns the start of the next line if the one at a position is not a row, and else 0.
func (c *csvSyntax) passOver(in chunk, at int, seen *csvFindings) int {
	line, startsFile := bytes.CutPrefix(in.data[at:], []byte(utf8Mark))
	if rest, ok := bytes.CutPrefix(line, c.header); ok && c.header != nil && isLineEnd(rest[0]) {
		if !startsFile && seen.repeatedHeaders.keeps(c.options.RepeatedHeader, in, at) {
			return 0
		}
		return pastLineEnd(in.data, len(in.data)-len(rest))
	}
	if c.isDump() && bytes.HasPrefix(line, []byte(`\.`)) && isLineEnd(line[2]) { // ends PostgreSQL's data
		return pastLineEnd(in.data, lineEnd(in.data, at))
	}
	next := c.blankEnd(in.data, at)
	mayBeRow := next > 0 && in.data[at] != dosEndOfFile && c.fits(in.data[at:next])
	if mayBeRow && seen.blankRows.keeps(c.options.BlankRows, in, at) {
		return 0
	}
	return next
}

// row reads the record at a position. It returns the start of the next, and how many fields were quoted.
func (c *csvSyntax) row(in chunk, start int, out *blockBuilder) (next, quotedFields int, err error) {
	words, columns := in.data[:len(in.data)+wordBytes], out.columns[1:]
	delimiter, quote, plain := c.delimiter, c.quote, !c.spaced && c.escape == 0
	at, isLarge := start, len(in.data)-start >= large.Bytes
	for i := range columns {
		column := &columns[i]
		if isLarge {
			column.reserve(c.fieldBytes(in.data[at:]))
		}
		before := len(column.data)
		if plain && words[at] != quote {
			column.data, at = copyField(column.data, words, at, delimiter)
			c.endBare(column, before)
		} else {
			var quoted bool
			at, quoted, err = c.slowField(in.data, at, column, &out.traits[i+1])
			if err != nil {
				return 0, 0, in.errorAt(at, "%w", err)
			}
			if quoted {
				quotedFields++
			}
		}
		if words[at] != delimiter {
			return pastLineEnd(in.data, at), quotedFields, c.endShortRow(in, start, columns[i+1:])
		}
		at++
	}
	if next := c.blankEnd(in.data, at); next > 0 {
		return next, quotedFields, nil
	}
	return 0, 0, c.misfit(in, start)
}

// endBare ends a value that had no quotes, and starts at an offset in its column.
func (c *csvSyntax) endBare(column *textBuilder, offset int) {
	if len(column.data) == offset || c.options.NullText != nil && isOneOf(column.data[offset:], c.options.NullText) {
		column.discard()
	} else {
		column.end()
	}
}

// slowField reads a field that may have quotes, escapes or padding, and returns where it ends.
func (c *csvSyntax) slowField(data []byte, at int, column *textBuilder, traits *Traits) (int, bool, error) {
	if c.escape != 0 && data[at] == c.escape && data[at+1] == 'N' && c.endsField(data[at+2]) {
		column.endNull()
		return at + 2, false, nil
	}
	offset := len(column.data)
	values, end, quoted, err := c.field(column.data, data, at)
	column.data = values
	switch value := values[offset:]; {
	case err != nil:
	case end == len(data):
		return at, false, errLastEscape
	case quoted:
		*traits |= c.traitsOfQuoted(value)
		column.end()
	case c.isDump() && c.options.Quote == nil && len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"':
		return at, false, errDumpQuotes
	case c.isDump() && !isOneOf(value, c.options.NullText):
		column.end() // a dump has \N for null, so an empty field is empty text
	default:
		c.endBare(column, offset)
	}
	return end, quoted, err
}

func (c *csvSyntax) traitsOfQuoted(value []byte) Traits {
	if spellingOf(value) != 0 || isOneOf(value, c.options.NullText) {
		return hasQuotedNull
	}
	return 0
}

// copyField appends an unquoted field to dst a word at a time, and returns where the field ends. A line end
// follows in words, and a word more after it.
func copyField(dst, words []byte, at int, delimiter byte) ([]byte, int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	delimiters := ones * uint64(delimiter)
	for {
		word := binary.LittleEndian.Uint64(words[at:])
		dst = binary.LittleEndian.AppendUint64(dst, word)
		// The lowest marked byte is the first that is the delimiter or no greater than CR.
		others := word ^ delimiters
		marks := ((others-ones)&^others | (word-ones*('\r'+1))&^word) & highs
		if marks == 0 {
			at += wordBytes
			continue
		}
		n := bits.TrailingZeros64(marks) / 8
		at += n
		if words[at] == delimiter || isLineEnd(words[at]) {
			return dst[:len(dst)-wordBytes+n], at
		}
		dst, at = dst[:len(dst)-wordBytes+n+1], at+1
	}
}

func isOneOf[T string | []byte](value T, list []string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return other == string(value) })
}

func (c *csvSyntax) endShortRow(in chunk, start int, missing []textBuilder) error {
	if len(c.names)-len(missing) < c.named {
		return c.misfit(in, start)
	}
	for i := range missing {
		missing[i].endNull()
	}
	return nil
}

func (c *csvSyntax) misfit(in chunk, start int) error {
	var row record // which stays empty if the line is blank
	if rows := c.records(in.data[start:], 1); len(rows) > 0 {
		row = rows[0]
	}
	advice := "quote values that hold the delimiter, or see --delimiter, --quote, --escape and --skip-rows"
	if len(row.cells) < c.named {
		advice = "the row may be cut short or a note; if not, see --delimiter, --quote and --skip-rows"
	}
	model := "the header"
	if c.options.NoHeader {
		model = "the first row"
	}
	return in.errorAt(start, "the row has %s, but %s has %d (cut at %q); %s",
		english.Plural(len(row.cells), "field", ""), model, c.named, c.delimiter, advice)
}

func (c *csvSyntax) finish(ctx context.Context, file *File) error {
	file.nameColumns(ctx, c.name, c.names, c.options)
	file.BlankRows, file.RepeatedHeaders, file.FirstRow = c.seen.blankRows, c.seen.repeatedHeaders, c.firstRow
	file.delimiter = c.delimiter
	among := map[byte]Traits{',': amongCommas, ';': amongSemicolons}[c.delimiter]
	for slot, traits := range file.Traits {
		if !c.seen.hasBare && traits&hasQuotedNull != 0 { // this writer quotes its nulls too
			traits &^= hasQuotedNull
			file.quotedNulls = c.options.NullText
		}
		file.Traits[slot] = traits | among
	}
	return nil
}

// Skipped counts lines that could be rows, and were skipped although no Policy said so.
type Skipped struct {
	Count int64
	// First is the line of the first of them.
	First int64
}

func (s *Skipped) add(more Skipped) {
	if s.Count == 0 || more.Count > 0 && more.First < s.First {
		s.First = more.First
	}
	s.Count += more.Count
}

// keeps reports whether the line at a position is a row under a policy. Without a policy, it counts the line.
func (s *Skipped) keeps(policy Policy, in chunk, at int) bool {
	if policy == "" {
		if s.Count == 0 {
			s.First = in.lineAt(at)
		}
		s.Count++
	}
	return policy == Keep
}
