package exec_test

import (
	"fmt"
	"slices"
	"testing"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// A large source with close integer keys, mostly in the table's order, takes the join's array and skips routing.
func TestASnapshotInTheOrderOfTheTable(t *testing.T) {
	const rows, farKey = 60_000, 1 << 40
	var ids, values []int64
	for id := range int64(rows + 500) {
		if id%11 != 0 {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[20_000:21_000])
	// Two stretches trade places, so that the target is read backwards once.
	ids = slices.Concat(ids[:25_000], ids[40_000:50_000], []int64{farKey, -farKey}, ids[25_000:40_000], ids[50_000:])
	var want []string
	for _, id := range ids {
		values = append(values, id%10)
		kept := id % 10
		if id >= 0 && id < rows {
			kept = max(kept, id%7)
		}
		want = append(want, fmt.Sprintf("[%d,%d]", id, kept))
	}
	oldIDs, oldValues := make([]int64, rows), make([]int64, rows)
	for id := range int64(rows) {
		oldIDs[id], oldValues[id] = id, id%7
	}
	for _, mode := range writeModes {
		dataset := inMemory(t)
		for _, part := range [][2]int{{0, 33_333}, {33_333, rows}} {
			source := from(int64Rows(t, idValue, oldIDs[part[0]:part[1]], oldValues[part[0]:part[1]]))
			merge(t, dataset,
				plan.Request{Source: source, On: []string{"id"}, Settings: storage.Settings{WriteMode: mode}})
		}
		request := when("update if source.v > target.v", "", "delete")
		request.Source = from(int64Rows(t, idValue, append(ids, 30_001), append(values, 0)))
		_, err := exec.Merge(t.Context(), dataset, request)
		must.Fail(t, err, errs.Data, "30001")

		request.Source, request.Dedupe = from(int64Rows(t, idValue, append(ids, 30_001),
			append(values, 99))), plan.DedupeFirst
		if result := merge(t, dataset, request); result.SkippedDuplicates != 1 || result.Deleted != (rows+10)/11 {
			t.Fatalf("got %+v", result)
		}
		arrowtest.EqualUnordered(t, scan(t, dataset), want)
	}
}
