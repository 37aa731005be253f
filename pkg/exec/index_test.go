package exec_test

import (
	"testing"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// indexed returns a dataset with an index on id, and a file of so many rows for each v from 0 up to files.
func indexed(t *testing.T, files, rows int64) *storage.Dataset {
	dataset := inMemory(t)
	for v := range files {
		merge(t, dataset, plan.Request{
			Source: from(sequence(t, v, files*rows, files, v)), On: []string{"id"},
			Settings: storage.Settings{WriteMode: storage.DeletionVectors},
		})
	}
	must.Get(dataset.CreateIndex(t.Context(), []string{"id"}))
	return dataset
}

func TestIndexServesConditionsOnTheTarget(t *testing.T) {
	for name, c := range map[string]struct {
		request plan.Request
		scanned int
	}{
		"--target-where on a whole file": {plan.Request{TargetWhere: "v = 1"}, 0},
		"--target-where on some rows":    {plan.Request{TargetWhere: "id % 2 = 0"}, 0},
		"a by-source clause in one file": {plan.Request{WhenNotMatchedBySource: clauses("delete if v = 2")}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var rows [][]string
			for _, use := range []plan.UseIndex{plan.UseIndexAlways, plan.UseIndexNever} {
				dataset, request := indexed(t, 3, 50), c.request
				merge(t, dataset, plan.Request{Source: from(sequence(t, 0, 150, 4, 1))})
				request.Source, request.UseIndex = from(sequence(t, 0, 170, 5, 9)), use
				result := merge(t, dataset, request)
				if use == plan.UseIndexAlways && result.FilesScanned != c.scanned {
					t.Errorf("%d files are scanned", result.FilesScanned)
				}
				rows = append(rows, scan(t, dataset))
			}
			arrowtest.EqualUnordered(t, rows[0], rows[1])
		})
	}
}

func TestApplyLooksKeysUp(t *testing.T) {
	const columns = "id int64, lsn int64, op string"
	for _, history := range []bool{false, true} {
		dataset := inMemory(t)
		request := plan.Request{
			On: []string{"id"}, Log: &plan.ChangeLog{OpColumn: "op", SequenceBy: []string{"lsn"}}, SCD2: history,
			UseIndex: plan.UseIndexAlways, Source: rowsOf(t, columns, `[1,1,"c"] [2,1,"c"]`),
		}
		merge(t, dataset, request)
		must.Get(dataset.CreateIndex(t.Context(), []string{"id"}))
		request.Source = rowsOf(t, columns, `[1,2,"d"]`)
		if result := merge(t, dataset, request); result.FilesScanned != 0 || result.Updated+result.Deleted != 1 {
			t.Errorf("with history %t: %+v", history, result)
		}
	}
}

func TestLargeMergeLeavesItsFilesToTheMergesThatGainFromTheIndex(t *testing.T) {
	const rows = 1_000_000
	dataset := indexed(t, 1, rows)
	uncovered := func() int {
		index := must.Get(dataset.Indexes(t.Context()))[0]
		return index.Files - index.CoveredFiles
	}
	merge(t, dataset, plan.Request{Source: from(sequence(t, 1, rows, 8, 1))})
	if uncovered() != 1 {
		t.Fatal("a merge that had no use for the index paid for it")
	}
	small := func() plan.Request { return plan.Request{Source: from(sequence(t, 1, rows, rows/10, 2))} }
	if must.Get(exec.Explain(t.Context(), dataset, small())).Find("Union") == nil {
		t.Error("the file that is not covered is not scanned")
	}
	if result := merge(t, dataset, small()); result.Updated != 10 || uncovered() != 0 {
		t.Errorf("%d files are not covered after %+v", uncovered(), result)
	}
	merge(t, dataset, plan.Request{Source: from(sequence(t, 0, rows, 3, 3)), UseIndex: plan.UseIndexAlways})
	if uncovered() != 0 {
		t.Error("--use-index always left files out")
	}
}
