package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/storage"
)

func newVacuumCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "vacuum DATASET",
		Short: "Delete the files that no retained version needs",
		Long: `Delete the files that no retained version needs, dead index segments and expired log files. A file that
no log names is deleted only if mergeinsert named it; the others are reported.`,
		Example: `mergeinsert vacuum orders --dry-run
mergeinsert vacuum orders --retain 24h --force`,
	}
	var options storage.VacuumOptions
	g := group(cmd, "Retention")
	g.add("--retain D", "the table's, or 168h", "How far back versions stay readable",
		optional(&options.Retain, parseDuration))
	g.toggle("--force", "Allow a shorter time than the table's", &options.Force)
	g.toggle("--dry-run", "List the files, and delete nothing", &options.DryRun)
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runVacuum(ctx, j, options) })
}

func runVacuum(ctx context.Context, j job, options storage.VacuumOptions) error {
	result, err := j.dataset.Vacuum(ctx, options)
	if err != nil {
		return err
	}
	j.committed = !result.DryRun
	var text strings.Builder
	verb := "deleted"
	if result.DryRun {
		verb = "would delete"
		for _, name := range result.Deleted {
			text.WriteString(render.Safe(name) + "\n")
		}
	}
	if len(result.Unknown) > 0 {
		progress.Warnf(progress.With(ctx, j), "left alone %s that no log names: %s",
			count(len(result.Unknown), "file"), names.List(result.Unknown))
	}
	j.report(result, "%s%s %s (%s)", text.String(), verb, count(result.FilesDeleted, "file"), size(result.BytesDeleted))
	return nil
}
