package main

import (
	"context"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/storage"
)

func newInitCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init DATASET",
		Short: "Make a directory of Parquet files a dataset, in place",
		Long: `Make a plain or Hive-partitioned Parquet directory a dataset, in place, rewriting nothing. Files
dropped there later are not in the table, and after a merge, plain Parquet readers will see old rows too.`,
		Example: "mergeinsert init warehouse/orders --on id",
	}
	var options storage.InitOptions
	group(cmd, "Key").columns("--on COLS", "", "The key to remember for later merges", &options.Key)
	addTableFormatFlag(group(cmd, "Table settings"), "Only delta; to get an Iceberg table, merge into a new one",
		&options.TableFormat)
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runInit(ctx, j, options) })
}

func runInit(ctx context.Context, j job, options storage.InitOptions) error {
	result, err := j.dataset.Init(ctx, options)
	if err != nil {
		return err
	}
	j.committed = true
	j.report(result, "created version %d: adopted %s in %s (%s)", result.Version, count(result.Rows, "row"),
		count(result.Files, "file"), size(result.Bytes))
	return nil
}
