package storage_test

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

func TestScanOptions(t *testing.T) {
	d := datasettest.On(t, blobtest.NewMemory())
	d.Upsert(storage.Settings{}, `[1,"a"]`, `[2,"b"]`)
	d.Upsert(storage.Settings{}, `[3,"c"]`, `[4,null]`)
	for _, c := range []struct {
		options storage.ScanOptions
		want    []string
	}{
		{storage.ScanOptions{}, []string{`[1,"a"]`, `[2,"b"]`, `[3,"c"]`, `[4,null]`}},
		{storage.ScanOptions{At: storage.At{Version: new(int64(0))}}, []string{`[1,"a"]`, `[2,"b"]`}},
		{
			storage.ScanOptions{
				Columns: []string{"V", "id"}, Limit: new(int64(3)),
			}, []string{`["a",1]`, `["b",2]`, `["c",3]`},
		},
		{storage.ScanOptions{Columns: []string{"id"}, Where: "v != 'a'"}, []string{`[2]`, `[3]`}},
		{storage.ScanOptions{Where: "id > 1", Limit: new(int64(1))}, []string{`[2,"b"]`}},
		{storage.ScanOptions{Limit: new(int64(0))}, nil},
	} {
		arrowtest.Equal(t, d.Drain(must.Get(d.Scan(t.Context(), c.options))), c.want)
		if count := must.Get(d.Count(t.Context(), c.options)); count != int64(len(c.want)) {
			t.Errorf("%+v counts %d", c.options, count)
		}
	}
	for want, options := range map[string]storage.ScanOptions{
		"--columns": {Columns: []string{"w"}}, "--where": {Where: "id +"}, "--limit": {Limit: new(int64(-1))},
	} {
		_, err := d.Scan(t.Context(), options)
		must.Fail(t, err, errs.Usage, want)
	}
}

func TestDeclaredTypesAreRestoredWhileTheyFit(t *testing.T) {
	store := blobtest.NewMemory()
	columns := must.Get(schema.FromArrow(arrowtest.Schema(t, "n int16"), []arrow.DataType{arrow.PrimitiveTypes.Uint8}))
	draft := must.Get(formats.Delta.Draft(t.Context(), store, tt.Pool(t, 0), columns, table.Settings{}))
	tt.Append(t, tt.Append(t, draft, arrowtest.Batch(t, "n int16", "[200]")), arrowtest.Batch(t, "n int16", "[300]"))
	d := datasettest.On(t, store)
	arrowtest.Equal(t, d.Rows(storage.At{}), []string{"[200]", "[300]"})
	for _, rows := range []*storage.Rows{
		must.Get(d.Scan(t.Context(), storage.ScanOptions{DeclaredTypes: true})),
		must.Get(d.Changes(t.Context(), storage.ChangesOptions{DeclaredTypes: true})),
	} {
		if !rows.Next() || rows.RecordBatch().Column(0).GetOneForMarshal(0) != float64(200) ||
			rows.Schema().Field(0).Type.ID() != arrow.UINT8 || rows.Next() {
			t.Fatalf("got %v in the columns %v", rows.RecordBatch(), rows.Schema())
		}
		must.Fail(t, rows.Err(), errs.Data, `"n"`, "300", "--stored-types")
		rows.Release()
	}
}

func TestNullEmbeddingsAreRestoredInSmallBatches(t *testing.T) {
	const count, width, columns = 2000, 3000, "e array<float>"
	store := blobtest.NewMemory()
	declared := must.Get(schema.FromArrow(arrowtest.Schema(t, columns), []arrow.DataType{
		arrow.FixedSizeListOf(width, arrow.PrimitiveTypes.Float32),
	}))
	tt.Append(t, must.Get(formats.Delta.Draft(t.Context(), store, tt.Pool(t, 0), declared, table.Settings{})),
		arrowtest.Batch(t, columns, slices.Repeat([]string{"[null]"}, count)...))
	rows, total := must.Get(datasettest.On(t, store).Scan(t.Context(), storage.ScanOptions{DeclaredTypes: true})), 0
	defer rows.Release()
	for rows.Next() {
		n := int(rows.RecordBatch().NumRows())
		total += n
		if n*width*4 > 4<<20 {
			t.Fatalf("a batch has %d rows", n)
		}
	}
	must.Succeed(rows.Err())
	if total != count {
		t.Fatalf("got %d rows", total)
	}
}
