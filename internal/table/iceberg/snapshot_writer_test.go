package iceberg

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/internal/testkit/must"
)

// listedFiles returns files of ten rows that exist only in the manifests.
func (f *filesFixture) listedFiles(part string, count int) (files []*table.File) {
	for range count {
		e := manifest.NewEntry()
		e.Path, e.Rows, e.Size, e.Partition = f.uriOf(f.newName(".parquet")), 10, 100, []value.Value{part}
		files = append(files, f.ourFile(1, e))
	}
	return files
}

func (f *filesFixture) entriesWritten() (count int64) {
	for _, m := range f.set.manifests {
		if m.SnapshotID == f.current.ID {
			count += m.LiveFiles() + m.Files[manifest.Deleted]
		}
	}
	return count
}

func TestACommitRewritesOnlyTheManifestsThatLoseAFile(t *testing.T) {
	f := newFilesFixture(t, 2, 0)
	for _, part := range []string{"a", "b", "c"} {
		f.commitOurs(f.listedFiles(part, 100), nil)
	}
	gone := f.set.Files[150:152]
	result := f.commitOurs(f.listedFiles("b", 1), gone)
	want := "map[added-data-files:1 added-files-size:100 added-records:10 deleted-data-files:2 deleted-records:20 " +
		"removed-files-size:200 total-data-files:299 total-delete-files:0 total-equality-deletes:0 " +
		"total-files-size:29900 total-position-deletes:0 total-records:2990]"
	if f.entriesWritten() != 101 || len(result.Created) != 3 || fmt.Sprint(result.Counts) != want {
		t.Errorf("%d entries in %v: %v", f.entriesWritten(), result.Created, result.Counts)
	}
	again := &table.Commit{Removes: changesOf(gone, true)}
	if _, err := f.set.write(t.Context(), f.definition, again, f.nextSnapshot()); !errors.Is(err, table.ErrConflict) {
		t.Errorf("removing a file twice gives %v", err)
	}
}

func TestManifestsAreMergedAsTheyPileUp(t *testing.T) {
	const commits = 300
	f := newFilesFixture(t, 3, 0)
	f.commitOurs(f.listedFiles("a", 1000), nil)
	first, written := f.set.manifests[0], int64(0)
	for range commits {
		s := f.nextSnapshot()
		c := &table.Commit{Adds: changesOf(f.listedFiles("b", 1), true)}
		result := must.Get(f.set.write(t.Context(), f.definition, c, s))
		f.current, f.set, f.nextRowID = s, result.After, f.nextRowID+result.AddedRows
		written += f.entriesWritten()
	}
	if len(f.set.manifests) > 8 || written > 30*commits || !slices.Contains(f.set.manifests, first) {
		t.Errorf("%d entries were written, and there are %d manifests", written, len(f.set.manifests))
	}
	f.commitOurs(nil, nil)
	for i, file := range f.set.Files {
		want := table.FreshRows{FirstID: int64(10 * i), Version: int64(max(i-998, 1))}
		if got := must.Get(f.fileFormat().FreshRows(file)); got != want {
			t.Fatalf("file %d has %+v, not %+v", i, got, want)
		}
	}
	f.meta.Properties["commit.manifest-merge.enabled"] = "false"
	before := len(f.set.manifests)
	for range 10 {
		f.commitOurs(f.listedFiles("b", 1), nil)
	}
	if len(f.set.manifests) != before+10 {
		t.Errorf("with merging off there are %d manifests", len(f.set.manifests))
	}
}

func TestManifestsEndAtTheirTargetSize(t *testing.T) {
	f := newFilesFixture(t, 3, 0)
	f.meta.Properties["commit.manifest.target-size-bytes"] = "1"
	f.commitOurs(f.listedFiles(strings.Repeat("p", 200), 1000), nil)
	if len(f.set.manifests) < 3 || f.nextRowID != 10_000 {
		t.Errorf("there are %d manifests, and %d row ids", len(f.set.manifests), f.nextRowID)
	}
}

func TestRowsOfAnUpgradedTableGetIDsWithTheNextCommit(t *testing.T) {
	f := newFilesFixture(t, 2, 0)
	f.commitOurs(f.listedFiles("a", 2), nil)
	f.commitOurs(f.listedFiles("b", 1), nil)
	f.meta.FormatVersion = 3
	firstIDs := func() (ids []int64) {
		for _, file := range f.set.Files {
			ids = append(ids, must.Get(f.fileFormat().FreshRows(file)).FirstID)
		}
		return slices.Sorted(slices.Values(ids))
	}
	if !slices.Equal(firstIDs(), []int64{table.NoRowIDs, table.NoRowIDs, table.NoRowIDs}) {
		t.Errorf("before: %v", firstIDs())
	}
	f.commitOurs(f.listedFiles("c", 1), f.set.Files[:1])
	if !slices.Equal(firstIDs(), []int64{0, 10, 20}) || f.nextRowID != 30 {
		t.Errorf("after: %v, and then %d", firstIDs(), f.nextRowID)
	}
}

func TestARestoredFileIsCopiedWithItsDeletesAndRowIDs(t *testing.T) {
	f := newFilesFixture(t, 3, 0)
	f.commitOurs(f.listedFiles("a", 1), nil)
	withIDs := func(content manifest.Content, ids string) {
		fields, columns := f.keyed([]int64{1}, map[int64]string{1: ids})
		e := f.writeParquet(place{}, fields, columns...)
		e.Content, e.EqualityIDs = content, []int64{1}
		_, _, err := f.commitTheirs(0, e)
		must.Succeed(err)
	}
	withIDs(manifest.Data, "[1,2,3]")
	f.commitOurs(nil, f.set.Files[:1])
	withIDs(manifest.EqualityDeletes, "[2]")
	old := f.set.Files
	withIDs(manifest.EqualityDeletes, "[3]")
	result := f.commitOurs(old, f.set.Files)
	restored := f.set.Files[0]
	if restored.Path == old[0].Path || !slices.Equal(f.deletedIn(restored), []uint64{1}) ||
		must.Get(f.fileFormat().FreshRows(restored)).FirstID != 10 || result.Counts["total-equality-deletes"] != "0" {
		t.Errorf("%v: %v", describeFiles(f.set), result.Counts)
	}
}

func TestALargeSnapshotSpillsItsFiles(t *testing.T) {
	const count = 12_000
	f := newFilesFixture(t, 3, 8<<20)
	files := f.listedFiles("a", count)
	for _, file := range files {
		file.Path += strings.Repeat("x", 1000)
	}
	f.commitOurs(files, nil)
	writer := f.newDeleteWriter()
	last := must.Get(f.set.Listed.Select(t.Context(), 2, func(file *table.File) bool {
		return file.Path >= files[count-2].Path
	}))
	marked := must.Get(writer.Mark(last[0], 10, roaring64.BitmapOf(4)))
	must.Succeed(writer.Close())
	before := f.set
	result := f.commitOurs([]*table.File{marked}, last)
	_, adds, removes, err := before.changesTo(t.Context(), f.definition, f.current)
	if err != nil || len(adds) != 1 || len(removes) != 2 || !slices.Equal(f.deletedIn(adds[0]), []uint64{4}) {
		t.Errorf("%d files were added and %d removed: %v", len(adds), len(removes), err)
	}
	if f.pool.Spilled() == 0 || f.pool.Peak() > 0 || result.Counts["total-data-files"] != fmt.Sprint(count-1) {
		t.Errorf("%d bytes were spilled and %d held: %v", f.pool.Spilled(), f.pool.Peak(), result.Counts)
	}
}

func TestDeletesStayWhileAnUnreadManifestMayNeedThem(t *testing.T) {
	f := newFilesFixture(t, 2, 0)
	f.meta.Properties["commit.manifest-merge.enabled"] = "false"
	withIDs := func(part string, content manifest.Content, ids string) {
		fields, columns := f.keyed([]int64{1}, map[int64]string{1: ids})
		e := f.writeParquet(place{1, part}, fields, columns...)
		e.Content, e.EqualityIDs = content, []int64{1}
		_, _, err := f.commitTheirs(1, e)
		must.Succeed(err)
	}
	for i := range 20 {
		withIDs(fmt.Sprint(i/2), manifest.Data, "[1,2]") // two manifests for each partition
	}
	reopen := func() {
		f.set.Close()
		f.set = must.Get(readFiles(t.Context(), f.definition, f.pool, f.current))
	}
	reopen()
	withIDs("3", manifest.EqualityDeletes, "[2]")
	for i, group := range f.set.groups {
		if group.isLoaded() != (i/2 == 3) {
			t.Errorf("after a delete in one partition, manifest %d is read: %t", i, group.isLoaded())
		}
	}
	for _, want := range []string{"1", "0"} {
		reopen()
		files := must.Get(must.Get(f.set.groups[6].read(t.Context())).All(t.Context()))
		if !slices.Equal(f.deletedIn(files[0]), []uint64{1}) {
			t.Errorf("the file has lost the rows %v", f.deletedIn(files[0]))
		}
		if got := f.commitOurs(nil, files).Counts["total-delete-files"]; got != want {
			t.Errorf("%s delete files are left, not %s", got, want)
		}
	}
}

func TestAPurgeLeavesNoEntryOfARemovedFile(t *testing.T) {
	f := newFilesFixture(t, 2, 0)
	f.commitOurs(f.listedFiles("a", 2), nil)
	f.commitOurs(nil, f.set.Files[:1])
	fields, columns := f.keyed([]int64{1}, map[int64]string{1: "[7]"})
	needless := f.writeParquet(place{1, "b"}, fields, columns...)
	needless.Content, needless.EqualityIDs = manifest.EqualityDeletes, []int64{1}
	_, _, err := f.commitTheirs(1, needless)
	must.Succeed(err)
	fence := &table.Commit{Fence: true, Operation: "PURGE"}
	left := must.Get(f.set.write(t.Context(), f.definition, fence, f.nextSnapshot())).After.manifests
	if len(left) != 1 || left[0].Files != [3]int64{manifest.Existing: 1} {
		t.Errorf("%d manifests are left, and the first counts %v", len(left), left[0].Files)
	}
}
