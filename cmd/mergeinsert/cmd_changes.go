package main

import (
	"context"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

type changesOptions struct {
	from, to *int64
	export   exportOptions
}

func newChangesCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changes DATASET",
		Short: "Print or export the change feed",
		Long: `Stream the rows that some versions changed, with _change_type (insert, delete, update_preimage or
update_postimage), _commit_version and _commit_timestamp. Updates need a table with --change-feed.`,
		Example: `mergeinsert changes orders --from 4
mergeinsert changes orders --from 4 --to 6 -o changes.parquet`,
	}
	var options changesOptions
	g := group(cmd, "Versions")
	g.add("--from N", "", "The first version; required", optional(&options.from, atLeast[int64](0)))
	g.add("--to N", "the latest", "The last version", optional(&options.to, atLeast[int64](0)))
	addExportFlags(cmd, &options.export)
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runChanges(ctx, j, options) })
}

func runChanges(ctx context.Context, j job, options changesOptions) error {
	if options.from == nil {
		return errs.Usage.Errorf("--from is needed: the first version whose changes to print (history lists them)")
	}
	return exportRows(ctx, j, options.export, func(declaredTypes bool) (*storage.Rows, error) {
		wanted := storage.ChangesOptions{From: *options.from, To: options.to, DeclaredTypes: declaredTypes}
		return j.dataset.Changes(ctx, wanted)
	})
}
