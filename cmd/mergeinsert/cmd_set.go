package main

import (
	"context"
	"errors"
	"fmt"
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
		Long: `Change what a dataset remembers. This is the only command that asks more of the readers of a table,
and it says which readers and writers it shuts out. To change the columns, see alter.`,
		Example: `mergeinsert set orders --write-mode deletion-vectors
mergeinsert set orders --change-feed --compression zstd
mergeinsert set orders --enable timestampNtz
mergeinsert set orders --property 'delta.logRetentionDuration=interval 90 days'`,
	}
	var options storage.SetOptions
	g := group(cmd, "Settings")
	g.columns("--on COLS", "", "The key of merges that name none", &options.Key)
	addSettingFlags(g, &options.Settings, false)
	g.add("--enable FEATURE", "", "Turn on a Delta feature, such as timestampNtz, or Iceberg's v2 or v3. Repeatable",
		listed(&options.Enable)).
		complete = completeWords("deletionVectors", "timestampNtz", "changeDataFeed", "inCommitTimestamp", "appendOnly",
		"columnMapping", "typeWidening", "v2", "v3")
	g.add("--property KEY=VALUE", "", "Set a table property; known ones are checked. Repeatable",
		properties(&options.Property))
	g.add("--unset KEY", "", "Remove a table property. Repeatable", appended(&options.Unset, parseText))
	g.add("--reset-txn APP[:N]", "", "Forget the number that APP has committed with --txn, or make it N. Repeatable",
		appended(&options.ResetTxn, parseTxnReset))
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runSet(ctx, j, options) })
}

func properties(place *map[string]string) setter {
	return setter{func(text string) error {
		name, value, found := strings.Cut(text, "=")
		if !found {
			return errors.New("give KEY=VALUE")
		}
		if *place == nil {
			*place = map[string]string{}
		}
		(*place)[strings.TrimSpace(name)] = value
		return nil
	}, repeatable}
}

func parseTxnReset(text string) (storage.TxnMark, error) {
	if mark, err := parseTxnMark(text); err == nil {
		return mark, nil
	}
	app, err := parseText(text)
	return storage.TxnMark{App: app, Version: storage.NoTxn}, err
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
	if result.FormatVersion != 0 {
		text = fmt.Sprintf("format version %d", result.FormatVersion)
	}
	for _, mark := range options.ResetTxn {
		if mark.Version == storage.NoTxn {
			text = fmt.Sprintf("forgot the txn of %s; %s", mark.App, text)
		} else {
			text = fmt.Sprintf("reset the txn of %s to %d; %s", mark.App, mark.Version, text)
		}
	}
	if len(result.Removed) > 0 {
		text = "unset " + strings.Join(result.Removed, ", ") + "; " + text
	}
	if len(changes) > 0 {
		text = "set " + strings.Join(changes, ", ") + "; " + text
	}
	if result.ShutsOut != "" {
		j.Warn(result.ShutsOut)
	}
	j.report(result, "version %d: %s", result.Version, text)
	return nil
}
