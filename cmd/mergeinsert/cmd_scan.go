package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

type scanOptions struct {
	storage.ScanOptions
	count  bool
	export exportOptions
}

func newScanCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan DATASET",
		Short: "Print or export rows",
		Long: `Stream the rows of a dataset. In CSV, null is an empty field and "" is empty text. A table cuts long
values; the other formats never do. With --json, the rows are JSON Lines.`,
		Example: `mergeinsert scan orders --where "id = 7"
mergeinsert scan orders --columns id,total --limit 10 --version 3
mergeinsert scan orders --count --at 2026-01-31
mergeinsert scan orders -o orders.parquet
# A directory of plain Parquet files
mergeinsert scan orders -o export/ --format parquet`,
	}
	var options scanOptions
	g := group(cmd, "Rows")
	addVersionFlags(g, &options.At)
	g.columns("--columns COLS", "all", "The columns, in this order", &options.Columns)
	g.add("--where EXPR", "", "Only the rows for which this is true", once(&options.Where))
	g.add("--valid-at TIME", "", "Only the history rows that were valid at this time or sequence number",
		into(&options.ValidAt, parseText))
	g.add("--limit N", "", "At most this many rows", optional(&options.Limit, atLeast[int64](0)))
	g.toggle("--count", "Print the number of rows, and not the rows", &options.count)
	addExportFlags(cmd, &options.export)
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runScan(ctx, j, options) })
}

func runScan(ctx context.Context, j job, options scanOptions) error {
	if !options.count {
		return exportRows(ctx, j, options.export, func(declaredTypes bool) (*storage.Rows, error) {
			options.DeclaredTypes, options.UUIDsAsText = declaredTypes, !options.export.storedTypes
			return j.dataset.Scan(ctx, options.ScanOptions)
		})
	}
	if options.export.path != "" {
		return errs.Usage.Errorf("--count prints one number, and takes no -o")
	}
	rows, err := j.dataset.Count(ctx, options.ScanOptions)
	if err != nil {
		return err
	}
	j.show(map[string]int64{"count": rows}, strconv.FormatInt(rows, 10))
	return nil
}
