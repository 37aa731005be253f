package table

import (
	"context"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Draft returns a table that the first commit will create, with the lowest protocol that it needs. It refuses a
// place that holds files other than those of a rival creator; for Parquet files the error names init.
func Draft(ctx context.Context, store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings Settings) (*Table, error) {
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
func DraftInPlace(store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings Settings) (*Table, error) {
	partition, err := FindFlatColumns(columns, settings.PartitionBy, "--partition-by")
	if err != nil {
		return nil, err
	}
	if len(partition) == columns.Arrow().NumFields() {
		return nil, errs.Usage.Errorf("--partition-by takes every column; leave at least one for the data files")
	}
	partitionBy := batch.Pick(names.Of(columns.Arrow().Fields()), partition)
	metadata := delta.NewMetadata(columns, partitionBy, map[string]string{writeModeProperty: rewriteMode})
	blank, err := (&Table{Store: store, Pool: pool}).Redefined(delta.Protocol{}, metadata, columns)
	if err != nil {
		return nil, err
	}
	return blank.WithSettings(settings)
}

// WithSettings returns a draft with other settings, and with the lowest protocol that has both what they need and
// the given features. Partitioning never changes, so PartitionBy is ignored.
func (t *Table) WithSettings(settings Settings, features ...string) (*Table, error) {
	metadata := t.Metadata
	var err error
	if metadata.Configuration, err = settings.properties(t.Settings, metadata.Configuration, t.Schema); err != nil {
		return nil, err
	}
	if err := CheckFeedNames(t.Schema); err != nil && settings.ChangeFeed {
		return nil, err
	}
	needed, err := delta.NeededFeatures(metadata)
	if err != nil {
		return nil, err
	}
	return t.Redefined(t.Protocol.With(append(needed, features...)...), metadata, t.Schema)
}

// Extended returns a draft with the columns and fields that the table lacks (see schema.Extend). If they need
// another protocol, the error is errs.Unsupported and names the set command.
func (t *Table) Extended(stored *arrow.Schema, declared []arrow.DataType) (*Table, error) {
	metadata := t.Metadata
	lastID, _ := strconv.ParseInt(metadata.Configuration[delta.PropertyMaxColumnID], 10, 64) // absent without mapping
	columns, lastID, err := t.Schema.Extend(stored, declared, lastID)
	if err != nil {
		return nil, err
	}
	if err := CheckFeedNames(columns); err != nil && t.Settings.ChangeFeed {
		return nil, err
	}
	metadata.SchemaString = columns.JSON()
	if columns.Mapping() != schema.MappingNone {
		metadata = metadata.WithProperty(delta.PropertyMaxColumnID, strconv.FormatInt(lastID, 10))
	}
	if err := t.checkNoUpgrade(metadata); err != nil {
		return nil, err
	}
	return t.Redefined(t.Protocol, metadata, columns)
}

// checkNoUpgrade refuses metadata that newly needs a feature which the protocol lacks.
func (t *Table) checkNoUpgrade(metadata delta.Metadata) error {
	before, err := delta.NeededFeatures(t.Metadata)
	if err != nil {
		return err
	}
	after, err := delta.NeededFeatures(metadata)
	if err != nil {
		return err
	}
	for _, feature := range after {
		if !t.Protocol.Has(feature) && !slices.Contains(before, feature) {
			return errs.Unsupported.Errorf("the new columns need the table feature %s, and a merge never upgrades the protocol; "+
				"first run: mergeinsert set %s --enable %s", feature, t.Store.Location(), feature)
		}
	}
	return nil
}

// FindColumns returns the positions of columns that the user named with a flag, each once.
func FindColumns(columns *schema.Schema, list []string, flag string) ([]int, error) {
	known := names.Of(columns.Arrow().Fields())
	found := make([]int, 0, len(list))
	for _, name := range list {
		column := names.Find(known, name)
		if column < 0 {
			return nil, errs.Usage.Errorf("%s: the table has no column %q; %s", flag, name, names.Hint(known, name))
		}
		if slices.Contains(found, column) {
			return nil, errs.Usage.Errorf("%s names column %q twice", flag, name)
		}
		found = append(found, column)
	}
	return found, nil
}

// FindFlatColumns is FindColumns for a use that nested types do not have.
func FindFlatColumns(columns *schema.Schema, list []string, flag string) ([]int, error) {
	found, err := FindColumns(columns, list, flag)
	for _, column := range found {
		if field := columns.Arrow().Field(column); arrow.IsNested(field.Type.ID()) {
			return nil, errs.Usage.Errorf("%s: column %q has the nested type %s; choose a column of plain values",
				flag, field.Name, cast.TypeName(field.Type))
		}
	}
	return found, err
}

// CheckFeedNames refuses a column that has the name of one that the change feed adds.
func CheckFeedNames(columns *schema.Schema) error {
	for _, field := range columns.Arrow().Fields() {
		switch strings.ToLower(field.Name) {
		case ChangeTypeColumn, CommitVersionColumn, CommitTimestampColumn:
			return errs.Data.Errorf("column %q has a name that the change feed reserves; use --rename or --exclude when merging it", field.Name)
		}
	}
	return nil
}

// checkVacant refuses a place that holds anything but what another creator of a table may be writing. If that one
// commits first, ours is a conflict.
func checkVacant(ctx context.Context, store blob.Store) error {
	const mostInspected = 1000
	var foreign []string
	rivalCommitted, unlogged := false, 0
	everything := blob.ListOptions{Recursive: true, NamesOnly: true, AnyOrder: true}
	err := store.List(ctx, "", everything, func(file blob.Info) error {
		switch top, _, _ := strings.Cut(file.Name, "/"); {
		case top == delta.Folder:
			rivalCommitted = rivalCommitted || file.Name == delta.Folder+"/00000000000000000000.json"
		case top != reserved.DeletionVectors && top != reserved.Private && !IsOurFile(file.Name):
			foreign = append(foreign, file.Name)
		case top != reserved.SparkStaging && IsOurFile(file.Name):
			unlogged++
		}
		if rivalCommitted || len(foreign) == mostInspected {
			return fs.SkipAll
		}
		return nil
	})
	if err != nil || rivalCommitted || len(foreign)+unlogged == 0 {
		return err
	}
	if err := CheckNotPartOfAnother(ctx, store); err != nil {
		return err
	}
	location := store.Location()
	if len(foreign) == 0 { // refusing would let one killed creation stop every later one
		progress.Warnf(ctx, "%s has no log, but holds data files of another merge, which the new dataset leaves out and vacuum deletes; "+
			"if its %s was lost, put that back instead", location, delta.Folder)
		return nil
	}
	if slices.ContainsFunc(foreign, isParquetName) {
		return errs.Usage.Errorf("%s holds Parquet files but is not a dataset; adopt them with: mergeinsert init %s", location, location)
	}
	return errs.Usage.Errorf("%s is not a dataset and is not empty (it holds %q); name a missing or empty directory", location, slices.Min(foreign))
}

func isParquetName(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".parquet") || strings.HasSuffix(name, ".parq") || strings.HasSuffix(name, ".pq")
}
