package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
)

func mergeCommand() (*cobra.Command, *plan.Request) {
	cmd := &cobra.Command{
		Use:   "merge DATASET SOURCE...",
		Short: "Upsert rows; create the dataset if there is none",
		Long: `Merge the rows of the sources into a dataset, as one atomic commit. The dataset is created if there is
none.

A SOURCE is a file, a directory, a quoted glob, a URL, another dataset, or - for standard input. It may be in Parquet,
Arrow IPC, Avro, Excel, CSV, TSV or JSON Lines, and compressed with gzip, zstd, bzip2, xz or ZIP. Rows are in the order
of the arguments, then of file names, then of the files. Columns match by name, and values are cast only without loss.

Any CLAUSE may end in "if CONDITION", and each --when flag is repeatable: the first clause whose condition is true
applies, and a row that meets none is left alone. Expressions are SQL over source.c and target.c; "changed" is true if
the update would alter the row. Where --when-matched deletes, or the source lacks some of the table's columns, an
unmatched source row is an error unless --when-not-matched is given.`,
		Example: `mergeinsert merge orders day1.parquet --on id
# The same job each night, from a file
mergeinsert merge --config nightly.yaml
# Late data loses
mergeinsert merge orders 'exports/*.csv' --when-matched "update if source.ts > target.ts"
# Make the table equal to a snapshot, unless that deletes too much
mergeinsert merge orders snapshot/ --when-matched "update if changed" \
    --when-not-matched-by-source delete --max-delete 5%
# Keep each state of a customer as a row of its own
mergeinsert merge customers today.csv --on id --scd2`,
	}
	return cmd, addMergeFlags(cmd)
}

// requestCommand returns a command that has yet to be finished, and the request that its flags fill.
type requestCommand func() (*cobra.Command, *plan.Request)

func requestCommands() []requestCommand {
	return []requestCommand{mergeCommand, applyCommand, appendCommand, updateCommand, deleteCommand}
}

// newRequestCommand finishes a command that runs its request.
func newRequestCommand(c *console, describe requestCommand) *cobra.Command {
	cmd, request := describe()
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runMerge(ctx, j, *request) })
}

func (j job) withSources(request plan.Request) plan.Request {
	request.Source.Paths, request.Source.Stdin = append(request.Source.Paths, j.sources...), j.stdin
	return request
}

func runMerge(ctx context.Context, j job, request plan.Request) error {
	request = j.withSources(request)
	if j.watch != nil {
		return runWatch(ctx, j, request)
	}
	result, err := exec.Merge(ctx, j.dataset, request)
	if err != nil {
		return err
	}
	reportMerge(j, result, request)
	return nil
}

func reportMerge(j job, result *exec.Result, request plan.Request) {
	j.committed = result.Committed
	j.noteUnreadable(result.Inbox)
	j.report(result, "%s", mergeSummary(result, request))
	for _, hint := range result.Hints {
		j.hint(hint)
	}
}

func mergeSummary(r *exec.Result, request plan.Request) string {
	if txn := request.Txn; r.TxnSkipped {
		return fmt.Sprintf("skipped: %q has already committed %d or higher; still version %d", txn.App, txn.Version,
			r.Version)
	}
	if r.Inbox != nil && r.Inbox.New == 0 {
		return noNewFiles(r)
	}
	outcome := fmt.Sprintf("version %d", r.Version)
	if r.Created {
		outcome = "created " + outcome
	} else if r.Version < 0 {
		outcome = "no changes, and no dataset yet"
	} else if !r.Committed {
		outcome = "no changes, still " + outcome
	}
	costs := time.Duration(r.Seconds * float64(time.Second)).Round(time.Millisecond).String()
	if r.SpillBytes > 0 {
		costs += ", " + size(r.SpillBytes) + " spilled"
	}
	if r.Attempts > 1 {
		costs += ", " + count(r.Attempts, "attempt")
	}
	if len(request.Source.Paths) > 0 {
		costs = fileCounts(r.Inbox) + count(r.SourceRows, "source row") + ", " + costs
	}
	text := fmt.Sprintf("%s: %s (%s)", outcome, rowCounts(r), costs)
	if r.Rejected > 0 {
		text += "; the rejects are in " + render.Safe(r.RejectsFile)
	}
	if p := r.Purge; p != nil {
		text += fmt.Sprintf("\npurged: rewrote %s, and deleted %s with all earlier versions",
			count(r.FilesAdded+p.FilesRewritten, "file"), count(p.FilesDeleted, "file"))
	}
	return text
}

func rowCounts(r *exec.Result) string {
	text := fmt.Sprintf("%s inserted, %s updated, %s deleted", humanize.Comma(r.Inserted), humanize.Comma(r.Updated),
		humanize.Comma(r.Deleted))
	if r.SkippedDuplicates > 0 {
		text += ", " + count(r.SkippedDuplicates, "duplicate") + " skipped"
	}
	if r.Ignored > 0 {
		text += ", " + humanize.Comma(r.Ignored) + " ignored"
	}
	if r.TooOld > 0 {
		text += ", " + humanize.Comma(r.TooOld) + " too old"
	}
	if r.Rejected > 0 {
		text += ", " + humanize.Comma(r.Rejected) + " rejected"
	}
	return text
}
