package vacuum_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/table/turns"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

const (
	orphan = "part-00000-8d3c1f0a-52be-4c11-9d6e-000000000001-mi.parquet"
	day    = 24 * time.Hour
)

var everything = storage.VacuumOptions{Retain: new(time.Duration(0)), Force: true}

func put(t *testing.T, store blob.Store, name, content string) {
	if err := store.Put(t.Context(), name, strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
}

func everyNth(n int, v string) (rows []string) {
	for id := 0; id < 9000; id += n {
		rows = append(rows, fmt.Sprintf(`[%d,%q]`, id, v))
	}
	return rows
}

func TestRetention(t *testing.T) {
	store := blobtest.NewMemory()
	d := datasettest.On(t, store)
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	d.Upsert(storage.Settings{}, `[1,"b"]`)
	put(t, store, orphan, "old")
	put(t, store, "_spark/job/"+orphan, "staged by a merge that was killed")
	put(t, store, "notes/mine.parquet", "old")
	put(t, store, "_SUCCESS", "")
	store.Age(8 * day)
	young := strings.Replace(orphan, "00000-", "00001-", 1)
	put(t, store, young, "young")

	_, err := d.Vacuum(t.Context(), storage.VacuumOptions{Retain: new(167 * time.Hour)})
	must.Fail(t, err, errs.Usage, "--force")
	result := must.Get(d.Vacuum(t.Context(), storage.VacuumOptions{}))
	arrowtest.Equal(t, result.Deleted, []string{"_spark/job/" + orphan, orphan})
	arrowtest.Equal(t, result.Unknown, []string{"notes/mine.parquet"})
	arrowtest.Equal(t, d.Rows(storage.At{Version: new(int64(0))}), []string{`[1,"a"]`})
	if version := must.Get(d.Info(t.Context(), storage.At{})).Version; version != 1 {
		t.Errorf("an ordinary vacuum made version %d", version)
	}

	before, dry := store.Names(), everything
	dry.DryRun = true
	planned := must.Get(d.Vacuum(t.Context(), dry)).Deleted
	arrowtest.Equal(t, store.Names(), before)
	arrowtest.Equal(t, must.Get(d.Vacuum(t.Context(), everything)).Deleted, planned)
	if len(planned) != 2 || slices.Contains(store.Names(), young) {
		t.Errorf("deleted %q, which left %q", planned, store.Names())
	}
	d.Check(`[1,"b"]`)
}

func TestVectorsChangesSegmentsAndLog(t *testing.T) {
	store := blobtest.NewMemory()
	d := datasettest.On(t, store)
	d.Upsert(storage.Settings{WriteMode: storage.DeletionVectors, ChangeFeed: new(true)}, everyNth(1, "a")...)
	must.Get(d.CreateIndex(t.Context(), nil))
	for i := range 11 {
		d.Upsert(storage.Settings{}, append(everyNth(10, fmt.Sprint(i)), fmt.Sprintf(`[%d,"x"]`, 10*i+1))...)
	}
	d.Upsert(storage.Settings{}, everyNth(13, "y")...)
	d.Upsert(storage.Settings{}, everyNth(17, "z")...)
	want := d.Rows(storage.At{})
	store.Age(31 * day)
	must.Get(d.Vacuum(t.Context(), everything))
	count := func(prefix string) int {
		return len(slices.DeleteFunc(store.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) }))
	}
	info := must.Get(d.Info(t.Context(), storage.At{}))
	if count("_dv/") != 1 || count("_change_data/") != 0 || count("part-") != info.Files ||
		count("_delta_log/0000000000000000000") != 0 ||
		info.Indexes[0].CoveredFiles != info.Files {
		t.Errorf("%+v with the files %q", info, store.Names())
	}
	d.Check(want...)
}

// racing vacuums right before the first commit that it is given.
type racing struct {
	blob.Store
	once   sync.Once
	vacuum func()
}

func (r *racing) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	if strings.HasPrefix(name, reserved.DeltaLog) {
		r.once.Do(r.vacuum)
	}
	return r.Store.PutIfAbsent(ctx, name, data)
}

func TestMergeStartsAgainWhenItsFilesAreVacuumed(t *testing.T) {
	store := blobtest.NewMemory()
	d := datasettest.On(t, store)
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	deleted := 0
	merging := datasettest.On(t, &racing{Store: store, vacuum: func() {
		deleted = must.Get(d.Vacuum(t.Context(), everything)).FilesDeleted
	}})
	if result := merging.Upsert(storage.Settings{}, `[1,"b"]`); result.Attempts != 2 || deleted != 1 {
		t.Errorf("%d attempts, %d files deleted", result.Attempts, deleted)
	}
	d.Check(`[1,"b"]`)
}

func TestNothingOutsideTheDatasetIsDeleted(t *testing.T) {
	parent := t.TempDir()
	outside := must.Get(local.Open(parent))
	store := must.Get(local.Open(filepath.Join(parent, "t")))
	d := datasettest.On(t, store)
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	inner := datasettest.On(t, must.Get(local.Open(filepath.Join(parent, "t", "inner"))))
	inner.Upsert(storage.Settings{}, `[2,"b"]`)
	put(t, outside, "other/"+orphan, "theirs")
	live := filepath.Base(must.Get(filepath.Glob(filepath.Join(parent, "t", "part-*")))[0])
	put(t, store, "moved/"+live, string(must.Get(blob.ReadFile(t.Context(), store, live, 1<<20))))
	for link, target := range map[string]string{
		"link": "../other", orphan: "../other/" + orphan, live: "moved/" + live,
	} {
		_ = os.Remove(filepath.Join(parent, "t", link))
		if err := os.Symlink(target, filepath.Join(parent, "t", link)); err != nil {
			t.Skipf("no symbolic links here: %v", err)
		}
	}
	var removes string
	for _, logged := range []string{
		"../other/" + orphan, "link/" + orphan, filepath.ToSlash(parent) + "/other/" + orphan,
		"_delta_log/00000000000000000000.json",
	} {
		removes += fmt.Sprintf("{\"remove\":{\"path\":%q,\"deletionTimestamp\":1}}\n", logged)
	}
	put(t, store, "_delta_log/00000000000000000001.json", removes)
	result := must.Get(d.Vacuum(t.Context(), everything))
	arrowtest.Equal(t, result.Deleted, nil)
	arrowtest.EqualUnordered(t, result.Unknown, []string{"inner/", "link", orphan, "moved/" + live})
	must.Get(outside.Stat(t.Context(), "other/"+orphan))
	inner.Check(`[2,"b"]`)
	d.Check(`[1,"a"]`)
}

func TestATableInsideAnotherIsLeftAloneInEitherFormat(t *testing.T) {
	formats := []storage.TableFormat{storage.Delta, storage.Iceberg}
	for _, outerFormat := range formats {
		for _, innerFormat := range formats {
			root := t.TempDir()
			outer := datasettest.On(t, must.Get(local.Open(root)))
			outer.Upsert(storage.Settings{TableFormat: outerFormat}, `[1,"a"]`)
			inner := datasettest.On(t, must.Get(local.Open(filepath.Join(root, "inner"))))
			inner.Upsert(storage.Settings{TableFormat: innerFormat}, `[2,"b"]`)
			arrowtest.Equal(t, must.Get(outer.Vacuum(t.Context(), everything)).Unknown, []string{"inner/"})
			inner.Check(`[2,"b"]`)
		}
	}
}

func TestStaleTicketsAndNoticesGoAndLiveOnesStay(t *testing.T) {
	store := blobtest.NewMemory()
	d := datasettest.On(t, store)
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	turns.NewTicket(store).Take(t.Context(), time.Minute)
	newer := fmt.Sprintf("_mergeinsert/notices/vacuum_%d_A", time.Now().UnixMicro())
	put(t, store, newer, "")
	want := store.Names()
	if len(want) != 4 {
		t.Fatalf("the files are %q", want)
	}
	for _, taken := range []time.Duration{-time.Hour, time.Hour} {
		put(t, store, fmt.Sprintf("_mergeinsert/turns/%020d-1000-A", time.Now().Add(taken).UnixNano()), "")
	}
	put(t, store, "_mergeinsert/notices/vacuum_1_A", "")
	must.Get(d.Vacuum(t.Context(), storage.VacuumOptions{}))
	arrowtest.Equal(t, store.Names(), want)
}

// full is a store with no room, until a file is deleted.
type full struct {
	blob.Store
	freed atomic.Bool
}

func (f *full) Delete(ctx context.Context, name string) error {
	f.freed.Store(true)
	return f.Store.Delete(ctx, name)
}

func (f *full) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	return f.PutIfAbsent(ctx, name, data)
}

func (f *full) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	if !f.freed.Load() {
		return syscall.ENOSPC
	}
	return f.Store.PutIfAbsent(ctx, name, data)
}

func TestVacuumMakesRoomOnAFullDisk(t *testing.T) {
	store := blobtest.NewMemory()
	d := datasettest.On(t, store)
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	d.Upsert(storage.Settings{}, `[1,"b"]`)
	put(t, store, orphan, "young")
	if result := must.Get(datasettest.On(t, &full{Store: store}).Vacuum(t.Context(),
		everything)); result.FilesDeleted != 2 {
		t.Errorf("deleted %q", result.Deleted)
	}
	d.Check(`[1,"b"]`)
}
