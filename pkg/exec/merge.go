package exec

import (
	"context"

	"mergeinsert/internal/merge/commit"
	"mergeinsert/internal/merge/decide"
	"mergeinsert/internal/merge/editfiles"
	"mergeinsert/internal/merge/fetch"
	"mergeinsert/internal/merge/joinkeys"
	"mergeinsert/internal/merge/limits"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/readkeys"
	"mergeinsert/internal/merge/readrows"
	"mergeinsert/internal/merge/spark"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Merge runs a request, within the limits of the dataset, and commits it as one version. After an error nothing was
// committed, unless its kind is errs.UnknownOutcome.
func Merge(ctx context.Context, dataset *storage.Dataset, request plan.Request) (*Result, error) {
	return runJob(ctx, dataset, request, newUpsert, (*job).merge)
}

// merge chooses the engine, and has it try until it wins the race to commit.
func (j *job) merge(ctx context.Context) (*Result, error) {
	if j.request.Engine != plan.EngineSpark {
		return j.retry(ctx, j.mergeLocally)
	}
	cluster, err := spark.NewEngine(j.request.SparkRemote)
	if err != nil {
		return nil, err
	}
	return j.retry(ctx, cluster.Run)
}

// mergeLocally makes one attempt at a merge: it writes the changes, and commits them.
func (j *job) mergeLocally(ctx context.Context, m *planner.Merge, about table.Commit) (commit.Output, error) {
	txn := m.Table.Begin(ctx, true)
	defer txn.Abort()
	written, err := writeChanges(ctx, m, txn, nil)
	if err != nil {
		return commit.Output{}, stage.Explain(ctx, m, err)
	}
	return commit.New(m, txn, j.ticket, &j.meter).Run(ctx, written, about)
}

// writeChanges runs the stages that come before the commit. They hand each other row positions, in stores that
// spill; the columns of a row are read only by the stage that needs them. sampler may be nil.
func writeChanges(ctx context.Context, m *planner.Merge, txn *table.Txn, sampler stage.Sampler) (commit.Input, error) {
	// Read the source's keys, and find the files that may hold them.
	loaded, err := readkeys.New(m).Run(ctx)
	if err != nil {
		return commit.Input{}, err
	}
	defer loaded.Close()
	report, access := loaded.Report, loaded.Access
	files := fetch.NewFiles(ctx, m.Table, access.Files)
	defer files.Close()

	// Pair the source's rows with the table's.
	joined, err := joinkeys.New(m, access, files).Run(ctx, loaded.Join, loaded.Actions)
	if err != nil {
		return commit.Input{}, err
	}
	defer joined.Close()
	report.Add(joined.Report)

	// Choose the clause of each pair.
	decided, err := decide.New(m, access, files).Run(ctx, joined.Pairs, loaded.Actions)
	if err != nil {
		return commit.Input{}, err
	}
	report.Add(decided)

	// The updates and deletes are now known, and nothing is written yet.
	if err := limits.New(m).Run(ctx, report); err != nil {
		return commit.Input{}, err
	}
	recorder := stage.NewRecorder(m, txn, report, sampler)

	// Append the new rows, and route new values to the rows that they update.
	read, err := readrows.New(m, txn, recorder).Run(ctx, loaded.Actions, joined.Marks)
	if err != nil {
		return commit.Input{}, err
	}
	defer read.Updates.Close()
	report.Add(read.Report)

	// Rewrite the files that change, or give them deletion vectors.
	edited, err := editfiles.New(m, access, files, txn, recorder).Run(ctx, editfiles.Input{
		Marks: joined.Marks, Updates: read.Updates, Columns: read.Columns, Rows: report.Updated + report.Deleted,
	})
	if err != nil {
		return commit.Input{}, err
	}
	report.Add(edited.Report)
	return commit.Input{Report: report, Access: access, Successors: edited.Successors}, m.CheckSourceUnchanged(ctx)
}
