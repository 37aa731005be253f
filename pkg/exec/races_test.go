package exec_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// rival is an observer that lets another writer commit just before the merge does.
type rival struct {
	progresstest.Recorder
	mu    sync.Mutex
	times int
	write func()
}

func (r *rival) Phase(name string, _ int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name == "committing" && r.times > 0 {
		r.times--
		r.write()
	}
}

func TestALostRace(t *testing.T) {
	const columns = "id int64, p int64, v int64"
	add := when("update set v = target.v + source.v", "", "")
	once := with(add, func(r *plan.Request) { r.Txn = &plan.Txn{App: "job", Version: 1} })
	for _, c := range []struct {
		name               string
		ours, theirs       plan.Request
		ourRows, theirRows string
		attempts           int
		want               string
	}{
		{name: "another partition", ours: add, ourRows: "[1,1,1]", theirs: add, theirRows: "[1,2,5] [2,2,5]",
			attempts: 1, want: "[1,1,1] [1,2,5] [2,2,5]"},
		{name: "other keys", ours: add, ourRows: "[7,1,1]", theirs: add, theirRows: "[8,1,5]", attempts: 1,
			want: "[1,1,0] [1,2,0] [7,1,1] [8,1,5]"},
		{name: "the same row", ours: add, ourRows: "[1,1,1]", theirs: add, theirRows: "[1,1,5]", attempts: 2,
			want: "[1,1,6] [1,2,0]"},
		{name: "the same new key", ours: add, ourRows: "[7,1,1]", theirs: add, theirRows: "[7,1,5]", attempts: 2,
			want: "[1,1,0] [1,2,0] [7,1,6]"},
		{name: "a row that we ignored is deleted", ours: when("ignore", "", ""), ourRows: "[1,1,1] [7,3,1]",
			theirs: when("delete", "", ""), theirRows: "[1,1,0]", attempts: 2, want: "[1,1,1] [1,2,0] [7,3,1]"},
		{name: "a new row that by-source covers", ours: when("", "", "delete if p = 1"), ourRows: "[2,1,1]",
			theirs: add, theirRows: "[9,1,5]", attempts: 2, want: "[2,1,1] [1,2,0]"},
		{name: "a new row that by-source does not cover", ours: when("", "", "delete if p = 1"), ourRows: "[2,1,1]",
			theirs: add, theirRows: "[9,2,5]", attempts: 1, want: "[2,1,1] [1,2,0] [9,2,5]"},
		{name: "a copy of the job", ours: once, ourRows: "[7,1,1]", theirs: once, theirRows: "[8,2,1]", attempts: 2,
			want: "[1,1,0] [1,2,0] [8,2,1]"},
	} {
		for _, settings := range layouts() {
			settings.PartitionBy = []string{"p"}
			t.Run(fmt.Sprintf("%s/%s/%s", c.name, settings.TableFormat, settings.WriteMode), func(t *testing.T) {
				dataset := inMemory(t)
				merge(t, dataset, plan.Request{
					Source: rowsOf(t, columns, "[1,1,0] [1,2,0]"), On: []string{"id", "p"},
					Settings: settings,
				})
				c.ours.Source, c.theirs.Source = rowsOf(t, columns, c.ourRows), rowsOf(t, columns, c.theirRows)
				raced := openStore(t, storeOf(dataset),
					storage.Options{Observer: &rival{times: 1, write: func() { merge(t, dataset, c.theirs) }}})
				if result := merge(t, raced, c.ours); result.Attempts != c.attempts {
					t.Fatalf("got %+v, want %d attempts", result, c.attempts)
				}
				expectRows(t, dataset, c.want)
			})
		}
	}
}

func TestTwoCreatorsBothSucceed(t *testing.T) {
	for format, second := range map[storage.TableFormat]int64{storage.Delta: 1, storage.Iceberg: 2} {
		dataset, settings := inMemory(t), storage.Settings{TableFormat: format}
		create := func(on *storage.Dataset, columns, rows string) *exec.Result {
			return merge(t, on, plan.Request{Source: rowsOf(t, columns, rows), On: []string{"id"}, Settings: settings})
		}
		raced := openStore(t, storeOf(dataset),
			storage.Options{Observer: &rival{times: 1, write: func() { create(dataset, idValue, "[1,1] [2,1]") }}})
		result := create(raced, "v int32, id int8", "[2,2] [2,3]")
		if result.Created || result.Version != second || result.Attempts != 2 {
			t.Fatalf("%s: got %+v", format, result)
		}
		expectRows(t, dataset, "[1,1] [2,2] [3,2]")
	}
}

func TestRetriesRunOut(t *testing.T) {
	for retry, attempts := range map[plan.Retry]int{{Retries: 2, Timeout: time.Minute}: 3, {Retries: 5}: 1} {
		dataset, theirs := inMemory(t), 0
		bump := func() {
			theirs++
			merge(t, dataset, plan.Request{Source: rowsOf(t, idValue, fmt.Sprintf("[1,%d]", theirs)),
				On: []string{"id"}, Retry: &plan.Retry{}})
		}
		bump()
		raced := openStore(t, storeOf(dataset), storage.Options{Observer: &rival{times: 100, write: bump}})
		_, err := exec.Merge(t.Context(), raced, plan.Request{Source: rowsOf(t, idValue, "[1,0]"), Retry: &retry})
		must.Fail(t, err, errs.Conflict, fmt.Sprint("attempt ", attempts), "--conflict-retries")
		expectRows(t, dataset, fmt.Sprintf("[1,%d]", attempts+1))
	}
}

func TestEightWritersCountEveryMergeOnce(t *testing.T) {
	const writers, merges = 8, 10
	for _, settings := range layouts() {
		dataset := must.Get(storage.Open(t.Context(), t.TempDir(), storage.Options{}))
		merge(t, dataset, plan.Request{Source: rowsOf(t, idValue, "[-1,0]"), On: []string{"id"},
			Settings: settings})
		must.Get(dataset.CreateIndex(t.Context(), nil))
		var group errgroup.Group
		for range writers {
			group.Go(func() error {
				for i := range merges {
					request := when("update set v = target.v + source.v", "", "")
					request.Source = rowsOf(t, idValue, fmt.Sprintf("[-1,1] [%d,1]", i))
					if _, err := exec.Merge(t.Context(), dataset, request); err != nil {
						return err
					}
				}
				return nil
			})
		}
		must.Succeed(group.Wait())
		want := []string{fmt.Sprintf("[-1,%d]", writers*merges)}
		for i := range merges {
			want = append(want, fmt.Sprintf("[%d,%d]", i, writers))
		}
		expectRows(t, dataset, strings.Join(want, " "))
		must.Get(dataset.Verify(t.Context()))
	}
}

// Other writers may log a removal with nothing but the path, here of a file that the merge has never seen.
func TestABareRemovalAfterACompactionIsAConflict(t *testing.T) {
	const columns = "id int64, p int64"
	dataset := inMemory(t)
	merge(t, dataset, plan.Request{Source: rowsOf(t, columns, "[1,1]"), On: []string{"id", "p"},
		Settings: storage.Settings{PartitionBy: []string{"p"}}})
	store := storeOf(dataset)
	raced := openStore(t, store, storage.Options{Observer: &rival{times: 1, write: func() {
		must.Get(dataset.Compact(t.Context(), storage.CompactOptions{SortBy: []string{"id"}}))
		removal := fmt.Sprintf(`{"remove":{"path":%q,"dataChange":true}}`+"\n",
			must.Get(delta.ReadCommit(t.Context(), store, 1)).Adds[0].Path)
		must.Succeed(store.Put(t.Context(), "_delta_log/00000000000000000002.json", strings.NewReader(removal)))
	}}})
	request := when("ignore", "", "")
	request.Source = rowsOf(t, columns, "[1,1] [2,1]")
	merge(t, raced, request)
	expectRows(t, dataset, "[1,1] [2,1]")
}
