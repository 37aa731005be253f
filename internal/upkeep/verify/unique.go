package verify

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/rowsort"
)

// mostRepeats bounds the repeated keys that are listed one by one.
const mostRepeats = 20

// uniqueness finds keys that the table holds more than once, by sorting them with their files and rows. As in a
// merge, a key with a null part equals no other. It does nothing for a table without a key. History rows may
// share a key if their intervals do not overlap.
type uniqueness struct {
	checker *checker
	key     []int
	// intervals is nil unless the table has history rows.
	intervals *intervals

	mu     sync.Mutex
	sorter *rowsort.Sorter
}

func (c *checker) newUniqueness(history *intervals) *uniqueness {
	u := &uniqueness{checker: c, key: c.keyColumns(), intervals: history}
	var types []arrow.DataType
	var by []int
	for i, column := range u.key {
		types, by = append(types, c.table.Schema.Arrow().Field(column).Type), append(by, i)
	}
	types = append(types, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64)
	if history != nil {
		by = append(by, len(types), len(types)+1)
		types = append(types, arrow.BinaryTypes.Binary, arrow.BinaryTypes.Binary)
	}
	u.sorter = rowsort.New(c.table.Pool, "the check of keys", budget.SortRows.Of(c.table.Pool), types, by)
	return u
}

func (u *uniqueness) close() { u.sorter.Close() }

// add takes a batch that starts at a row of a file, and its live rows.
func (u *uniqueness) add(ctx context.Context, rows arrow.RecordBatch, file int, start int64, live []int32) error {
	if len(u.key) == 0 || len(live) == 0 {
		return nil
	}
	var columns []arrow.Array
	for _, column := range u.key {
		columns = append(columns, batch.Take(rows.Column(column), live))
	}
	positions := make([]int64, len(live))
	for i, row := range live {
		positions[i] = start + int64(row)
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Int64Traits.CastToBytes(positions))}
	columns = append(columns, batch.Repeat(arrow.PrimitiveTypes.Int32, int64(file), len(live)),
		array.NewInt64Data(array.NewData(arrow.PrimitiveTypes.Int64, len(live), buffers, nil, 0, 0)))
	if u.intervals != nil {
		columns = append(columns, u.intervals.checkRows(rows, file, start, live)...)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.sorter.Add(ctx, columns)
}

// place is a row of a file.
type place struct {
	file int32
	row  int64
}

func (u *uniqueness) check(ctx context.Context) error {
	if len(u.key) == 0 {
		return nil
	}
	progress.From(ctx).Phase("checking keys", u.checker.report.Rows)
	var encoded keys.Encoded
	var previous, end []byte
	var first place
	var repeats int64
	err := u.sorter.Each(ctx, func(columns []arrow.Array) error {
		n := len(u.key)
		encoded.Encode(columns[:n])
		files, rows := columns[n].(*array.Int32), columns[n+1].(*array.Int64)
		for i := range encoded.Len() {
			here := place{files.Value(i), rows.Value(i)}
			from, to := intervalAt(columns[n+2:], i)
			isFirst, hasNull := !bytes.Equal(encoded.Key(i), previous), len(encoded.HasNull) > 0 && encoded.HasNull[i]
			if !isFirst && !hasNull && bytes.Compare(from, end) < 0 {
				repeats++
				if repeats <= mostRepeats {
					u.reportRepeat(columns[:n], i, first, here)
				}
			}
			if isFirst || bytes.Compare(to, end) > 0 {
				previous, first, end = append(previous[:0], encoded.Key(i)...), here, append(end[:0], to...)
			}
		}
		progress.From(ctx).Advance(int64(encoded.Len()))
		return nil
	})
	if repeats > mostRepeats {
		u.checker.mu.Lock()
		defer u.checker.mu.Unlock()
		u.checker.report.Omitted += int(repeats - mostRepeats)
	}
	return err
}

func (u *uniqueness) reportRepeat(key []arrow.Array, row int, first, again place) {
	c := u.checker
	parts := make([]string, len(key))
	for i, column := range u.key {
		parts[i] = fmt.Sprintf("%s=%s", c.table.Schema.Arrow().Field(column).Name, show(key[i], row))
	}
	files := c.table.Files()
	when := ""
	if u.intervals != nil {
		when = ", and their intervals overlap"
	}
	c.problemf(c.nameOf(files[again.file]), "the key %s of row %d is also in row %d of %s%s",
		strings.Join(parts, ", "), again.row+1, first.row+1, c.nameOf(files[first.file]), when)
}
