package compact

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
)

// joinClustered writes the rows of several files of a clustered table in the order of its clustering columns.
func joinClustered(ctx context.Context, t *table.Table, files bin, out *table.Appender) error {
	sorter := t.NewClusterSorter(budget.SortRows.PerWorker(t.Pool))
	defer sorter.Close()
	err := eachFile(ctx, t, files, func(rows *scan.Selection) error {
		rows.Reuse = true
		return rows.Read(ctx, 0, rows.File.Rows(), func(read arrow.RecordBatch) error {
			defer progress.From(ctx).Advance(read.NumRows())
			return sorter.Add(ctx, read.Columns())
		})
	})
	if err != nil {
		return err
	}
	return sorter.WriteTo(ctx, out)
}

// leadingColumn returns the path of the column by which the table's files are best kept apart, or nil.
func leadingColumn(t *table.Table) []string {
	if len(t.Clustering) > 0 {
		return t.Clustering[0].Path
	}
	for _, name := range t.Settings.Key {
		if !slices.Contains(t.Settings.PartitionBy, name) {
			return []string{name}
		}
	}
	return nil
}
