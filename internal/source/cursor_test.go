package source

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// writeDataset makes a dataset of the rows, and deletes some of them with a deletion vector.
func writeDataset(t *testing.T, location string, rows arrow.RecordBatch, deleted *roaring64.Bitmap) {
	ctx, pool := t.Context(), newPool(t, memlimit.DefaultMemPoolSize)
	columns := must.Get(schema.FromArrow(rows.Schema(), make([]arrow.DataType, rows.NumCols())))
	draft := must.Get(formats.Delta.Draft(ctx, must.Get(local.Open(location)), pool, columns,
		table.Settings{DeletionVectors: true}))
	txn := draft.Begin(ctx, true)
	appender := txn.NewAppender()
	must.Succeed(errors.Join(appender.Append(rows.Columns()), appender.Close()))
	created := must.Get(txn.Commit(table.Commit{Operation: "WRITE"}, nil))
	txn = created.Begin(ctx, true)
	must.Succeed(txn.SetDeleted(created.Files()[0], rows.NumRows(), deleted))
	must.Get(txn.Commit(table.Commit{Operation: "DELETE"}, nil)).Close()
}

func TestDatasetInsideADirectory(t *testing.T) {
	dir := t.TempDir()
	writeDataset(t, filepath.Join(dir, "k=1"), arrowtest.Batch(t, "id int8", `[1]`, `[2]`, `[3]`),
		roaring64.BitmapOf(1))
	expect(t, paths(filepath.Join(dir, "k=1")), Binding{}, "id int8", `[1]`, `[3]`)
	expect(t, paths(dir), Binding{}, "id int8, k int64", `[1,1]`, `[3,1]`)
}

func TestCursorsMoveAlikeInEveryFormat(t *testing.T) {
	const count = 200_000
	r := rand.New(rand.NewPCG(3, 4))
	var all, live, lines []string
	deleted := roaring64.New()
	for id := range count {
		all = append(all, fmt.Sprintf(`["s%d",%[1]d]`, id))
		if id%50_000 < 100 || r.IntN(10) == 0 {
			deleted.AddInt(id)
		} else {
			live, lines = append(live, all[id]), append(lines, strings.Trim(all[id], "[]"))
		}
	}
	dataset := t.TempDir()
	writeDataset(t, dataset, arrowtest.Batch(t, "s string, id int64", all...), deleted)
	rows := arrowtest.Batch(t, "s string, id int64", live...)
	for name, spec := range map[string]plan.Source{
		"Parquet": piped(parquetOf(t, 40_000, rows)),
		"Arrow":   piped(arrowStreamOf(t, rows)),
		"CSV":     piped("s,id\n" + strings.Join(lines, "\n")),
		"dataset": paths(dataset),
	} {
		t.Run(name, func(t *testing.T) {
			source, rest := bound(t, newPool(t, memlimit.MinMemPoolSize), spec, Binding{}), live
			for part, n := range source.Parts() {
				moveAtRandom(t, source, part, rest[:n])
				rest = rest[n:]
			}
			if len(rest) > 0 || len(source.Parts()) < 2 {
				t.Errorf("the parts are %v", source.Parts())
			}
		})
	}
}

func moveAtRandom(t *testing.T, rows *Rows, part int, want []string) {
	r := rand.New(rand.NewPCG(5, uint64(part)))
	cursor := must.Get(rows.Cursor(t.Context(), part, []int{0, 1}, true))
	defer cursor.Close()
	for row, end := int64(0), int64(len(want)); row < end; {
		switch reach := int64(1) << r.IntN(14); r.IntN(3) {
		case 0:
			got := arrowtest.Rows(must.Get(cursor.Next(int(reach))))
			arrowtest.Equal(t, got, want[row:row+min(int64(len(got)), reach)])
			row += int64(len(got))
		case 1:
			row = min(row+reach, end)
			must.Succeed(cursor.SkipTo(row))
		default:
			picks := make([]int64, 1+r.IntN(20))
			for i := range picks {
				picks[i] = min(row+r.Int64N(reach), end-1)
			}
			slices.Sort(picks)
			picks = slices.Compact(picks)
			for i, got := range arrowtest.Rows(must.Get(cursor.Take(picks))) {
				arrowtest.Equal(t, []string{got}, want[picks[i]:picks[i]+1])
				row = picks[i] + 1
			}
		}
	}
	if _, err := cursor.Next(1); !errors.Is(err, io.EOF) {
		t.Errorf("past the end: %v", err)
	}
}
