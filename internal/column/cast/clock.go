package cast

import (
	"bytes"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
)

// HoldsClocks reports whether a type is a time of day, which a table stores as text.
func HoldsClocks(declared arrow.DataType) bool { return familyOf(unwrap(declared)) == familyTime }

// RespellClocks gives the times of day in a text column the spelling that they are stored in, so that 10:30 and
// 10:30:00.000 are one value. Other text stays.
func RespellClocks(column arrow.Array) (arrow.Array, error) {
	at := textsOf(column)
	return fillBytes(column.DataType(), column.Len(), 0, batch.Validity(column), func(dst []byte, row int) []byte {
		nanos, ok := parse.TimeOfDay(at(row))
		if !ok {
			return append(dst, at(row)...)
		}
		return appendClock(dst, time.Unix(0, nanos))
	})
}

// appendClock appends a time on 1970-01-01. One outside that day, which Arrow forbids, keeps its date and so loses
// nothing.
func appendClock(dst []byte, t time.Time) []byte {
	start := len(dst)
	dst = batch.AppendTimestamp(dst, t, false)
	return append(dst[:start], bytes.TrimPrefix(dst[start:], []byte("1970-01-01T"))...)
}
