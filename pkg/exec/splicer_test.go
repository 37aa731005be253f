package exec_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/parquet-go/parquet-go"

	"mergeinsert/internal/testkit/must"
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
