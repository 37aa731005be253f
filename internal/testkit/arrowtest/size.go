package arrowtest

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
)

// Bytes returns the size of the values in every column.
func Bytes(rows arrow.RecordBatch) int {
	total := 0
	for _, column := range rows.Columns() {
		total += batch.Bytes(column)
	}
	return total
}
