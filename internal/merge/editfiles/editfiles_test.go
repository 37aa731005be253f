package editfiles_test

import (
	"slices"
	"testing"

	"mergeinsert/internal/merge/editfiles"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
)

// The labels of the clauses that edit binds.
const add, remove = 0, 1

// edit deletes the marked rows, and adds 10 to v in some rows of the first file.
func edit(t *testing.T, of *table.Table, marked map[uint64]int, updated ...uint64) (*table.Txn, editfiles.Output) {
	m := mergetest.Bind(t, of, "[1,10]", mergetest.When("update set v = target.v + source.v", "", "delete"))
	access, files := mergetest.Target(t, m)
	in := editfiles.Input{Marks: mergetest.Marks(t, m, access, marked), Columns: []int{1}}
	in.Updates = position.NewRouted(m.Pool, "updates", m.Pool.Size(), planner.Types(m.Source.Schema, in.Columns))
	defer in.Updates.Close()
	for _, at := range updated {
		ten, to := arrowtest.Batch(t, "v int64", "[10]").Columns(), position.Delivery{Tag: position.NewTag(at, add)}
		must.Succeed(new(position.Sender).Send(in.Updates, ten, []position.Delivery{to}))
	}
	txn := mergetest.Begin(t, m)
	return txn, must.Get(editfiles.New(m, access, files, txn, stage.Recorder{}).Run(t.Context(), in))
}

func TestARewrittenFileKeepsItsOrderAndItsIndexEntries(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,1] [2,2] [3,3]", "[4,4]")
	txn, out := edit(t, current, nil, 1, 0)
	after := mergetest.ExpectCommit(t, txn, "[1,11] [2,12] [3,3] [4,4]")
	if len(out.Successors) != 1 || out.RewrittenRows != 3 {
		t.Fatalf("%+v", out)
	}
	next := out.Successors[0]
	arrowtest.Equal(t, tabletest.FileRows(t, after, next.New), []string{"[1,11]", "[2,12]", "[3,3]"})
	if next.Old != current.Files()[0] || !slices.Equal(next.Changed, []int{1}) {
		t.Errorf("%+v", next)
	}
}

func TestDeletesMoveRowsAndDropEmptyFiles(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,1] [2,2] [3,3]", "[4,4]")
	txn, out := edit(t, current, map[uint64]int{0: remove, mergetest.SecondFile: remove}, 2)
	after := mergetest.ExpectCommit(t, txn, "[2,2] [3,13]")
	if len(after.Files()) != 1 || len(out.Successors) != 0 || out.RewrittenRows != 3 {
		t.Errorf("%d files are left after %+v", len(after.Files()), out)
	}
}

func TestDeletionVectorsServeUntilMostOfAFileIsGone(t *testing.T) {
	current := mergetest.Table(t, table.Settings{DeletionVectors: true}, "[1,1] [2,2] [3,3] [4,4]")
	txn, out := edit(t, current, map[uint64]int{3: remove}, 0)
	current = mergetest.ExpectCommit(t, txn, "[1,11] [2,2] [3,3]")
	if out.RewrittenRows != 0 {
		t.Errorf("%d rows were rewritten to lose half of them", out.RewrittenRows)
	}
	first := slices.IndexFunc(current.Files(), func(file *table.File) bool { return file.DeletedRows() == 2 })
	txn, out = edit(t, current, map[uint64]int{uint64(first)*mergetest.SecondFile + 1: remove})
	mergetest.ExpectCommit(t, txn, "[1,11] [3,3]")
	if out.RewrittenRows != 4 {
		t.Errorf("%d rows were rewritten to lose most of them", out.RewrittenRows)
	}
}
