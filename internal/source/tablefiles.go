package source

import (
	"context"
	"path/filepath"
	"strings"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
)

// checkNotOfTable refuses the files that a folder or a glob has found inside a table. Read as plain files, they would
// bring back rows that were deleted or replaced.
func checkNotOfTable(ctx context.Context, opener stores.Opener, found []*input) error {
	const marker = "/" + formats.DataFolder + "/"
	isChecked := map[string]bool{}
	for _, in := range found {
		if in.file == nil || !formats.IsParquetName(in.name) {
			continue
		}
		path := in.name
		if !stores.IsURL(path) {
			absolute, _ := filepath.Abs(path) // which fails only without a working directory
			path = filepath.ToSlash(absolute)
		}
		for end := strings.LastIndex(path, marker); end > 0; end = strings.LastIndex(path[:end+1], marker) {
			folder := path[:end]
			if isChecked[folder] || strings.HasSuffix(folder, ":/") { // a bucket may have that name
				break
			}
			isChecked[folder] = true
			if store, err := opener.Open(ctx, folder); err == nil && formats.OwnsDataFolder(ctx, store) {
				return errs.Usage.Errorf("%s is a file of the table %s, and may hold deleted rows; "+
					"name the table itself as the source", in.name, folder)
			}
		}
	}
	return nil
}
