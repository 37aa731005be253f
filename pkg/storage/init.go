package storage

import (
	"cmp"
	"context"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/upkeep/adopt"
)

// InitOptions are the choices for [Dataset.Init].
type InitOptions struct {
	// Key is remembered for later merges. It may be empty.
	Key []string
	// TableFormat may only be Delta, which is the default.
	TableFormat TableFormat
}

// InitResult is the outcome of [Dataset.Init].
type InitResult struct {
	Version     int64    `json:"version"`
	Schema      []Column `json:"schema"`
	Key         []string `json:"key"`
	PartitionBy []string `json:"partition_by"`
	Protocol    Protocol `json:"protocol"`
	Rows        int64    `json:"rows"`
	Files       int      `json:"files"`
	Bytes       int64    `json:"bytes"`
}

// Init makes a plain or Hive-partitioned Parquet directory a dataset, in place, and rewrites nothing. The observer
// is warned of what that means for the directory's other users.
func (d *Dataset) Init(ctx context.Context, options InitOptions) (_ *InitResult, err error) {
	defer audience.WordError(ctx, &err)
	ctx, pool, err := d.place.Begin(ctx)
	if err != nil {
		return nil, err
	}
	format, err := formats.ForNew(d.place.Store, formats.Format(options.TableFormat))
	if err := cmp.Or(err, format.CheckAdopts()); err != nil {
		return nil, err
	}
	t, err := adopt.Directory(ctx, d.place.Store, pool, options.Key)
	if err != nil {
		return nil, err
	}
	progress.Warnf(ctx, "files dropped into %s from now on are not in the table; merge them instead", d.Location())
	progress.Warnf(ctx, "after a merge, plain Parquet readers of %s will see old rows too; "+
		"read it as a Delta table, or export it with scan", d.Location())
	if shutsOut := t.Editor.ShutsOut(table.Definition{}); shutsOut != "" {
		progress.Warnf(ctx, "%s", shutsOut)
	}
	result := &InitResult{
		Version: t.Snapshot.Version, Schema: columnsOf(t), Protocol: protocolOf(t.Protocol), Files: len(t.Files()),
		Key: append([]string{}, t.Settings.Key...), PartitionBy: append([]string{}, t.Settings.PartitionBy...),
	}
	for _, file := range t.Files() {
		result.Rows += file.Rows()
		result.Bytes += file.Size
	}
	return result, nil
}
