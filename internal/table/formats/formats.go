// Package formats is the one place that knows which table formats there are, and which one a location has.
package formats

import (
	"context"
	"errors"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/iceberg"
	"mergeinsert/internal/table/iceberg/catalog"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Open reads a version of the table in a store. If there is none, the error wraps table.ErrNoTable.
func Open(ctx context.Context, store blob.Store, pool *memlimit.Pool, at table.At) (*table.Table, error) {
	return withLog(ctx, store, func(store blob.Store, log table.Log) (*table.Table, error) {
		return table.Open(ctx, store, log, pool, at)
	})
}

// OpenLazily is Open for a table that may have more files than fit in memory; see table.OpenLazily.
func OpenLazily(ctx context.Context, store blob.Store, pool *memlimit.Pool, at table.At) (*table.Table, error) {
	return withLog(ctx, store, func(store blob.Store, log table.Log) (*table.Table, error) {
		return table.OpenLazily(ctx, store, log, pool, at)
	})
}

// History is table.Log.History for the table in a store.
func History(ctx context.Context, store blob.Store, limit int) ([]table.Summary, error) {
	return withLog(ctx, store, func(_ blob.Store, log table.Log) ([]table.Summary, error) {
		return log.History(ctx, limit)
	})
}

// LogFolder returns where the table in a store keeps its log, also if that is too damaged to be read.
func LogFolder(ctx context.Context, store blob.Store) string {
	if keeperOf(store) != nil || !hasDeltaLog(ctx, store) {
		return catalog.Folder
	}
	return delta.Folder
}

// withLog calls read with the log of each format that a store may have, until one finds a table. Delta comes first, so
// that it pays nothing for the others, and because Iceberg metadata beside a Delta log is only a copy of it.
func withLog[T any](ctx context.Context, store blob.Store, read func(blob.Store, table.Log) (T, error)) (T, error) {
	if kept := keeperOf(store); kept != nil {
		return withCatalogLog(ctx, store, kept, read)
	}
	found, err := read(store, delta.Log{Store: store})
	if !errors.Is(err, table.ErrNoTable) {
		return found, err
	}
	return read(store, &iceberg.Log{Store: store, Catalog: catalog.NewDirectory(store)})
}

// Draft returns a table that the first commit will create. It refuses a place that holds files other than those of a
// rival creator; for Parquet files the error names init.
func (f Format) Draft(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings table.Settings,
) (*table.Table, error) {
	if kept := keeperOf(store); kept != nil {
		return f.draftInCatalog(ctx, store, kept, pool, columns, settings)
	}
	t, err := table.Draft(store, f.newLog(store, catalog.NewDirectory(store)), pool, columns, settings)
	if err != nil {
		return nil, err
	}
	if err := f.checkVacant(ctx, store); err != nil {
		return nil, err
	}
	return t, nil
}

func (f Format) newLog(store blob.Store, keeper catalog.Catalog) table.Log {
	switch f {
	case Iceberg:
		return &iceberg.Log{Store: store, Catalog: keeper}
	case IcebergV3:
		return &iceberg.Log{Store: store, Catalog: keeper, FormatVersion: 3}
	}
	return delta.Log{Store: store}
}

// CheckAdopts refuses a format that DraftInPlace does not make.
func (f Format) CheckAdopts() error {
	if f != Delta {
		return errs.Unsupported.Errorf("init cannot make an Iceberg table; merge the directory into a new one, " +
			"with --table-format iceberg")
	}
	return nil
}

// DraftInPlace is Draft for a place that may hold files, which the first commit adopts with Txn.Add.
func DraftInPlace(
	store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings table.Settings,
) (*table.Table, error) {
	return table.Draft(store, delta.Log{Store: store}, pool, columns, settings)
}
