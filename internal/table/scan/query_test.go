package scan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// watchedStore counts the data files that are opened, and those that are open.
type watchedStore struct {
	blob.Store
	opened, open atomic.Int64
}

type watchedReader struct {
	blob.Reader
	store *watchedStore
}

func (s *watchedStore) Open(ctx context.Context, name string, size int64) (blob.Reader, error) {
	reader, err := s.Store.Open(ctx, name, size)
	if err != nil || !table.IsOurFile(name) {
		return reader, err
	}
	s.opened.Add(1)
	s.open.Add(1)
	return watchedReader{reader, s}, nil
}

func (r watchedReader) Close() error {
	r.store.open.Add(-1)
	return r.Reader.Close()
}

func drain(s *Stream) (rows []string, err error) {
	defer s.Close()
	for {
		read, err := s.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return rows, err
		}
		rows = append(rows, arrowtest.Rows(read)...)
	}
}

func where(of *table.Table, condition string) Query {
	return Query{of.AllColumns(), must.Get(expr.CompileCondition(condition, expr.Scope{Target: of.Schema.Arrow()}))}
}

func TestQueriesAgreeWithAModel(t *testing.T) {
	const rows = 3000
	conditions := map[string]func(id int64) bool{
		"true":   func(int64) bool { return true },
		"id = 7": func(id int64) bool { return id == 7 },
		"id in (1, 2, 2, 1500, 2999, 9999)": func(id int64) bool {
			return id == 1 || id == 2 || id == 1500 || id == 2999
		},
		"id in (3, 4, 5) and part = 1": func(id int64) bool { return id == 4 },
		"id >= 900 and id < 1100":      func(id int64) bool { return id >= 900 && id < 1100 },
		"part = 2 or id % 100 = 0":     func(id int64) bool { return id%3 == 2 || id%100 == 0 },
		"text is null":                 func(int64) bool { return false },
	}
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 0))
		settings := table.Settings{DeletionVectors: true, PartitionBy: []string{"part"}[:seed%2]}
		pool := must.Get(memlimit.NewPool(memlimit.Limits{BatchSize: 1 + r.IntN(400), Threads: 1 + r.IntN(4)}))
		now := tt.Create(t, blobtest.NewMemory(), pool, tt.NumberedColumns, settings)
		for start := int64(0); start < rows; start += 1000 {
			now = tt.Append(t, now, tt.Range(t, start, start+1000, 3))
			if start == int64(seed/2)*1000 {
				must.Get(keyindex.Load(t.Context(), now).Create(t.Context(), []int{0}))
			}
		}
		for _, file := range now.Files() {
			now = tt.Delete(t, now, file, 0, uint64(r.IntN(300)), uint64(r.IntN(10)))
		}
		all := tt.Rows(t, now)
		arrowtest.Equal(t, must.Get(drain(Rows(t.Context(), now, Query{Columns: now.AllColumns()}))), all)
		for condition, meets := range conditions {
			want := slices.DeleteFunc(slices.Clone(all), func(row string) bool {
				var id int64
				must.Get(fmt.Sscanf(row, "[%d,", &id))
				return !meets(id)
			})
			query := where(now, condition)
			arrowtest.Equal(t, must.Get(drain(Rows(t.Context(), now, query))), want)
			if count := must.Get(Count(t.Context(), now, query.Where, math.MaxInt64)); count != int64(len(want)) {
				t.Fatalf("seed %d: %s counts %d, want %d", seed, condition, count, len(want))
			}
		}
	}
}

func TestLargeFilesArePrunedStreamedAndClosed(t *testing.T) {
	var meter blob.Meter
	store := &watchedStore{Store: blob.Metered(blobtest.NewMemory(), &meter)}
	now := tt.Create(t, store, tt.Pool(t, 0), tt.NumberedColumns, table.Settings{})
	now = tt.Append(t, tt.Append(t, now, tt.Range(t, 0, 400_000, 3)), tt.Range(t, 400_000, 400_010, 3))

	meter.BytesRead.Store(0)
	arrowtest.Equal(t, must.Get(drain(Rows(t.Context(), now, where(now, "id between 200000 and 200002")))),
		arrowtest.Rows(tt.Range(t, 200_000, 200_003, 3)))
	if read := meter.BytesRead.Load(); store.opened.Load() != 1 || read > now.Files()[0].Size/20 {
		t.Errorf("a narrow range opened %d files and read %d bytes", store.opened.Load(), read)
	}
	file := must.Get(Open(t.Context(), now, now.Files()[0], nil))
	file.where = where(now, "id = 140000 or id = 250000").Where
	if spans := must.Get(file.spans(1)); len(spans) != 2 || spans[0].end-spans[0].start > 16<<10 {
		t.Errorf("two keys leave the rows %v", spans)
	}
	file.File.Close()

	stream, next := Rows(t.Context(), now, Query{Columns: []int{0}}), int64(0)
	for next < 400_010 {
		for _, id := range arrow.GetValues[int64](must.Get(stream.Next()).Column(0).Data(), 1) {
			next++
			if id != next-1 {
				t.Fatalf("got id %d, want %d", id, next-1)
			}
		}
	}
	stream.Close()

	ctx, cancel := context.WithCancel(t.Context())
	stream = Rows(ctx, now, Query{Columns: now.AllColumns()})
	must.Get(stream.Next())
	cancel()
	if _, err := drain(stream); !errors.Is(err, context.Canceled) || store.open.Load() != 0 {
		t.Fatalf("after cancelling, the error is %v and %d files are open", err, store.open.Load())
	}
}

func TestEqualityUsesTheIndexUnlessItIsDamaged(t *testing.T) {
	memory := blobtest.NewMemory()
	store := &watchedStore{Store: memory}
	now := tt.Create(t, store, tt.Pool(t, 0), tt.NumberedColumns, table.Settings{})
	for file := range int64(5) {
		now = tt.Append(t, now, tt.Numbered(t, 2000, 3, func(i int) int64 { return int64(i)*5 + file }))
	}
	must.Get(keyindex.Load(t.Context(), now).Create(t.Context(), []int{0}))
	find := func(wantOpened int64) (warned []string) {
		t.Helper()
		observer := &progresstest.Recorder{}
		store.opened.Store(0)
		got := must.Get(drain(Rows(progress.With(t.Context(), observer), now, where(now, "id = 7 and part = 1"))))
		arrowtest.Equal(t, got, arrowtest.Rows(tt.Range(t, 7, 8, 3)))
		if store.opened.Load() != wantOpened {
			t.Fatalf("%d files were opened, want %d", store.opened.Load(), wantOpened)
		}
		return observer.Warnings()
	}
	find(1)
	for _, name := range memory.Names() {
		if data := must.Get(blob.ReadFile(t.Context(), memory, name, 1<<30)); strings.HasPrefix(name,
			keyindex.Folder) && len(data) > 1000 {
			data[20] ^= 1
			must.Succeed(memory.Put(t.Context(), name, bytes.NewReader(data)))
		}
	}
	if warned := find(5); len(warned) == 0 {
		t.Fatal("the damage gave no warning")
	}
}

func TestCountReadsOnlyFilesThatTheLogDoesNotCount(t *testing.T) {
	store := &watchedStore{Store: blobtest.NewMemory()}
	now := tt.Append(t, tt.Create(t, store, tt.Pool(t, 0), tt.NumberedColumns, table.Settings{DeletionVectors: true}),
		tt.Range(t, 0, 10, 1))
	now = tt.Delete(t, now, now.Files()[0], 3)
	rows := tt.Range(t, 0, 5, 1)
	size := tt.WriteParquet(t, store, "plain.parquet", rows.Schema(), rows).Bytes
	now = putCommit(t, now,
		fmt.Sprintf(`{"add":{"path":"plain.parquet","partitionValues":{},"size":%d,`+
			`"modificationTime":1,"dataChange":true}}`, size))
	if all, few := must.Get(Count(t.Context(), now, nil, 99)), must.Get(Count(t.Context(), now, nil, 11)); all != 14 ||
		few != 11 || store.opened.Load() != 0 {
		t.Fatalf("the counts are %d and %d, and %d files were opened", all, few, store.opened.Load())
	}
}

func TestErrorsComeInOrderAndNameTheirPlace(t *testing.T) {
	now := tt.Create(t, blobtest.NewMemory(), tt.Pool(t, 0), tt.NumberedColumns, table.Settings{DeletionVectors: true})
	now = tt.Append(t, now, tt.Range(t, 0, 3, 1))
	overflows := where(now, "id * 9223372036854775807 >= 0")
	_, err := drain(Rows(t.Context(), now, overflows))
	must.Fail(t, err, errs.Data, "-mi.parquet, row 3")

	now = tt.Delete(t, now, now.Files()[0], 2)
	now = tt.Adopt(t, now, "gone.parquet", parquet.Summary{Rows: 1, Bytes: 100})
	rows, err := drain(Rows(t.Context(), now, overflows))
	must.Fail(t, err, errs.Data, "gone.parquet")
	arrowtest.Equal(t, rows, arrowtest.Rows(tt.Range(t, 0, 2, 1)))
}

func BenchmarkRows(b *testing.B) {
	whole := tt.Create(b, blobtest.NewMemory(), tt.Pool(b, 0), tt.NumberedColumns,
		table.Settings{DeletionVectors: true})
	whole = tt.Append(b, whole, tt.Range(b, 0, 2<<20, 7))
	var some []uint64
	for row := uint64(0); row < 2<<20; row += 1000 {
		some = append(some, row)
	}
	marked := tt.Delete(b, whole, whole.Files()[0], some...)
	for _, c := range []struct {
		name  string
		table *table.Table
		query Query
	}{
		{
			"all", whole, Query{Columns: whole.AllColumns()},
		}, {"deleted", marked, Query{Columns: whole.AllColumns()}}, {"where", whole, where(whole, "part > 1")},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				stream := Rows(b.Context(), c.table, c.query)
				for _, err := stream.Next(); !errors.Is(err, io.EOF); _, err = stream.Next() {
					must.Succeed(err)
				}
				stream.Close()
			}
		})
	}
}
