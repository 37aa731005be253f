package exec

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/sql/expr"
)

// targetReader reads some columns of chosen rows of one file, which it opens only if there are any.
type targetReader struct {
	files   *openFiles
	item    int
	columns []int
	width   int
	cursor  batch.Cursor
}

func (a *attempt) newTargetReader(item int, columns []int) *targetReader {
	return &targetReader{files: a.files, item: item, columns: columns, width: a.merge.Columns.NumFields()}
}

// take returns the first of these rows, which rise strictly, also from one call to the next.
func (r *targetReader) take(rows []int64) (expr.Input, error) {
	if len(r.columns) == 0 {
		return expr.Input{Rows: len(rows), Target: make([]arrow.Array, r.width)}, nil
	}
	if r.cursor == nil {
		file, err := r.files.acquire(r.item)
		if err != nil {
			return expr.Input{}, err
		}
		cursor, err := file.Cursor(r.columns, false)
		if err != nil {
			r.files.release(r.item)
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

func (r *targetReader) close() {
	if r.cursor != nil {
		r.cursor.Close()
		r.files.release(r.item)
		r.cursor = nil
	}
}
