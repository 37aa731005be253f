package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
)

// setAside gives the record from start up to end to the function of Options.Malformed. If there is none, or the
// record may be where the input was cut short, it returns the error.
func (c chunk) setAside(start, end int, err error) error {
	if c.malformed == nil || c.unterminated && end >= len(c.data) {
		return err
	}
	return c.malformed(c.data[start:end], err)
}

// checkRecord is checkEncoding for one record, in a chunk that has failed it.
func (c chunk) checkRecord(start, end int) error {
	if !c.isGarbled || utf8.Valid(c.data[start:end]) {
		return nil
	}
	return chunk{data: c.data[start:end], name: c.name, line: c.lineAt(start), newline: c.newline}.checkEncoding()
}

// dropRow takes back the values of the row that is not ended.
func (b *blockBuilder) dropRow() {
	rows := b.rows()
	for i := range b.columns {
		column := &b.columns[i]
		column.offsets = column.offsets[:min(len(column.offsets), rows+1)]
		column.data = column.data[:len(column.data)-len(column.open())]
		if last := len(column.nulls) - 1; last >= 0 && int(column.nulls[last]) == rows {
			column.nulls = column.nulls[:last]
		}
	}
}

// skipMalformed sets aside a record that has failed, and returns the start of the next. It returns the failure instead
// if that could be anywhere, as after a stray quote, or if a flag is what is wrong.
func (c *csvSyntax) skipMalformed(in chunk, start int, out *blockBuilder, failure error) (int, error) {
	if errors.Is(failure, errDumpQuotes) || errors.Is(failure, errLastEscape) {
		return 0, failure
	}
	at := start
	for {
		_, end, _, err := c.field(nil, in.data, at)
		if err != nil {
			end = lineEnd(in.data, at)
			line := in.data[start:pastLineEnd(in.data, end)]
			if !errors.Is(err, errAfterQuote) || c.cut(append(slices.Clip(line), '\n')) <= len(line) {
				return 0, failure
			}
		}
		if end == len(in.data) || in.data[end] != c.delimiter {
			next := pastLineEnd(in.data, end)
			out.dropRow()
			return next, in.setAside(start, next, failure)
		}
		at = end + 1
	}
}

// skipMalformed sets aside the line of an object that has failed, and forgets all that the object had shown.
func (r *objectReader) skipMalformed(in chunk, start int, failure error) error {
	if !r.syntax.byLine {
		return failure
	}
	r.out.dropRow()
	clear(r.out.traits)
	copy(r.out.traits, r.traitsBefore)
	for _, key := range r.fresh {
		key.users.Add(-1)
		delete(r.known, key.name)
	}
	if len(r.fresh) > 0 {
		r.opening.next = nil
		for _, key := range r.known {
			key.next = nil
		}
	}
	r.at = pastLineEnd(in.data, lineEnd(in.data, start))
	return in.setAside(start, r.at, failure)
}

// hasObjectOnSecondLine tells JSON Lines whose first line is malformed from one object that takes many lines.
func hasObjectOnSecondLine(data []byte) bool {
	_, rest, _ := bytes.Cut(bytes.TrimSpace(data), []byte("\n"))
	s := scanner{data: rest[:lineEnd(rest, 0)]}
	return bytes.HasPrefix(rest, []byte("{")) && s.skip(0) == nil
}

// Spell appends a row as its file has it, but for optional quotes and spaces. columns has the values of the fields,
// and shape is that of a JSON object.
func (f *File) Spell(dst []byte, fields []Column, columns []arrow.Array, row int, shape string) []byte {
	if f.delimiter != 0 {
		return f.spellDelimited(dst, columns, row)
	}
	dst = append(dst, '{')
	empty := len(dst)
	for i, field := range fields {
		if f.HasShapes && !f.Has(shape, field.Slot) {
			continue
		}
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		dst = append(batch.AppendJSONString(dst, field.Name), ':')
		value := columns[i].(*array.String).Value(row)
		if f.Traits[field.Slot]&jsonKinds&^hasString != 0 && json.Valid([]byte(value)) {
			dst = append(dst, value...)
		} else {
			dst = batch.AppendJSON(dst, columns[i], row)
		}
	}
	return append(dst, '}')
}

func (f *File) spellDelimited(dst []byte, columns []arrow.Array, row int) []byte {
	for i, column := range columns {
		if i > 0 {
			dst = append(dst, f.delimiter)
		}
		value := column.(*array.String).Value(row)
		if value == "" && column.IsValid(row) || strings.ContainsAny(value, "\"\r\n"+string(f.delimiter)) {
			value = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
		}
		dst = append(dst, value...)
	}
	return dst
}
