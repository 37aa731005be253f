package keyindex

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
)

func TestDamageIsNoticedAndRepaired(t *testing.T) {
	store := blobtest.NewMemory()
	whole := newFixture(t, store, 0, idAndUID)
	whole.commit(serialRows(0, 300))
	whole.create(byUID)
	whole.merge(serialRows(300, 10))
	name := whole.segments()[0]
	data := whole.read(name)
	versions := [][]byte{
		nil, data[:10], data[:len(data)-1], data[1:], make([]byte, len(data)), whole.read(whole.segments()[1]),
	}
	for at := len(data) - 1; at >= 0; at -= 1 + (len(data)-at)/30 {
		flipped := slices.Clone(data)
		flipped[at] ^= 1 << (at % 8)
		versions = append(versions, flipped)
	}
	for i, damaged := range versions {
		f := whole.on(store.Clone())
		f.put(name, damaged)
		if uncovered := f.wantRight(byUID); uncovered != 1 || len(f.heard.Warnings()) != 1 ||
			!strings.Contains(f.heard.Warnings()[0], name) {
			t.Fatalf("damage %d: %d files not covered, warnings %q", i, uncovered, f.heard.Warnings())
		}
		if problems := must.Get(f.load().Verify(f.ctx)); len(problems) != 1 || !strings.Contains(problems[0], name) {
			t.Fatalf("damage %d: problems %q", i, problems)
		}
		f.ok(f.load().Update(f.ctx))
		f.wantWhole(byUID)
	}
}

func TestDamageDoesNotStopMerging(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.create(byUID)
	f.merge(serialRows(0, 200))
	data := f.read(f.segments()[0])
	data[100]++
	f.put(f.segments()[0], data)
	for i := range 4 {
		f.merge(serialRows(200*(i+1), 200))
	}
	if len(f.heard.Warnings()) != 1 || len(f.segments()) != 1 {
		t.Errorf("warnings %q, segments %v", f.heard.Warnings(), f.segments())
	}
	f.wantWhole(byUID)
}

func TestVerifyComparesWithTheData(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.create(byID)
	file := f.commit(serialRows(0, 2))[0]
	x := f.load().Open(f.ctx, byID)
	defer x.Close()
	f.ok(x.publish(f.ctx, []slot{{x.key.identify(file), 2}}, nil, func(out *treeWriter) error {
		out.add(1<<63, 1, nil) // the right keys, in each other's rows
		out.add(1<<63+1, 0, nil)
		return nil
	}))
	if problems := must.Get(f.load().Verify(f.ctx)); len(problems) != 1 || !strings.Contains(problems[0], file.Path) {
		t.Errorf("problems %q", problems)
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.commit(serialRows(0, 10))
	f.create(byID)
	name := f.segments()[0]
	f.put(name, appendTrailer([]byte("the future"), 0, formatVersion+1))
	if f.wantRight(byID) != 1 || !strings.Contains(f.heard.Warnings()[0], "format 2") {
		t.Errorf("warnings %q", f.heard.Warnings())
	}
	f.ok(f.load().Update(f.ctx))
	if f.wantRight(byID) != 0 || !slices.Contains(f.segments(), name) {
		t.Errorf("segments %v", f.segments())
	}
}

func TestSweep(t *testing.T) {
	store := blobtest.NewMemory()
	f := newFixture(t, store, 0, idAndUID)
	dead := f.commit(serialRows(0, 10))
	f.create(byID)
	want := f.segments()
	f.merge(serialRows(10, 10))
	f.commit(nil, dead...)
	want = append(want, segmentName("dropped", 1), indexFolder+".mergeinsert-old.tmp")
	f.put(want[1], nil)
	f.put(want[2], nil)
	store.Age(2 * time.Hour)
	f.put(indexFolder+".mergeinsert-new.tmp", nil)
	f.put(indexFolder+"notes.txt", nil)
	for _, dryRun := range []bool{true, false} {
		var got []string
		for _, file := range must.Get(f.load().Sweep(f.ctx, dryRun)) {
			got = append(got, file.Name)
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("swept %q, want %q", got, want)
		}
	}
	if left := f.load().listing; len(left) != 4 {
		t.Errorf("left %v", left)
	}
	f.wantWhole(byID)
}

func TestEveryCallMayFail(t *testing.T) {
	store := blobtest.NewMemory()
	base := newFixture(t, store, 0, idAndUID)
	base.create(byUID)
	for i := range 3 {
		base.merge(serialRows(150*i, 150))
	}
	added := base.commit(serialRows(450, 150))
	random := rand.New(rand.NewPCG(5, 5))
	for name, work := range map[string]func(*fixture) error{
		"extend": func(f *fixture) error { return f.load().Extend(f.ctx, f.table, added, nil) },
		"update": func(f *fixture) error { return f.load().Update(f.ctx) },
		"create": func(f *fixture) error { _, err := f.load().Create(f.ctx, byID); return err },
	} {
		for _, fault := range []blobtest.Fault{blobtest.FailOnce, blobtest.LoseReply, blobtest.Crash} {
			for n, fired := 0, true; fired; n++ {
				clone := store.Clone()
				f, faulty := base.on(clone), blobtest.FailCall(clone, n, fault)
				f.table.Store = faulty
				err, used := work(f), f.table.Pool.Used()
				fired = faulty.Fired()
				if err != nil && !fired {
					t.Fatalf("%s: %v", name, err)
				}
				if fault == blobtest.Crash {
					clone = clone.CrashClone(random)
				}
				f = base.on(clone)
				if used != f.table.Pool.Used() {
					t.Fatalf("%s, call %d: the pool was not released", name, n)
				}
				f.wantRight(byID)
				f.wantRight(byUID)
				f.ok(f.load().Update(f.ctx))
				f.wantWhole(byUID)
			}
		}
	}
}
