package exec_test

import (
	"testing"

	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func TestADryRunCountsFiles(t *testing.T) {
	for mode, want := range map[storage.WriteMode][2]int{storage.Rewrite: {2, 2}, storage.DeletionVectors: {2, 1}} {
		dataset := inMemory(t)
		merge(t, dataset, plan.Request{
			Source: rowsOf(t, idValue, "[1,1] [2,1] [3,1] [4,2]"), On: []string{"id"},
			Settings: storage.Settings{WriteMode: mode, PartitionBy: []string{"v"}},
		})
		request := func() plan.Request { return plan.Request{Source: rowsOf(t, idValue, "[1,1] [4,3]")} }
		for _, result := range []*exec.Result{
			&must.Get(exec.Analyze(t.Context(), dataset, request(), 0)).Result,
			&must.Get(exec.Analyze(t.Context(), dataset, request(), 1)).Result,
			merge(t, dataset, request()),
		} {
			if got := [2]int{result.FilesAdded, result.FilesRemoved}; got != want {
				t.Fatalf("%s: got %+v, want %v files added and removed", mode, result, want)
			}
		}
	}
}

func TestADryRunSpillsPartitionedRows(t *testing.T) {
	analyze := func(tempBytes int64) (*exec.Analysis, error) {
		dataset := limited(t, inMemory(t),
			memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, MaxTempDirSize: tempBytes})
		return exec.Analyze(t.Context(), dataset, plan.Request{
			Source: from(sequence(t, 0, 30_000, 1, 1)), On: []string{"id"},
			Settings: storage.Settings{PartitionBy: []string{"v"}},
		}, 0)
	}
	roomy := must.Get(analyze(0))
	source, write := roomy.Plan.Find("Source").Actual.SpillBytes, roomy.Plan.Find("Write").Actual.SpillBytes
	if source < 400_000 || write < 150_000 {
		t.Fatalf("the source spilled %d bytes and the write %d", source, write)
	}
	_, err := analyze(source)
	must.Fail(t, err, errs.Limit, "--max-temp-dir-size")
}
