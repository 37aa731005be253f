package render

import (
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
)

// lines writes a line for each row.
type lines struct {
	out       io.Writer
	buffer    []byte
	appendRow func(dst []byte, columns []arrow.Array, row int) []byte
}

func (l *lines) write(rows arrow.RecordBatch) error {
	const flushBytes = 64 << 10
	columns := rows.Columns()
	for row := range int(rows.NumRows()) {
		l.buffer = append(l.appendRow(l.buffer, columns, row), '\n')
		if len(l.buffer) >= flushBytes {
			if err := l.finish(); err != nil {
				return err
			}
		}
	}
	return l.finish()
}

func (l *lines) finish() error {
	if len(l.buffer) == 0 {
		return nil
	}
	_, err := l.out.Write(l.buffer)
	l.buffer = l.buffer[:0]
	return err
}

func newJSONLines(out io.Writer, schema *arrow.Schema, terminal bool) *lines {
	keys := make([][]byte, schema.NumFields())
	for i := range keys {
		if i > 0 {
			keys[i] = []byte{','}
		}
		keys[i] = append(batch.AppendJSONString(keys[i], schema.Field(i).Name), ':')
	}
	return &lines{out: out, appendRow: func(dst []byte, columns []arrow.Array, row int) []byte {
		start := len(dst)
		dst = append(dst, '{')
		for i, column := range columns {
			dst = batch.AppendJSON(append(dst, keys[i]...), column, row)
		}
		if terminal {
			dst = append(dst[:start], SafeJSON(string(dst[start:]))...)
		}
		return append(dst, '}')
	}}
}

// delimited is CSV or TSV. Null is an empty field, and empty text is "".
type delimited struct {
	delimiter byte
	terminal  bool
}

func newDelimited(out io.Writer, schema *arrow.Schema, delimiter byte, terminal bool) *lines {
	d := delimited{delimiter, terminal}
	var header []byte
	for i, field := range schema.Fields() {
		if i > 0 {
			header = append(header, delimiter)
		}
		header = d.appendText(header, field.Name)
	}
	return &lines{out: out, buffer: append(header, '\n'), appendRow: d.appendRow}
}

func (d delimited) appendRow(dst []byte, columns []arrow.Array, row int) []byte {
	for i, column := range columns {
		if i > 0 {
			dst = append(dst, d.delimiter)
		}
		if batch.IsNull(column, row) {
			continue
		}
		switch column := column.(type) {
		case *array.String:
			dst = d.appendText(dst, column.Value(row))
		case *array.List, *array.Map, *array.Struct:
			dst = d.appendText(dst, batch.Format(column, row))
		default:
			dst = batch.AppendText(dst, column, row)
		}
	}
	return dst
}

// quoted marks the bytes that need quotes, with the delimiters that a reader may take for ours.
var quoted = [256]bool{'"': true, '\n': true, '\r': true, ',': true, '\t': true, ';': true, '|': true}

func (d delimited) appendText(dst []byte, text string) []byte {
	if d.terminal {
		text = Safe(text)
	}
	plain := text != "" && text[0] != ' ' && text[len(text)-1] != ' '
	for i := 0; plain && i < len(text); i++ {
		plain = !quoted[text[i]]
	}
	if plain {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for quote := strings.IndexByte(text, '"'); quote >= 0; quote = strings.IndexByte(text, '"') {
		dst, text = append(append(dst, text[:quote+1]...), '"'), text[quote+1:]
	}
	return append(append(dst, text...), '"')
}
