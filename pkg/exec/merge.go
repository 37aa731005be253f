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
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/readkeys"
	"mergeinsert/internal/merge/readrows"
	"mergeinsert/internal/merge/rowids"
	"mergeinsert/internal/merge/spark"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Merge runs a request, within the limits of the dataset, and commits it as one version. After an error nothing was
// committed, unless its kind is errs.UnknownOutcome. Only a purge, and an Inbox whose files have to be merged in turn,
// take several versions, and may stop between them.
func Merge(ctx context.Context, dataset *storage.Dataset, request plan.Request) (*Result, error) {
	return newInboxRun(request).all(ctx, dataset) // which calls job.merge, once for each commit
}

// merge chooses the engine, and has it try until it wins the race to commit.
func (j *job) merge(ctx context.Context) (*Result, error) {
	if edit := j.request.Edit; edit != nil && edit.Purge {
		return j.purge(ctx)
	}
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
	if err == nil {
		err = j.checkWritten(ctx, m, written.Report)
	}
	if err != nil {
		return commit.Output{}, stage.Explain(ctx, m, err)
	}
	if front, ok := j.front.(stateSetter); ok {
		if err := front.setStates(ctx, m, txn); err != nil {
			return commit.Output{}, err
		}
	}
	return commit.New(m, txn, j.ticket, &j.meter).Run(ctx, written, about)
}

// writeChanges runs the stages that come before the commit. They hand each other row positions, in stores that
// spill; the columns of a row are read only by the stage that needs them. sampler may be nil.
func writeChanges(ctx context.Context, m *planner.Merge, txn *table.Txn, sampler stage.Sampler) (commit.Input, error) {
	if m.Fold != nil {
		return writeFolded(ctx, m, txn, sampler)
	}
	return writeByClauses(ctx, m, txn, sampler)
}

// writeByClauses is writeChanges for a merge in which the clauses say what becomes of each row.
func writeByClauses(ctx context.Context, m *planner.Merge, txn *table.Txn, sampler stage.Sampler,
) (commit.Input, error) {
	found, err := findRows(ctx, m)
	if err != nil {
		return commit.Input{}, err
	}
	defer found.close()

	// Choose the clause of each pair.
	decided, err := decide.New(m, found.access, found.files).Run(ctx, found.pairs, found.actions)
	if err != nil {
		return commit.Input{}, err
	}
	found.Add(decided)

	written, err := found.write(ctx, m, txn, sampler)
	written.Ignored = max(written.SourceRows-written.Duplicates-written.Taken, 0)
	return written, err
}

// changes is what the stages know so far of the rows that a merge changes; see joinkeys.Output.
type changes struct {
	stage.Report
	access         *planner.Access
	files          *fetch.Files
	actions, pairs *position.Links
	marks          *position.Marks
}

// findRows joins the source to the table. The result must be closed.
func findRows(ctx context.Context, m *planner.Merge) (*changes, error) {
	// Read the source's keys, and find the files that may hold them.
	loaded, err := readkeys.New(m).Run(ctx)
	if err != nil {
		return nil, err
	}
	c := &changes{Report: loaded.Report, access: loaded.Access, actions: loaded.Actions}
	c.files = fetch.NewFiles(ctx, m.Table, c.access.Files)

	// Pair the source's rows with the table's.
	joined, err := joinkeys.New(m, c.access, c.files).Run(ctx, loaded.Join, c.actions)
	if err != nil {
		loaded.Close()
		c.files.Close()
		return nil, err
	}
	c.Add(joined.Report)
	c.pairs, c.marks = joined.Pairs, joined.Marks
	return c, nil
}

func (c *changes) close() {
	c.pairs.Close()
	c.marks.Close()
	c.actions.Close()
	c.files.Close()
}

// write carries out the changes, once all are chosen.
func (c *changes) write(ctx context.Context, m *planner.Merge, txn *table.Txn, sampler stage.Sampler,
) (commit.Input, error) {
	// The updates and deletes are now known, and no row is written yet.
	if err := limits.New(m).Run(ctx, c.Report); err != nil {
		return commit.Input{}, err
	}
	recorder := stage.NewRecorder(m, txn, c.Report, sampler)

	// In a table that tracks rows, fetch the ids that replacements take over. A dry run shows the old rows instead.
	if ids := rowids.New(m, c.access, c.files); ids.IsNeeded() && !recorder.Samples() {
		found, err := ids.Run(ctx, c.actions, c.marks)
		if err != nil {
			return commit.Input{}, err
		}
		defer found.Actions.Close()
		c.actions = found.Actions
		c.Add(found.Report)
	}

	// Append the new rows, and route new values to the rows that they update.
	read, err := readrows.New(m, txn, recorder).Run(ctx, c.actions, c.marks)
	if err != nil {
		return commit.Input{}, err
	}
	defer read.Updates.Close()
	c.Add(read.Report)

	// Rewrite the files that change, or give them deletion vectors.
	edited, err := editfiles.New(m, c.access, c.files, txn, recorder).Run(ctx, editfiles.Input{
		Marks: c.marks, Updates: read.Updates, Columns: read.Columns, Rows: c.Updated + c.Deleted,
	})
	if err != nil {
		return commit.Input{}, err
	}
	c.Add(edited.Report)
	return commit.Input{Report: c.Report, Access: c.access, Successors: edited.Successors}, m.CheckSourceUnchanged(ctx)
}
