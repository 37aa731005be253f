package parquet

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

func smallPool(t *testing.T, tempBytes int64) *memlimit.Pool {
	limits := memlimit.Limits{MemPoolSize: 1 << 20, MaxTempDirSize: tempBytes, TempDir: t.TempDir()}
	return must.Get(memlimit.NewPool(limits))
}

// starve makes a cursor spill every page, in blocks of about so many bytes.
func starve(t *testing.T, rows batch.Cursor, blockBytes int) {
	c := rows.(*cursor)
	c.budget = newPageBudget(smallPool(t, 0), 1)
	c.budget.blockBytes, c.budget.used, c.budget.limit, c.budget.share = blockBytes, 1, 0, 0
	for _, leaf := range c.leaves {
		leaf.reader.budget = c.budget
	}
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties sync.Pool
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func wideRows(columns, rows int) arrow.RecordBatch {
	column := stringsOf(rows, func(i int) string { return fmt.Sprintf("%0200d", i) })
	return batchOf(slices.Repeat([]arrow.Array{column}, columns)...)
}

func TestPagesThatDoNotFitAreSpilled(t *testing.T) {
	rows := wideRows(100, 2000) // 40 MB of dictionaries
	f := openData(writeWithArrow(rows, arrowparquet.WithCompression(arrowCodecs[1])))
	pool, before, row := smallPool(t, 0), liveBytes(), int64(0)
	orFatal(t, scanFile(f, everyColumn(f), Within(pool, true), func(got arrow.RecordBatch) {
		if row == 0 {
			if held := liveBytes() - before; held > freePageBytes+4<<20 {
				t.Errorf("the cursor holds %d bytes", held)
			}
		}
		if !array.RecordEqual(got, rows.NewSlice(row, row+got.NumRows())) {
			t.Fatalf("the batch from row %d differs", row)
		}
		row += got.NumRows()
	}))
	if row != rows.NumRows() || pool.Used() != 0 || pool.Spilled() == 0 {
		t.Errorf("read %d rows, spilled %d bytes, and kept %d of the pool", row, pool.Spilled(), pool.Used())
	}
	err := scanFile(f, everyColumn(f), Within(smallPool(t, 1<<20), true), func(arrow.RecordBatch) {})
	if errs.KindOf(err) != errs.Limit {
		t.Errorf("without disk space: %v", err)
	}
	roomy := must.Get(memlimit.NewPool(memlimit.Limits{Threads: 1}))
	orFatal(t, scanFile(f, everyColumn(f), Within(roomy, true), func(arrow.RecordBatch) {}))
	if roomy.Spilled() != 0 || roomy.Peak() < 30<<20 || roomy.Used() != 0 {
		t.Errorf("with room, it spilled %d bytes and reserved %d", roomy.Spilled(), roomy.Peak())
	}
}

// A few bytes of indices can stand for very many bytes of values, so a run may end inside a page.
func TestSpillingResumesInsideAPage(t *testing.T) {
	text := func(i int) any { return strings.Repeat(fmt.Sprint(i%7), 100) }
	list := arrow.ListOf(arrow.BinaryTypes.String)
	rows := batchOf(
		unslicedArrayOfCells(list.Elem(), cellsFrom(15_000, func(i int) any { return []any{text(i), nil}[i%5/4] })),
		unslicedArrayOfCells(list, cellsFrom(15_000, func(i int) any { return cellsFrom(i%4, text) })),
	)
	want := textOfColumns(rows)
	for seed := range uint64(8) {
		f := openData(writeWithArrow(rows, arrowparquet.WithPageIndexEnabled(seed&1 == 0),
			arrowparquet.WithDataPageSize([]int64{1 << 20, 3000}[seed/2%2])))
		checkRandomAccess(t, f, want, rand.New(rand.NewPCG(seed, 3)), true)
	}
}

func TestWideRowGroupsOutgrowMemory(t *testing.T) {
	rows, pool := wideRows(100, 1000), smallPool(t, 0)
	options := WriteOptions{GroupBytes: 1 << 20, Pool: pool}
	writer := must.Get(NewWriter(new(discardFile), rows.Schema(), options))
	before := liveBytes()
	orFatal(t, writer.Write(rows.Columns()))
	if held := liveBytes() - before; held > 2*options.GroupBytes || len(writer.footer.groups) > 0 {
		t.Errorf("the writer holds %d bytes, and wrote %d row groups", held, len(writer.footer.groups))
	}
	if must.Get(writer.Reached(10<<20)) || !must.Get(writer.Reached(writer.Bytes())) {
		t.Errorf("a file of %d bytes is judged by the size of its spilled rows", writer.Bytes())
	}
	if summary := must.Get(writer.Finish()); summary.Rows != rows.NumRows() || len(writer.spilled.writer.unread) > 0 {
		t.Errorf("it wrote %d rows, and left %d spill files", summary.Rows, len(writer.spilled.writer.unread))
	}
}
