package exec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/parquet-go/parquet-go"

	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// The values of such a column are too small to count, but each waits with the number of its row.
func TestAGiantRowGroupOfFlagsIsPatchedInParts(t *testing.T) {
	type row struct {
		ID   int64 `parquet:"id"`
		Flag bool  `parquet:"flag"`
	}
	rows, folder := make([]row, 600_000), t.TempDir()
	for i := range rows {
		rows[i].ID = int64(i)
	}
	original := filepath.Join(folder, "giant.parquet")
	must.Succeed(parquet.WriteFile(original, rows))
	dataset := must.Get(storage.Open(t.Context(), folder, storage.Options{}))
	must.Get(dataset.Init(t.Context(), storage.InitOptions{}))
	merge(t, dataset, plan.Request{
		Source: rowsOf(t, "id int64, flag bool",
			"[7,false]"), On: []string{"id"}, WhenNotMatchedBySource: clauses("update set flag = true"),
	})
	if n := must.Get(dataset.Count(t.Context(), storage.ScanOptions{Where: "flag"})); n != int64(len(rows))-1 {
		t.Fatalf("%d rows have the flag", n)
	}
	must.Succeed(os.Remove(original))
	written := must.Get(file.OpenParquetFile(must.Get(filepath.Glob(filepath.Join(folder, "*.parquet")))[0], false))
	defer func() { must.Succeed(written.Close()) }()
	if written.NumRowGroups() != 2 {
		t.Fatalf("the row group was written in %d parts", written.NumRowGroups())
	}
}

// Cutting the row group wherever the new values fill their memory would leave a few rows in each.
func TestNewValuesOfManyColumnsAreSpilled(t *testing.T) {
	const columns, rows = 60, 12_000
	wide := func(step, sign int64) arrow.RecordBatch {
		names, values := make([]string, columns), make([][]int64, columns)
		for column := range int64(columns) {
			names[column] = fmt.Sprintf("c%d int64", column)
			for row := int64(0); row < rows; row += step {
				value := row + column
				if column > 0 && row%2 == 0 {
					value *= sign
				}
				values[column] = append(values[column], value)
			}
		}
		return int64Rows(t, strings.Join(names, ", "), values...)
	}
	folder := t.TempDir()
	dataset, want := must.Get(storage.Open(t.Context(), folder, storage.Options{})), inMemory(t)
	merge(t, dataset, plan.Request{Source: from(wide(1, 1)), On: []string{"c0"}})
	merge(t, want, plan.Request{Source: from(wide(1, -1)), On: []string{"c0"}})
	merge(t, limited(t, dataset, memlimit.Limits{MemPoolSize: 1 << 20}), plan.Request{Source: from(wide(2, -1))})
	if !slices.Equal(scan(t, dataset), scan(t, want)) {
		t.Error("the rows differ")
	}
	for _, path := range must.Get(filepath.Glob(filepath.Join(folder, "*.parquet"))) {
		written := must.Get(file.OpenParquetFile(path, false))
		if written.NumRowGroups() != 1 {
			t.Errorf("%s has %d row groups", path, written.NumRowGroups())
		}
		must.Succeed(written.Close())
	}
}
