package formats

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/iceberg/catalog"
	"mergeinsert/pkg/errs"
)

// CheckNotPartOfAnother refuses a folder with data files that lies inside a dataset, as a partition does. A table
// made there would vacuum the files of the outer one.
func CheckNotPartOfAnother(ctx context.Context, store blob.Store) error {
	for outer := store.Parent(); outer != nil; outer = outer.Parent() {
		if hasDeltaLog(ctx, outer) || OwnsDataFolder(ctx, outer) {
			return errs.Usage.Errorf("%s is a folder of the dataset %s; name the dataset itself, "+
				"and choose partitions with --target-where", store.Location(), outer.Location())
		}
	}
	return nil
}

// checkVacant refuses a place that holds anything but what another creator of a table may be writing. If that one
// commits first, ours is a conflict.
func (f Format) checkVacant(ctx context.Context, store blob.Store) error {
	const mostInspected = 1000
	var foreign []string
	var rival Format
	unlogged := 0
	everything := blob.ListOptions{Recursive: true, NamesOnly: true, AnyOrder: true}
	err := store.List(ctx, "", everything, func(file blob.Info) error {
		switch top, _, _ := strings.Cut(file.Name, "/"); {
		case delta.IsFirstCommit(file.Name):
			rival = Delta
		case catalog.IsMetadataFile(file.Name):
			rival = Iceberg
		case top == delta.Folder:
		case top == catalog.Folder && f != Delta && (path.Ext(file.Name) == ".avro" || blob.IsTemporary(file.Name)):
		case top != reserved.DeletionVectors && top != reserved.Private && !table.IsOurFile(file.Name):
			foreign = append(foreign, file.Name)
		case top != reserved.SparkStaging && table.IsOurFile(file.Name):
			unlogged++
		}
		if rival != "" || len(foreign) == mostInspected {
			return fs.SkipAll
		}
		return nil
	})
	if err == nil && rival != "" && (rival == Delta) != (f == Delta) { // the commits of the two would not meet
		return errs.Conflict.Errorf("%w: %s was created meanwhile", table.ErrConflict, store.Location())
	}
	if err != nil || rival != "" || len(foreign)+unlogged == 0 {
		return err
	}
	if err := CheckNotPartOfAnother(ctx, store); err != nil {
		return err
	}
	location := store.Location()
	if len(foreign) == 0 { // refusing would let one killed creation stop every later one
		progress.Warnf(ctx, "%s has no log, but holds data files of another merge, which the new dataset leaves out "+
			"and vacuum deletes; if its %s was lost, put that back instead", location, f.newLog(store, nil).Folder())
		return nil
	}
	if slices.ContainsFunc(foreign, IsParquetName) {
		return errs.Usage.Errorf("%s holds Parquet files but is not a dataset; adopt them with: mergeinsert init %s",
			location, location)
	}
	return errs.Usage.Errorf("%s is not a dataset and is not empty (it holds %q); name a missing or empty directory",
		location, slices.Min(foreign))
}

// IsParquetName reports whether a name has one of the extensions of Parquet files.
func IsParquetName(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".parquet") || strings.HasSuffix(name, ".parq") || strings.HasSuffix(name, ".pq")
}
