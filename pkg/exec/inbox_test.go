package exec_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// drop puts a file in a folder at once, with a time that is so many seconds after a moment long ago.
func drop(folder, name, content string, second int) {
	hidden, modified := filepath.Join(folder, "."+name), time.Unix(1e9+int64(second), 0)
	must.Succeed(os.WriteFile(hidden, []byte(content), 0o666))
	must.Succeed(os.Chtimes(hidden, modified, modified))
	must.Succeed(os.Rename(hidden, filepath.Join(folder, name)))
}

func onceFrom(path string, matched ...string) plan.Request {
	return plan.Request{
		On: []string{"id"}, Source: plan.Source{Paths: []string{path}}, Inbox: new(plan.Inbox),
		WhenMatched: clauses(matched...), Retry: &plan.Retry{Retries: 1000, Timeout: time.Minute},
	}
}

const adding = "update set v = target.v + source.v"

// inboxModel is a table that merges new files one after another.
type inboxModel struct {
	rows map[int]int
	had  map[string]string
}

func (m inboxModel) clone() inboxModel { return inboxModel{maps.Clone(m.rows), maps.Clone(m.had)} }

type modelFile struct {
	name, text string
	rows       map[int]int
	second     int
}

func (m inboxModel) run(files map[string]modelFile, most int, combine func(old, v int) int) (taken int) {
	oldestFirst := func(a, b modelFile) int { return a.second - b.second }
	for _, file := range slices.SortedFunc(maps.Values(files), oldestFirst) {
		if m.had[file.name] == file.text || most > 0 && taken == most {
			continue
		}
		m.had[file.name], taken = file.text, taken+1
		for id, v := range file.rows {
			if old, matched := m.rows[id]; matched {
				v = combine(old, v)
			}
			m.rows[id] = v
		}
	}
	return taken
}

func TestOnceEqualsMergingEachNewFileInTurn(t *testing.T) {
	for clause, combine := range map[string]func(old, v int) int{
		"update":                        func(_, v int) int { return v },
		"update if source.v > target.v": func(old, v int) int { return max(old, v) },
		"ignore":                        func(old, _ int) int { return old },
		adding:                          func(old, v int) int { return old + v },
	} {
		for seed := range uint64(6) {
			t.Run(fmt.Sprintf("%s/seed %d", clause, seed), func(t *testing.T) {
				followModel(t, rand.New(rand.NewPCG(seed, 14)), formatOf(seed), clause, combine)
			})
		}
	}
}

func followModel(t *testing.T, random *rand.Rand, format storage.TableFormat, clause string,
	combine func(old, v int) int) {
	const steps = 70
	folder, dataset, files := t.TempDir(), inMemory(t), map[string]modelFile{}
	model, versions := inboxModel{map[int]int{}, map[string]string{}}, map[int64]inboxModel{}
	for _, second := range random.Perm(steps) { // so files arrive late
		name := fmt.Sprintf("%d.csv", random.IntN(15))
		switch file, exists := files[name]; random.IntN(10) {
		default:
			file = modelFile{name, "id,v\n", map[int]int{}, second}
			for _, id := range random.Perm(12)[:1+random.IntN(3)] {
				file.rows[id] = random.IntN(100)
				file.text += fmt.Sprintf("%d,%d\n", id, file.rows[id])
			}
			files[name] = file
			drop(folder, name, file.text, second)
		case 0:
			if exists { // the same content again
				file.second = second
				files[name] = file
				drop(folder, name, file.text, second)
			}
		case 1:
			delete(files, name)
			must.Succeed(os.RemoveAll(filepath.Join(folder, name)))
		case 2:
			if known := slices.Sorted(maps.Keys(versions)); len(known) > 0 {
				version := known[random.IntN(len(known))]
				must.Get(dataset.Restore(t.Context(), storage.At{Version: &version}))
				model = versions[version].clone()
			}
		case 3, 4:
			request := onceFrom(folder, clause)
			request.Inbox.MaxFiles, request.Settings.TableFormat = random.IntN(5), format
			result, taken := merge(t, dataset, request), model.run(files, request.Inbox.MaxFiles, combine)
			if result.Inbox.New != taken || result.Committed != (taken > 0) {
				t.Fatalf("%+v with %+v, want %d files", result, result.Inbox, taken)
			}
			if result.Version < 0 {
				continue
			}
			versions[result.Version] = model.clone()
			var rows string
			for id, v := range model.rows {
				rows += fmt.Sprintf("[%d,%d] ", id, v)
			}
			expectRows(t, dataset, rows)
		}
	}
}

func TestRacingRunsTakeEachFileOnce(t *testing.T) {
	const files = 12
	for name, edit := range map[string]*plan.Edit{"merge": nil, "append": {Action: plan.Insert}} {
		t.Run(name, func(t *testing.T) {
			folder, dataset, want := t.TempDir(), inMemory(t), ""
			for i := range files {
				drop(folder, fmt.Sprintf("%d.csv", i), fmt.Sprintf("id,v\n%d,1\n", i), i)
				want += fmt.Sprintf("[%d,1] ", i)
			}
			var runs sync.WaitGroup
			var taken atomic.Int64
			for range files {
				runs.Go(func() {
					request := onceFrom(folder, adding)
					if request.Inbox.MaxFiles = 2; edit != nil {
						request.Edit, request.WhenMatched = edit, nil
					}
					if result, err := exec.Merge(t.Context(), dataset, request); err != nil {
						t.Error(err)
					} else {
						taken.Add(int64(result.Inbox.New))
					}
				})
			}
			runs.Wait()
			expectRows(t, dataset, want)
			if taken.Load() != files {
				t.Errorf("the runs took %d files", taken.Load())
			}
		})
	}
}

func TestAKeyTwiceInOneNewFileIsRefused(t *testing.T) {
	for _, clause := range []string{"update", adding} {
		folder := t.TempDir()
		drop(folder, "a.csv", "id,v\n1,1\n2,2\n1,3\n", 1)
		drop(folder, "b.csv", "id,v\n1,4\n", 2)
		_, err := exec.Merge(t.Context(), inMemory(t), onceFrom(folder, clause))
		must.Fail(t, err, errs.Data, "a.csv line 2 and at "+filepath.Join(folder, "a.csv line 4"))
	}
}

// atPhase runs an event whenever a phase begins.
type atPhase struct {
	progresstest.Recorder
	name  string
	event func()
}

func (a *atPhase) Phase(name string, _ int64) {
	if name == a.name {
		a.event()
	}
}

func TestAFileThatIsStillBeingWrittenWaits(t *testing.T) {
	folder := t.TempDir()
	drop(folder, "a.csv", "id,v\n1,1\n", 1)
	drop(folder, "b.csv", "id,v\n2,2", 2)
	grow := sync.OnceFunc(func() { drop(folder, "b.csv", "id,v\n2,22\n", 3) })
	options := storage.Options{Observer: &atPhase{name: "reading keys", event: grow}}
	dataset := openStore(t, blobtest.NewMemory(), options)
	if result := merge(t, dataset, onceFrom(folder, adding)); result.Inbox.New != 1 || result.Inbox.Unready != 1 {
		t.Errorf("%+v", result.Inbox)
	}
	merge(t, dataset, onceFrom(folder, adding))
	expectRows(t, dataset, "[1,1] [2,22]")
}

func TestAFileWithADamagedPageDoesNotBlockTheOthers(t *testing.T) {
	folder, dataset := t.TempDir(), inMemory(t)
	store := blobtest.NewMemory()
	rows := from(sequence(t, 5, 99, 1, 0))
	merge(t, openStore(t, store, storage.Options{}), plan.Request{On: []string{"id"}, Source: rows})
	isData := func(name string) bool { return strings.HasSuffix(name, ".parquet") }
	name := store.Names()[slices.IndexFunc(store.Names(), isData)]
	data := must.Get(blob.ReadFile(t.Context(), store, name, 1<<20))
	copy(data[4:], strings.Repeat("\xff", 16))
	drop(folder, "a.parquet", string(data), 1)
	drop(folder, "b.csv", "id,v\n1,1\n", 2)
	if files := merge(t, dataset, onceFrom(folder)).Inbox; files.New != 1 || len(files.Unreadable) != 1 {
		t.Errorf("%+v", files)
	}
	expectRows(t, dataset, "[1,1]")
}

func TestADamagedRecordIsRefused(t *testing.T) {
	folder, store := t.TempDir(), blobtest.NewMemory()
	dataset := openStore(t, store, storage.Options{})
	drop(folder, "a.csv", "id,v\n1,1\n", 1)
	merge(t, dataset, onceFrom(folder))
	for _, name := range store.Names() {
		if strings.HasSuffix(name, ".files") {
			must.Succeed(store.Put(t.Context(), name, strings.NewReader(strings.Repeat("x", 32))))
		}
	}
	_, err := exec.Merge(t.Context(), dataset, onceFrom(folder))
	must.Fail(t, err, errs.Data, "is damaged")
}

func TestWatchWaitsOutAnOutageOfAnObjectStore(t *testing.T) {
	backend := s3mem.New()
	must.Succeed(backend.CreateBucket("bucket"))
	var isDown atomic.Bool
	s3 := gofakes3.New(backend).Server()
	server := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if isDown.Load() {
			http.Error(w, "down", http.StatusForbidden) // which, unlike a 503, the client does not retry for long
			return
		}
		s3.ServeHTTP(w, r)
	})
	blobtest.Isolate(t, "AWS_ENDPOINT_URL="+server, "AWS_ACCESS_KEY_ID=DUMMY", "AWS_SECRET_ACCESS_KEY=dummy")
	folder := storeOf(must.Get(storage.Open(t.Context(), "s3://bucket/in", storage.Options{})))
	put := func(name, content string) { must.Succeed(folder.Put(t.Context(), name, strings.NewReader(content))) }
	heard := &onWarning{event: func() { isDown.Store(false) }}
	dataset := must.Get(storage.Open(t.Context(), "s3://bucket/table", storage.Options{Observer: heard}))
	request := onceFrom("s3://bucket/in/", adding)
	if result := merge(t, dataset, request); result.Committed {
		t.Errorf("an empty prefix gave %+v", result)
	}

	put("b.csv", "id,v\n1,1\n")
	put("c.csv.part", "id,v\n1,1000\n")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	afterCommit := []func(){
		func() { put("a.csv", "id,v\n1,10\n"); isDown.Store(true) },
		func() { put("a.csv", "id,v\n1,10\n"); put("b.csv", "id,v\n1,100\n") },
		stop,
	}
	must.Succeed(exec.Watch(ctx, dataset, request, time.Millisecond, func(*exec.Result) {
		afterCommit[0]()
		afterCommit = afterCommit[1:]
	}))
	expectRows(t, dataset, "[1,111]")
	if warnings := heard.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "tried again") {
		t.Errorf("the warnings are %q", warnings)
	}
}

type onWarning struct {
	progresstest.Recorder
	event func()
}

func (o *onWarning) Warn(message string) {
	o.Recorder.Warn(message)
	o.event()
}

func TestWatchFollowsADataset(t *testing.T) {
	folder := t.TempDir()
	original, copied := must.Get(storage.Open(t.Context(), folder, storage.Options{})), inMemory(t)
	change := func(rows string) {
		merge(t, original, plan.Request{On: []string{"id"}, Source: rowsOf(t, "id int64, v int64", rows)})
	}
	change("[1,1]")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	must.Succeed(exec.Watch(ctx, copied, onceFrom(folder), time.Millisecond, func(result *exec.Result) {
		if result.Created {
			change("[1,2] [2,2]")
		} else {
			stop()
		}
	}))
	expectRows(t, copied, "[1,2] [2,2]")
	if result := merge(t, copied, onceFrom(folder)); result.Committed {
		t.Errorf("the same version again gave %+v", result)
	}
}

func TestWatchHoldsOnToNothing(t *testing.T) {
	const rounds, roundsPerFile, warmUp = 1000, 50, 100
	folder, round := t.TempDir(), 0
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var heaps, goroutines []int
	nextRound := func() {
		if round%roundsPerFile == 0 {
			drop(folder, "a.csv", fmt.Sprintf("id,v\n1,%d\n", round), round)
		}
		if round++; round == warmUp || round == rounds {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties each sync.Pool
			runtime.ReadMemStats(&stats)
			heaps, goroutines = append(heaps, int(stats.HeapAlloc)), append(goroutines, runtime.NumGoroutine())
		}
		if round == rounds {
			stop()
		}
	}
	options := storage.Options{Observer: &atPhase{name: "listing the source", event: nextRound}}
	dataset := must.Get(storage.Open(t.Context(), t.TempDir(), options))
	must.Succeed(exec.Watch(ctx, dataset, onceFrom(folder), time.Nanosecond, func(*exec.Result) {}))
	if heaps[1]-heaps[0] > 256<<10 || goroutines[1]-goroutines[0] > 5 {
		t.Errorf("the heap went %v, and the goroutines %v", heaps, goroutines)
	}
}

// BenchmarkOnce runs against a table that has had 100,000 files. Its listing, which only asks for each file's size and
// time, is the floor.
func BenchmarkOnce(b *testing.B) {
	const files = 100_000
	folder, dataset := b.TempDir(), must.Get(storage.Open(b.Context(), b.TempDir(), storage.Options{}))
	last := 0
	add := func() {
		last++
		content := fmt.Appendf(nil, "id,v\n%d,1\n", last)
		must.Succeed(os.WriteFile(fmt.Sprintf("%s/%07d.csv", folder, last), content, 0o666))
	}
	for range files {
		add()
	}
	request := onceFrom(folder)
	merge(b, dataset, request)
	b.Run("listing", func(b *testing.B) {
		for b.Loop() {
			for _, entry := range must.Get(os.ReadDir(folder)) {
				must.Get(entry.Info())
			}
		}
	})
	b.Run("nothing new", func(b *testing.B) {
		for b.Loop() {
			merge(b, dataset, request)
		}
	})
	b.Run("one new file", func(b *testing.B) {
		var written int64
		for b.Loop() {
			add()
			written += merge(b, dataset, request).BytesWritten
		}
		b.ReportMetric(float64(written)/float64(b.N), "written-B/op")
	})
}
