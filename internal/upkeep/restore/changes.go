package restore

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/table"
)

// recordChanges writes the change feed of a restore that involves deletion vectors, which not every reader of the
// feed applies. Without any, the added and removed files are the feed.
func recordChanges(ctx context.Context, t *table.Table, txn *table.Txn, added, removed []*table.File) error {
	hasVector := func(file *table.File) bool { return file.Deletes != nil }
	if !slices.ContainsFunc(added, hasVector) && !slices.ContainsFunc(removed, hasVector) {
		return nil
	}
	if err := recordSide(ctx, t, txn, table.ChangeDelete, removed, added); err != nil {
		return err
	}
	return recordSide(ctx, t, txn, table.ChangeInsert, added, removed)
}

// recordSide records the rows that are live in files, but not in the same files among the others.
func recordSide(
	ctx context.Context, t *table.Table, txn *table.Txn, change table.ChangeType, files, others []*table.File,
) error {
	otherAt := make(map[string]*table.File, len(others))
	for _, other := range others {
		otherAt[other.Path] = other
	}
	for _, entry := range files {
		file, err := t.OpenFile(ctx, entry)
		if err != nil {
			return err
		}
		rows, err := liveOnlyIn(ctx, t, file, otherAt[entry.Path])
		if err == nil {
			err = recordRows(ctx, t, txn, change, file, rows)
		}
		file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func liveOnlyIn(
	ctx context.Context, t *table.Table, file *table.DataFile, other *table.File,
) (*roaring64.Bitmap, error) {
	rows, err := roaring64.New(), error(nil)
	if other == nil {
		rows.AddRange(0, uint64(file.Rows()))
	} else if rows, err = t.Deleted(ctx, other); err != nil {
		return nil, err
	}
	deleted, err := t.Deleted(ctx, file.Entry)
	if err != nil {
		return nil, err
	}
	rows.AndNot(deleted)
	return rows, nil
}

func recordRows(
	ctx context.Context, t *table.Table, txn *table.Txn, change table.ChangeType, file *table.DataFile,
	rows *roaring64.Bitmap,
) error {
	cursor, err := file.Cursor(t.AllColumns(), true)
	if err != nil {
		return err
	}
	defer cursor.Close()
	wanted := make([]int64, 0, t.Pool.BatchRows())
	for next := rows.Iterator(); next.HasNext() || len(wanted) > 0; {
		for next.HasNext() && len(wanted) < cap(wanted) {
			wanted = append(wanted, int64(next.Next()))
		}
		taken, err := cursor.Take(wanted)
		if err != nil {
			return err
		}
		if err := txn.RecordChanges(change, taken.Columns()); err != nil {
			return err
		}
		wanted = slices.Delete(wanted, 0, int(taken.NumRows()))
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
