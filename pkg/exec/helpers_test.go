package exec_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

var writeModes = []storage.WriteMode{storage.Rewrite, storage.DeletionVectors}

var tableFormats = []storage.TableFormat{storage.Delta, storage.Iceberg, storage.IcebergV3}

// formatOf gives half of all seeds to Delta, and a quarter to each version of Iceberg.
func formatOf[T int | uint64](seed T) storage.TableFormat { return tableFormats[max(seed%4, 1)-1] }

// layouts returns the settings for each way in which a changed row is stored.
func layouts() (all []storage.Settings) {
	for _, format := range tableFormats {
		for _, mode := range writeModes {
			all = append(all, storage.Settings{TableFormat: format, WriteMode: mode})
		}
	}
	return all
}

func openStore(t testing.TB, store blob.Store, options storage.Options) *storage.Dataset {
	t.Helper()
	dataset := must.Get(storage.Open(t.Context(), "unused", options))
	table.PlaceOf(dataset).Store = store
	return dataset
}

func inMemory(t testing.TB) *storage.Dataset {
	return openStore(t, blobtest.NewMemory(), storage.Options{})
}

func storeOf(dataset *storage.Dataset) blob.Store { return table.PlaceOf(dataset).Store }

func limited(t testing.TB, dataset *storage.Dataset, limits memlimit.Limits) *storage.Dataset {
	return openStore(t, storeOf(dataset), storage.Options{Limits: limits})
}

func from(batches ...arrow.RecordBatch) plan.Source {
	return plan.Source{Reader: must.Get(array.NewRecordReader(batches[0].Schema(), batches))}
}

// rowsOf builds a source from rows written as "[1,2] [3,4]".
func rowsOf(t testing.TB, columns, rows string) plan.Source {
	return from(arrowtest.Batch(t, columns, strings.Fields(rows)...))
}

func clauses(texts ...string) (list []plan.Clause) {
	for _, text := range texts {
		list = append(list, must.Get(plan.ParseClause(text)))
	}
	return list
}

func merge(t testing.TB, dataset *storage.Dataset, request plan.Request) *exec.Result {
	t.Helper()
	result, err := exec.Merge(t.Context(), dataset, request)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func drain(t testing.TB, rows *storage.Rows, err error) (all []string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Release()
	for rows.Next() {
		all = append(all, arrowtest.Rows(rows.RecordBatch())...)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return all
}

func scan(t testing.TB, dataset *storage.Dataset) []string {
	t.Helper()
	rows, err := dataset.Scan(t.Context(), storage.ScanOptions{})
	return drain(t, rows, err)
}

func expectRows(t testing.TB, dataset *storage.Dataset, rows string) {
	t.Helper()
	arrowtest.EqualUnordered(t, scan(t, dataset), strings.Fields(rows))
}

// sequence returns rows (id, v) for the ids from low up to high, in steps.
func sequence(t testing.TB, low, high, step, v int64) arrow.RecordBatch {
	var ids, values []int64
	for id := low; id < high; id += step {
		ids, values = append(ids, id), append(values, v)
	}
	return int64Rows(t, "id int64, v int64", ids, values)
}

func int64Rows(t testing.TB, columns string, values ...[]int64) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(values))
	for i, column := range values {
		builder := array.NewInt64Builder(memory.DefaultAllocator)
		builder.AppendValues(column, nil)
		arrays[i] = builder.NewArray()
	}
	return array.NewRecordBatch(arrowtest.Schema(t, columns), arrays, int64(len(values[0])))
}
