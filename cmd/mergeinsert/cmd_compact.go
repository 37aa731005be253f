package main

import (
	"context"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/storage"
)

func newCompactCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compact DATASET",
		Short: "Join small files and fold deletion vectors in",
		Long: "Join small files and fold deletion vectors in, as one commit that changes no row. It is safe " +
			"beside running merges.",
		Example: "mergeinsert compact orders\nmergeinsert compact orders --sort-by id\n" +
			`mergeinsert compact orders --zorder-by customer,total --where "day >= '2026-01-01'"`,
	}
	var options storage.CompactOptions
	g := group(cmd, "Order")
	g.columns("--sort-by COLS", "",
		"Write every partition again in this order, so that merges and scans prune more", &options.SortBy)
	g.columns("--zorder-by COLS", "", "Like --sort-by, in an order that prunes by each of up to 8 columns",
		&options.ZOrderBy)
	group(cmd, "Partitions").add("--where EXPR", "", "Compact only the partitions that meet this condition",
		once(&options.Where))
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runCompact(ctx, j, options) })
}

func runCompact(ctx context.Context, j job, options storage.CompactOptions) error {
	result, err := j.dataset.Compact(ctx, options)
	if err != nil {
		return err
	}
	j.committed = result.Committed
	if !result.Committed {
		j.report(result, "nothing to compact, still version %d", result.Version)
		return nil
	}
	j.report(result, "version %d: compacted %s (%s) into %s (%s)", result.Version, count(result.FilesRemoved, "file"),
		size(result.BytesRemoved), count(result.FilesAdded, "file"), size(result.BytesAdded))
	return nil
}
