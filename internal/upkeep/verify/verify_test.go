package verify

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/memlimit"
)

func create(t *testing.T, columns string, key ...string) *table.Table {
	return tt.Create(t, blobtest.NewMemory(), tt.Pool(t, 0), columns,
		table.Settings{Key: key, DeletionVectors: true, ChangeFeed: true})
}

func check(t *testing.T, store blob.Store) *Report {
	return must.Get(Table(t.Context(), store, tt.Pool(t, 0)))
}

func wantProblem(t *testing.T, report *Report, parts ...string) {
	t.Helper()
	if len(report.Problems) == 0 {
		t.Fatalf("no problem was found, want %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(report.Problems), part) {
			t.Fatalf("the problems %q lack %q", report.Problems, part)
		}
	}
}

func TestWhatWeWriteIsClean(t *testing.T) {
	for seed, dataType := range arrowtest.Primitives() {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		now := create(t, fmt.Sprintf("a %[1]s, s struct<inner:struct<b:%[1]s>>, c %s", cast.TypeName(dataType),
			cast.TypeName(arrowtest.RandomType(r, 2))))
		for _, rows := range []int{1, 4, 9000} {
			now = tt.Append(t, now, arrowtest.RandomBatch(r, now.Schema.Arrow(), rows, 0.2))
		}
		now = tt.Delete(t, now, now.Files()[2], 5, 8999)
		if report := check(t, now.Store); report.Problems != nil || report.Rows != 9003 || report.Files != 3 ||
			report.Version != 4 {
			t.Errorf("%s: %+v", dataType, report)
		}
	}
}

func TestDamageToAnyFileIsNamed(t *testing.T) {
	now := tt.Append(t, create(t, tt.NumberedColumns, "id"), tt.Range(t, 0, 9000, 3))
	deleted := roaring64.New()
	for row := uint64(0); row < 9000; row += 2 {
		deleted.Add(row)
	}
	now = tt.Commit(t, now, func(x *table.Txn) {
		must.Succeed(x.SetDeleted(now.Files()[0], 9000, deleted))
		must.Succeed(x.RecordChanges(table.ChangeDelete, tt.Range(t, 0, 1000, 3).Columns()))
	})
	tt.Checkpoint(t, now)
	now = tt.Append(t, now, tt.Range(t, 9000, 9500, 3))
	must.Get(keyindex.Load(t.Context(), now).Create(t.Context(), []int{0}))
	whole := now.Store.(*blobtest.Memory)
	if report := check(t, whole); report.Problems != nil {
		t.Fatal(report.Problems)
	}
	for _, name := range whole.Names() {
		data := must.Get(blob.ReadFile(t.Context(), whole, name, 1<<30))
		if len(data) < 300 {
			continue // hints and markers
		}
		flipped := bytes.Clone(data)
		flipped[len(data)/4] ^= 1
		if strings.HasPrefix(name, "_delta_log") {
			flipped = data[1:] // the log has no checksums
		}
		for _, damaged := range [][]byte{flipped, data[:len(data)-9]} {
			store := whole.Clone()
			must.Succeed(store.Put(t.Context(), name, bytes.NewReader(damaged)))
			wantProblem(t, check(t, store), name[strings.LastIndex(name, "/")+1:])
		}
	}
	for name, want := range map[string]string{
		"_delta_log/00000000000000000001.json": "gap", now.Files()[1].Path: "does not exist",
	} {
		store := whole.Clone()
		must.Succeed(store.Delete(t.Context(), name))
		wantProblem(t, check(t, store), name, want)
	}
}

func TestDamagedTombstonesOfTheCheckpoint(t *testing.T) {
	now := tt.Append(t, create(t, tt.NumberedColumns, "id"), tt.Range(t, 0, 10, 3))
	now = tt.Commit(t, now, func(x *table.Txn) { x.Remove(now.Files()[0]) })
	tt.Checkpoint(t, now)
	const name = "_delta_log/00000000000000000002.checkpoint.parquet"
	damaged := bytes.Replace(must.Get(blob.ReadFile(t.Context(), now.Store, name, 1<<30)), []byte("part-"),
		[]byte("tarp-"), 1)
	must.Succeed(now.Store.Put(t.Context(), name, bytes.NewReader(damaged)))
	wantProblem(t, check(t, now.Store), name)
}

func TestFalseStatistics(t *testing.T) {
	const columns = "id int64, s struct<name:string>"
	rows := arrowtest.Batch(t, columns, `[1,{"name":"m"}]`, `[9,null]`)
	for want, falsify := range map[string]func(columns []parquet.ColumnSummary){
		`"id": it holds 9, but the log says that the maximum is 8`: func(c []parquet.ColumnSummary) {
			c[0].Bounds.Max = int64(8)
		},
		`"id": it holds 1, but the log says that the minimum is 2`: func(c []parquet.ColumnSummary) {
			c[0].Bounds.Min = int64(2)
		},
		`"s.name": it holds null, but the log says that there are no null`: func(c []parquet.ColumnSummary) {
			c[1].Nulls = 0
		},
		`"s.name": it holds "m", but the log says that there are only`: func(c []parquet.ColumnSummary) {
			c[1].Nulls = 2
		},
	} {
		now := create(t, columns)
		summary := tt.WriteParquet(t, now.Store, "f.parquet", rows.Schema(), rows)
		falsify(summary.Columns)
		now = tt.Adopt(t, now, "f.parquet", summary)
		wantProblem(t, check(t, now.Store), "f.parquet", want)
		if strings.Contains(want, "maximum") {
			if report := check(t, tt.Delete(t, now, now.Files()[0], 1).Store); report.Problems != nil {
				t.Errorf("bounds of the live rows are refused: %q", report.Problems)
			}
		}
	}
}

func TestVectorPastTheEndOfItsFile(t *testing.T) {
	now := tt.Append(t, create(t, tt.NumberedColumns), tt.Range(t, 0, 5, 1))
	wantProblem(t, check(t, tt.Delete(t, now, now.Files()[0], 5).Store), now.Files()[0].Path, "only 5 rows")
}

func TestRepeatedKeys(t *testing.T) {
	const columns = "a int64, b string"
	now := tt.Append(t, create(t, columns, "a", "b"),
		arrowtest.Batch(t, columns, `[1,"x"]`, `[1,null]`, `[1,null]`, `[2,"x"]`))
	now = tt.Append(t, now, arrowtest.Batch(t, columns, `[1,"y"]`, `[2,"x"]`))
	report := check(t, now.Store)
	wantProblem(t, report, `a=2, b="x"`, "row 4", "row 2", now.Files()[0].Path, now.Files()[1].Path)
	if len(report.Problems) != 1 {
		t.Fatal(report.Problems)
	}
	if report := check(t, tt.Delete(t, now, now.Files()[0], 3).Store); report.Problems != nil {
		t.Fatal(report.Problems)
	}

	large := tt.Append(t, tt.Append(t, create(t, tt.NumberedColumns, "id"), tt.Range(t, 0, 100_000, 1)),
		tt.Range(t, 99_950, 100_100, 1))
	pool := tt.Pool(t, memlimit.MinMemPoolSize)
	report = must.Get(Table(t.Context(), large.Store, pool))
	if len(report.Problems)+report.Omitted != 50 || len(report.Problems) != mostRepeats || pool.Spilled() == 0 ||
		pool.Used() != 0 {
		t.Fatalf("%d+%d problems, %d bytes spilled, %d held", len(report.Problems), report.Omitted, pool.Spilled(),
			pool.Used())
	}
}
