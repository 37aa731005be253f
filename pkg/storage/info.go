package storage

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"sync/atomic"
	"time"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/keyindex"
)

// Info describes one version of a dataset.
type Info struct {
	Location string `json:"location"`
	ID       string `json:"id"`
	Version  int64  `json:"version"`
	// Timestamp is when this version was committed, as in the history; nil if the log has only its checkpoint.
	Timestamp *time.Time `json:"timestamp"`
	Schema    []Column   `json:"schema"`
	// Key is empty for a dataset that remembers none.
	Key            []string  `json:"key"`
	PartitionBy    []string  `json:"partition_by"`
	WriteMode      WriteMode `json:"write_mode"`
	ChangeFeed     bool      `json:"change_feed"`
	Compression    string    `json:"compression"`
	TargetFileSize int64     `json:"target_file_size"`
	Protocol       Protocol  `json:"protocol"`
	// TableFormat is Delta or Iceberg. FormatVersion is Iceberg's, and 0 for Delta.
	TableFormat   TableFormat `json:"table_format"`
	FormatVersion int         `json:"format_version"`
	// Root is the URL of the folder that has the files.
	Root string `json:"root"`
	// Properties are all the table properties, those of other writers too.
	Properties map[string]string `json:"properties"`
	// Constraints has the condition of each CHECK constraint, in Spark SQL.
	Constraints map[string]string `json:"constraints"`
	// Txns has the last number that each application committed.
	Txns map[string]int64 `json:"txns"`
	Rows int64            `json:"rows"`
	// DeletedRows are still in the files, and marked in deletion vectors.
	DeletedRows int64 `json:"deleted_rows"`
	Files       int   `json:"files"`
	// Bytes is the size of the live data files.
	Bytes   int64       `json:"bytes"`
	Indexes []IndexInfo `json:"indexes"`
}

// Column is a column of a dataset.
type Column struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
	// Default is in Spark SQL.
	Default string `json:"default,omitempty"`
	Comment string `json:"comment,omitempty"`
}

// Protocol is what a dataset asks of the programs that read and write it.
type Protocol struct {
	MinReaderVersion int      `json:"min_reader_version"`
	MinWriterVersion int      `json:"min_writer_version"`
	ReaderFeatures   []string `json:"reader_features"`
	WriterFeatures   []string `json:"writer_features"`
}

func protocolOf(p table.Protocol) Protocol {
	return Protocol{
		p.MinReaderVersion, p.MinWriterVersion,
		append([]string{}, p.ReaderFeatures...), append([]string{}, p.WriterFeatures...),
	}
}

// Info describes a version. It opens only those data files whose rows the log does not count.
func (d *Dataset) Info(ctx context.Context, at At) (_ *Info, err error) {
	defer audience.WordError(ctx, &err)
	ctx, t, err := d.openLazily(ctx, at)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	info := &Info{
		Location: d.Location(), ID: t.ID, Version: t.Snapshot.Version, Schema: columnsOf(t),
		Key: append([]string{}, t.Settings.Key...), PartitionBy: append([]string{}, t.Settings.PartitionBy...),
		WriteMode: Rewrite, ChangeFeed: t.Settings.ChangeFeed, Compression: t.Settings.Compression,
		TargetFileSize: t.Settings.TargetFileSize,
		Protocol:       protocolOf(t.Protocol), Properties: maps.Clone(t.Properties), Txns: maps.Clone(t.Snapshot.Txns),
		TableFormat: TableFormat(formats.Of(t)), FormatVersion: formats.VersionOf(t), Root: t.Store.URLs()[0],
		Constraints: maps.Clone(t.Constraints),
		Indexes:     describeIndexes(ctx, keyindex.Load(ctx, t)),
	}
	maps.DeleteFunc(info.Txns, func(_ string, version int64) bool { return version == NoTxn })
	if t.Settings.DeletionVectors {
		info.WriteMode = DeletionVectors
	}
	info.Timestamp, err = commitTime(ctx, t)
	if err != nil {
		return nil, err
	}
	if err := info.countFiles(ctx, t); err != nil {
		return nil, err
	}
	return info, nil
}

// commitTime returns nil if the log no longer tells.
func commitTime(ctx context.Context, t *table.Table) (*time.Time, error) {
	if !t.Snapshot.Committed.IsZero() {
		return new(t.Snapshot.Committed), nil
	}
	commit, err := t.Log.ReadCommit(ctx, t.Snapshot.Version)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &commit.Timestamp, nil
}

func columnsOf(t *table.Table) []Column {
	columns := make([]Column, t.Schema.Arrow().NumFields())
	for i, field := range t.Schema.Arrow().Fields() {
		member := t.Schema.Root().Members[i]
		typeName := cast.TypeName(cmp.Or(member.Type.Converted(), field.Type))
		columns[i] = Column{field.Name, typeName, member.Nullable, member.Default, member.Comment}
	}
	return columns
}

func (info *Info) countFiles(ctx context.Context, t *table.Table) error {
	var stored atomic.Int64
	err := t.FileList().Each(func(file *table.File) error {
		deleted, err := t.CountDeleted(ctx, file)
		info.Files, info.Bytes, info.DeletedRows = info.Files+1, info.Bytes+file.Size, info.DeletedRows+deleted
		stored.Add(max(file.Rows(), 0))
		return err
	})
	if err != nil {
		return err
	}
	uncounted, err := t.FileList().Select(ctx, 1, func(file *table.File) bool { return file.Rows() < 0 })
	if err != nil {
		return err
	}
	err = parallel.Each(ctx, t.Pool.Workers(), len(uncounted), func(ctx context.Context, _, i int) error {
		file, err := t.OpenFile(ctx, uncounted[i])
		if err != nil {
			return err
		}
		defer file.Close()
		stored.Add(file.Rows())
		return nil
	})
	info.Rows = stored.Load() - info.DeletedRows
	return err
}
