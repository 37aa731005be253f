package render

import (
	"encoding/hex"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
)

// rowSyntax is a format's rows field by field, so that a large value can be written a piece at a time.
type rowSyntax struct {
	// before has what precedes each field.
	before [][]byte
	end    string
	// appendField puts text and binary in quotes.
	appendField func(dst []byte, column arrow.Array, row int) []byte
}

// largeValue returns the text or binary of a row if it is large, and else "".
func largeValue(column arrow.Array, row int) (value string) {
	switch column := column.(type) {
	case *array.String:
		value = column.Value(row)
	case *array.Binary:
		value = column.ValueString(row)
	}
	if len(value) < large.Bytes || column.IsNull(row) {
		return ""
	}
	return value
}

func (l *lines) writeLargeRow(columns []arrow.Array, row int) error {
	for i, column := range columns {
		l.buffer = append(l.buffer, l.syntax.before[i]...)
		if value := largeValue(column, row); value == "" {
			l.buffer = l.syntax.appendField(l.buffer, column, row)
		} else if err := l.writeLargeValue(column.DataType(), value); err != nil {
			return err
		}
	}
	l.buffer = append(l.buffer, l.syntax.end...)
	return nil
}

func (l *lines) writeLargeValue(dataType arrow.DataType, value string) error {
	// quoted appends a piece without its closing quote.
	quoted := func(piece string) []byte {
		dst := l.syntax.appendField(l.buffer, batch.Repeat(dataType, piece, 1), 0)
		return dst[:len(dst)-1]
	}
	l.buffer = quoted("")
	for value != "" {
		n := min(len(value), flushBytes)
		for back := 1; back < utf8.UTFMax && n < len(value) && !utf8.RuneStart(value[n]); back++ {
			n--
		}
		if start := len(l.buffer); dataType.ID() == arrow.STRING {
			l.buffer = slices.Delete(quoted(value[:n]), start, start+1)
		} else {
			l.buffer = hex.AppendEncode(l.buffer, []byte(value[:n]))
		}
		if err := l.flush(l.pieceBytes); err != nil {
			return err
		}
		value = value[n:]
	}
	l.buffer = append(l.buffer, '"')
	return nil
}
