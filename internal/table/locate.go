package table

import (
	"cmp"
	"context"
	"path"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/pkg/errs"
)

// ResolvePath is Log.Resolve for a path or a URL that is not escaped.
func ResolvePath(store blob.Store, logged string) (string, error) {
	name, inside := logged, true
	if scheme, rest, absolute := splitScheme(name); absolute {
		name, inside = relativeTo(store, scheme, rest)
	}
	name = path.Clean(name)
	if !inside || name == "." || name == ".." || strings.HasPrefix(name, "../") || path.IsAbs(name) {
		return "", errs.Unsupported.Errorf("the log names %q, which is outside the dataset; such a file is "+
			"only read if its path is absolute, and on the same disk, object store or Azure account", logged)
	}
	return name, nil
}

// LocatePath finds a file that is to be read. One outside the table is looked for in the folders above it, and then
// in the other buckets of its service. So a log can lead neither to another host nor from a bucket to the local disk.
func LocatePath(ctx context.Context, store blob.Store, logged string) (blob.Store, string, error) {
	name, err := ResolvePath(store, logged)
	if _, _, absolute := splitScheme(logged); err == nil || !absolute {
		return store, name, err
	}
	for above := store.Parent(); above != nil; above = above.Parent() {
		if name, outside := ResolvePath(above, logged); outside == nil {
			return above, name, nil
		}
	}
	bucket, openErr := stores.OpenSibling(ctx, store, logged)
	if bucket == nil {
		return nil, "", cmp.Or(openErr, err)
	}
	name, err = ResolvePath(bucket, logged)
	return bucket, name, err
}

// splitScheme tells an absolute path or URI from a relative one, in which a partition value may have put a colon.
func splitScheme(name string) (scheme, rest string, absolute bool) {
	if strings.HasPrefix(name, "/") {
		return "file", name, true
	}
	scheme, rest, found := strings.Cut(name, ":/")
	absolute = found && scheme != "" && isLetter(scheme[0]) && !strings.ContainsAny(scheme, "/=")
	return strings.ToLower(scheme), "/" + rest, absolute
}

// relativeTo returns the name in a store of the file at an absolute URL.
func relativeTo(store blob.Store, scheme, absolute string) (string, bool) {
	for _, root := range store.URLs() {
		rootScheme, rootPath, _ := splitScheme(root)
		name, inside := strings.CutPrefix(path.Clean(absolute), strings.TrimSuffix(path.Clean(rootPath), "/")+"/")
		if inside && scheme == rootScheme {
			return name, true
		}
	}
	return "", false
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
