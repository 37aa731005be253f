package storage

import (
	"cmp"
	"context"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
)

// IndexInfo describes a key index.
type IndexInfo struct {
	Columns  []string `json:"columns"`
	Segments int      `json:"segments"`
	// DamagedSegments counts those of the Segments whose footer is damaged. Verify checks every block.
	DamagedSegments int `json:"damaged_segments"`
	// CoveredFiles of the dataset's live Files have their keys in the index. A merge scans the keys of the others.
	CoveredFiles int `json:"covered_files"`
	Files        int `json:"files"`
	// Entries includes deleted rows, and rows of files that are no longer live.
	Entries int64 `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

// CreateIndex builds an index on these columns, or on the dataset's key if none are given. If the index exists, it
// is brought up to date. From then on, each merge indexes the files that it adds. No version is committed.
func (d *Dataset) CreateIndex(ctx context.Context, columns []string) (_ *IndexInfo, err error) {
	defer audience.WordError(ctx, &err)
	return d.onIndex(ctx, columns, (*keyindex.Catalog).Create)
}

// UpdateIndexes makes the index on these columns, or every index if none are given, cover all live files, and
// replaces its damaged segments.
func (d *Dataset) UpdateIndexes(ctx context.Context, columns []string) (_ []IndexInfo, err error) {
	defer audience.WordError(ctx, &err)
	if len(columns) > 0 {
		info, err := d.onIndex(ctx, columns, (*keyindex.Catalog).UpdateOn)
		if err != nil {
			return nil, err
		}
		return []IndexInfo{*info}, nil
	}
	return onLatest(ctx, d, func(ctx context.Context, t *table.Table) ([]IndexInfo, error) {
		if err := t.Refuses.Indexes; err != nil {
			return nil, err
		}
		catalog := keyindex.Load(ctx, t)
		if err := catalog.Update(ctx); err != nil {
			return nil, err
		}
		return describeIndexes(ctx, catalog), nil
	})
}

// DropIndex deletes the index on these columns, in any order, or on the dataset's key if none are given.
func (d *Dataset) DropIndex(ctx context.Context, columns []string) (err error) {
	defer audience.WordError(ctx, &err)
	_, err = d.onIndex(ctx, columns,
		func(c *keyindex.Catalog, ctx context.Context, key []int) (keyindex.Status, error) {
			return keyindex.Status{}, c.Drop(ctx, key)
		})
	return err
}

// Indexes describes the indexes, sorted by their columns.
func (d *Dataset) Indexes(ctx context.Context) (_ []IndexInfo, err error) {
	defer audience.WordError(ctx, &err)
	return onLatest(ctx, d, func(ctx context.Context, t *table.Table) ([]IndexInfo, error) {
		catalog := keyindex.Load(ctx, t)
		return describeIndexes(ctx, catalog), cmp.Or(catalog.Err(), ctx.Err())
	})
}

// onIndex runs work for the index on these columns, or on the dataset's key if none are given.
func (d *Dataset) onIndex(
	ctx context.Context, columns []string,
	work func(*keyindex.Catalog, context.Context, []int) (keyindex.Status, error),
) (*IndexInfo, error) {
	return onLatest(ctx, d, func(ctx context.Context, t *table.Table) (*IndexInfo, error) {
		key, err := indexKey(t, columns)
		if err := cmp.Or(t.Refuses.Indexes, err); err != nil {
			return nil, err
		}
		status, err := work(keyindex.Load(ctx, t), ctx, key)
		if err != nil {
			return nil, err
		}
		return new(IndexInfo(status)), nil
	})
}

func indexKey(t *table.Table, columns []string) ([]int, error) {
	if len(columns) == 0 {
		columns = t.Settings.Key
	}
	if len(columns) == 0 {
		return nil, errs.Usage.Errorf("the dataset remembers no key; name the columns of the index with --on")
	}
	return table.FindFlatColumns(t.Schema, columns, "--on")
}

func describeIndexes(ctx context.Context, catalog *keyindex.Catalog) []IndexInfo {
	infos := []IndexInfo{}
	for _, status := range catalog.Describe(ctx) {
		infos = append(infos, IndexInfo(status))
	}
	return infos
}
