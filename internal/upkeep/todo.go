// Package upkeep keeps a table small and fast without changing its rows.
package upkeep

import (
	"context"

	"mergeinsert/internal/deltalog"
	"mergeinsert/internal/table"
)

// FoldSmallFiles joins small files in the partitions of the files just written, when enough have piled up, at a
// bounded cost and in a commit of its own with dataChange=false. It returns the table at its new version, or t if
// nothing was due or it lost a race. It leaves the indexes to the caller.
func FoldSmallFiles(ctx context.Context, t *table.Table, written []*deltalog.File) (*table.Table, error) {
	panic("todo")
}
