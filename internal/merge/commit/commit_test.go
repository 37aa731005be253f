package commit_test

import (
	"errors"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/merge/commit"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/table/turns"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/plan"
)

// insert commits the row [5,5] on top of a version.
func insert(t *testing.T, on *table.Table) (commit.Output, error) {
	m := mergetest.Bind(t, on, "[5,5]", plan.Request{})
	access, _ := mergetest.Target(t, m)
	txn := mergetest.Begin(t, m)
	tabletest.Write(txn, arrowtest.Batch(t, mergetest.Columns, "[5,5]"))
	in := commit.Input{Report: stage.Report{SourceRows: 1, Inserted: 1}, Access: access}
	about := table.Commit{Operation: "MERGE"}
	return commit.New(m, txn, turns.NewTicket(on.Store), &blob.Meter{}).Run(t.Context(), in, about)
}

func TestTheCommitHasTheCountsAndExtendsTheIndex(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,1]")
	must.Get(keyindex.Load(t.Context(), current).Create(t.Context(), []int{0}))
	if out := must.Get(insert(t, current)); !out.Committed || out.Created || out.Version != 2 || out.FilesAdded != 1 {
		t.Errorf("%+v", out)
	}
	written := must.Get(current.Log.ReadCommit(t.Context(), 2))
	if written.Operation != "MERGE" || written.Metrics["numTargetRowsInserted"] != 1 {
		t.Errorf("%+v", written)
	}
	after := must.Get(formats.Open(t.Context(), current.Store, current.Pool, table.At{}))
	access, _ := mergetest.Target(t, mergetest.Bind(t, after, "[5,0]", plan.Request{UseIndex: plan.UseIndexAlways}))
	if len(access.Items) != 1 || len(access.Scanned) != 0 {
		t.Error("the index does not cover the new file")
	}
}

func TestOnlyARivalWithTheSameKeysIsAConflict(t *testing.T) {
	for rival, conflicts := range map[string]bool{"[9,0]": false, "[5,0]": true} {
		current := mergetest.Table(t, table.Settings{}, "[1,1]")
		tabletest.Append(t, current, arrowtest.Batch(t, mergetest.Columns, rival))
		out, err := insert(t, current)
		if errors.Is(err, table.ErrConflict) != conflicts || !conflicts && out.Version != 3 {
			t.Errorf("after a rival's %s: %+v, %v", rival, out, err)
		}
	}
}

func TestNoChangeCommitsOnlyATxnMark(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,1]")
	for i, mark := range []*plan.Txn{nil, {App: "job", Version: 1}} {
		m := mergetest.Bind(t, current, "[1,1]", plan.Request{Txn: mark})
		last := commit.New(m, mergetest.Begin(t, m), turns.NewTicket(current.Store), &blob.Meter{})
		access, _ := mergetest.Target(t, m)
		out := must.Get(last.Run(t.Context(), commit.Input{Access: access}, table.Commit{Operation: "MERGE"}))
		if out.Committed != (mark != nil) || out.Version != int64(1+i) {
			t.Errorf("with the mark %v: %+v", mark, out)
		}
	}
}
