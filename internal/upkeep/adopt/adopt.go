// Package adopt makes a directory of Parquet files a table, in place.
package adopt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Directory commits version 0 of a table that has every Parquet file in the store. The statistics of the returned
// table's files can no longer be read.
func Directory(ctx context.Context, store blob.Store, pool *memlimit.Pool, key []string) (*table.Table, error) {
	d := directory{store: store, pool: pool}
	if err := d.list(ctx); err != nil {
		return nil, err
	}
	if err := formats.CheckNotPartOfAnother(ctx, store); err != nil {
		return nil, err
	}
	var shape shape
	if err := inOrder(ctx, &d, "reading schemas", readColumns, shape.add); err != nil {
		return nil, err
	}
	columns, err := shape.schema()
	if err != nil {
		return nil, err
	}
	draft, err := formats.DraftInPlace(store, pool, columns, table.Settings{Key: key, PartitionBy: shape.partitionBy()})
	if err != nil {
		return nil, err
	}
	txn, arena := draft.Begin(ctx, true), table.NewFileArena(pool)
	defer txn.Abort()
	defer arena.Close()
	describer := &describer{table: draft}
	err = inOrder(ctx, &d, "reading statistics", describer.describe, func(_ string, file *table.File) error {
		details, err := file.Details()
		if err != nil {
			return err
		}
		kept, err := arena.Keep(*file, details)
		txn.Add(kept)
		return err
	})
	if err = errors.Join(err, arena.Seal()); err != nil {
		return nil, err
	}
	describer.warn(ctx)
	d.warnOfPaths(ctx)
	partitionBy, _ := json.Marshal(append([]string{}, draft.Settings.PartitionBy...)) // strings always marshal
	adopted, err := txn.Commit(table.Commit{
		Operation: "CONVERT",
		Parameters: map[string]string{
			"numFiles": strconv.Itoa(len(d.files)), "partitionedBy": string(partitionBy), "sourceFormat": "parquet",
		},
		Metrics: map[string]int64{"numConvertedFiles": int64(len(d.files))},
	}, nil)
	return adopted, err
}

type directory struct {
	store blob.Store
	pool  *memlimit.Pool
	files []listed
}

type listed struct {
	name           string
	size, modified int64
}

func (d *directory) list(ctx context.Context) error {
	var skipped []string
	err := d.store.List(ctx, "", blob.ListOptions{Recursive: true}, func(file blob.Info) error {
		segments := strings.Split(file.Name, "/")
		switch log, isLog := formats.TableDepth(segments); {
		case isLog && !strings.HasPrefix(path.Base(file.Name), "."):
			if log == 0 {
				return errs.Usage.Errorf("%s is already a dataset, in %s; change its key or settings with set",
					d.store.Location(), cmp.Or(otherFormat(file.Name), "Delta Lake"))
			}
			return errs.Usage.Errorf("%s holds the dataset %s; move it away first", d.store.Location(),
				path.Join(segments[:log]...))
		case otherFormat(file.Name) != "":
			return errs.Usage.Errorf("%s holds an %s table (see %s), whose Parquet files may have deleted rows; "+
				"export it with its own tools, and merge that", d.store.Location(), otherFormat(file.Name), file.Name)
		case reserved.HasHidden(file.Name):
			return nil
		}
		parquet, err := d.isParquet(ctx, &file)
		if parquet {
			d.files = append(d.files, listed{file.Name, file.Size, file.Modified.UnixMilli()})
		} else {
			skipped = append(skipped, file.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(d.files) == 0 {
		return errs.Usage.Errorf("%s holds no Parquet files; to make a new dataset, use merge", d.store.Location())
	}
	if skipped != nil {
		progress.Warnf(ctx, "not Parquet files, and so not in the table: %s", names.List(skipped))
	}
	return nil
}

// warnOfPaths finds the names that a URI must escape and delta-rs does not, so that its remove misses our add.
func (d *directory) warnOfPaths(ctx context.Context) {
	for _, file := range d.files {
		if top, _, _ := strings.Cut(file.name, "/"); strings.Contains(top, ":") || strings.Contains(file.name, " ") {
			progress.Warnf(ctx, "delta-rs can leave old rows behind when it changes a file with a space or a colon "+
				"in its path, such as %q; if it will write to this table, merge the directory into a new dataset "+
				"instead", file.name)
			return
		}
	}
}

// otherFormat returns the table format that a file is the mark of, or "".
func otherFormat(name string) string {
	switch folder := path.Base(path.Dir(name)); {
	case folder == ".hoodie" && path.Base(name) == "hoodie.properties":
		return "Apache Hudi"
	case folder == "metadata" && strings.HasSuffix(name, ".metadata.json"):
		return "Apache Iceberg"
	}
	return ""
}

// isParquet goes by the name, and else by the content: Hive gives its files no extension. It gives a link the size
// of the file that it leads to.
func (d *directory) isParquet(ctx context.Context, file *blob.Info) (_ bool, err error) {
	if file.Link {
		target, err := d.store.Stat(ctx, file.Name)
		if errors.Is(err, fs.ErrNotExist) {
			return false, errs.Data.Errorf("%s is a link to a folder or to nothing; replace it with what it stands for",
				file.Name)
		} else if err != nil {
			return false, err
		}
		*file = target
	}
	const magic = "PAR1"
	if named := formats.IsParquetName(file.Name); named || file.Size < int64(len(magic)) {
		return named, nil
	}
	reader, err := d.store.Open(ctx, file.Name, file.Size)
	if err != nil {
		return false, err
	}
	defer func() { _ = reader.Close() }() // it was only read
	start := make([]byte, len(magic))
	err = blob.ReadFull(reader, start, 0)
	return string(start) == magic, err
}

func foldersOf(name string) []hive.Folder { return hive.Parse(strings.Split(path.Dir(name), "/")) }

// inOrder opens a few files at a time for read, and passes its results to take in the order of the files.
func inOrder[T any](ctx context.Context, d *directory, phase string,
	read func(context.Context, listed, *parquet.File) (T, error), take func(name string, result T) error,
) error {
	const atOnce, remoteWorkers = 64, 8
	workers, observer := d.pool.Workers(), progress.From(ctx)
	if d.store.Traits().Slow() {
		workers = max(workers, remoteWorkers)
	}
	observer.Phase(phase, int64(len(d.files)))
	results := make([]T, atOnce)
	for files := range slices.Chunk(d.files, atOnce) {
		err := parallel.Each(ctx, workers, len(files), func(ctx context.Context, _, i int) error {
			reader, err := d.store.Open(ctx, files[i].name, files[i].size)
			if err != nil {
				return err
			}
			defer func() { _ = reader.Close() }() // it was only read
			if reader.Size() != files[i].size {
				return errs.Data.Errorf("%s changed while it was being adopted; stop its writer first", files[i].name)
			}
			file, err := parquet.Open(reader, files[i].name)
			if err == nil {
				results[i], err = read(ctx, files[i], file)
			}
			return err
		})
		for i := 0; i < len(files) && err == nil; i++ {
			err = take(files[i].name, results[i])
		}
		if err != nil {
			return err
		}
		observer.Advance(int64(len(files)))
	}
	return nil
}
