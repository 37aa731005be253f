package fetch

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/sql/expr"
)

// TargetReader reads some columns of chosen rows of one file, which it opens only if there are any.
type TargetReader struct {
	// Reuse, if set before the first Take, lets each batch overwrite the one before.
	Reuse bool

	files   *Files
	item    int
	columns []int
	width   int
	cursor  batch.Cursor
}

// NewReader returns a reader of some columns of one file. It must be closed.
func (f *Files) NewReader(item int, columns []int) *TargetReader {
	width := f.table.Schema.Arrow().NumFields()
	for _, column := range columns {
		width = max(width, column+1) // a hidden column comes after those of the schema
	}
	return &TargetReader{files: f, item: item, columns: columns, width: width}
}

// Take returns the first of these rows, which rise strictly, also from one call to the next.
func (r *TargetReader) Take(rows []int64) (expr.Input, error) {
	if len(r.columns) == 0 {
		return expr.Input{Rows: len(rows), Target: make([]arrow.Array, r.width)}, nil
	}
	if r.cursor == nil {
		file, err := r.files.Acquire(r.item)
		if err != nil {
			return expr.Input{}, err
		}
		cursor, err := file.Cursor(r.columns, r.Reuse)
		if err != nil {
			r.files.Release(r.item)
			return expr.Input{}, err
		}
		r.cursor = cursor
	}
	read, err := r.cursor.Take(rows)
	if err != nil {
		return expr.Input{}, err
	}
	return expr.Input{Rows: int(read.NumRows()), Target: batch.Spread(read.Columns(), r.columns, r.width)}, nil
}

// Close releases the file.
func (r *TargetReader) Close() {
	if r.cursor != nil {
		r.cursor.Close()
		r.files.Release(r.item)
		r.cursor = nil
	}
}
