package iceberg

import (
	"context"
	"path/filepath"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

func (l *Log) Resolve(path string) (string, error) {
	return table.ResolvePath(l.Store, l.relative(path))
}

func (l *Log) Locate(ctx context.Context, path string) (blob.Store, string, error) {
	return table.LocatePath(ctx, l.Store, l.relative(path))
}

// relative takes the table's location off a path, so that a table which was moved or copied reads its own files.
func (l *Log) relative(path string) string {
	h := l.seen.Load()
	if h == nil {
		return path
	}
	if name, inside := strings.CutPrefix(path, h.uriOf("")); inside {
		return "./" + name
	}
	return path
}

// uriOf returns the path under which a name in the store is logged.
func (m *metadata) uriOf(name string) string { return strings.TrimSuffix(m.Location, "/") + "/" + name }

func (d definition) uriOf(name string) string { return d.meta.uriOf(name) }

// locationOf returns the location of a new table, in the spelling that most Iceberg readers take.
func locationOf(store blob.Store) string {
	urls := store.URLs()
	for _, url := range urls {
		if strings.HasPrefix(url, "s3://") {
			return url
		}
	}
	if path, isLocal := strings.CutPrefix(urls[0], "file:/"); isLocal {
		return "file:///" + path
	}
	return urls[0]
}

// isRootOf reports whether a table's location is the root of a store.
func isRootOf(store blob.Store, location string) bool {
	leadsThere := func(location string) bool {
		name, err := table.ResolvePath(store, location+"/probe")
		return err == nil && name == "probe"
	}
	if leadsThere(location) {
		return true
	}
	if !strings.HasPrefix(store.URLs()[0], "file:") {
		return false
	}
	// The location may be relative, or lead through a link.
	path, err := filepath.Abs(strings.TrimPrefix(location, "file:"))
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return err == nil && leadsThere(filepath.ToSlash(path))
}
