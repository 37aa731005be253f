package compact

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/rowsort"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
)

// fullGroup is half of a row group as we write them, of narrow rows or of wide ones.
var fullGroup = groupFloor{rows: 64 << 10, compressedBytes: 4 << 20}

// Compact makes one attempt to join small files, fold deletion vectors in and join small row groups; or, given
// an order, to write each partition again in that order. It returns nil if there is nothing to do. A lost race wraps
// table.ErrConflict.
func Compact(ctx context.Context, t *table.Table, options Options) (*Outcome, error) {
	by, err := options.orderColumns(t)
	if err != nil {
		return nil, err
	}
	if err := t.CheckRearrangeable(); err != nil {
		return nil, err
	}
	bins, err := options.partitions(t)
	if err != nil {
		return nil, err
	}
	parameters, write := map[string]string{"auto": "false"}, concatenate(t, fullGroup)
	if options.Where != "" {
		parameters["predicate"] = jsonList([]string{options.Where})
	}
	share := budget.SortRows.Of(t.Pool) / int64(max(min(t.Pool.Workers(), len(bins)), 1))
	switch {
	case len(options.ZOrderBy) > 0:
		parameters["zOrderBy"], write = jsonList(options.ZOrderBy), zOrdered(t, by, share)
	case len(options.SortBy) > 0:
		parameters["sortBy"], write = jsonList(options.SortBy), sorted(t, by, nil, share)
	default:
		bins, err = planJoins(ctx, t, bins)
		if err != nil {
			return nil, t.AsConflict(ctx, err)
		}
	}
	if len(bins) == 0 {
		return nil, nil
	}
	var rows int64
	for _, file := range slices.Concat(bins...) {
		rows += file.EstimatedRows()
	}
	progress.From(ctx).Phase("compacting", rows)
	return replace(ctx, t, bins, parameters, write)
}

// EncodeAfresh writes the live rows of each file again, and copies no page or dictionary of it.
func EncodeAfresh(ctx context.Context, t *table.Table, files []*table.File) (*Outcome, error) {
	bins, rows := make([]bin, len(files)), int64(0)
	for i, file := range files {
		bins[i], rows = bin{file}, rows+file.EstimatedRows()
	}
	progress.From(ctx).Phase("rewriting files", rows)
	never := groupFloor{rows: math.MaxInt64, compressedBytes: math.MaxInt64}
	return replace(ctx, t, bins, map[string]string{"auto": "false"}, concatenate(t, never))
}

func planJoins(ctx context.Context, t *table.Table, partitions []bin) (bins []bin, err error) {
	flawed, err := findFlawed(ctx, t, slices.Concat(partitions...))
	if err != nil {
		return nil, err
	}
	for _, files := range partitions {
		files = slices.DeleteFunc(files, func(file *table.File) bool { return !flawed[file] && !isSmall(t, file) })
		sortByKey(t, files)
		for _, b := range pack(files, t.Settings.TargetFileSize) {
			if len(b) > 1 || flawed[b[0]] {
				bins = append(bins, b)
			}
		}
	}
	return bins, nil
}

func isSmall(t *table.Table, file *table.File) bool {
	return file.Size < t.Settings.TargetFileSize/2
}

// pack puts neighbouring files into bins whose live rows fill at most target bytes.
func pack(files bin, target int64) (bins []bin) {
	var filled int64
	for _, file := range files {
		size := file.Size
		if rows := file.Rows(); rows > 0 {
			size = int64(float64(size) * float64(file.EstimatedRows()) / float64(rows))
		}
		if len(bins) == 0 || filled+size > target {
			bins, filled = append(bins, nil), 0
		}
		bins[len(bins)-1], filled = append(bins[len(bins)-1], file), filled+size
	}
	return bins
}

// findFlawed returns the files that are worth writing again even alone.
func findFlawed(ctx context.Context, t *table.Table, files bin) (map[*table.File]bool, error) {
	verdicts := make([]bool, len(files))
	err := parallel.Each(ctx, t.Pool.Workers(), len(files), func(ctx context.Context, _, i int) error {
		if files[i].Deletes != nil || files[i].Rows() == 0 {
			verdicts[i] = true
			return nil
		}
		file, err := t.OpenFile(ctx, files[i])
		if err != nil {
			return err
		}
		defer file.Close()
		verdicts[i] = isFragmented(file.Groups())
		return nil
	})
	flawed := map[*table.File]bool{}
	for i, file := range files {
		if verdicts[i] {
			flawed[file] = true
		}
	}
	return flawed, err
}

// isFragmented reports whether joining neighbouring small row groups would take a third of the groups away. Small is
// well below what a join writes, so that the joined file is not fragmented in its turn.
func isFragmented(groups []parquet.Group) bool {
	small := func(group parquet.Group) bool {
		return group.Rows < fullGroup.rows &&
			max(group.CompressedBytes, group.UncompressedBytes) < fullGroup.compressedBytes/4
	}
	joinable := 0
	for i := 1; i < len(groups); i++ {
		if small(groups[i-1]) && small(groups[i]) {
			joinable++
		}
	}
	return joinable > 0 && joinable*3 >= len(groups)
}

// sorted writes the rows of a bin in the order of some columns, holding at most share bytes of the pool. A curve, if
// there is one, comes before the columns.
func sorted(t *table.Table, by []int, curve *zCurve, share int64) writeBin {
	types := t.StoredTypes()
	width := len(types)
	if curve != nil {
		types, by = append(types, arrow.PrimitiveTypes.Int64), append([]int{width}, by...)
	}
	return func(ctx context.Context, files bin, out *table.Appender) error {
		sorter := rowsort.New(t.Pool, "the sort", share, types, by)
		defer sorter.Close()
		err := eachFile(ctx, t, files, func(rows *scan.Selection) error {
			rows.Reuse = true
			return rows.Read(ctx, 0, rows.File.Rows(), func(read arrow.RecordBatch) error {
				// Reading is about half of the work.
				defer progress.From(ctx).Advance(read.NumRows() / 2)
				columns := slices.Clip(read.Columns())
				if curve != nil {
					columns = append(columns, curve.positions(columns))
				}
				return sorter.Add(ctx, columns)
			})
		})
		if err != nil {
			return err
		}
		return sorter.Each(ctx, func(columns []arrow.Array) error {
			defer progress.From(ctx).Advance(int64(columns[0].Len() / 2))
			return out.Append(columns[:width])
		})
	}
}
