package formats

import (
	"context"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/catalog"
	"mergeinsert/pkg/errs"
)

// CheckNotShared refuses to delete files where another table keeps its own, which would pass for unused ones. Only a
// catalog can put two tables in one place.
func CheckNotShared(ctx context.Context, t *table.Table) error {
	kept := keeperOf(t.Store)
	if kept == nil {
		return nil
	}
	root := kept.site().root
	if hasDeltaLog(ctx, t.Store) {
		return errs.Unsupported.Errorf("%s shares %s with a Delta table, so no file there is deleted", kept.name, root)
	}
	current, err := (&catalogAt{kept.rest, root}).Load(ctx)
	if err != nil {
		return err
	}
	others, err := catalog.FilesOfOthers(ctx, t.Store, current)
	if err != nil || len(others) == 0 {
		return err
	}
	return errs.Unsupported.Errorf("%s shares %s with another table, as after a rename or a drop, so no file there is "+
		"deleted; if that table is gone, delete the metadata files whose table-uuid is not %s, such as %s", kept.name,
		root, t.ID, others[0])
}
