package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/storage"
)

func newHistoryCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history DATASET",
		Short: "List the versions",
		Long: `Print a line for each version that the log still has, the newest first: its time, operation and counts,
and the txn, sources, clauses and message that it recorded.`,
		Example: "mergeinsert history orders --limit 5",
	}
	var limit int
	group(cmd, "Versions").add("--limit N", "all", "Only the newest N versions", into(&limit, atLeast(1)))
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runHistory(ctx, j, limit) })
}

func runHistory(ctx context.Context, j job, limit int) error {
	entries, err := j.dataset.History(ctx, limit)
	if err != nil {
		return err
	}
	lines := [][]string{{"version", "time", "operation", "inserted", "updated", "deleted", "files",
		"txn", "sources", "clauses", "message"}}
	for _, e := range entries {
		lines = append(lines, []string{
			fmt.Sprint(e.Version), timeText(e.Timestamp), cmp.Or(e.Operation, "-"),
			metric(e, "numTargetRowsInserted", "num_target_rows_inserted", "numOutputRows", "num_added_rows"),
			metric(e, "numTargetRowsUpdated", "num_target_rows_updated", "numUpdatedRows", "num_updated_rows"),
			metric(e, "numTargetRowsDeleted", "num_target_rows_deleted", "numDeletedRows", "num_deleted_rows"),
			fmt.Sprintf("+%d -%d", e.FilesAdded, e.FilesRemoved),
			orDash(txnTexts(e.Txns), ", "), orDash(e.Sources, ", "), orDash(e.Clauses, "; "), cmp.Or(e.Message, "-"),
		})
	}
	j.show(map[string]any{"versions": entries}, render.Columns(lines))
	return nil
}

func timeText(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// txnTexts spells each txn as --txn takes it.
func txnTexts(txns map[string]int64) (texts []string) {
	for _, app := range slices.Sorted(maps.Keys(txns)) {
		texts = append(texts, fmt.Sprintf("%s:%d", app, txns[app]))
	}
	return texts
}

func orDash(list []string, separator string) string {
	return cmp.Or(strings.Join(list, separator), "-")
}

// metric returns a count under the first of the names that writers give it.
func metric(entry storage.HistoryEntry, names ...string) string {
	for _, name := range names {
		if n, ok := entry.Metrics[name]; ok {
			return humanize.Comma(n)
		}
	}
	return "-"
}
