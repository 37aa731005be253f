package alter

import (
	"context"
	"slices"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
)

// updateIndexes follows the commit. An index can only be incomplete, never wrong, so trouble is a warning.
func (p *Plan) updateIndexes(ctx context.Context, after *table.Table) {
	if !p.Rewrites && len(p.difference.Dropped)+len(p.difference.Retyped) == 0 {
		return
	}
	if err := p.moveIndexes(ctx, after); err != nil {
		progress.Warnf(ctx, "the indexes were not updated (%v); see which are left with: mergeinsert index list %s",
			err, after.Store.Location())
	}
}

// moveIndexes drops each index that has lost a column, and builds again each one whose columns the files now call
// by other names.
func (p *Plan) moveIndexes(ctx context.Context, after *table.Table) error {
	catalog := keyindex.Load(ctx, p.Before)
	var moved [][]int
	for _, index := range catalog.Describe(ctx) {
		old, err := table.FindColumns(p.Before.Schema, index.Columns, "the index")
		if err != nil {
			return err
		}
		columns, stays := make([]int, len(old)), true
		for i, column := range old {
			columns[i] = slices.IndexFunc(p.origins, func(o origin) bool { return o.Column == column })
			stays = stays && columns[i] >= 0 &&
				after.Schema.LastingName(columns[i]) == p.Before.Schema.LastingName(column)
		}
		if stays {
			continue
		}
		if err := catalog.Drop(ctx, old); err != nil {
			return err
		}
		if !slices.Contains(columns, -1) {
			moved = append(moved, columns)
		}
	}
	catalog = keyindex.Load(ctx, after)
	for _, columns := range moved {
		if _, err := catalog.Create(ctx, columns); err != nil {
			return err
		}
	}
	return catalog.Update(ctx)
}
