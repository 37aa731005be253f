// Package compact keeps a table small and fast without changing its rows.
package compact

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
)

// bin is files of one partition whose rows are written again together.
type bin []*table.File

func (b bin) bytes() (size int64) {
	for _, file := range b {
		size += file.Size
	}
	return size
}

// Outcome is what a commit that rearranged rows did.
type Outcome struct {
	// Table is at the new version.
	Table          *table.Table
	Added, Removed []*table.File
}

// writeBin writes the live rows of a bin.
type writeBin func(ctx context.Context, files bin, out *table.Appender) error

// replace commits new files for those of the bins. A rival that removes or marks one of them makes it a conflict;
// any other rival leaves it right.
func replace(
	ctx context.Context, t *table.Table, bins []bin, parameters map[string]string, write writeBin,
) (*Outcome, error) {
	x := t.Begin(ctx, false)
	defer x.Abort()
	err := parallel.Each(ctx, t.Pool.Workers(), len(bins), func(ctx context.Context, _, i int) error {
		out := x.NewAppenderBeside(bins[i][0])
		if err := write(ctx, bins[i], out); err != nil {
			return err
		}
		return out.Close()
	})
	if err != nil {
		return nil, t.AsConflict(ctx, err)
	}
	added, removed := bin(x.Added()), slices.Concat(bins...)
	for _, file := range removed {
		x.Remove(file)
	}
	after, err := x.Commit(table.Commit{Operation: "OPTIMIZE", Parameters: parameters, Metrics: map[string]int64{
		"numAddedFiles": int64(len(added)), "numAddedBytes": added.bytes(),
		"numRemovedFiles": int64(len(removed)), "numRemovedBytes": removed.bytes(),
	}}, nil)
	if err != nil {
		return nil, err
	}
	return &Outcome{after, added, removed}, nil
}

func jsonList(list []string) string {
	text, _ := json.Marshal(list) // strings always marshal
	return string(text)
}

// groupFloor says which row groups are large enough to be copied as they are; the others are encoded again, together.
type groupFloor struct{ rows, compressedBytes int64 }

// mostCopiedRows keeps row groups small enough to prune, and the list of a group's deleted rows short.
const mostCopiedRows = 512 << 10

func (f groupFloor) admits(group parquet.Group, deleted int) bool {
	live := group.Rows - int64(deleted)
	return live >= f.rows ||
		float64(group.CompressedBytes)*float64(live)/float64(group.Rows) >= float64(f.compressedBytes)
}

// concatenate writes the files of a bin one after another, unless that would undo the order of a clustered table.
func concatenate(t *table.Table, floor groupFloor) writeBin {
	return func(ctx context.Context, files bin, out *table.Appender) error {
		if len(t.Clustering) > 0 && len(files) > 1 {
			return joinClustered(ctx, t, files, out)
		}
		return eachFile(ctx, t, files, func(rows *scan.Selection) error {
			rows.Reuse = true
			for _, group := range rows.File.Groups() {
				if err := appendGroup(ctx, rows, group, floor, out); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func appendGroup(
	ctx context.Context, rows *scan.Selection, group parquet.Group, floor groupFloor, out *table.Appender,
) error {
	start, end := group.Start, group.Start+group.Rows
	if group.Rows <= mostCopiedRows {
		if drop := scan.RowsIn(rows.Deleted, start, end); floor.admits(group, len(drop)) {
			defer progress.From(ctx).Advance(group.Rows - int64(len(drop)))
			return out.AppendRange(rows.File, start, end, drop)
		}
	}
	return rows.Read(ctx, start, end, func(read arrow.RecordBatch) error {
		defer progress.From(ctx).Advance(read.NumRows())
		return out.Append(read.Columns())
	})
}

func eachFile(ctx context.Context, t *table.Table, files bin, visit func(rows *scan.Selection) error) error {
	columns := t.StoredColumns()
	for _, file := range files {
		rows, err := scan.Open(ctx, t, file, columns)
		if err != nil {
			return err
		}
		err = visit(rows)
		rows.File.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// byPartition groups files, in the order in which their partitions first appear.
func byPartition(t *table.Table, files []*table.File) (bins []bin) {
	positions := map[string]int{}
	for _, file := range files {
		key := t.PartitionKey(file)
		at, ok := positions[key]
		if !ok {
			at, positions[key], bins = len(bins), len(bins), append(bins, nil)
		}
		bins[at] = append(bins[at], file)
	}
	return bins
}

// sortByKey orders files by their least key, so that joining neighbours widens key ranges the least. Files whose
// keys are not known keep their order, after the others. A clustering column takes the place of the key.
func sortByKey(t *table.Table, files bin) {
	column := leadingColumn(t)
	if column == nil {
		return
	}
	least := make(map[*table.File]value.Value, len(files))
	for _, file := range files {
		least[file] = t.Bounds(file)(column).Min
	}
	unknown := func(v value.Value) int {
		if v == nil {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(files, func(a, b *table.File) int {
		if x, y := least[a], least[b]; x != nil && y != nil {
			return value.Compare(x, y)
		}
		return cmp.Compare(unknown(least[a]), unknown(least[b]))
	})
}
