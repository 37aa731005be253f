package text

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
)

// Cursor reads some slots of a run of the file's blocks, as these fields of text. With reuse, each batch may overwrite
// the one before.
func (f *File) Cursor(
	from *spool.Spool, blocks []spool.Block, slots []int, fields []arrow.Field, reuse bool,
) batch.Cursor {
	if f.quotedNulls == nil && f.otherCases == nil {
		return from.Cursor(blocks, slots, fields, reuse)
	}
	c := &amendingCursor{schema: arrow.NewSchema(fields, nil), nullText: f.quotedNulls}
	for i, slot := range slots[:len(fields)] {
		positions := []int{i}
		for _, other := range f.otherCases[slot] {
			positions, slots, fields = append(positions, len(slots)), append(slots, other), append(fields, fields[i])
		}
		c.positions = append(c.positions, positions)
	}
	c.Cursor = from.Cursor(blocks, slots, fields, reuse)
	return c
}

// amendingCursor applies what only the end of a file could settle, when its rows were in the spool already.
type amendingCursor struct {
	batch.Cursor
	schema *arrow.Schema
	// positions has, for each field, the spooled columns that hold its values. A row has a value in at most one.
	positions [][]int
	nullText  []string
}

func (c *amendingCursor) Next(limit int) (arrow.RecordBatch, error) {
	return c.amend(c.Cursor.Next(limit))
}

func (c *amendingCursor) Take(rows []int64) (arrow.RecordBatch, error) {
	return c.amend(c.Cursor.Take(rows))
}

func (c *amendingCursor) amend(spooled arrow.RecordBatch, err error) (arrow.RecordBatch, error) {
	if err != nil {
		return nil, err
	}
	columns := make([]arrow.Array, len(c.positions))
	for i, positions := range c.positions {
		var column textBuilder
		for row := range int(spooled.NumRows()) {
			for _, position := range positions {
				values := spooled.Column(position).(*array.String)
				if values.IsValid(row) && !isOneOf(values.Value(row), c.nullText) {
					column.data = append(column.data, values.Value(row)...)
					column.end()
				}
			}
			column.padTo(row + 1)
		}
		columns[i] = column.array()
	}
	return array.NewRecordBatch(c.schema, columns, spooled.NumRows()), nil
}
