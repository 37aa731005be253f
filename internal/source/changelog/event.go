package changelog

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/plan"
)

// cell is the value that an event has for a column.
type cell struct {
	name []byte
	// raw is JSON.
	raw []byte
	// encoding is nil if the log does not say it.
	encoding *encoding
}

// image is a row as it was before or after an event, or the part of it that the event has.
type image []cell

// find returns the cell of a column, or nil.
func (m image) find(name string) *cell {
	i := slices.IndexFunc(m, func(c cell) bool { return string(c.name) == name })
	if i < 0 {
		i = slices.IndexFunc(m, func(c cell) bool { return strings.EqualFold(batch.View(c.name), name) })
	}
	if i < 0 {
		return nil
	}
	return &m[i]
}

func (m image) hasAll(columns []string) bool {
	return !slices.ContainsFunc(columns, func(name string) bool { return m.find(name) == nil })
}

// stamp says where an event stands in its file and in the log.
type stamp struct {
	line, position, order int64
	// micros is the time of the commit, if hasTime.
	micros  int64
	hasTime bool
}

// update writes the new image of a row, after a delete of the old one if the key has changed. old may be empty.
func (w *writer) update(at stamp, old, row image) error {
	key := w.target.key
	if len(key) == 0 || !old.hasAll(key) {
		key = w.found.key
	}
	differs := func(name string) bool {
		before, after := old.find(name), row.find(name)
		return before != nil && after != nil && !bytes.Equal(before.raw, after.raw)
	}
	op := Upsert
	if slices.ContainsFunc(key, differs) {
		if err := w.delete(at, old); err != nil {
			return err
		}
		op = Move
	}
	w.found.updates++
	return w.write(op, at, row, true)
}

// delete writes only the key of a row where it can, since a log may fill the other columns with made-up values.
func (w *writer) delete(at stamp, old image) error {
	request, key := &w.target.request, w.target.key
	if len(key) == 0 {
		key = w.found.key
	}
	if len(key) == 0 || len(request.Derive) > 0 && len(old) > 0 {
		return w.write(Delete, at, old, false)
	}
	w.scratch = w.scratch[:0]
	for _, name := range key {
		c := old.find(name)
		if c == nil || isNull(c.raw) && request.NullKeys != plan.NullKeysMatch {
			return fmt.Errorf("the delete has no value for the key column %q; use the database's own key, "+
				"or in PostgreSQL give the table REPLICA IDENTITY FULL", name)
		}
	}
	for _, c := range old {
		if !slices.ContainsFunc(key, func(name string) bool { return strings.EqualFold(batch.View(c.name), name) }) {
			c.raw = null
		}
		w.scratch = append(w.scratch, c)
	}
	return w.write(Delete, at, w.scratch, false)
}

// declareKey notes the key that the log gives its table.
func (w *writer) declareKey(columns image) {
	if len(w.found.key) == 0 {
		for _, c := range columns {
			w.found.key = append(w.found.key, string(c.name))
		}
	}
}

// picks reports whether the events of a table are wanted. The parts of its name are JSON, and may be empty.
func (w *writer) picks(database, schema, table []byte) (bool, error) {
	w.tableName = append(append(append(append(w.tableName[:0], database...), schema...), '.'), table...)
	picked, known := w.picked[string(w.tableName)]
	if known {
		return picked, nil
	}
	picked, err := w.tables.picks(textOf(database), textOf(schema), textOf(table))
	w.picked[string(w.tableName)] = picked
	return picked, err
}

var null = []byte("null")

// isNull reports whether a JSON value is null, or was not there at all.
func isNull(raw []byte) bool { return len(raw) == 0 || raw[0] == 'n' }

func textOf(raw []byte) string {
	if isNull(raw) {
		return ""
	}
	return string(text.Unquoted(raw))
}

// integerOf reads a JSON value that is a whole number, or one in quotes.
func integerOf(raw []byte) (int64, bool) {
	if isNull(raw) {
		return 0, false
	}
	n, err := strconv.ParseInt(batch.View(text.Unquoted(raw)), 10, 64)
	return n, err == nil
}

// lineCounter finds the lines of rising offsets in a chunk.
type lineCounter struct {
	data   []byte
	offset int
	line   int64
}

func (c *lineCounter) at(offset int) int64 {
	offset = min(max(offset, c.offset), len(c.data))
	c.line, c.offset = c.line+int64(bytes.Count(c.data[c.offset:offset], []byte{'\n'})), offset
	return c.line
}

// passSeparators passes over what may stand between records, and returns the next byte. Records may be in an array.
func passSeparators(r *text.JSONReader, separators string) byte {
	const byteOrderMark = "\ufeff"
	for {
		switch c := r.Peek(); {
		case c != 0 && strings.IndexByte(separators, c) >= 0:
			r.Advance(1)
		case c == byteOrderMark[0] && bytes.HasPrefix(r.Rest(), []byte(byteOrderMark)):
			r.Advance(len(byteOrderMark))
		default:
			return c
		}
	}
}
