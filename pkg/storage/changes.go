package storage

import (
	"context"
	"math"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table/scan"
)

// ChangesOptions chooses versions of the change feed.
type ChangesOptions struct {
	// From is the first version. It may be the one after the latest, which has no changes yet.
	From int64
	// To is the last version; nil is the latest.
	To *int64
	// DeclaredTypes is as in ScanOptions.
	DeclaredTypes bool
}

// Changes streams the rows that some versions changed, version by version. They have the columns of the last
// version, then _change_type (insert, delete, update_preimage or update_postimage), _commit_version and
// _commit_timestamp. A commit without change files gives the rows that it removed as deletes and those that it added
// as inserts; if it rewrote files while the table had no change feed, the error is errs.Data.
func (d *Dataset) Changes(ctx context.Context, options ChangesOptions) (_ *Rows, err error) {
	defer audience.WordError(ctx, &err)
	ctx, pool, err := d.place.Begin(ctx)
	if err != nil {
		return nil, err
	}
	feed, err := scan.OpenFeed(ctx, d.place.Store, pool, options.From, options.To)
	if err != nil {
		return nil, err
	}
	progress.From(ctx).Phase("reading changes", 0)
	declared := declaredTypes(feed.Table, feed.Table.AllColumns(), options.DeclaredTypes)
	return newRows(feed.Rows(ctx), declared, math.MaxInt64, progress.From(ctx), func() {}), nil
}
