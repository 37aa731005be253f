// Package formats is the one place that knows which table formats there are, and which one a location has.
package formats

import (
	"context"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/memlimit"
)

// LogOf returns the log of the table that a store holds, or will hold.
func LogOf(store blob.Store) table.Log { return delta.Log{Store: store} }

// Open reads a version of the table in a store. If there is none, the error wraps table.ErrNoTable.
func Open(ctx context.Context, store blob.Store, pool *memlimit.Pool, at table.At) (*table.Table, error) {
	return table.Open(ctx, store, LogOf(store), pool, at)
}

// Draft returns a table that the first commit will create. It refuses a place that holds files other than those of a
// rival creator; for Parquet files the error names init.
func Draft(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings table.Settings,
) (*table.Table, error) {
	t, err := DraftInPlace(store, pool, columns, settings)
	if err != nil {
		return nil, err
	}
	if err := checkVacant(ctx, store); err != nil {
		return nil, err
	}
	return t, nil
}

// DraftInPlace is Draft for a place that may hold files, which the first commit adopts with Txn.Add.
func DraftInPlace(
	store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings table.Settings,
) (*table.Table, error) {
	return table.Draft(store, LogOf(store), pool, columns, settings)
}

// IsLogFolder reports whether a folder of this name makes the folder that holds it a table.
func IsLogFolder(name string) bool { return name == delta.Folder }
