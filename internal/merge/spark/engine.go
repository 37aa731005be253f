package spark

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/commit"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/limits"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/spark/connect"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// Engine has a Spark Connect server join and write the rows of merges.
type Engine struct{ address connect.Address }

// NewEngine checks the address of a server, without calling it.
func NewEngine(remote string) (*Engine, error) {
	if remote == "" {
		return nil, errs.Usage.Errorf("--engine spark needs --spark-remote sc://HOST:PORT")
	}
	address, err := connect.ParseAddress(remote)
	return &Engine{address}, err
}

// Run makes one attempt at a merge. about is for a commit that changes no row, which needs no cluster. Even with an
// error, the output says whether the dataset was created.
func (e *Engine) Run(ctx context.Context, m *planner.Merge, about table.Commit) (commit.Output, error) {
	a, err := newAttempt(ctx, m, uuid.NewString())
	if err != nil {
		return commit.Output{}, err
	}
	a.session = connect.Open(e.address, m.Request.Retry.Timeout)
	defer a.session.Close(ctx)
	defer a.translation.Unstage(ctx)
	if err := a.run(ctx, about); err != nil {
		return commit.Output{Created: a.out.Created}, stage.Explain(ctx, m, err)
	}
	return a.out, nil
}

// Explain returns the statements that Run would send.
func Explain(ctx context.Context, m *planner.Merge) (*plan.Plan, error) {
	a, err := newAttempt(ctx, m, uuid.Nil.String())
	if err != nil {
		return nil, err
	}
	p := m.Header()
	p.SQL = a.script.Statements()
	if m.Creates() && a.script.Merge != "" {
		p.SQL[len(p.SQL)-1] = "-- mergeinsert first creates the dataset, with no rows\n" + a.script.Merge
	}
	return p, nil
}

// attempt is one run of a script against one version of the table.
type attempt struct {
	translation *Translation
	input       Input
	script      *Script
	session     *connect.Session
	out         commit.Output
}

func newAttempt(ctx context.Context, m *planner.Merge, id string) (a *attempt, err error) {
	a = &attempt{out: commit.Output{Version: m.Version()}}
	a.translation, err = Translate(m, m.Current, id)
	if err != nil {
		return nil, err
	}
	a.input, err = a.translation.Input(ctx)
	if err != nil {
		return nil, err
	}
	a.script, err = a.translation.Script(a.input)
	return a, err
}

func (a *attempt) run(ctx context.Context, about table.Commit) error {
	m := a.translation.Merge
	if err := a.script.Prepare(ctx, a.session); err != nil {
		return err
	}
	if err := a.checkKeys(ctx); err != nil {
		return err
	}
	changes, err := a.checkClauses(ctx)
	if err == nil {
		err = m.CheckSourceUnchanged(ctx)
	}
	switch {
	case err != nil || !changes && !m.CommitsWithoutRows():
		return err
	case !changes:
		a.out, err = commit.WithoutRows(ctx, m, a.out.Report, commit.WithMetrics(about, a.out.Report))
		return err
	case m.Creates():
		a.out, err = commit.WithoutRows(ctx, m, a.out.Report, table.Commit{Operation: "CREATE TABLE"})
		if err != nil {
			return err
		}
	}
	return a.commit(ctx)
}

// checkKeys has Spark read the source, and refuses the keys that the flags refuse.
func (a *attempt) checkKeys(ctx context.Context) (err error) {
	t := a.translation
	if a.input.Staged {
		if err := t.Stage(ctx); err != nil {
			return err
		}
	}
	progress.From(ctx).Phase("checking the source on Spark", 0)
	found, err := a.script.ReadKeys(ctx, a.session)
	if err == nil && found.Rows != t.Source.Count {
		err = fmt.Errorf("the cluster reads %d source rows where there are %d", found.Rows, t.Source.Count)
	}
	unreadable := err != nil && errs.KindOf(err) == errs.IO && !errors.Is(err, connect.ErrLost)
	switch {
	case unreadable && !a.input.Staged && t.Source.Count > 0:
		progress.Warnf(ctx, "the source is copied for Spark, which cannot read it in place: %v", err)
		a.input = t.StagedInput()
		a.script, err = t.Script(a.input)
		if err != nil {
			return err
		}
		return a.checkKeys(ctx)
	case err != nil:
		return err
	case found.NullRow >= 0 && t.Request.NullKeys == plan.NullKeysFail:
		return stage.RefuseNullKey(t.Position(found.NullRow))
	case found.Distinct < found.Rows && t.Request.Dedupe == plan.DedupeFail:
		return &join.DuplicateError{First: t.Position(found.Repeated[0]), Second: t.Position(found.Repeated[1])}
	}
	a.out.SourceRows, a.out.Duplicates = found.Rows, found.Rows-found.Distinct
	a.out.Ignored = found.Distinct // until some are written
	return nil
}

// checkClauses refuses what the clauses, --max-delete and the table refuse, and reports whether a row would change.
func (a *attempt) checkClauses(ctx context.Context) (changes bool, err error) {
	t := a.translation
	if a.script.Count == "" {
		return !t.Creates(), nil
	}
	progress.From(ctx).Phase("counting the changes on Spark", 0)
	counts, err := t.ReadCounts(ctx, a.session, a.script)
	if err != nil {
		return false, err
	}
	if counts.Refusal != "" {
		return false, stage.Refuse(t.Position(counts.RefusedRow), counts.Refusal)
	}
	rows := counts.Rows
	counted := stage.Report{
		Inserted: rows[plan.Insert], Updated: rows[plan.Update], Deleted: rows[plan.Delete], Covered: counts.Covered,
	}
	return counted.Changes() > 0, limits.New(t.Merge).Run(ctx, counted)
}

func (a *attempt) commit(ctx context.Context) error {
	t, out := a.translation, &a.out
	if t.Request.MaxDelete != nil {
		if err := t.CheckLatest(ctx, out.Version); err != nil {
			return err
		}
	}
	progress.From(ctx).Phase("merging on Spark", 0)
	written, err := t.Commit(ctx, a.session, a.script, out.Version)
	switch {
	case err != nil && out.Created && !errors.Is(err, table.ErrConflict):
		return fmt.Errorf("%w; the new dataset is left empty", err)
	case err != nil:
		return err
	case written == nil: // a rival has made these changes since they were counted, or has recorded --txn
		return cmp.Or(t.CheckLatest(ctx, out.Version), errs.UnknownOutcome.Errorf(
			"Spark finished the merge, but %s has no new version; "+
				"the cluster must see the same files there as this machine", t.Table.Store.Location()))
	}
	out.Version, out.Committed = written.Version, true
	out.Inserted, out.Updated, out.Deleted = written.Inserted, written.Updated, written.Deleted
	out.Ignored = max(out.Ignored-(out.Changes()-written.BySource), 0)
	out.FilesAdded, out.FilesRemoved = written.FilesAdded, written.FilesRemoved
	return nil
}
