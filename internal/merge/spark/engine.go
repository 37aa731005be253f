package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/spark"
	"mergeinsert/internal/merge/spark/connect"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// sparkAttempt is an attempt whose rows Spark joins and writes.
type sparkAttempt struct {
	*attempt
	translation *spark.Translation
	input       spark.Input
	script      *spark.Script
	session     *connect.Session
}

func (j *job) mergeOnSpark(ctx context.Context) (*Result, error) {
	if j.request.SparkRemote == "" {
		return nil, errs.Usage.Errorf("--engine spark needs --spark-remote sc://HOST:PORT")
	}
	address, err := connect.ParseAddress(j.request.SparkRemote)
	if err != nil {
		return nil, err
	}
	created := false // perhaps by an attempt that then lost a race
	return j.mergeWithRetries(ctx, func(a *attempt, ctx context.Context) error {
		defer func() {
			created = created || a.result.Created
			a.result.Created = created
		}()
		if a.result.TxnSkipped {
			return nil
		}
		s, err := a.translate(ctx, uuid.NewString())
		if err != nil {
			return err
		}
		s.session = connect.Open(address)
		defer s.session.Close(ctx)
		defer s.translation.Unstage(ctx)
		if err := s.runScript(ctx); err != nil {
			return a.explainFailure(ctx, err)
		}
		return nil
	})
}

func (j *job) explainOnSpark(ctx context.Context) (*plan.Plan, error) {
	a, err := j.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer a.close()
	if a.result.TxnSkipped {
		return a.describe(), nil
	}
	s, err := a.translate(ctx, uuid.Nil.String())
	if err != nil {
		return nil, err
	}
	p := a.merge.Header()
	if p.SQL = s.script.Statements(); a.merge.Creates() && s.script.Merge != "" {
		p.SQL[len(p.SQL)-1] = "-- mergeinsert first creates the dataset, with no rows\n" + s.script.Merge
	}
	return p, nil
}

func (a *attempt) translate(ctx context.Context, id string) (s *sparkAttempt, err error) {
	s = &sparkAttempt{attempt: a}
	if s.translation, err = spark.Translate(a.merge, a.current, id); err != nil {
		return nil, err
	}
	if s.input, err = s.translation.Input(ctx); err != nil {
		return nil, err
	}
	s.script, err = s.translation.Script(s.input)
	return s, err
}

func (s *sparkAttempt) runScript(ctx context.Context) error {
	if err := s.script.Prepare(ctx, s.session); err != nil {
		return err
	}
	if err := s.checkKeys(ctx); err != nil {
		return err
	}
	changes, err := s.checkClauses(ctx)
	if err == nil {
		err = s.source.CheckUnchanged(ctx)
	}
	switch {
	case err != nil:
		return err
	case !changes: // creating the dataset and recording --txn need no cluster
		s.txn = s.translation.Table.Begin(ctx, true)
		return s.commitWithoutRows(s.commitInfo())
	case s.translation.Creates():
		s.txn = s.translation.Table.Begin(ctx, true)
		if err := s.commitWithoutRows(table.Commit{Operation: "CREATE TABLE"}); err != nil {
			return err
		}
	}
	return s.commitOnSpark(ctx)
}

// checkKeys has Spark read the source, and refuses the keys that the flags refuse.
func (s *sparkAttempt) checkKeys(ctx context.Context) (err error) {
	t := s.translation
	if s.input.Staged {
		if err := t.Stage(ctx); err != nil {
			return err
		}
	}
	progress.From(ctx).Phase("checking the source on Spark", 0)
	keys, err := s.script.ReadKeys(ctx, s.session)
	if err == nil && keys.Rows != t.Source.Count {
		err = fmt.Errorf("the cluster reads %d source rows where there are %d", keys.Rows, t.Source.Count)
	}
	switch {
	case err != nil && !s.input.Staged && errs.KindOf(err) == errs.IO && !errors.Is(err, connect.ErrLost) && t.Source.Count > 0:
		progress.Warnf(ctx, "the source is copied for Spark, which cannot read it in place: %v", err)
		s.input = t.StagedInput()
		if s.script, err = t.Script(s.input); err != nil {
			return err
		}
		return s.checkKeys(ctx)
	case err != nil:
		return err
	case keys.NullRow >= 0 && s.request.NullKeys == plan.NullKeysFail:
		return &refusedRow{t.Position(keys.NullRow), nullKeyRefusal}
	case keys.Distinct < keys.Rows && s.request.Dedupe == plan.DedupeFail:
		return &join.DuplicateError{First: t.Position(keys.Repeated[0]), Second: t.Position(keys.Repeated[1])}
	}
	s.result.SourceRows, s.result.SkippedDuplicates = keys.Rows, keys.Rows-keys.Distinct
	return nil
}

// checkClauses refuses what the clauses, --max-delete and the table refuse, and reports whether a row would change.
func (s *sparkAttempt) checkClauses(ctx context.Context) (changes bool, err error) {
	if s.script.Count == "" {
		return !s.translation.Creates(), nil
	}
	progress.From(ctx).Phase("counting the changes on Spark", 0)
	counts, err := s.translation.ReadCounts(ctx, s.session, s.script)
	if err != nil {
		return false, err
	}
	if counts.Refusal != "" {
		return false, &refusedRow{s.translation.Position(counts.RefusedRow), counts.Refusal}
	}
	s.updated.Store(counts.Rows[plan.Update])
	s.deleted.Store(counts.Rows[plan.Delete])
	s.covered.Store(counts.Covered)
	return counts.Rows[plan.Insert]+counts.Rows[plan.Update]+counts.Rows[plan.Delete] > 0, s.checkChanges(ctx)
}

func (s *sparkAttempt) commitWithoutRows(about table.Commit) error {
	m, r := s.translation, &s.result
	if !m.CommitsWithoutRows() {
		return nil
	}
	after, err := s.txn.Commit(about, func(*table.Commit) (bool, error) { return true, nil })
	if err != nil {
		return err
	}
	r.Version, r.Committed, r.Created, r.Hints = after.Snapshot.Version, true, m.Creates(), s.hints()
	return nil
}

func (s *sparkAttempt) commitOnSpark(ctx context.Context) error {
	r := &s.result
	if s.request.MaxDelete != nil {
		if err := s.translation.CheckLatest(ctx, r.Version); err != nil {
			return err
		}
	}
	progress.From(ctx).Phase("merging on Spark", 0)
	commit, err := s.translation.Commit(ctx, s.session, s.script, r.Version)
	if err != nil && r.Created && !errors.Is(err, table.ErrConflict) {
		return fmt.Errorf("%w; the new dataset is left empty", err)
	}
	if err != nil {
		return err
	}
	if commit == nil { // a rival has made these changes since they were counted, or has recorded --txn
		return cmp.Or(s.translation.CheckLatest(ctx, r.Version), errs.UnknownOutcome.Errorf(
			"Spark finished the merge, but %s has no new version; the cluster must see the same files there as this machine", s.store.Location()))
	}
	r.Version, r.Committed = commit.Version, true
	r.Inserted, r.Updated, r.Deleted = commit.Inserted, commit.Updated, commit.Deleted
	r.FilesAdded, r.FilesRemoved = commit.FilesAdded, commit.FilesRemoved
	return nil
}
