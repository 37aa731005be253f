package table

import (
	"context"
	"io/fs"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table/delta"
	"mergeinsert/pkg/errs"
)

// CheckNotPartOfAnother refuses a folder with data files that lies inside a dataset, as a partition does. A table
// made there would vacuum the files of the outer one.
func CheckNotPartOfAnother(ctx context.Context, store blob.Store) error {
	for outer := store.Parent(); outer != nil; outer = outer.Parent() {
		hasLog := false
		// The user may have no right to look above the dataset.
		_ = outer.List(ctx, delta.Folder, blob.ListOptions{NamesOnly: true, AnyOrder: true}, func(blob.Info) error {
			hasLog = true
			return fs.SkipAll
		})
		if hasLog {
			return errs.Usage.Errorf("%s is a folder of the dataset %s; name the dataset itself, "+
				"and choose partitions with --target-where", store.Location(), outer.Location())
		}
	}
	return nil
}
