package exec_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// watched is a store that notes which data files are opened.
type watched struct {
	blob.Store
	mu     sync.Mutex
	opened map[string]bool
}

func watch(t *testing.T, dataset *storage.Dataset) (*storage.Dataset, *watched) {
	store := &watched{Store: storeOf(dataset), opened: map[string]bool{}}
	return openStore(t, store, storage.Options{}), store
}

func (w *watched) Open(ctx context.Context, name string, size int64) (blob.Reader, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if strings.HasSuffix(name, ".parquet") && !strings.HasPrefix(name, "_") {
		w.opened[name] = true
	}
	return w.Store.Open(ctx, name, size)
}

// threeFiles returns a table with the ids 0 to 29,999, ten thousand to a file.
func threeFiles(t *testing.T, mode storage.WriteMode) *storage.Dataset {
	dataset := inMemory(t)
	for low := int64(0); low < 30_000; low += 10_000 {
		merge(t, dataset, plan.Request{Source: from(sequence(t, low, low+10_000, 1, 0)), On: []string{"id"},
			Settings: storage.Settings{WriteMode: mode}})
	}
	return dataset
}

func explain(t *testing.T, dataset *storage.Dataset, request plan.Request, rows string) *plan.Plan {
	request.Source = rowsOf(t, idValue, rows)
	return must.Get(exec.Explain(t.Context(), dataset, request))
}

func TestTheScanNamesOnlyKeyAndConditionColumns(t *testing.T) {
	const columns = "id int64, ts int64, region string, note string"
	dataset := inMemory(t)
	merge(t, dataset, plan.Request{Source: rowsOf(t, columns, `[1,1,"a","b"]`), On: []string{"id"}})
	for want, request := range map[string]plan.Request{
		"id":           when("update set note = target.note || source.note", "", ""),
		"id ts":        when("update if source.ts > target.ts", "", ""),
		"id ts region": when("update if source.ts > target.ts", "", "delete if region = 'a'"),
	} {
		request.Source = rowsOf(t, columns, `[1,2,"a","c"]`)
		if got := must.Get(exec.Explain(t.Context(), dataset, request)).Find("KeyScan").Columns; strings.Join(got,
			" ") != want {
			t.Errorf("the scan reads %q, want %s", got, want)
		}
	}
}

func TestFilesBetweenTheKeysAreNotOpened(t *testing.T) {
	dataset, store := watch(t, threeFiles(t, storage.Rewrite))
	const rows = "[5,1] [29000,1] [30000,1]"
	if got, want := *explain(t, dataset, plan.Request{},
		rows).Find("KeyScan").Files, (plan.Files{Total: 3, Read: 2, PrunedByKeyRange: 1}); got != want {
		t.Fatalf("the plan has the files %+v, want %+v", got, want)
	}
	if result := merge(t, dataset, plan.Request{Source: rowsOf(t, idValue, rows)}); len(store.opened) != 2 ||
		result.FilesScanned != 2 || result.FilesRemoved != 2 {
		t.Fatalf("opened %v, with the result %+v", store.opened, result)
	}
}

func TestOneOldKeyAmongManyNewOnesPrunesWhatLiesBetween(t *testing.T) {
	dataset, store := watch(t, threeFiles(t, storage.Rewrite))
	merge(t, dataset, plan.Request{Source: from(sequence(t, 30_000, 130_000, 2, 1), sequence(t, 7, 8, 1, 1))})
	if len(store.opened) != 1 {
		t.Fatalf("opened %v", store.opened)
	}
}

func TestPagesWithoutASourceKeyAreNotScanned(t *testing.T) {
	dataset := inMemory(t)
	merge(t, dataset, plan.Request{Source: from(sequence(t, 0, 400_000, 1, 0)), On: []string{"id"}})
	analysis := must.Get(exec.Analyze(t.Context(), dataset,
		plan.Request{Source: rowsOf(t, idValue, "[5,1] [399000,1]")}, 0))
	if rows := analysis.Plan.Find("KeyScan").Actual.Rows; rows > 20_000 || analysis.Result.Updated != 2 {
		t.Fatalf("scanned %d rows for %+v", rows, analysis.Result)
	}
}

func TestOtherPartitionsAreNotOpened(t *testing.T) {
	const columns = "id int64, p int64"
	plain := inMemory(t)
	merge(t, plain, plan.Request{Source: rowsOf(t, columns, "[1,1] [1,2] [1,3]"), On: []string{"id", "p"},
		Settings: storage.Settings{PartitionBy: []string{"p"}}})
	dataset, store := watch(t, plain)
	if files := must.Get(exec.Explain(t.Context(), dataset,
		plan.Request{Source: rowsOf(t, columns, "[1,1] [1,3]")})).Find("KeyScan").Files; files.PrunedByPartition != 1 {
		t.Fatalf("the plan has the files %+v", files)
	}
	merge(t, dataset, plan.Request{Source: rowsOf(t, columns, "[1,1] [1,3]")})
	for name := range store.opened {
		if strings.HasPrefix(name, "p=2/") {
			t.Fatalf("opened %s", name)
		}
	}
}

func TestABySourceConditionPrunes(t *testing.T) {
	dataset := threeFiles(t, storage.Rewrite)
	if files := explain(t, dataset, when("", "", "delete if id >= 25000"),
		"[5,1]").Find("KeyScan").Files; files.Read != 2 {
		t.Fatalf("the plan has the files %+v", files)
	}
}

func TestAKeyWithinTheMillisecondOfALoggedMaximumIsFound(t *testing.T) {
	const columns, key = "at timestamp, v int64", `"2024-01-01T12:00:00.000900Z"`
	dataset := inMemory(t)
	merge(t, dataset, plan.Request{Source: rowsOf(t, columns, "["+key+",1]"), On: []string{"at"}})
	cutStatistics(t, storeOf(dataset), `12:00:00.001`, `12:00:00.000`)
	if result := merge(t, dataset,
		plan.Request{Source: rowsOf(t, columns, "["+key+",2]")}); countsOf(result) != "0 1 0 0" {
		t.Fatalf("got %+v", result)
	}
}

// cutStatistics makes the first commit say what a writer that truncates would have.
func cutStatistics(t *testing.T, store blob.Store, ours, theirs string) {
	const name = "_delta_log/00000000000000000000.json"
	commit := strings.ReplaceAll(string(must.Get(blob.ReadFile(t.Context(), store, name, 1<<20))), ours, theirs)
	if strings.Count(commit, theirs+"Z") != 2 {
		t.Fatalf("the commit does not have %s as both bounds: %s", theirs, commit)
	}
	must.Succeed(store.Put(t.Context(), name, strings.NewReader(commit)))
}

func leaves(p *plan.Plan) (names []string) {
	for _, name := range []string{"Union", "IndexLookup", "KeyScan"} {
		if p.Find(name) != nil {
			names = append(names, name)
		}
	}
	return names
}

func TestTheThreePlans(t *testing.T) {
	const rows = "[5,1] [15000,1] [29000,1]"
	dataset := threeFiles(t, storage.DeletionVectors)
	store := storeOf(dataset).(*blobtest.Memory)
	expect := func(request plan.Request, reason string, want ...string) {
		t.Helper()
		if p := explain(t, dataset, request, rows); !slices.Equal(leaves(p), want) ||
			!strings.Contains(p.String(), reason) {
			t.Fatalf("want %q, because %q, in\n%s", want, reason, p)
		}
	}
	expect(plan.Request{}, "none on this key", "KeyScan")
	must.Get(dataset.CreateIndex(t.Context(), nil))
	expect(plan.Request{}, "cheaper than a scan", "IndexLookup")
	expect(plan.Request{UseIndex: plan.UseIndexNever}, "--use-index never", "KeyScan")
	expect(when("", "", "delete"), "by-source", "KeyScan")
	if p := must.Get(exec.Explain(t.Context(), dataset,
		plan.Request{Source: from(sequence(t, 0, 30_000, 1, 1))})); !strings.Contains(p.String(), "a scan is cheaper") {
		t.Fatalf("a source as large as the table has the plan\n%s", p)
	}

	// A merge indexes what it adds, so a file that is not covered takes a writer that knows nothing of the index.
	before := store.Names()
	merge(t, dataset, plan.Request{Source: rowsOf(t, idValue, "[5,2] [40000,2]")})
	expect(plan.Request{}, "", "IndexLookup")
	for _, name := range store.Names() {
		if strings.HasSuffix(name, ".seg") && !slices.Contains(before, name) {
			must.Succeed(store.Delete(t.Context(), name))
		}
	}
	expect(plan.Request{}, "does not cover", "Union", "IndexLookup", "KeyScan")

	request := when("update if source.v > target.v", "", "")
	request.Source = rowsOf(t, idValue, rows)
	if result := merge(t, dataset, request); countsOf(result) != "0 2 0 0" || result.FilesScanned != 1 {
		t.Fatalf("got %+v", result)
	}
}

func TestADamagedIndexCostsAWarning(t *testing.T) {
	dataset := threeFiles(t, storage.Rewrite)
	must.Get(dataset.CreateIndex(t.Context(), nil))
	store, seen := storeOf(dataset).(*blobtest.Memory), &progresstest.Recorder{}
	for _, name := range store.Names() {
		if strings.HasSuffix(name, ".seg") {
			data := slices.Clone(must.Get(blob.ReadFile(t.Context(), store, name, 1<<30)))
			data[100] ^= 1
			must.Succeed(store.Put(t.Context(), name, strings.NewReader(string(data))))
		}
	}
	result := merge(t, openStore(t, store, storage.Options{Observer: seen}),
		plan.Request{Source: from(sequence(t, 0, 30_000, 3, 1)), UseIndex: plan.UseIndexAlways})
	if countsOf(result) != "0 10000 0 0" || len(seen.Warnings()) == 0 ||
		!strings.Contains(seen.Warnings()[0], "damaged") {
		t.Fatalf("got %+v, with the warnings %q", result, seen.Warnings())
	}
}

func TestUpdateIfChangedLeavesIdenticalFilesAlone(t *testing.T) {
	dataset := threeFiles(t, storage.Rewrite)
	request := when("update if changed", "", "")
	request.Source = rowsOf(t, idValue, "[5,0] [15000,1] [29000,0]")
	if result := merge(t, dataset, request); result.FilesScanned != 3 || result.FilesRemoved != 1 {
		t.Fatalf("got %+v", result)
	}
}

func TestAFileThatIsMostlyDeadIsRewritten(t *testing.T) {
	dataset := threeFiles(t, storage.DeletionVectors)
	for _, step := range []struct {
		low, high int64
		removed   int
	}{{0, 3000, 0}, {3000, 4000, 0}, {4000, 6000, 1}} {
		request := when("delete", "", "")
		request.Source = from(sequence(t, step.low, step.high, 1, 0))
		if result := merge(t, dataset, request); result.FilesRemoved != step.removed ||
			result.FilesAdded != step.removed {
			t.Fatalf("deleting up to %d gave %+v", step.high, result)
		}
	}
	if rows := must.Get(dataset.Count(t.Context(), storage.ScanOptions{Where: "id < 10000"})); rows != 4000 {
		t.Fatalf("%d rows are left", rows)
	}
}
