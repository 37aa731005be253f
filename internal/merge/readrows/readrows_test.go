package readrows_test

import (
	"slices"
	"testing"

	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/readrows"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

type link = mergetest.Link

func TestInsertsAreAppendedDeletesMarkedAndUpdatesRouted(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,0] [2,0]")
	request := mergetest.When("delete if source.v < 0;update", "insert if v > 0", "")
	m := mergetest.Bind(t, current, "[2,20] [3,30] [1,-1] [4,0]", request)
	access, _ := mergetest.Target(t, m)
	txn, marks := mergetest.Begin(t, m), mergetest.Marks(t, m, access, nil)
	actions := mergetest.Links(t, m, link{From: 0, Label: 1, To: 1}, link{From: 1, To: position.None},
		link{From: 2, To: 0}, link{From: 3, To: position.None})
	out := must.Get(readrows.New(m, txn, stage.Recorder{}).Run(t.Context(), actions, marks))
	defer out.Updates.Close()

	mergetest.ExpectCommit(t, txn, "[1,0] [2,0] [3,30]")
	mergetest.ExpectMarks(t, marks, map[uint64]int{0: 0})
	var routed position.RoutedRows
	must.Succeed(out.Updates.NewReceiver(1<<20).Receive(0, func(rows position.RoutedRows) error {
		routed = rows
		return nil
	}))
	// The key is equal on both sides, so only v travels.
	if out.Inserted != 1 || !slices.Equal(out.Columns, []int{1}) ||
		!slices.Equal(routed.Tags, []position.Tag{position.NewTag(1, 1)}) {
		t.Fatalf("%d inserts, and the columns %v go to %v", out.Inserted, out.Columns, routed.Tags)
	}
	arrowtest.Equal(t, arrowtest.Values(routed.Columns[0]), []string{"20"})
}

func TestAReplacementIsAppendedOnceForEachRowThatItReplaces(t *testing.T) {
	current := mergetest.Table(t, table.Settings{DeletionVectors: true}, "[1,0] [1,1]")
	m := mergetest.Bind(t, current, "[1,9]", plan.Request{})
	access, _ := mergetest.Target(t, m)
	txn, marks := mergetest.Begin(t, m), mergetest.Marks(t, m, access, nil)
	actions := mergetest.Links(t, m, link{To: 0}, link{To: 1})
	out := must.Get(readrows.New(m, txn, stage.Recorder{}).Run(t.Context(), actions, marks))
	defer out.Updates.Close()
	mergetest.ExpectCommit(t, txn, "[1,0] [1,1] [1,9] [1,9]")
	mergetest.ExpectMarks(t, marks, map[uint64]int{0: 0, 1: 0})
	if out.Inserted != 0 || out.Updates.Bytes(0) != 0 {
		t.Errorf("%d inserts, and %d bytes are routed", out.Inserted, out.Updates.Bytes(0))
	}
}

func TestARefusedInsertIsNamed(t *testing.T) {
	current := mergetest.Table(t, table.Settings{})
	m := mergetest.Bind(t, current, "[1,1] [2,-1]", mergetest.When("", "fail if v < 0;insert", ""))
	access, _ := mergetest.Target(t, m)
	actions := mergetest.Links(t, m, link{From: 0, To: position.None}, link{From: 1, To: position.None})
	marks := mergetest.Marks(t, m, access, nil)
	_, err := readrows.New(m, mergetest.Begin(t, m), stage.Recorder{}).Run(t.Context(), actions, marks)
	must.Fail(t, stage.Explain(t.Context(), m, err), errs.Data, "row 2", "id=2")
}
