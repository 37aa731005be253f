// Package datasettest drives a dataset through the public packages, in tests.
package datasettest

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Dataset is a dataset whose own methods fail the test on an error.
type Dataset struct {
	*storage.Dataset
	t     testing.TB
	heard progresstest.Recorder
}

// On returns the dataset in a store.
func On(t testing.TB, store blob.Store) *Dataset {
	d := &Dataset{t: t}
	d.Dataset = must.Get(storage.Open(t.Context(), t.TempDir(), storage.Options{Observer: &d.heard}))
	table.PlaceOf(d.Dataset).Store = store
	return d
}

// Request returns an upsert, on the column id, of rows as arrowtest.Batch takes them.
func (d *Dataset) Request(columns string, rows ...string) plan.Request {
	batch := arrowtest.Batch(d.t, columns, rows...)
	reader := must.Get(array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch}))
	return plan.Request{On: []string{"id"}, Source: plan.Source{Reader: reader}}
}

// Upsert merges rows of "id int64, v string" with these settings.
func (d *Dataset) Upsert(settings storage.Settings, rows ...string) *exec.Result {
	request := d.Request("id int64, v string", rows...)
	request.Settings = settings
	return must.Get(exec.Merge(d.t.Context(), d.Dataset, request))
}

// Rows returns the rows of a version, as arrowtest.Rows spells them.
func (d *Dataset) Rows(at storage.At) []string {
	return d.Drain(must.Get(d.Scan(d.t.Context(), storage.ScanOptions{At: at})))
}

// Drain returns the rows of a reader, as arrowtest.Rows spells them.
func (d *Dataset) Drain(reader array.RecordReader) (rows []string) {
	d.t.Helper()
	defer reader.Release()
	for reader.Next() {
		rows = append(rows, arrowtest.Rows(reader.RecordBatch())...)
	}
	if err := reader.Err(); err != nil {
		d.t.Fatal(err)
	}
	return rows
}

// Check verifies the latest version, and compares its rows in any order.
func (d *Dataset) Check(rows ...string) {
	d.t.Helper()
	if report, err := d.Verify(d.t.Context()); err != nil {
		d.t.Fatal(report, err)
	}
	arrowtest.EqualUnordered(d.t, d.Rows(storage.At{}), rows)
}

// Warnings returns all that the observer was told, a line each.
func (d *Dataset) Warnings() string { return strings.Join(d.heard.Warnings(), "\n") }
