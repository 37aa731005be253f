package render

import (
	"bytes"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/text"
)

const flushBytes = 64 << 10

// lines writes a line for each row. Until the last, each write stops inside a row, so that a reader can tell that
// the output of a killed process is not whole.
type lines struct {
	out       io.Writer
	appendRow func(dst []byte, columns []arrow.Array, row int) []byte
	// syntax is nil on a terminal, whose rows are made safe as a whole.
	syntax *rowSyntax
	// inner is a byte that a row has before its end.
	inner byte
	// pieceBytes is the most that is written at once.
	pieceBytes int
	buffer     []byte
	begun      bool
}

func newLines(out io.Writer, schema *arrow.Schema, options Options) *lines {
	l := &lines{out: out, pieceBytes: text.AtomicPipeBytes}
	if options.isDraft {
		l.pieceBytes = flushBytes
	}
	if options.Format == JSONL {
		keys := jsonKeys(schema)
		l.appendRow, l.inner = jsonRows(keys, options.Terminal), '}'
		if !options.Terminal {
			l.syntax = &rowSyntax{before: keys, end: "}", appendField: batch.AppendJSON}
		}
		return l
	}
	d := newDelimited(schema, options)
	l.appendRow, l.inner, l.buffer = d.appendRow, d.delimiter, append(bytes.Clone(d.header), '\n')
	if !options.Terminal {
		l.syntax = d.quotingSyntax(schema.NumFields())
	}
	if schema.NumFields() == 1 {
		l.inner = '\n'
	}
	return l
}

func (l *lines) write(rows arrow.RecordBatch) error {
	columns := rows.Columns()
	mayBeLarge := l.syntax != nil && batch.HasLarge(columns)
	for row := range int(rows.NumRows()) {
		isLarge := func(column arrow.Array) bool { return largeValue(column, row) != "" }
		if !mayBeLarge || !slices.ContainsFunc(columns, isLarge) {
			l.buffer = l.appendRow(l.buffer, columns, row)
		} else if err := l.writeLargeRow(columns, row); err != nil {
			return err
		}
		l.buffer = append(l.buffer, '\n')
		if len(l.buffer) >= flushBytes {
			if err := l.flush(l.pieceBytes); err != nil {
				return err
			}
		}
	}
	return l.flush(0)
}

// flush writes pieces while more than so many bytes are left, and keeps the end of the last row in any case.
func (l *lines) flush(kept int) error {
	rest := l.buffer
	for len(rest) > kept {
		n := bytes.LastIndexByte(rest[:min(len(rest), l.pieceBytes)], l.inner)
		if n <= 0 && len(rest) <= l.pieceBytes {
			break
		}
		if n <= 0 {
			n = l.pieceBytes
		}
		l.begun = true
		if _, err := l.out.Write(rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	l.buffer = append(large.Reuse(l.buffer), rest...)
	return nil
}

func (l *lines) finish() error {
	if len(l.buffer) == 0 {
		return nil
	}
	_, err := l.out.Write(l.buffer)
	return err
}

// fail ends the rows so far with a line that no reader takes.
func (l *lines) fail() {
	if l.begun {
		l.buffer = append(l.buffer, text.FailureMarker...)
		_ = l.finish() // the error that led here matters more
	}
}

// jsonKeys returns what precedes each value of an object.
func jsonKeys(schema *arrow.Schema) [][]byte {
	keys, separator := make([][]byte, schema.NumFields()), byte('{')
	for i := range keys {
		keys[i], separator = append(batch.AppendJSONString([]byte{separator}, schema.Field(i).Name), ':'), ','
	}
	return keys
}

func jsonRows(keys [][]byte, terminal bool) func([]byte, []arrow.Array, int) []byte {
	return func(dst []byte, columns []arrow.Array, row int) []byte {
		start := len(dst)
		if len(keys) == 0 {
			dst = append(dst, '{')
		}
		for i, column := range columns {
			dst = batch.AppendJSON(append(dst, keys[i]...), column, row)
		}
		if terminal {
			dst = append(dst[:start], SafeJSON(string(dst[start:]))...)
		}
		return append(dst, '}')
	}
}
