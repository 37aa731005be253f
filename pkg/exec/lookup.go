package exec

import (
	"context"
	"time"

	"mergeinsert/internal/join"
	"mergeinsert/internal/keyindex"
)

// newLookup returns the join's way into the index, or nil if the plan has none.
func (a *attempt) newLookup() join.Lookup {
	if len(a.access.Items) == 0 {
		return nil
	}
	return func(ctx context.Context, count int, key func(int) []byte, found func(int, uint64) error) error {
		defer a.stats.lookup.timeSince(time.Now())
		var hits int64
		defer func() { a.stats.lookup.rows.Add(hits) }()
		return a.access.Index.Lookup(ctx, count, key, func(i, file int, row int64) error {
			item, kept := a.access.Items[file]
			if !kept {
				return nil
			}
			if row < 0 || row >= a.access.Space.Rows(item) {
				return &keyindex.DamagedError{Segment: "for " + a.access.Files[item].Path}
			}
			if a.access.Files[item].DeletionVector != nil {
				if deleted, err := a.files.deleted(item); err != nil || deleted.Contains(uint64(row)) {
					return err
				}
			}
			hits++
			return found(i, a.access.Space.Of(item, row))
		})
	}
}
