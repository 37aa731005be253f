package exec_test

import (
	"fmt"
	"strings"
	"testing"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// absentFiles have paths so long that their list fits neither the allowance nor the smallest pool.
const absentFiles, absentPathBytes = 2500, 16 << 10

// crowded returns a dataset with the smallest pool, the ids 0 to 9 in its oldest file, and a row from id 1000 on in
// each of many files that only the log has.
func crowded(t *testing.T) *storage.Dataset {
	dataset := inMemory(t)
	merge(t, dataset, plan.Request{
		Source: from(sequence(t, 0, 10, 1, 0)), On: []string{"id"},
		Settings: storage.Settings{WriteMode: storage.DeletionVectors},
	})
	small := must.Get(formats.Open(t.Context(), storeOf(dataset), tabletest.Pool(t, 0), table.At{}))
	defer small.Close()
	tabletest.Commit(t, small, func(x *table.Txn) {
		for i := range int64(absentFiles) {
			ids := parquet.ColumnSummary{Path: []string{"id"}, Bounds: value.Exactly(1000 + i)}
			summary := parquet.Summary{Rows: 1, Bytes: 100 << 20, Columns: []parquet.ColumnSummary{ids}}
			x.Add(small.NewFile(fmt.Sprint(i, strings.Repeat("x", absentPathBytes)), nil, summary))
		}
	})
	return limited(t, dataset, memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, TempDir: t.TempDir()})
}

func TestMergesNeedNoRoomForTheListOfFiles(t *testing.T) {
	dataset := crowded(t)
	const merges = 9 // past a fold and a checkpoint
	for i := range int64(merges) {
		result := merge(t, dataset, plan.Request{Source: from(sequence(t, i, i+11, 10, 1))})
		if result.Updated != 1 || result.Inserted != 1 || result.SpillBytes == 0 {
			t.Fatalf("merge %d: %+v", i, result)
		}
	}
	info := must.Get(dataset.Info(t.Context(), storage.At{}))
	if info.Rows != absentFiles+10+merges || info.Files >= absentFiles+merges {
		t.Errorf("%d rows in %d files", info.Rows, info.Files)
	}
	rows, err := dataset.Scan(t.Context(), storage.ScanOptions{Where: "id between 8 and 10"})
	arrowtest.EqualUnordered(t, drain(t, rows, err), strings.Fields("[8,1] [9,0] [10,1]"))

	// What needs all the files says so.
	_, err = exec.Merge(t.Context(), dataset, plan.Request{Source: from(sequence(t, 1000, 1000+absentFiles, 1, 1))})
	must.Fail(t, err, errs.Limit, "the list of the dataset's files")
	_, err = dataset.Compact(t.Context(), storage.CompactOptions{})
	must.Fail(t, err, errs.Limit, "the list of the dataset's files")
}
