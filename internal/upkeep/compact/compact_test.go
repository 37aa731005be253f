package compact

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

func create(t testing.TB, settings table.Settings) *table.Table {
	settings.Key, settings.DeletionVectors = []string{"id"}, true
	return tt.Create(t, blobtest.NewMemory(), tt.Pool(t, memlimit.MinMemPoolSize), tt.NumberedColumns, settings)
}

// compact checks what holds of every compaction, and returns the new version.
func compact(t *testing.T, before *table.Table, sortBy ...string) *table.Table {
	t.Helper()
	held := before.Pool.Used()
	after := must.Get(Compact(t.Context(), before, Options{SortBy: sortBy})).Table
	arrowtest.EqualUnordered(t, tt.Rows(t, after), tt.Rows(t, before))
	commit := must.Get(after.Log.ReadCommit(t.Context(), after.Snapshot.Version))
	if slices.ContainsFunc(slices.Concat(commit.Adds, commit.Removes), func(c table.Change) bool {
		return c.DataChange
	}) {
		t.Error("the commit claims to change data")
	}
	if again := must.Get(Compact(t.Context(), after, Options{})); again != nil {
		t.Errorf("a second compaction replaced %d files", len(again.Removed))
	}
	if before.Pool.Used() > held {
		t.Errorf("the pool holds %d more bytes", before.Pool.Used()-held)
	}
	return after
}

func groupsOf(t *testing.T, of *table.Table, entry *table.File) []parquet.Group {
	file := must.Get(of.OpenFile(t.Context(), entry))
	defer file.Close()
	return file.Groups()
}

func TestCompactJoinsEachPartitionInKeyOrder(t *testing.T) {
	now := create(t, table.Settings{PartitionBy: []string{"part"}, ChangeFeed: true})
	for _, start := range []int64{200, 0, 300, 100} {
		now = tt.Append(t, now, tt.Range(t, start, start+100, 2))
	}
	after := compact(t, tt.Delete(t, now, now.Files()[0], 1, 2))
	if len(after.Files()) != 2 {
		t.Fatalf("%d files are left", len(after.Files()))
	}
	for _, file := range after.Files() {
		if file.Deletes != nil || len(groupsOf(t, after, file)) != 1 ||
			!slices.IsSortedFunc(tt.FileRows(t, after, file), byID) {
			t.Errorf("%s is not one plain row group in the order of the key", file.Path)
		}
	}
}

func byID(a, b string) int {
	var x, y int64
	must.Get(fmt.Sscanf(a, "[%d,", &x))
	must.Get(fmt.Sscanf(b, "[%d,", &y))
	return cmp.Compare(x, y)
}

func TestCompactLeavesLargeFilesUnlessTheyAreFlawed(t *testing.T) {
	const rows = 70_000
	now := create(t, table.Settings{TargetFileSize: 2 << 20})
	now = tt.Append(t, tt.Append(t, now, tt.Range(t, 0, rows, 2)), tt.Range(t, rows, 2*rows, 2))
	if outcome := must.Get(Compact(t.Context(), now, Options{})); outcome != nil {
		t.Fatalf("%d large files were replaced", len(outcome.Removed))
	}
	whole := now.Files()[0]
	now = tt.Delete(t, now, now.Files()[1], 0, 9000)
	var slivers []arrow.RecordBatch
	for start := int64(2 * rows); start < 3*rows; start += 1000 {
		slivers = append(slivers, tt.Range(t, start, start+1000, 2))
	}
	after := compact(t, tt.Adopt(t, now, "slivers.parquet",
		tt.WriteParquet(t, now.Store, "slivers.parquet", slivers[0].Schema(), slivers...)))
	if files := after.Files(); len(files) != 3 || files[0].Path != whole.Path {
		t.Fatalf("%d files are left, the first is %s", len(files), files[0].Path)
	}
	for _, file := range after.Files() {
		if groups := groupsOf(t, after, file); file.Deletes != nil || len(groups) != 1 {
			t.Errorf("%s has %d row groups and the vector %v", file.Path, len(groups), file.Deletes)
		}
	}
}

func TestSortSpillsInTheSmallestPool(t *testing.T) {
	const rows = 90_000
	now := create(t, table.Settings{TargetFileSize: 512 << 10})
	now = tt.Append(t, now, tt.Numbered(t, rows, 3, func(i int) int64 { return int64(i) * 7919 % rows }))
	now = tt.Delete(t, now, now.Files()[0], 0)
	after := must.Get(Compact(t.Context(), now, Options{SortBy: []string{"ID"}})).Table
	arrowtest.Equal(t, tt.Rows(t, after), arrowtest.Rows(tt.Range(t, 1, rows, 3)))
	if after.Pool.Spilled() < rows*16 || len(after.Files()) < 3 {
		t.Fatalf("%d bytes spilled, %d files", after.Pool.Spilled(), len(after.Files()))
	}
	_, err := Compact(t.Context(), after, Options{SortBy: []string{"txet"}})
	must.Fail(t, err, errs.Usage, "--sort-by", `"text"`)
}

func TestCompactBesideOtherWriters(t *testing.T) {
	before := create(t, table.Settings{})
	before = tt.Append(t, tt.Append(t, before, tt.Range(t, 0, 5, 1)), tt.Range(t, 5, 10, 1))
	tt.Append(t, before, tt.Range(t, 10, 15, 1))
	joined := must.Get(Compact(t.Context(), before, Options{})).Table
	arrowtest.EqualUnordered(t, tt.Rows(t, joined), arrowtest.Rows(tt.Range(t, 0, 15, 1)))

	tt.Delete(t, joined, joined.Files()[0], 0)
	store := joined.Store.(*blobtest.Memory)
	names := store.Names()
	if _, err := Compact(t.Context(), joined, Options{}); !errors.Is(err, table.ErrConflict) ||
		!slices.Equal(store.Names(), names) {
		t.Fatalf("after a rival's delete the error is %v, and the store holds %q", err, store.Names())
	}

	must.Succeed(store.Delete(t.Context(), joined.Files()[0].Path))
	if _, err := Compact(t.Context(), joined, Options{}); !errors.Is(err, table.ErrConflict) {
		t.Fatalf("after a vacuum the error is %v", err)
	}
}
