package text

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync/atomic"

	"mergeinsert/internal/base/progress"
	"mergeinsert/pkg/errs"
)

// csvSyntax reads the rows under a header. Column i has slot i+1.
type csvSyntax struct {
	dialect
	name  string
	names []string
	// named is the number of columns up to the last that has a name; a row may leave out the others.
	named    int
	nullText []string
	// header is the text of the header line, which comes again in files that were joined with cat.
	header   []byte
	repeated atomic.Int64
	// unusual marks the first bytes of the lines that may be blank or a header.
	unusual [256]bool
}

func newCSV(input *splitter, t table, options Options) (*csvSyntax, error) {
	head := input.head()
	head.data = head.data[:t.header.end]
	switch {
	case t.header.err != nil:
		return nil, head.errorAt(t.header.start, "%v", t.header.err)
	case t.header.width() == 0:
		return nil, errs.Data.Errorf("%s has no header, only blank or skipped lines", input.name)
	case len(t.header.cells) > MaxColumns:
		return nil, head.errorAt(t.header.start, "the header has more than the limit of %d columns", MaxColumns)
	}
	if err := head.checkEncoding(); err != nil {
		return nil, err
	}
	c := &csvSyntax{dialect: t.dialect, name: input.name, named: t.header.width(), nullText: options.nullText}
	for _, cell := range t.header.cells {
		c.names = append(c.names, strings.TrimSpace(strings.TrimPrefix(cell, utf8Mark)))
	}
	c.header = bytes.Clone(bytes.TrimRight(head.data[t.header.start:], "\r\n"))
	for _, first := range []byte{c.delimiter, ' ', '\t', '\r', '\n', '"', 0x1a, utf8Mark[0], c.header[0]} {
		c.unusual[first] = true
	}
	input.drop(t.header.end)
	return c, nil
}

func (c *csvSyntax) parse(in chunk, out *blockBuilder) (err error) {
	out.grow(1 + len(c.names))
	columns := out.columns[1:]
	for at := 0; at < len(in.data); {
		if c.unusual[in.data[at]] {
			if next := c.passOver(in.data, at); next > 0 {
				at = next
				continue
			}
		}
		out.starts = append(out.starts, int32(at))
		if at, err = c.row(in, at, columns); err != nil {
			return err
		}
	}
	return out.flush(in)
}

// passOver returns the start of the next line if the one at a position is blank or repeats the header, and else 0.
func (c *csvSyntax) passOver(data []byte, at int) int {
	rest, isHeader := bytes.CutPrefix(bytes.TrimPrefix(data[at:], []byte(utf8Mark)), c.header)
	if isHeader && c.named > 1 && isLineEnd(rest[0]) {
		c.repeated.Add(1)
		return pastLineEnd(data, len(data)-len(rest))
	}
	return c.blankEnd(data, at)
}

// row reads the record at a position, and returns the start of the next.
func (c *csvSyntax) row(in chunk, start int, columns []textBuilder) (int, error) {
	words := in.data[:len(in.data)+wordBytes]
	delimiter, plain := c.delimiter, !c.spaced
	at := start
	for i := range columns {
		column := &columns[i]
		before, quoted := len(column.data), false
		if plain && words[at] != '"' {
			column.data, at = copyField(column.data, words, at, delimiter)
		} else {
			var err error
			if column.data, at, quoted, err = c.field(column.data, in.data, at); err != nil {
				return 0, in.errorAt(at, "%v", err)
			}
		}
		switch {
		case len(column.data) == before && !quoted:
			column.endNull()
		case c.nullText != nil && (!quoted || c.quotesAll) && isOneOf(column.data[before:], c.nullText):
			column.discard()
		default:
			column.end()
		}
		if words[at] != delimiter {
			return pastLineEnd(in.data, at), c.endShortRow(in, start, columns[i+1:])
		}
		at++
	}
	if next := c.blankEnd(in.data, at); next > 0 {
		return next, nil
	}
	return 0, c.misfit(in, start)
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
		if at += n; words[at] == delimiter || isLineEnd(words[at]) {
			return dst[:len(dst)-wordBytes+n], at
		}
		dst, at = dst[:len(dst)-wordBytes+n+1], at+1
	}
}

func isOneOf(value []byte, list []string) bool {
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
	row := c.records(in.data[start:], 1)[0]
	advice := "quote values that hold the delimiter, or set --delimiter or --skip-rows"
	if len(row.cells) < c.named {
		advice = "the row may be cut short or a note; if the header is wrong, set --delimiter or --skip-rows"
	}
	return in.errorAt(start, "the row has %s, but the header has %d (cut at %q); %s",
		countOf(len(row.cells), "field"), c.named, c.delimiter, advice)
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// finish drops the columns that have neither a name nor a value, and numbers those that have only values.
func (c *csvSyntax) finish(ctx context.Context, file *File, traits []Traits) error {
	among := map[byte]Traits{',': AmongCommas, ';': AmongSemicolons}[c.delimiter]
	traits = grown(traits, 1+len(c.names))
	nameless := 0
	for i, name := range c.names {
		slot := i + 1
		if name == "" && traits[slot]&HasText == 0 {
			continue
		}
		if name == "" {
			name, nameless = fmt.Sprintf("column%d", i+1), nameless+1
		}
		if c.nullText != nil { // the flag names all the spellings that there are
			traits[slot] &= firstSpelling - 1
		}
		file.Columns = append(file.Columns, Column{name, slot, traits[slot] | among})
	}
	if nameless > 1 { // one is usual: the index of a data frame
		progress.Warnf(ctx, "%s: %d columns have no name; if the header is on a later line, pass --skip-rows", c.name, nameless)
	}
	if n := c.repeated.Load(); n > 0 {
		progress.Warnf(ctx, "%s: skipped %s of the header", c.name, countOf(int(n), "repetition"))
	}
	return nil
}
