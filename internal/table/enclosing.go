package table

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table/delta"
	"mergeinsert/pkg/errs"
)

// CheckNotPartOfAnother refuses a folder with data files that lies inside a dataset, as a partition does. A table
// made there would vacuum the files of the outer one.
func CheckNotPartOfAnother(ctx context.Context, store blob.Store) error {
	for _, location := range foldersAbove(store.Location()) {
		outer, err := blob.Open(ctx, location, nil)
		if err != nil {
			continue
		}
		hasLog := false
		// The user may have no right to look above the dataset.
		_ = outer.List(ctx, delta.Folder, blob.ListOptions{NamesOnly: true}, func(blob.Info) error {
			hasLog = true
			return fs.SkipAll
		})
		if hasLog {
			return errs.Usage.Errorf("%s is a folder of the dataset %s; name the dataset itself, and choose partitions with --target-where",
				store.Location(), location)
		}
	}
	return nil
}

// foldersAbove returns the nearest first.
func foldersAbove(location string) (folders []string) {
	if blob.IsRemote(location) {
		for strings.Count(location, "/") > len("//") {
			location = location[:strings.LastIndexByte(location, '/')]
			folders = append(folders, location)
		}
		return folders
	}
	location, err := filepath.Abs(location)
	if err == nil {
		location, err = filepath.EvalSymlinks(location)
	}
	for err == nil && location != filepath.Dir(location) {
		location = filepath.Dir(location)
		folders = append(folders, location)
	}
	return folders
}
