package main

import (
	"github.com/spf13/cobra"

	"mergeinsert/pkg/plan"
)

func appendCommand() (*cobra.Command, *plan.Request) {
	cmd := &cobra.Command{
		Use:   "append DATASET SOURCE...",
		Short: "Add rows without a key; create the dataset if there is none",
		Long: `Add every row of the sources to a dataset, as one atomic commit. The dataset is created if there is
none. No row of the dataset is read, so keys are not checked, and appends never conflict with each other.

With --replace-where, the same commit deletes the rows that meet a condition. Every source row must meet it too, so
running the command twice does no harm.`,
		Example: `mergeinsert append events monday.jsonl
# Load one day again
mergeinsert append events monday.jsonl --replace-where "day = '2026-01-05'"`,
	}
	request := newRequest()
	request.Edit = &plan.Edit{Action: plan.Insert}
	g := group(cmd, "Common flags")
	g.add("--replace-where EXPR", "",
		"Delete the rows for which this is true, and refuse source rows for which it is not",
		once(&request.Edit.ReplaceWhere))
	g.toggle("--allow-empty-source", "Let --replace-where delete when the source has no rows",
		&request.AllowEmptySource)
	g.columns("--on COLS", "", "The key that a new dataset remembers for later merges", &request.On)
	addCommitFlags(g, request)
	addSharedFlags(cmd, request)
	return cmd, request
}
