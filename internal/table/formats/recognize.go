package formats

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/iceberg/catalog"
)

// DataFolder is where a table keeps its data files, if not beside its log.
const DataFolder = "data"

// TableDepth reports whether a file, given as the segments of its path, is of a table's log, and if so how many of the
// segments name the table.
func TableDepth(segments []string) (depth int, ok bool) {
	if depth := slices.Index(segments[:len(segments)-1], delta.Folder); depth >= 0 {
		return depth, true
	}
	depth = len(segments) - 2
	return depth, depth >= 0 && segments[depth] == catalog.Folder &&
		catalog.IsMetadataFile(strings.Join(segments[depth:], "/"))
}

// IsLocalTable reports whether a directory with these entries is a table.
func IsLocalTable(ctx context.Context, path string, entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	if has(delta.Folder) || !has(catalog.Folder) {
		return has(delta.Folder)
	}
	store, err := local.Open(path)
	return err == nil && OwnsDataFolder(ctx, store)
}

// OwnsDataFolder reports whether a store holds a table whose files are in DataFolder.
func OwnsDataFolder(ctx context.Context, store blob.Store) bool {
	return holds(ctx, store, catalog.Folder, catalog.IsMetadataFile)
}

func hasDeltaLog(ctx context.Context, store blob.Store) bool {
	return holds(ctx, store, delta.Folder, func(string) bool { return true })
}

// holds reports whether a folder has a wanted file. One that the user has no right to list has none.
func holds(ctx context.Context, store blob.Store, folder string, wanted func(name string) bool) (found bool) {
	_ = store.List(ctx, folder, blob.ListOptions{NamesOnly: true, AnyOrder: true}, func(file blob.Info) error {
		found = wanted(file.Name)
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
