package table_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

var byPart = table.Settings{PartitionBy: []string{"part"}}

func TestRandomTypesRoundTrip(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		columns := fmt.Sprintf("part boolean, a %s, b %s", cast.TypeName(arrowtest.RandomType(r, 2)),
			cast.TypeName(arrowtest.RandomType(r, 2)))
		settings := table.Settings{}
		if seed%2 == 0 {
			settings = byPart
		}
		empty := create(t, columns, settings)
		batches := []arrow.RecordBatch{
			arrowtest.RandomBatch(r, empty.Schema.Arrow(), 200, 0.2), arrowtest.RandomBatch(r,
				empty.Schema.Arrow(), 3, 0),
		}
		arrowtest.EqualUnordered(t, tt.Rows(t, tt.Append(t, empty, batches...)), arrowtest.Rows(batches...))
	}
}

func TestAppenderRollsAtTheTargetSize(t *testing.T) {
	const target = 64 << 10
	rows := tt.Range(t, 0, 40_000, 7)
	after := tt.Append(t, create(t, tt.NumberedColumns, table.Settings{TargetFileSize: target}), rows)
	arrowtest.Equal(t, tt.Rows(t, after), arrowtest.Rows(rows))
	files := after.Files()
	for _, file := range files[:len(files)-1] {
		if file.Size < target/2 || file.Size > target*3/2 {
			t.Errorf("%s has %d bytes", file.Path, file.Size)
		}
	}
	if len(files) < 5 {
		t.Errorf("there are %d files", len(files))
	}
}

// wantRisingIDs fails unless each partition has its rows in the order of their ids.
func wantRisingIDs(t *testing.T, of *table.Table, total int) {
	t.Helper()
	last := map[string]int64{}
	for _, entry := range of.Files() {
		file := must.Get(of.OpenFile(t.Context(), entry))
		cursor, key := must.Get(file.Cursor([]int{0}, true)), of.PartitionKey(entry)
		for read := int64(0); read < file.Rows(); {
			rows := must.Get(cursor.Next(1 << 20))
			for _, id := range arrow.GetValues[int64](rows.Column(0).Data(), 1) {
				if before, seen := last[key]; seen && id <= before {
					t.Fatalf("partition %s has %d after %d", key, id, before)
				}
				last[key] = id
			}
			read += rows.NumRows()
		}
		total -= int(file.Rows())
		cursor.Close()
		file.Close()
	}
	if total != 0 {
		t.Fatalf("%d rows are missing", total)
	}
}

// countingStore refuses to write more files at once than open has room for.
type countingStore struct {
	blob.Store
	open chan struct{}
}

type countedWriter struct {
	blob.Writer
	open chan struct{}
}

func (s countingStore) Create(ctx context.Context, name string) (blob.Writer, error) {
	select {
	case s.open <- struct{}{}:
		return countedWriter{must.Get(s.Store.Create(ctx, name)), s.open}, nil
	default:
		return nil, fmt.Errorf("more than %d files are open", cap(s.open))
	}
}

func (w countedWriter) Close() error {
	<-w.open
	return w.Writer.Close()
}

func TestThousandsOfPartitionsInTheSmallestPool(t *testing.T) {
	const parts, rows = 2000, 120_000
	pool := tt.Pool(t, memlimit.MinMemPoolSize)
	empty := tt.Create(t, countingStore{blobtest.NewMemory(), make(chan struct{}, 3)}, pool, tt.NumberedColumns, byPart)
	var batches []arrow.RecordBatch
	for start := int64(0); start < rows; start += 3000 {
		batches = append(batches, tt.Range(t, start, start+3000, parts))
	}
	after := tt.Append(t, empty, batches...)
	if len(after.Files()) != parts || pool.Spilled() == 0 {
		t.Fatalf("%d files, %d bytes spilled", len(after.Files()), pool.Spilled())
	}
	wantRisingIDs(t, after, rows)
	after.Close()
	if pool.Used() != 0 {
		t.Fatalf("the pool still holds %d bytes", pool.Used())
	}
}

func TestLargePartitionsAreWrittenDirectly(t *testing.T) {
	const each = 1 << 20
	pool := tt.Pool(t, memlimit.MinMemPoolSize)
	after := tt.Commit(t, tt.Create(t, blobtest.NewMemory(), pool, tt.NumberedColumns, byPart), func(x *table.Txn) {
		template, appender := tt.Range(t, 0, 16<<10, 1), x.NewAppender()
		ids := arrow.GetValues[int64](template.Column(0).Data(), 1)
		parts := arrow.GetValues[int64](template.Column(1).Data(), 1)
		for start := 0; start < 2*each; start += len(ids) {
			for i := range ids {
				ids[i], parts[i] = int64(start+i), int64(start/each)
			}
			parts[5] = 9 // a small partition among them
			must.Succeed(appender.Append(template.Columns()))
		}
		must.Succeed(appender.Close())
	})
	if len(after.Files()) != 3 || pool.Spilled() > 2*9<<20 {
		t.Fatalf("%d files, %d bytes spilled", len(after.Files()), pool.Spilled())
	}
	wantRisingIDs(t, after, 2*each)
}

func TestOddPartitionValuesStayInside(t *testing.T) {
	values := []string{
		"x y", "..", "../../out", "/", "a/b", "%2F", "a=b", `\..\`, "ünï", "a\x00b", "end.",
		"__HIVE_DEFAULT_PARTITION__x", strings.Repeat("é", 3000),
	}
	for _, column := range []string{"part", "_part", ".."} {
		root := filepath.Join(t.TempDir(), "a", "b", "table")
		store := must.Get(local.Open(root))
		lines := []string{`[0,null]`}
		for i, v := range values {
			lines = append(lines, fmt.Sprintf(`[%d,%s]`, i+1, must.Get(json.Marshal(v))))
		}
		columns := fmt.Sprintf("id int64, `%s` string", column)
		rows := arrowtest.Batch(t, columns, lines...)
		tt.Append(t, tt.Create(t, store, tt.Pool(t, 0), columns, table.Settings{PartitionBy: []string{column}}), rows)
		after := must.Get(formats.Open(t.Context(), store, tt.Pool(t, 0), table.At{}))
		arrowtest.EqualUnordered(t, tt.Rows(t, rewriteAll(t, after)), arrowtest.Rows(rows))
		for _, file := range after.Files() {
			name := must.Get(after.Log.Resolve(file.Path))
			if !table.IsOurFile(name) || strings.Count(name, "/") != 1 || strings.ContainsAny(name[:1], "._") {
				t.Errorf("a file is named %q", name)
			}
			must.Get(os.Stat(filepath.Join(root, name)))
		}
	}
}

func TestPartitionValuesKeepTheirIdentity(t *testing.T) {
	rows := arrowtest.Batch(t, "id int64, part double", `[1,0.0]`, `[2,-0.0]`, `[3,"NaN"]`, `[4,null]`, `[5,0.0]`)
	after := tt.Append(t, create(t, "id int64, part double", byPart), rows)
	arrowtest.EqualUnordered(t, tt.Rows(t, after), arrowtest.Rows(rows))

	x := create(t, "id int64, part string", byPart).Begin(t.Context(), true)
	defer x.Abort()
	must.Fail(t, x.NewAppender().Append(arrowtest.Batch(t, "id int64, part string", `[1,""]`).Columns()),
		errs.Data, `"part"`)
}

func TestIsOurFile(t *testing.T) {
	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	for name, want := range map[string]bool{
		"d=1/part-00012-" + id + "-mi.parquet": true, "_change_data/cdc-123456-" + id + "-mi.parquet": true,
		"part-00000-" + id + "-c000.snappy.parquet": false, "part-1-mi.parquet": false,
		"part-x-" + id + "-mi.parquet": false, "": false,
	} {
		if table.IsOurFile(name) != want {
			t.Errorf("IsOurFile(%q) is not %t", name, want)
		}
	}
}

func TestALargeAppendEndsWithSmallFiles(t *testing.T) {
	const target, steps = 1 << 20, 200
	for _, rows := range []int{20_000, 130_000, 145_000, 160_000} {
		into := create(t, tt.NumberedColumns, table.Settings{TargetFileSize: target, Compression: "none"})
		all := tt.Range(t, 0, int64(rows), 3)
		files := tt.Commit(t, into, func(x *table.Txn) {
			appender := x.NewAppender()
			for step := range steps {
				some := all.NewSlice(int64(step*rows/steps), int64((step+1)*rows/steps))
				must.Succeed(appender.Append(some.Columns()))
				must.Succeed(appender.Taper(float64(step+1) / steps))
			}
			must.Succeed(appender.Close())
		}).Files()
		last := files[len(files)-1].Size
		if rows == 20_000 && len(files) > 1 || rows > 20_000 && (last > target/2 || files[0].Size < target*3/4) {
			t.Errorf("%d rows made %d files, from %d to %d bytes", rows, len(files), files[0].Size, last)
		}
	}
}

func TestAppendGroupCopiesOnlyWhatFits(t *testing.T) {
	rows, sources := tt.Range(t, 0, 20_000, 3), blobtest.NewMemory()
	tt.WriteParquet(t, sources, "source", rows.Schema(), rows, rows.NewSlice(0, 10))
	source := must.Get(parquet.Open(must.Get(sources.Open(t.Context(), "source", blob.UnknownSize)), "source"))
	notNull := tt.Define(t, blobtest.NewMemory(), field("id", `"long"`, false, "")+","+field("part", `"long"`, true,
		"")+","+field("text", `"string"`, true, ""), nil)
	for name, c := range map[string]struct {
		into  *table.Table
		group int
		want  int
	}{
		"same layout": {create(t, tt.NumberedColumns, table.Settings{}), 0, 20_000},
		"small group": {create(t, tt.NumberedColumns, table.Settings{}), 1, 0},
		"other codec": {create(t, tt.NumberedColumns, table.Settings{Compression: "zstd"}), 0, 20_000},
		"other type":  {create(t, "id double, part int64, text string", table.Settings{}), 0, 0},
		"partitioned": {create(t, tt.NumberedColumns, byPart), 0, 0},
		"rules":       {notNull, 0, 0},
	} {
		after := tt.Commit(t, c.into, func(x *table.Txn) {
			appender := x.NewAppender()
			if copied := must.Get(appender.AppendGroup(source, c.group, []int{0, 1, 2}, nil)); copied != (c.want > 0) {
				t.Errorf("%s: copied is %t", name, copied)
			}
			must.Succeed(appender.Close())
		})
		arrowtest.Equal(t, tt.Rows(t, after), arrowtest.Rows(rows.NewSlice(0, int64(c.want))))
		if len(after.Files()) != min(c.want, 1) {
			t.Errorf("%s: %d files", name, len(after.Files()))
		}
	}
}

func TestRewriterPatchesAndDrops(t *testing.T) {
	const columns = "part string, id int64, v string"
	before := tt.Append(t, create(t, columns, byPart),
		arrowtest.Batch(t, columns, `["a",1,"x"]`, `["a",2,"y"]`, `["a",3,"z"]`, `["b",4,"w"]`))
	after := tt.Commit(t, before, func(x *table.Txn) {
		for _, entry := range before.Files() {
			file := must.Get(before.OpenFile(t.Context(), entry))
			defer file.Close()
			patch := table.Patch{Rows: []int64{2}, Values: arrowtest.Array(t, "string", `["new"]`)}
			rewriter := must.Get(x.Rewrite(file))
			patchOf := func(column int) (table.Patch, error) { return []table.Patch{patch, {}, patch}[column], nil }
			must.Succeed(rewriter.Splice(0, file.Rows(), []int64{0}, patchOf))
			if added := must.Get(rewriter.Close()); (added == nil) != (file.Rows() == 1) {
				t.Errorf("a file of %d rows became %v", file.Rows(), added)
			}
		}
		if added, removed, err := x.Flush(); added != 1 || removed != 2 || err != nil {
			t.Errorf("Flush returned %d, %d, %v", added, removed, err)
		}
	})
	arrowtest.Equal(t, tt.Rows(t, after), []string{`["a",2,"y"]`, `["a",3,"new"]`})
}

func TestDeletionVectorsAccumulate(t *testing.T) {
	rows := tt.Range(t, 0, 3, 1)
	now := tt.Append(t, create(t, tt.NumberedColumns, table.Settings{DeletionVectors: true}), rows)
	for _, row := range []uint64{0, 0, 1} {
		now = tt.Delete(t, now, now.Files()[0], row)
		arrowtest.Equal(t, tt.Rows(t, now), arrowtest.Rows(rows)[row+1:])
	}
	now = tt.Delete(t, now, now.Files()[0], 2)
	if len(now.Files()) != 0 {
		t.Fatal("a file without a live row stayed")
	}
	plain := tt.Append(t, create(t, tt.NumberedColumns, table.Settings{}), rows)
	must.Fail(t, plain.Begin(t.Context(), true).SetDeleted(plain.Files()[0], 3, roaring64.BitmapOf(1)),
		errs.Unsupported, "mergeinsert set")
}

func TestAppendOnlyRefusesRemovesThatChangeData(t *testing.T) {
	before := tt.Append(t, create(t, tt.NumberedColumns, table.Settings{AppendOnly: true, DeletionVectors: true}),
		tt.Range(t, 0, 3, 1))
	x := before.Begin(t.Context(), true)
	defer x.Abort()
	_, err := x.Rewrite(openFirst(t, before))
	must.Fail(t, err, errs.Data, "append-only")
	must.Fail(t, x.SetDeleted(before.Files()[0], 3, roaring64.BitmapOf(1)), errs.Data, "append-only")
	x.Remove(before.Files()[0])
	_, err = x.Commit(table.Commit{}, nil)
	must.Fail(t, err, errs.Data, "append-only")

	moving := before.Begin(t.Context(), false)
	defer moving.Abort()
	moving.Remove(before.Files()[0])
	tt.Write(moving, tt.Range(t, 0, 3, 1))
	must.Get(moving.Commit(table.Commit{}, nil))
}

func TestChangesAreRecordedConcurrently(t *testing.T) {
	for _, partitionBy := range [][]string{nil, {"part"}} {
		empty := create(t, tt.NumberedColumns, table.Settings{ChangeFeed: true, PartitionBy: partitionBy})
		types := []table.ChangeType{table.ChangeInsert, table.ChangeDelete, table.ChangePreimage, table.ChangePostimage}
		var batches []arrow.RecordBatch
		var want, got []string
		for i := range int64(40) {
			batches = append(batches, tt.Range(t, i*100, i*100+i, 3))
			for _, row := range arrowtest.Rows(batches[i]) {
				want = append(want, fmt.Sprintf("%s,%q]", strings.TrimSuffix(row, "]"), types[i%4]))
			}
		}
		after := tt.Commit(t, empty, func(x *table.Txn) {
			must.Succeed(parallel.Each(t.Context(), 4, len(batches), func(_ context.Context, _, i int) error {
				return x.RecordChanges(types[i%4], batches[i].Columns())
			}))
		})
		for _, entry := range must.Get(after.Log.ReadCommit(t.Context(), 1)).ChangeFiles {
			file := must.Get(after.OpenChangeFile(t.Context(), entry))
			if !strings.HasPrefix(file.Name(), "_change_data/") || !table.IsOurFile(file.Name()) {
				t.Errorf("a change file is named %s", file.Name())
			}
			got = append(got, tt.ReadAll(file)...)
			file.Close()
		}
		arrowtest.EqualUnordered(t, got, want)
	}
}

func TestAbortLeavesNothingBehind(t *testing.T) {
	root := t.TempDir()
	list := func() (names []string) {
		must.Succeed(filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
			names = append(names, name)
			return err
		}))
		return names
	}
	settings := table.Settings{PartitionBy: []string{"part"}, ChangeFeed: true, DeletionVectors: true}
	before := tt.Append(t, tt.Create(t, must.Get(local.Open(root)), tt.Pool(t, 0), tt.NumberedColumns, settings),
		tt.Range(t, 0, 9000, 1))
	want, held := list(), before.Pool.Used()
	ctx, cancel := context.WithCancel(t.Context())
	x := before.Begin(ctx, true)
	tt.Write(x, tt.Range(t, 0, 50, 5))
	must.Succeed(x.RecordChanges(table.ChangeInsert, tt.Range(t, 0, 50, 5).Columns()))
	must.Succeed(x.SetDeleted(before.Files()[0], 9000, everyOther(9000)))
	_, _, err := x.Flush()
	must.Succeed(err)
	must.Succeed(x.NewAppenderBeside(before.Files()[0]).Append(tt.Range(t, 0, 5, 1).Columns()))
	must.Succeed(x.NewAppender().Append(tt.Range(t, 0, 9000, 2).Columns()))
	cancel()
	x.Abort()
	if got := list(); !slices.Equal(got, want) || before.Pool.Used() != held {
		t.Fatalf("the pool holds %d more bytes, and the folder %q", before.Pool.Used()-held, got)
	}
}

func everyOther(rows uint64) *roaring64.Bitmap {
	bitmap := roaring64.New()
	for row := uint64(0); row < rows; row += 2 {
		bitmap.Add(row)
	}
	return bitmap
}

// A failed commit leaves the old version and none of its files, and a commit that may have landed keeps them all.
func TestEveryStorageFailure(t *testing.T) {
	base := blobtest.NewMemory()
	settings := table.Settings{PartitionBy: []string{"part"}, ChangeFeed: true, DeletionVectors: true}
	tt.Append(t, tt.Create(t, base, tt.Pool(t, 0), tt.NumberedColumns, settings), tt.Range(t, 0, 5000, 1))
	change := func(store blob.Store) error {
		before, err := formats.Open(t.Context(), store, tt.Pool(t, 0), table.At{})
		if err != nil {
			return err
		}
		x := before.Begin(t.Context(), true)
		defer x.Abort()
		tt.Write(x, tt.Range(t, 0, 4, 2))
		must.Succeed(x.RecordChanges(table.ChangeInsert, tt.Range(t, 0, 4, 2).Columns()))
		if err := x.SetDeleted(before.Files()[0], 5000, everyOther(5000)); err != nil {
			return err
		}
		_, err = x.Commit(table.Commit{}, nil)
		return err
	}
	for _, fault := range []blobtest.Fault{blobtest.FailOnce, blobtest.LoseReply, blobtest.CrashAfter} {
		for n, fired := 0, true; fired; n++ {
			store := base.Clone()
			faulty := blobtest.FailCall(store, n, fault)
			err := change(faulty)
			fired = faulty.Fired()
			rows := len(tt.Rows(t,
				must.Get(formats.Open(t.Context(), store.CrashClone(nil), tt.Pool(t, 0), table.At{}))))
			switch {
			case err == nil && rows == 2504, err != nil && errs.KindOf(err) == errs.UnknownOutcome && (rows == 2504 ||
				rows == 5000):
			case err == nil || rows != 5000:
				t.Fatalf("fault %d at call %d: error %v with %d rows", fault, n, err, rows)
			case fault != blobtest.CrashAfter && !slices.Equal(store.Names(), base.Names()):
				t.Fatalf("fault %d at call %d left %q", fault, n, store.Names())
			}
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, parts := range []int64{0, 1, 8, 2000} {
		b.Run(fmt.Sprint(parts, " partitions"), func(b *testing.B) {
			settings := byPart
			if parts == 0 {
				settings = table.Settings{}
			}
			var batches []arrow.RecordBatch
			for start := int64(0); start < 2<<20; start += 16 << 10 {
				batches = append(batches, tt.Range(b, start, start+16<<10, max(parts, 1)))
			}
			empty := tt.Create(b, must.Get(local.Open(b.TempDir())), tt.Pool(b, 0), tt.NumberedColumns, settings)
			b.ReportAllocs()
			for b.Loop() {
				x := empty.Begin(b.Context(), true)
				tt.Write(x, batches...)
				_, _, err := x.Flush()
				must.Succeed(err)
				x.Abort()
			}
		})
	}
}
