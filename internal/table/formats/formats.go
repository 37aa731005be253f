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

// Open reads a version of the table in a store. If there is none, the error wraps table.ErrNoTable.
func Open(ctx context.Context, store blob.Store, pool *memlimit.Pool, at table.At) (*table.Table, error) {
	return table.Open(ctx, store, pool, at)
}

// Draft returns a table that the first commit will create.
func Draft(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings table.Settings,
) (*table.Table, error) {
	return table.Draft(ctx, store, pool, columns, settings)
}

// DraftInPlace is Draft for a place that may hold files, which the first commit adopts with Txn.Add.
func DraftInPlace(
	store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings table.Settings,
) (*table.Table, error) {
	return table.DraftInPlace(store, pool, columns, settings)
}

// IsLogFolder reports whether a folder of this name makes the folder that holds it a table.
func IsLogFolder(name string) bool { return name == delta.Folder }
