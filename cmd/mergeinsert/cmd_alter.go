package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mergeinsert/pkg/storage"
)

func newAlterCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter DATASET",
		Short: "Change the columns, the constraints or the partitioning",
		Long: `Change the columns, the constraints or the partitioning in one commit, after checking that the rows fit.
Only metadata changes if the table's protocol allows. If not, the error offers a table feature, or --rewrite.
A NAME may be the path of a field, such as address.zip. --drop and --rename take today's names, and the other
flags the new ones. Every flag for a change can be repeated.`,
		Example: `mergeinsert alter orders --add note=string --check 'paid=total >= 0'
mergeinsert alter orders --rename total=amount --type amount=float64 --rewrite
mergeinsert alter orders --partition-by day --rewrite --dry-run`,
	}
	return alterCommand(c, cmd, &storage.AlterOptions{})
}

func newExplainAlterCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alter DATASET",
		Short:   "Try alter, and show what it would do",
		Long:    "Check the changes and the rows as alter would. It changes nothing, like alter --dry-run.",
		Example: "mergeinsert explain alter orders --not-null customer",
	}
	return alterCommand(c, cmd, &storage.AlterOptions{DryRun: true})
}

func alterCommand(c *console, cmd *cobra.Command, o *storage.AlterOptions) *cobra.Command {
	g := group(cmd, "Columns")
	pairs := func(flag, form, help string, place *[]storage.NamedValue) {
		g.add(flag+" "+form, "", help, appended(place, parseNamedValue(form)))
	}
	pairs("--add", "NAME=TYPE", "Add a column or a field, which is null in the present rows", &o.Add)
	pairs("--rename", "OLD=NEW", "Rename a column or a field", &o.Rename)
	g.columns("--drop NAME", "", "Drop a column or a field", &o.Drop)
	pairs("--type", "NAME=TYPE", "Give a column or a field another type, which every value must fit", &o.Type)
	g.add("--comment NAME=TEXT", "", "Describe a column or a field; no text removes the comment",
		appended(&o.Comment, parseRemovable("NAME=TEXT")))

	g = group(cmd, "Rules")
	g.columns("--not-null NAME", "", "Refuse nulls in a column or a field", &o.NotNull)
	g.columns("--nullable NAME", "", "Allow nulls again", &o.Nullable)
	g.add("--default NAME=EXPR", "", "The constant that an insert without the column gives it; null removes it",
		appended(&o.Default, parseRemovable("NAME=EXPR")))
	pairs("--check", "NAME=EXPR", "Add a constraint that must be true of every row", &o.Check)
	g.add("--drop-check NAME", "", "Drop a constraint", listed(&o.DropCheck))

	g = group(cmd, "Files")
	g.add("--partition-by COLS", "",
		"Partition by these columns, or by none if it is ''; Delta needs --rewrite",
		listedOrNone(&o.PartitionBy)).complete = completeColumns
	g.toggle("--rewrite", "Write the data files again, which needs no table feature and keeps every reader", &o.Rewrite)

	g = group(cmd, "Commit")
	if !o.DryRun {
		g.toggle("--dry-run", "Check the changes and the rows, say what would happen, and write nothing", &o.DryRun)
	}
	g.add("--txn APP:N", "", txnHelp, optional(&o.Txn, parseTxnMark))
	g.add("--message TEXT", "", messageHelp, into(&o.Message, parseAnything))
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runAlter(ctx, j, *o) })
}

func parseNamedValue(form string) func(string) (storage.NamedValue, error) {
	return func(text string) (storage.NamedValue, error) {
		name, value, err := cutPair(text, form)
		return storage.NamedValue{Name: name, Value: value}, err
	}
}

// parseRemovable is parseNamedValue for a value that may be empty.
func parseRemovable(form string) func(string) (storage.NamedValue, error) {
	return func(text string) (storage.NamedValue, error) {
		pair, err := parseNamedValue(form)(text)
		if name, isBare := strings.CutSuffix(text, "="); err != nil && isBare && name != "" {
			return storage.NamedValue{Name: name}, nil
		}
		return pair, err
	}
}

func parseTxnMark(text string) (storage.TxnMark, error) {
	txn, err := parseTxn(text)
	return storage.TxnMark{App: txn.App, Version: txn.Version}, err
}

// listedOrNone is listed for a flag whose empty value is a list of no names, which is not nil.
func listedOrNone(place *[]string) setter {
	return setter{func(text string) error {
		if text == "" {
			*place = []string{}
			return nil
		}
		return listedTerms(place).set(text)
	}, nameList}
}

func runAlter(ctx context.Context, j job, options storage.AlterOptions) error {
	result, err := j.dataset.Alter(ctx, options)
	if err != nil {
		return err
	}
	j.committed = result.Committed
	changes := strings.Join(result.Changes, ", ")
	switch {
	case result.TxnSkipped:
		j.report(result, "skipped: %s has already committed %d; still version %d", options.Txn.App,
			options.Txn.Version, result.Version)
	case changes == "":
		j.report(result, "no changes, version %d", result.Version)
	case result.DryRun:
		if result.ShutsOut != "" {
			j.Warn("after this change, " + strings.Replace(result.ShutsOut, " now ", " ", 1))
		}
		j.report(result, "dry run: would %s (%s); nothing was written", changes, alterWork(result))
	default:
		if result.ShutsOut != "" {
			j.Warn(result.ShutsOut)
		}
		j.report(result, "version %d: %s (%s)", result.Version, changes, alterWork(result))
	}
	return nil
}

func alterWork(result *storage.AlterResult) string {
	work := "metadata only"
	if result.FilesRemoved > 0 {
		verb := "rewrote"
		if result.DryRun {
			verb = "would rewrite"
		}
		work = fmt.Sprintf("%s %s of %s", verb, count(result.FilesRemoved, "file"), size(result.BytesRemoved))
	}
	if result.RowsChecked > 0 {
		return "checked " + count(result.RowsChecked, "row") + "; " + work
	}
	return work
}
