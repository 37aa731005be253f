package main

import (
	"github.com/spf13/cobra"

	"mergeinsert/pkg/plan"
)

func deleteCommand() (*cobra.Command, *plan.Request) {
	cmd := &cobra.Command{
		Use:   "delete DATASET",
		Short: "Delete rows, or erase them for good",
		Long: `Delete the rows that meet a condition, or that have the keys in a file, as one atomic commit. A file
whose statistics show that all its rows go is dropped without being read.

Earlier versions still have the rows. With --purge, no file of the dataset has them afterwards. That deletes every
earlier version, so it needs --force. If a purge is stopped, run it again.`,
		Example: `mergeinsert delete events --where "day < '2025-01-01'"
mergeinsert delete users --keys leavers.csv --max-delete 100
# Erase a person, also from the history
mergeinsert delete users --where "email = 'ada@example.com'" --purge --force`,
	}
	request := newRequest()
	request.Edit = &plan.Edit{Action: plan.Delete}
	g := group(cmd, "Common flags")
	addSelectionFlags(g, request)
	g.add("--keys SOURCE", "", "Only the rows whose keys are in this file, directory or dataset, or in -. Repeatable",
		appended(&request.Source.Paths, parseText)).complete = nil
	g.toggle("--purge", "Erase the rows from every file, and delete all earlier versions", &request.Edit.Purge)
	g.toggle("--force", "Agree that --purge ends time travel to before it", &request.Edit.Force)
	g.add("--max-delete N|P%", "", "Refuse to delete more rows, or a greater part of all rows",
		optional(&request.MaxDelete, parseMaxDelete))
	keys := group(cmd, "With --keys")
	keys.columns("--on COLS", "the dataset's key, or else all of the file", "The columns to match", &request.On)
	addNullKeysFlag(keys, request)
	addShapingFlags(keys, request)
	addIndexFlag(keys, request)
	addSourceFlags(group(cmd, "Sources"), &request.Source)
	addEditFlags(cmd, request)
	return cmd, request
}
