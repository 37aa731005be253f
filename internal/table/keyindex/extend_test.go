package keyindex

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
)

func TestExtendWithoutAnIndexMakesNoCall(t *testing.T) {
	store := blobtest.FailCall(blobtest.NewMemory(), -1, blobtest.FailOnce)
	f := newFixture(t, store, 0, idAndUID)
	catalog := f.load()
	added := f.commit(serialRows(0, 10))
	calls := store.Calls()
	f.ok(catalog.Extend(f.ctx, f.table, added, nil))
	if store.Calls() != calls {
		t.Errorf("%d calls", store.Calls()-calls)
	}
}

func TestSuccessorsInheritEntries(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	file := f.commit(serialRows(0, 20_000))[0]
	f.create(byID)
	built := f.segments()[0]
	for range 10 {
		file = f.rewrite(file, serialRows(0, 20_000), 1)
	}
	if status := f.status(); status.Entries != 20_000 || status.Segments != 2 || f.segments()[0] != built {
		t.Errorf("after ten rewrites: %+v in %v", status, f.segments())
	}
	f.wantWhole(byID)

	f.rewrite(file, serialRows(5, 20_000), 0)
	if status := f.status(); status.Entries != 20_000 || status.Segments != 1 {
		t.Errorf("after the key changed: %+v", status)
	}
	f.wantWhole(byID)
}

func TestEntriesWaitForARivalsSuccessor(t *testing.T) {
	store := blobtest.NewMemory()
	f := newFixture(t, store, 0, idAndUID)
	const rows = 100_000 // too many to catch up on
	old := f.commit(serialRows(0, rows))[0]
	f.create(byID)
	catalog := f.load()
	added := f.commit(serialRows(0, rows), old)

	rival := f.on(store)
	rival.merge(serialRows(rows, 10))
	if uncovered := rival.wantRight(byID); uncovered != 1 {
		t.Fatalf("%d files are not covered", uncovered)
	}
	segments := f.segments()
	f.ok(catalog.Extend(f.ctx, f.table, added, []Successor{{Old: old, New: added[0]}}))
	if status := rival.status(); status.Entries != rows+10 || status.CoveredFiles != 2 ||
		!slices.Contains(f.segments(), segments[0]) {
		t.Errorf("%+v in %v, after %v", status, f.segments(), segments)
	}
}

func TestSmallFilesOfOtherWritersAreCaughtUp(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.create(byUID)
	f.commit(serialRows(0, 100))
	if f.wantRight(byUID) != 1 {
		t.Fatal("a file is covered that was never indexed")
	}
	f.merge(serialRows(100, 100))
	f.wantWhole(byUID)
}

func TestRandomHistory(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 3))
		f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
		f.create(byID, byUID)
		contents := map[string][]int64{}
		for step := range 120 {
			ids, files := make([]int64, 1+random.IntN(300)), f.table.Files()
			for i := range ids {
				ids[i] = random.Int64N(3000)
			}
			switch kind := random.IntN(6); {
			case kind < 3 || len(files) == 0:
				contents[f.merge(rowsOf(ids))[0].Path] = ids
			case kind == 3:
				f.merge(nil, files[random.IntN(len(files))])
			default:
				old := files[random.IntN(len(files))]
				contents[f.rewrite(old, rowsOf(contents[old.Path])).Path] = contents[old.Path]
			}
			if step%20 == 19 {
				f.wantWhole(byID, byUID)
			}
		}
		if status := f.status(); status.Segments > 10 {
			t.Errorf("seed %d: %+v", seed, status)
		}
	}
}

func TestMergingDropsTheEntriesOfDeadFiles(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	dead := f.commit(serialRows(0, 5000))
	f.commit(serialRows(5000, 1000))
	f.create(byUID)
	f.merge(nil, dead...)
	if status := f.status(); status.Entries != 1000 || status.Segments != 1 {
		t.Errorf("%+v", status)
	}
	f.wantWhole(byUID)
}

func TestTiersStayFewAndCheap(t *testing.T) {
	const entry, commits = 40 + entryWork, 20_000
	random := rand.New(rand.NewPCG(4, 4))
	segments := []candidate{{work: 10e6 * entry, needed: 10e6 * entry}}
	var added, rewritten int64
	for commit := range commits {
		rows := 1 + random.Int64N(2000)
		segments, added = append(segments, candidate{&segment{}, rows * entry, rows * entry}), added+rows*entry
		budget, merged := mergeBudget(rows, len(segments)), candidate{segment: &segment{}}
		for _, c := range chooseMerge(slices.Clone(segments), budget) {
			merged.work += c.work
			segments = slices.DeleteFunc(segments, func(other candidate) bool { return other == c })
		}
		merged.needed = merged.work
		if merged.work > 0 {
			segments, rewritten = append(segments, merged), rewritten+merged.work
		}
		if merged.work > budget || len(segments) > 40 || (commit < 2000 && (len(segments) > 20 ||
			merged.work > 4*baseMergeWork)) {
			t.Fatalf("commit %d: %d segments, and a merge of %d on a budget of %d", commit, len(segments),
				merged.work, budget)
		}
	}
	if rewritten > 8*added {
		t.Errorf("each entry was rewritten %d times", rewritten/added)
	}
}

func TestReaderOutlivesARivalsMerge(t *testing.T) {
	store := blobtest.NewMemory()
	f := newFixture(t, store, 0, idAndUID)
	f.create(byID)
	for i := range 3 {
		f.merge(serialRows(10*i, 10))
	}
	catalog := f.load()
	f.on(store).merge(serialRows(30, 10))
	if len(f.segments()) != 1 {
		t.Fatalf("the rival left %v", f.segments())
	}
	x := catalog.Open(f.ctx, byID)
	defer x.Close()
	f.ok(f.lookUp(x))
	if len(x.uncovered())+len(f.heard.Warnings()) > 0 {
		t.Errorf("not covered: %v; warnings: %q", x.uncovered(), f.heard.Warnings())
	}
	// From our older version, the rival's file is not live, but it is not dead either.
	f.ok(f.load().Update(f.ctx))
	must.Get(f.load().Sweep(f.ctx, false))
	f.on(store).wantWhole(byID)
}

func TestConcurrentWriters(t *testing.T) {
	store := must.Get(local.Open(t.TempDir()))
	f := newFixture(t, store, 0, idAndUID)
	f.create(byID, byUID)
	var group sync.WaitGroup
	for writer := range 4 {
		group.Go(func() {
			for i := range 15 {
				rival := f.on(store)
				rival.merge(serialRows(1000*writer+20*i, 20))
				if len(rival.heard.Warnings()) > 0 {
					t.Errorf("warnings: %q", rival.heard.Warnings())
				}
			}
		})
	}
	group.Wait()
	f = f.on(store)
	f.wantRight(byID)
	f.merge(serialRows(9000, 1))
	f.wantWhole(byID, byUID)
	if status := f.status(); status.Segments > 12 {
		t.Errorf("%+v", status)
	}
}
