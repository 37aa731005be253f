package changelog

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// setAside hands the input an event that has failed, and takes back what was written of it, from row first on. It
// returns the failure if the input keeps no such events, or if the event is not what is wrong.
func (w *writer) setAside(input *text.Splitter, first int, event []byte, failure error) error {
	if input.Malformed == nil || errs.KindOf(failure) != errs.Data || len(w.lines) < first {
		return failure
	}
	w.lines, w.positions, w.orders, w.times = w.lines[:first], w.positions[:first], w.orders[:first], w.times[:first]
	w.ops.truncate(first)
	w.present.truncate(first)
	for _, b := range w.builders {
		b.truncate(first)
	}
	return input.Malformed(event, failure)
}

// truncate drops the rows from one on, and the value that is not ended.
func (b *textBuilder) truncate(rows int) {
	rows = min(rows, b.rows())
	for row := rows; row < b.rows(); row++ {
		bitutil.ClearBit(b.valid, row)
	}
	if rows == 0 {
		b.data, b.valid, b.offsets = b.data[:0], b.valid[:0], b.offsets[:0]
		return
	}
	b.data, b.valid, b.offsets = b.data[:b.offsets[rows]], b.valid[:(rows+7)/8], b.offsets[:rows+1]
}

// isOneChange reports whether a line of wal2json is one change of a row, so that no transaction starts or ends on it.
func isOneChange(line []byte) bool {
	rest, ok := bytes.CutPrefix(line, []byte(`{"action":"`))
	return ok && len(rest) > 0 && bytes.IndexByte([]byte("IUD"), rest[0]) >= 0 &&
		!bytes.Contains(rest, []byte(`{"action":`))
}
