package keyindex

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

func TestEveryKeyTypeWithNullsAndRepeats(t *testing.T) {
	const columns = "a int8, b int64, c string, d binary, e float64, f decimal(20,2), g date, h timestamp, i boolean"
	f := newFixture(t, must.Get(local.Open(t.TempDir())), 0, columns)
	random := rand.New(rand.NewPCG(1, 1))
	rows := func() []arrow.Array {
		return arrowtest.RandomBatch(random, arrowtest.Schema(t, columns), 700, 0.1).Columns()
	}
	indexes := [][]int{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {2, 0}, {8, 3, 4}}
	f.commit(rows())
	f.create(indexes...)
	for range 5 {
		f.merge(rows())
	}
	f.wantWhole(indexes...)
	x := f.load().Open(f.ctx, []int{0, 2})
	defer x.Close()
	if !slices.Equal(x.Columns, []int{2, 0}) || f.load().Open(f.ctx, []int{0, 1}) != nil {
		t.Errorf("the index on c, a has columns %v, or stands in for another", x.Columns)
	}
}

func TestIndexOfAnEmptyTableFillsUp(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.create(byID)
	f.wantWhole(byID)
	f.merge(rowsOf([]int64{math.MinInt64, math.MaxInt64, 0, math.MaxInt64}))
	f.wantWhole(byID)
}

func TestPartitionColumnInTheKey(t *testing.T) {
	const columns = "id int64, day string"
	f := newFixture(t, blobtest.NewMemory(), 0, columns, "day")
	f.commit(arrowtest.Batch(t, columns, `[1,"a"]`, `[1,"b"]`, `[2,null]`).Columns())
	f.create([]int{0, 1}, []int{1})
	f.wantWhole([]int{0, 1}, []int{1})
}

func TestBuildSpillsInTheSmallestPool(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), memlimit.MinMemPoolSize, idAndUID)
	ids := serial(0, 60_000)
	rand.New(rand.NewPCG(2, 2)).Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	f.commit(rowsOf(ids[:35_000]))
	f.commit(rowsOf(ids[25_000:]))
	pool := f.table.Pool
	used, spilled := pool.Used(), pool.Spilled()
	f.create(byID, byUID)
	if pool.Spilled() == spilled || pool.Used() != used {
		t.Errorf("spilled %d bytes, and kept %d of the pool", pool.Spilled()-spilled, pool.Used()-used)
	}
	f.wantWhole(byID, byUID)
}

func TestFailedCreationLeavesNothing(t *testing.T) {
	store := blobtest.NewMemory()
	f := newFixture(t, store, 0, idAndUID)
	f.commit(serialRows(0, 20_000))
	pool := must.Get(memlimit.NewPool(memlimit.Limits{
		MemPoolSize: memlimit.MinMemPoolSize, MaxTempDirSize: 1000, TempDir: t.TempDir(),
	}))
	f.table = must.Get(formats.Open(f.ctx, store, pool, table.At{}))
	if _, err := f.load().Create(f.ctx, byUID); err == nil || errs.KindOf(err) != errs.Limit ||
		len(f.load().listing) > 0 {
		t.Errorf("got %v, with the files %v", err, f.load().listing)
	}
}

func TestKeysOfAMegabyte(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), memlimit.MinMemPoolSize, idAndUID)
	var rows []string
	for i := range 20 { // more runs than one merge takes
		rows = append(rows, fmt.Sprintf(`[%d,"%s%d"]`, i, strings.Repeat("k", 1<<20), i%15))
	}
	f.commit(arrowtest.Batch(t, idAndUID, rows...).Columns())
	f.create(byUID)
	f.wantWhole(byUID)
}

func TestEqualHashesAreNotEqualKeys(t *testing.T) {
	seen, pair := map[uint64]int64{}, []int64(nil)
	for id := int64(0); pair == nil; id++ {
		rank, _ := new(ranker).split(append([]byte{1}, uidOf(id)...))
		if earlier, collides := seen[rank]; collides {
			pair = []int64{earlier, id}
		}
		seen[rank] = id
	}
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.commit(rowsOf(pair))
	f.create(byUID)
	f.wantWhole(byUID)
}

func TestLookupStopsWhenAsked(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.commit(serialRows(0, 10))
	f.create(byID)
	x := f.load().Open(f.ctx, byID)
	defer x.Close()
	key := func(int) []byte { return keys.AppendInt(nil, 3) }
	if err := x.Lookup(f.ctx, 1, key, func(int, int, int64) error { return errDamaged }); err != errDamaged {
		t.Errorf("the caller's error became %v", err)
	}
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	if err := x.Lookup(ctx, 1, key, func(int, int, int64) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled lookup gave %v", err)
	}
	if !x.Covers(0) {
		t.Error("stopping was taken for damage")
	}
}

func TestLookupReadsAFewBlocks(t *testing.T) {
	var meter blob.Meter
	f := newFixture(t, blob.Metered(blobtest.NewMemory(), &meter), 0, idAndUID)
	f.commit(serialRows(0, 50_000))
	f.create(byUID)
	before := meter.BytesRead.Load()
	x := f.load().Open(f.ctx, byUID)
	defer x.Close()
	var rows []int64
	f.ok(x.Lookup(f.ctx, 1, func(int) []byte {
		return append([]byte{1}, uidOf(777)...)
	}, func(_, _ int, row int64) error {
		rows = append(rows, row)
		return nil
	}))
	if read := meter.BytesRead.Load() - before; read > 10<<10 || !slices.Equal(rows, []int64{777}) {
		t.Errorf("read %d bytes to find rows %v", read, rows)
	}
	if few, many := x.LookupCost(10), x.LookupCost(50_000); few <= 0 || few > 50_000 || many < 100*few {
		t.Errorf("10 keys cost %.0f ns, and 50,000 cost %.0f", few, many)
	}
}

func TestIndexIsBoundToItsTableAndFiles(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.commit(serialRows(0, 10))
	f.create(byID)
	file := f.table.Files()[0]
	for what, change := range map[string]*int64{"size": &file.Size, "time": &file.Modified} {
		*change++
		if f.status().CoveredFiles != 0 {
			t.Errorf("a file of another %s is covered", what)
		}
		*change--
	}

	other := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	for _, file := range f.load().listing {
		other.put(file.Name, f.read(file.Name))
	}
	if swept := must.Get(other.load().Sweep(f.ctx, true)); other.load().find(byID) != nil || len(swept) != 2 {
		t.Errorf("another table took the index for its own, or sweeps %v", swept)
	}

	for columns, covered := range map[string]int{"id int32, uid string": 1, "id timestamp, uid string": 0} {
		retyped := newFixture(t, blobtest.NewMemory(), 0, columns).table
		retyped.ID = f.table.ID
		status := Load(f.ctx, must.Get(f.table.Redefined(retyped.Definition))).Describe(f.ctx)
		if status[0].CoveredFiles != covered {
			t.Errorf("as %s: %+v", columns, status)
		}
	}
}

func TestDrop(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), 0, idAndUID)
	f.commit(serialRows(0, 10))
	f.create(byID, []int{0, 1})
	catalog := f.load()
	f.ok(f.load().Drop(f.ctx, []int{1, 0}))
	added := f.commit(serialRows(10, 10))
	f.ok(catalog.Extend(f.ctx, f.table, added, nil))
	f.wantWhole(byID)
	if err := f.load().Drop(f.ctx, []int{0, 1}); err == nil || errs.KindOf(err) != errs.Usage ||
		len(f.segments()) != 2 {
		t.Errorf("dropping twice: %v, with the segments %v", err, f.segments())
	}
}
