package rowsort_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/rowsort"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

func sorterOf(t testing.TB, pool *memlimit.Pool, columns *arrow.Schema, by ...int) *rowsort.Sorter {
	var types []arrow.DataType
	for _, field := range columns.Fields() {
		types = append(types, field.Type)
	}
	s := rowsort.New(pool, "test", pool.Size(), types, by)
	t.Cleanup(s.Close)
	return s
}

func TestSortIsStableSpilledOrNot(t *testing.T) {
	for seed, keyType := range arrowtest.Primitives() {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		columns := arrow.NewSchema([]arrow.Field{
			{Name: "payload", Type: arrowtest.RandomType(r, 2), Nullable: true},
			{Name: "key", Type: keyType, Nullable: true},
			{Name: "flag", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
		}, nil)
		s := sorterOf(t, tt.Pool(t, 0), columns, 2, 1)
		var batches []arrow.RecordBatch
		for i := range 20 {
			batches = append(batches, arrowtest.RandomBatch(r, columns, r.IntN(300), 0.1))
			must.Succeed(s.Add(t.Context(), batches[i].Columns()))
			if seed%2 == 0 && i%3 == 0 {
				must.Succeed(rowsort.Spill(s, t.Context()))
			}
		}
		all := concat(batches)
		var encoded keys.Encoded
		encoded.Encode([]arrow.Array{all.Column(2), all.Column(1)})
		order := make([]int32, all.NumRows())
		for i := range order {
			order[i] = int32(i)
		}
		slices.SortStableFunc(order, func(a, b int32) int {
			return bytes.Compare(encoded.Key(int(a)), encoded.Key(int(b)))
		})
		var got []string
		must.Succeed(s.Each(t.Context(), func(sorted []arrow.Array) error {
			got = append(got, arrowtest.Rows(array.NewRecordBatch(columns, sorted, -1))...)
			return nil
		}))
		arrowtest.Equal(t, got, arrowtest.Rows(batch.TakeRows(all, order)))
	}
}

// Keys this long allow few runs in a merge, so the sort takes several passes.
func TestWideRowsMergeInPasses(t *testing.T) {
	const rows = 40
	pool, columns := tt.Pool(t, memlimit.MinMemPoolSize), arrowtest.Schema(t, "id int64, text string")
	s, wide := sorterOf(t, pool, columns, 0, 1), batch.Repeat(arrow.BinaryTypes.String, strings.Repeat("x", 1<<20), 1)
	for i := range int64(rows) {
		must.Succeed(s.Add(t.Context(), []arrow.Array{batch.Repeat(arrow.PrimitiveTypes.Int64, i*7%rows, 1), wide}))
	}
	next := int64(0)
	must.Succeed(s.Each(t.Context(), func(sorted []arrow.Array) error {
		if ids := sorted[0].(*array.Int64).Int64Values(); !slices.Equal(ids, []int64{next}) {
			t.Fatalf("got ids %v, want only %d", ids, next)
		}
		next++
		return nil
	}))
	s.Close()
	if next != rows || pool.Spilled() < 4*rows<<20 || pool.Used() != 0 {
		t.Fatalf("%d rows, %d bytes spilled, %d held", next, pool.Spilled(), pool.Used())
	}
}

// A sort that moves each column apart allocates for every column of every run, in every batch.
func TestWorkFollowsTheCellsOfAWideTable(t *testing.T) {
	const width, batches, rows = 500, 100, 50
	r, types := rand.New(rand.NewPCG(1, 0)), slices.Repeat([]arrow.DataType{arrow.BinaryTypes.String}, width)
	types[0] = arrow.PrimitiveTypes.Int64
	columns := slices.Repeat([]arrow.Array{batch.Repeat(arrow.BinaryTypes.String, "a value", rows)}, width)
	pool, sorted := tt.Pool(t, 16<<20), 0
	allocations := testing.AllocsPerRun(1, func() {
		s := rowsort.New(pool, "test", pool.Size(), types, []int{0})
		defer s.Close()
		for range batches {
			columns[0] = arrowtest.RandomArray(r, types[0], rows, 0)
			must.Succeed(s.Add(t.Context(), columns))
		}
		sorted = 0
		must.Succeed(s.Each(t.Context(), func(columns []arrow.Array) error {
			sorted += columns[width-1].Len()
			return nil
		}))
	})
	const cells = width * batches * rows
	if sorted != batches*rows || pool.Spilled() == 0 || allocations > cells/10 {
		t.Fatalf("%d rows, %d bytes spilled, %.0f allocations for %d cells", sorted, pool.Spilled(), allocations, cells)
	}
}

func TestLimitsAndCancellation(t *testing.T) {
	rows := tt.Range(t, 0, 50_000, 1)
	small := must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, MaxTempDirSize: 100_000,
		TempDir: t.TempDir()}))
	must.Fail(t, sorterOf(t, small, rows.Schema(), 2).Add(t.Context(), rows.Columns()), errs.Limit,
		"--max-temp-dir-size")

	s := sorterOf(t, tt.Pool(t, 0), rows.Schema(), 2)
	must.Succeed(s.Add(t.Context(), rows.Columns()))
	ctx, cancel := context.WithCancel(t.Context())
	if err := s.Each(ctx, func([]arrow.Array) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkSort(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	var batches []arrow.RecordBatch
	for range 128 {
		batches = append(batches, tt.Numbered(b, 8<<10, 9, func(int) int64 { return r.Int64N(10_000_000) }))
	}
	for name, size := range map[string]int64{"in memory": 0, "spilled": memlimit.MinMemPoolSize} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s := sorterOf(b, tt.Pool(b, size), batches[0].Schema(), 0)
				for _, rows := range batches {
					must.Succeed(s.Add(b.Context(), rows.Columns()))
				}
				must.Succeed(s.Each(b.Context(), func([]arrow.Array) error { return nil }))
				s.Close()
			}
		})
	}
}

func concat(batches []arrow.RecordBatch) arrow.RecordBatch {
	columns := make([]arrow.Array, batches[0].NumCols())
	for c := range columns {
		var pieces []arrow.Array
		for _, b := range batches {
			pieces = append(pieces, b.Column(c))
		}
		columns[c] = batch.Concat(pieces)
	}
	return array.NewRecordBatch(batches[0].Schema(), columns, int64(columns[0].Len()))
}
