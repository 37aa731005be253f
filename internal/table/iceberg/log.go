package iceberg

import (
	"context"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

// Folder holds the metadata files and the manifests of a table.
const Folder = "metadata"

// Log is the table.Log of an Iceberg table.
type Log struct {
	// Store is rooted at the table's location.
	Store blob.Store
}

func (*Log) Folder() string { return Folder }

func (l *Log) Resolve(path string) (string, error) { return table.ResolvePath(l.Store, path) }

func (l *Log) Locate(ctx context.Context, path string) (blob.Store, string, error) {
	return table.LocatePath(ctx, l.Store, path)
}

// uriOf returns the path under which a name in the store is logged.
func (d definition) uriOf(name string) string {
	return strings.TrimSuffix(d.meta.Location, "/") + "/" + name
}
