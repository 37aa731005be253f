package purge

import (
	"context"
	"strings"
	"time"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
)

// warnOfOutsideFiles says so if the table has removed files that are another table's, as a shallow clone does. Those
// are never deleted, so the rows may live on there.
func warnOfOutsideFiles(ctx context.Context, t *table.Table) error {
	example := ""
	err := t.Snapshot.Retired(ctx, t.Store, func(file *table.File, _ time.Time) {
		if _, err := t.Log.Resolve(file.Path); err != nil && example == "" {
			example = strings.Clone(file.Path)
		}
	})
	if example != "" {
		progress.Warnf(ctx, "files outside the dataset, such as %q, are not erased and may still hold the rows; "+
			"purge the table that they belong to as well", example)
	}
	return err
}
