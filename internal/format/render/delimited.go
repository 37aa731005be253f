package render

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/text"
)

// delimited is CSV or TSV. Null is an empty field, and empty text is "". Quotes go wherever package text would
// otherwise have to guess.
type delimited struct {
	delimiter byte
	terminal  bool
	header    []byte
	// typedColumn is the first column in which "" is null too, or -1 if all are text.
	typedColumn int
}

func newDelimited(schema *arrow.Schema, options Options) *delimited {
	d := &delimited{delimiter: ',', terminal: options.Terminal}
	if options.Format == TSV {
		d.delimiter = '\t'
	}
	d.typedColumn = slices.IndexFunc(schema.Fields(), func(f arrow.Field) bool { return !text.IsText(f.Type) })
	for i, field := range schema.Fields() {
		if i > 0 {
			d.header = append(d.header, d.delimiter)
		}
		// Such a start could be that of a comment, of JSON or of another format.
		first, _ := utf8.DecodeRuneInString(field.Name)
		misleads := i == 0 && (unicode.IsPunct(first) && first != '_' || first == '<')
		d.header = d.appendText(d.header, field.Name, misleads)
	}
	return d
}

func (d *delimited) appendRow(dst []byte, columns []arrow.Array, row int) []byte {
	start := len(dst)
	dst = d.appendFields(dst, columns, row, false)
	switch line := dst[start:]; {
	case len(line) == len(columns)-1 && d.typedColumn >= 0: // only delimiters, like a spreadsheet's blank row
		return slices.Insert(dst, start+d.typedColumn, '"', '"')
	case bytes.Equal(line, d.header), d.delimiter == '\t' && bytes.IndexByte(line, '"') >= 0 &&
		bytes.Count(line, []byte{'\t'}) >= len(columns): // its lines could be rows of a file that does not quote
		return d.appendFields(dst[:start], columns, row, true)
	}
	return dst
}

func (d *delimited) appendFields(dst []byte, columns []arrow.Array, row int, quoteAll bool) []byte {
	for i, column := range columns {
		if i > 0 {
			dst = append(dst, d.delimiter)
		}
		if batch.IsNull(column, row) {
			continue
		}
		if values, ok := column.(*array.String); ok {
			dst = d.appendText(dst, values.Value(row), quoteAll)
		} else if _, nested := column.DataType().(arrow.NestedType); nested || quoteAll {
			dst = d.appendText(dst, batch.Format(column, row), quoteAll)
		} else {
			dst = batch.AppendText(dst, column, row)
		}
	}
	return dst
}

// quotingSyntax is that of rows whose fields are all quoted, as nothing in them has to be looked at first.
func (d *delimited) quotingSyntax(columns int) *rowSyntax {
	before := append([][]byte{nil}, slices.Repeat([][]byte{{d.delimiter}}, columns)...)
	return &rowSyntax{before: before, appendField: func(dst []byte, column arrow.Array, row int) []byte {
		return d.appendFields(dst, []arrow.Array{column}, row, true)
	}}
}

// special marks the bytes that need quotes, with the delimiters that a reader may take for ours and the end of a
// file from DOS.
var special = [256]bool{'"': true, '\n': true, '\r': true, ',': true, '\t': true, ';': true, '|': true, 0x1a: true}

func (d *delimited) appendText(dst []byte, value string, quote bool) []byte {
	if d.terminal {
		value = Safe(value)
	}
	quote = quote || value == "" || value[0] == ' ' || value[len(value)-1] == ' ' ||
		text.SpellsNull(value) || strings.HasPrefix(value, "\ufeff")
	for i := 0; !quote && i < len(value); i++ {
		quote = special[value[i]]
	}
	if !quote {
		return append(dst, value...)
	}
	dst = append(dst, '"')
	for i := strings.IndexByte(value, '"'); i >= 0; i = strings.IndexByte(value, '"') {
		dst, value = append(append(dst, value[:i+1]...), '"'), value[i+1:]
	}
	return append(append(dst, value...), '"')
}
