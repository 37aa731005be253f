package main

import (
	"context"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

func newRestoreCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore DATASET",
		Short: "Commit a new version with the rows of an old one",
		Long: "Commit a new version with the rows and the schema of an old one. The versions between stay in the " +
			"history.",
		Example: "mergeinsert restore orders --version 41\nmergeinsert restore orders --at '2026-01-31 12:00'",
	}
	var at storage.At
	addVersionFlags(group(cmd, "Version"), &at)
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runRestore(ctx, j, at) })
}

func runRestore(ctx context.Context, j job, at storage.At) error {
	if at == (storage.At{}) {
		return errs.Usage.Errorf("--version or --at is needed: the version to go back to (history lists them)")
	}
	result, err := j.dataset.Restore(ctx, at)
	if err != nil {
		return err
	}
	j.committed = result.Committed
	if !result.Committed {
		j.report(result, "no changes, still version %d, which has the rows of version %d", result.Version,
			result.RestoredVersion)
		return nil
	}
	j.report(result, "version %d: restored version %d (%s added, %d removed)", result.Version, result.RestoredVersion,
		count(result.FilesAdded, "file"), result.FilesRemoved)
	return nil
}
