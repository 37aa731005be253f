package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/storage"
)

func newSetCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set DATASET",
		Short: "Change the key, the settings or the features",
		Long: `Change what a dataset remembers. This is the only command that upgrades the protocol of a table, and it
says which readers and writers the upgrade shuts out.`,
		Example: `mergeinsert set orders --write-mode deletion-vectors
mergeinsert set orders --change-feed --compression zstd
mergeinsert set orders --enable timestampNtz`,
	}
	var options storage.SetOptions
	g := group(cmd, "Settings")
	g.columns("--on COLS", "", "The key of merges that name none", &options.Key)
	addSettingFlags(g, &options.Settings, false)
	g.add("--enable FEATURE", "", "Turn on a Delta table feature, such as timestampNtz. Repeatable",
		listed(&options.Enable)).
		complete = completeWords("deletionVectors", "timestampNtz", "changeDataFeed", "inCommitTimestamp", "appendOnly")
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runSet(ctx, j, options) })
}

func runSet(ctx context.Context, j job, options storage.SetOptions) error {
	result, err := j.dataset.Set(ctx, options)
	if err != nil {
		return err
	}
	j.committed = result.Committed
	if !result.Committed {
		j.report(result, "no changes, still version %d", result.Version)
		return nil
	}
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(result.Changed)) {
		changes = append(changes, name+"="+result.Changed[name])
	}
	text := "protocol: " + protocolText(result.Protocol)
	if len(changes) > 0 {
		text = "set " + strings.Join(changes, ", ") + "; " + text
	}
	if result.ShutsOut != "" {
		j.Warn(result.ShutsOut)
	}
	j.report(result, "version %d: %s", result.Version, text)
	return nil
}
