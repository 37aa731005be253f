package delta

import (
	"context"
	"net/url"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/table"
)

// encodePath escapes no more than a URI needs. delta-rs decodes a path and encodes it again in this way when it
// removes the file, and a remove that is spelt differently removes nothing.
func encodePath(name string) string {
	const plain = "/=!$&'()+,;@~"
	end := strings.IndexByte(name+"/", '/') // a colon before it would end a scheme
	return hive.Escape(name[:end], plain) + hive.Escape(name[end:], plain+":")
}

// resolvePath turns a logged path into a name in the store.
func resolvePath(store blob.Store, logged string) (string, error) {
	return table.ResolvePath(store, decodePath(logged))
}

func locatePath(ctx context.Context, store blob.Store, logged string) (blob.Store, string, error) {
	return table.LocatePath(ctx, store, decodePath(logged))
}

func decodePath(logged string) string {
	name, err := url.PathUnescape(logged)
	if err != nil {
		return logged // some writers leave a percent sign bare
	}
	return name
}
