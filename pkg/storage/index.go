package storage

import (
	"context"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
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
func (d *Dataset) CreateIndex(ctx context.Context, columns []string) (info *IndexInfo, err error) {
	err = d.withIndexes(ctx, func(ctx context.Context, t *table.Table, catalog *keyindex.Catalog) error {
		key, err := indexKey(t, columns)
		if err != nil {
			return err
		}
		status, err := catalog.Create(ctx, key)
		if err == nil {
			info = new(IndexInfo(status))
		}
		return err
	})
	return info, err
}

// UpdateIndexes makes the index on these columns, or every index if none are given, cover all live files, and
// replaces its damaged segments.
func (d *Dataset) UpdateIndexes(ctx context.Context, columns []string) (infos []IndexInfo, err error) {
	err = d.withIndexes(ctx, func(ctx context.Context, t *table.Table, catalog *keyindex.Catalog) error {
		if len(columns) == 0 {
			if err := catalog.Update(ctx); err != nil {
				return err
			}
			infos = describeIndexes(ctx, catalog)
			return nil
		}
		key, err := indexKey(t, columns)
		if err != nil {
			return err
		}
		status, err := catalog.UpdateOn(ctx, key)
		if err == nil {
			infos = []IndexInfo{IndexInfo(status)}
		}
		return err
	})
	return infos, err
}

// DropIndex deletes the index on these columns, in any order, or on the dataset's key if none are given.
func (d *Dataset) DropIndex(ctx context.Context, columns []string) error {
	return d.withIndexes(ctx, func(ctx context.Context, t *table.Table, catalog *keyindex.Catalog) error {
		key, err := indexKey(t, columns)
		if err != nil {
			return err
		}
		return catalog.Drop(ctx, key)
	})
}

// Indexes describes the indexes, sorted by their columns.
func (d *Dataset) Indexes(ctx context.Context) (infos []IndexInfo, err error) {
	err = d.withIndexes(ctx, func(ctx context.Context, _ *table.Table, catalog *keyindex.Catalog) error {
		infos = describeIndexes(ctx, catalog)
		return ctx.Err()
	})
	return infos, err
}

func (d *Dataset) withIndexes(ctx context.Context, work func(context.Context, *table.Table, *keyindex.Catalog) error) error {
	ctx, pool, err := d.place.Begin(ctx)
	if err != nil {
		return err
	}
	_, err = table.Retry(ctx, func() (none struct{}, err error) {
		t, err := formats.Open(ctx, d.place.Store, pool, table.At{})
		if err != nil {
			return none, err
		}
		defer t.Close()
		catalog := keyindex.Load(ctx, t)
		if err := catalog.Err(); err != nil {
			return none, err
		}
		return none, t.AsConflict(ctx, work(ctx, t, catalog))
	})
	return err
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

func indexInfos(ctx context.Context, t *table.Table) []IndexInfo {
	return describeIndexes(ctx, keyindex.Load(ctx, t))
}

func describeIndexes(ctx context.Context, catalog *keyindex.Catalog) []IndexInfo {
	infos := []IndexInfo{}
	for _, status := range catalog.Describe(ctx) {
		infos = append(infos, IndexInfo(status))
	}
	return infos
}
