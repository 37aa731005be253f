package main

import (
	"github.com/spf13/cobra"

	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func updateCommand() (*cobra.Command, *plan.Request) {
	cmd := &cobra.Command{
		Use:   "update DATASET",
		Short: "Change the rows that meet a condition",
		Long: `Give new values to the rows that meet a condition, as one atomic commit. Expressions are SQL over the
dataset's columns, and see the values from before the update. Files that cannot hold such a row are not read.`,
		Example: `mergeinsert update orders --set "status = 'cancelled'" --where "id = 7"
mergeinsert update orders --set "total = round(total * 1.1, 2)" --set "ts = now()" --all`,
	}
	request := newRequest()
	request.Edit = &plan.Edit{Action: plan.Update}
	g := group(cmd, "Common flags")
	g.add("--set COLUMN=EXPR", "", "A column or struct field, and its new value. Repeatable, or with commas between",
		setter{func(text string) error {
			set, err := plan.ParseAssignments(text)
			request.Edit.Set = append(request.Edit.Set, set...)
			return err
		}, repeatable})
	addSelectionFlags(g, request)
	addTimeZoneFlag(g, &request.Source)
	addEditFlags(cmd, request)
	return cmd, request
}

// addSelectionFlags defines how update and delete choose their rows.
func addSelectionFlags(g flagGroup, r *plan.Request) {
	g.add("--where EXPR", "", "Only the rows for which this is true", once(&r.Edit.Where))
	g.toggle("--all", "Every row, in place of --where", &r.Edit.All)
}

// addEditFlags defines the other flags that update and delete both have.
func addEditFlags(cmd *cobra.Command, r *plan.Request) {
	g := group(cmd, "Commit")
	addMessageFlag(g, r)
	addTxnFlag(g, r)
	addMode(g, "--write-mode MODE", "the table's",
		"rewrite the files that change, or mark old rows with deletion-vectors",
		&r.Settings.WriteMode, oneOf(string(storage.Rewrite), string(storage.DeletionVectors)))
	addRetryFlags(g, r)
	addConfigFlag(g)
}
