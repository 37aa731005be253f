package verify

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/history"
)

// endless is above the order of every bound.
const endless = "\xff"

// intervals checks history rows one by one, and gives uniqueness their bounds to check them against each other.
type intervals struct {
	checker *checker
	// columns are the two bounds and, if the table has one, the flag of current rows.
	columns []int
}

// newIntervals returns nil unless the table has history rows that can be checked.
func (c *checker) newIntervals(ctx context.Context) (*intervals, error) {
	settings, err := history.Load(ctx, c.table)
	if settings == nil {
		return nil, c.note(table.StateFolder, err)
	}
	columns, err := table.FindFlatColumns(c.table.Schema, settings.Columns(), "the bounds of history rows")
	if err != nil {
		c.problemf(c.table.Log.Folder(), "%v", err)
		return nil, nil
	}
	return &intervals{c, columns}, nil
}

// checkRows checks the live rows of a batch that starts at a row of a file. It returns the orders of their bounds.
func (v *intervals) checkRows(rows arrow.RecordBatch, file int, start int64, live []int32) []arrow.Array {
	c, from, to := v.checker, rows.Column(v.columns[0]), rows.Column(v.columns[1])
	fromOrders, toOrders := sequence.Of(from), sequence.Of(to)
	starts := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	ends := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	for _, each := range live {
		row, end := int(each), sequence.Order(endless)
		if to.IsValid(row) {
			end = toOrders.At(row)
		}
		starts.Append(fromOrders.At(row))
		ends.Append(end)
		if end.Before(fromOrders.At(row)) {
			c.problemf(c.nameOf(c.table.Files()[file]), "the interval of row %d ends at %s, before it starts at %s",
				start+int64(row)+1, show(to, row), show(from, row))
		}
		if flag, ok := v.flagAt(rows, row); ok && flag != to.IsNull(row) {
			c.problemf(c.nameOf(c.table.Files()[file]), "row %d has %s=%t, but %s=%s", start+int64(row)+1,
				rows.ColumnName(v.columns[2]), flag, rows.ColumnName(v.columns[1]), show(to, row))
		}
	}
	return []arrow.Array{starts.NewArray(), ends.NewArray()}
}

// flagAt returns whether a row says that it is current. One from before the column was added says nothing.
func (v *intervals) flagAt(rows arrow.RecordBatch, row int) (isCurrent, ok bool) {
	if len(v.columns) < 3 {
		return false, false
	}
	flags, ok := rows.Column(v.columns[2]).(*array.Boolean)
	return ok && flags.Value(row), ok && flags.IsValid(row)
}

// intervalAt returns the bounds that checkRows gave a row. Without any, the row holds for all time.
func intervalAt(bounds []arrow.Array, row int) (from, to []byte) {
	if len(bounds) == 0 {
		return nil, []byte(endless)
	}
	return bounds[0].(*array.Binary).Value(row), bounds[1].(*array.Binary).Value(row)
}
