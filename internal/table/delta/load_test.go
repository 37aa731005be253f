package delta

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func TestEveryVersionLoadsAsItWasCommitted(t *testing.T) {
	onBothKinds(t, func(t *testing.T, store blob.Store) {
		f := newFixture(t, store)
		var states [][]string
		for version := range int64(25) {
			f.churn(version)
			states = append(states, state(f.head))
		}
		for version, want := range states {
			arrowtest.Equal(t, state(must.Get(f.load(table.At{Version: new(int64(version))}))), want)
		}
		for version := range int64(20) {
			f.remove(commitName(version))
		}
		f.checkLoadsHead()
		for _, version := range []int64{-1, 9, 25} {
			_, err := f.load(table.At{Version: &version})
			must.Fail(t, err, errs.Usage, "versions 10 to 24")
		}
		if f.pool.Peak() != 0 {
			t.Errorf("a tiny table took %d bytes of the pool", f.pool.Peak())
		}
	})
}

func TestNoTable(t *testing.T) {
	onBothKinds(t, func(t *testing.T, store blob.Store) {
		f := newFixture(t, store)
		f.remove(commitName(0))
		if _, err := f.load(table.At{}); !errors.Is(err, table.ErrNoTable) {
			t.Fatal(err)
		}
	})
}

func TestAnyHintGivesTheLatestVersion(t *testing.T) {
	onBothKinds(t, func(t *testing.T, store blob.Store) {
		f := newFixture(t, store)
		f.churn(333)
		for _, hint := range []string{
			`{"version":330}`, `{"version":320}`, `{"version":100}`, `{"version":10}`, `{"version":331}`,
			`{"version":9000}`, `{"version":-5}`,
			`{"version":330,"parts":3}`, `{"version":330,"v2Checkpoint":{"path":"../../x"}}`, `{"vers`, ``,
		} {
			f.put(hintName, hint)
			f.checkLoadsHead()
		}
		// The checkpoint that a stale hint names has outlived its commits.
		for version := range int64(330) {
			f.remove(commitName(version))
		}
		f.put(hintName, `{"version":100}`)
		f.checkLoadsHead()
		f.remove(hintName)
		f.checkLoadsHead()
	})
}

func TestOpeningDoesNotGrowWithTheLog(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), "delta.checkpointInterval", "10")
	calls := func() int {
		counted := blobtest.FailCall(unlisted{f.store}, -1, blobtest.FailOnce)
		must.Get(Load(t.Context(), counted, f.pool, table.At{})).Close()
		return counted.Calls()
	}
	f.churn(105)
	early := calls()
	f.churn(405)
	if late := calls(); late != early {
		t.Errorf("%d calls at version 105, but %d at 405", early, late)
	}
}

func TestGapIsNamed(t *testing.T) {
	for _, c := range []struct{ head, from, to int64 }{
		{5, 0, 0}, {5, 3, 3}, {15, 11, 14}, {109, 101, 108}, {109, 105, 105},
	} {
		onBothKinds(t, func(t *testing.T, store blob.Store) {
			f := newFixture(t, store)
			f.churn(c.head)
			for version := c.from; version <= c.to; version++ {
				f.remove(commitName(version))
			}
			_, err := f.load(table.At{})
			must.Fail(t, err, errs.Data, commitName(c.to))
		})
	}
}

func TestCommitCutAnywhereIsNoticed(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	f.churn(5)
	whole := f.read(commitName(5))
	for length := range len(whole) - 1 {
		f.put(commitName(5), whole[:length])
		_, err := f.load(table.At{})
		must.Fail(t, err, errs.Data, commitName(5))
	}
}

func TestDamagedCheckpointIsNamed(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	f.churn(10)
	f.remove(commitName(0))
	whole := f.read(checkpointName(10))
	for _, damaged := range []string{"", whole[:len(whole)/2], strings.Replace(whole, "part-", "tarp-", 1)} {
		f.put(checkpointName(10), damaged)
		_, err := f.load(table.At{})
		must.Fail(t, err, errs.Data, checkpointName(10))
	}
}

func TestReconciliation(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	add := func(path, vector string) string {
		return `{"add":{"path":"` + path + `","size":1,"partitionValues":{"p":null}` + vector + `},"remove":null}`
	}
	remove := func(path, vector string) string { return `{"remove":{"path":"` + path + `"` + vector + `}}` }
	vector := `,"deletionVector":{"storageType":"i","pathOrInlineDv":"x","sizeInBytes":1,"cardinality":1}`
	for _, step := range []struct {
		lines []string
		want  string
	}{
		{[]string{add("a", ""), add("b", ""), `{"future":{"x":1}}`}, `["a" "b"]`},
		{[]string{add("a", vector), remove("a", "")}, `["b" "a\x00ix"]`},
		{[]string{remove("a", ""), "", remove("b", "") + "\r"}, `["a\x00ix"]`},
		{[]string{add("b", ""), add("a", "")}, `["b" "a"]`},
		{[]string{remove("a", "")}, `["b"]`},
	} {
		before := f.head
		f.foreign(step.lines...)
		var ids []string
		for _, file := range f.head.Files {
			ids = append(ids, file.ID())
		}
		if got := fmt.Sprintf("%q", ids); got != step.want {
			t.Fatalf("after %s: %s, want %s", step.lines, got, step.want)
		}
		arrowtest.Equal(t, state(must.Get(before.Advance(must.Get(ReadCommit(t.Context(), f.store, f.head.Version))))),
			state(f.head))
	}
}

func TestTravelByTime(t *testing.T) {
	root := t.TempDir()
	f := newFixture(t, must.Get(local.Open(root)))
	f.churn(2)
	start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for version := range int64(3) {
		modified := start.Add(time.Duration(version) * time.Hour)
		if err := os.Chtimes(filepath.Join(root, commitName(version)), modified, modified); err != nil {
			t.Fatal(err)
		}
	}
	_, stamping, _ := Enable(f.head.Metadata, "inCommitTimestamp")
	f.commit(&Commit{Metadata: &stamping, Protocol: new(f.head.Protocol.With(FeatureInCommitTimestamp))})
	f.churn(13)
	times := map[time.Time]int64{
		start: 0, start.Add(119 * time.Minute): 1, start.AddDate(1, 0, 0): 2, start.AddDate(100, 0, 0): 13,
	}
	for _, commit := range must.Get(Log{f.store}.History(t.Context(), 11)) {
		times[commit.Timestamp] = commit.Version
		if err := os.Chtimes(filepath.Join(root, commitName(commit.Version)), start, start); err != nil {
			t.Fatal(err)
		}
	}
	if len(times) != 15 || f.head.Metadata.Configuration[propertyTimestampsSince] != "3" {
		t.Fatalf("in-commit timestamps must differ and say where they start: %v, %v", times,
			f.head.Metadata.Configuration)
	}
	for at, want := range times {
		if got := must.Get(f.load(table.At{Time: &at})).Version; got != want {
			t.Errorf("at %v: version %d, want %d", at, got, want)
		}
	}
	_, err := f.load(table.At{Time: new(start.Add(-time.Millisecond))})
	must.Fail(t, err, errs.Usage, "as early as")
}

func manyFiles(t testing.TB, count int) *fixture {
	f := newFixture(t, must.Get(local.Open(t.TempDir())))
	files := make([]*table.File, count)
	for i := range files {
		files[i] = f.file(i)
	}
	f.commit(commitOf(table.Commit{Adds: changes(files...)}))
	return f
}

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestHundredThousandFilesFitTheSmallestPool(t *testing.T) {
	const count = 100_000
	f := manyFiles(t, count)
	for _, form := range []string{"commit", "checkpoint"} {
		before := liveBytes()
		s := must.Get(f.load(table.At{}))
		listed := liveBytes() - before
		files := must.Get(s.live().All(t.Context()))
		if held := liveBytes() - before; listed > 15<<20 || held > 30<<20 || len(files) != count {
			t.Errorf("from a %s: %d files in %d MiB, and %d once held", form, len(files), listed>>20, held>>20)
		}
		id, _ := s.Schema.Field([]string{"id"})
		for i := 0; i < count; i += 997 {
			if got := statsOf(files[i]).Bounds(id); got.Min != int64(10*i) {
				t.Fatalf("from a %s: file %d has the bounds %v", form, i, got)
			}
		}
		if form == "commit" {
			must.Get(s.Checkpoint(t.Context(), f.store, f.pool))
		}
	}
}

func TestStatisticsSpill(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	arena := table.NewFileArena(f.pool)
	defer arena.Close()
	var kept []*table.File
	noise := func(i int) string { return string(blobtest.Bytes(byte(i), 40<<10)) }
	for i := range 150 {
		kept = append(kept, must.Get(arena.Keep(table.File{}, table.Details{Stats: noise(i)})))
	}
	if err := arena.Seal(); err != nil || f.pool.Spilled() == 0 {
		t.Fatalf("spilled %d bytes: %v", f.pool.Spilled(), err)
	}
	for i, file := range kept {
		if must.Get(file.Details()).Stats != noise(i) {
			t.Fatalf("file %d has other statistics", i)
		}
	}
}

func TestSpilledFilesComeBackWholeAndInOrder(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	for commit := range 3 {
		files := make([]*table.File, 1000)
		for i := range files {
			files[i] = f.file(1000*commit + i)
			files[i].Path += strings.Repeat("x", 4<<10)
			if i%3 == 0 {
				offset := []*int32{nil, new(int32(i))}[i%2]
				files[i] = withVector(files[i], &DeletionVector{"u", "abc", offset, 40, 6}, 10)
			}
		}
		f.commit(commitOf(table.Commit{Adds: changes(files...)}))
	}
	for _, from := range []string{"commits", "a checkpoint"} {
		plain := f.head
		f.head = must.Get(f.load(table.At{}))
		if f.head.spilled == nil {
			t.Fatalf("the files from %s are not spilled", from)
		}
		arrowtest.Equal(t, state(f.head), state(plain))
		oldest := must.Get(f.head.live().All(t.Context()))[:2]
		c := commitOf(table.Commit{Removes: changes(oldest...), Adds: changes(oldest[1], f.file(len(from)))})
		f.commit(c)
		arrowtest.Equal(t, state(f.head), state(must.Get(plain.Advance(c))))
		f.head = must.Get(f.head.Checkpoint(t.Context(), f.store, f.pool))
		f.checkLoadsHead()
	}
}

func TestHashSetGrows(t *testing.T) {
	var set hashSet
	for i := range 20_000 {
		if set.has(fmt.Sprint(i)) || !set.add(fmt.Sprint(i)) || set.add(fmt.Sprint(i/2)) || !set.has(fmt.Sprint(i/3)) {
			t.Fatalf("wrong at %d", i)
		}
	}
	if set.bytes > 25*20_000 {
		t.Errorf("%d bytes", set.bytes)
	}
}

func FuzzLoad(f *testing.F) {
	seed := newFixture(f, blobtest.NewMemory())
	seed.churn(4)
	seed.commit(commitOf(table.Commit{
		Adds: changes(withVector(seed.file(7), &DeletionVector{
			"u", "ab^-aqEH.-t@S}K{vb[*k^", new(int32(1)), 40, 6,
		}, 10)),
	}))
	f.Add(seed.read(commitName(0)) + seed.read(commitName(4)) + seed.read(commitName(5)))
	f.Add(`{"add":7,"metaData":[],"protocol":"x","txn":{},"commitInfo":1,"sidecar":{}}`)
	f.Fuzz(func(t *testing.T, commit string) {
		log := &fixture{TB: t, store: blobtest.NewMemory(), pool: seed.pool}
		log.put(commitName(0), commit)
		s, err := log.load(table.At{})
		if err != nil {
			if kind := errs.KindOf(err); kind != errs.Data && kind != errs.Unsupported {
				t.Fatalf("%s: %v", kind, err)
			}
			return
		}
		for _, file := range s.Files {
			_, _ = resolvePath(log.store, file.Path)
			if vector, ok := file.Deletes.(*DeletionVector); ok {
				_, _, _ = vector.locate(t.Context(), log.store)
			}
			for _, field := range s.Schema.Fields() {
				statsOf(file).Bounds(field)
				_, _ = definition{}.ParsePartitionValue(file.PartitionValues()[field.Path[0]], field.Type)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	run := func(name string, f *fixture) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must.Get(Load(b.Context(), f.store, f.pool, table.At{})).Close()
			}
		})
	}
	f := manyFiles(b, 0)
	for _, version := range []int64{3, 15, 2005} {
		f.churn(version)
		run(fmt.Sprint("commits=", version), f)
	}
	f = manyFiles(b, 100_000)
	run("files=100000/commit", f)
	must.Get(f.head.Checkpoint(b.Context(), f.store, f.pool))
	run("files=100000/checkpoint", f)
}

func BenchmarkCheckpoint(b *testing.B) {
	for _, count := range []int{10, 100_000} {
		f := manyFiles(b, count)
		run := func(b *testing.B) {
			for b.Loop() {
				f.remove(checkpointName(f.head.Version))
				must.Get(f.head.Checkpoint(b.Context(), f.store, f.pool))
			}
		}
		b.Run(fmt.Sprint("files=", count), run)
		f.commit(commitOf(table.Commit{Removes: changes(f.head.Files...)}))
		f.checkpoint()
		f.commit(&Commit{})
		b.Run(fmt.Sprint("tombstones=", count), run)
	}
}
