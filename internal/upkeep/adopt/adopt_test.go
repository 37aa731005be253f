package adopt_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/storage"
)

// encode writes Parquet with arrow-go, as another program would.
func encode(t *testing.T, rows arrow.RecordBatch) []byte {
	var file bytes.Buffer
	if err := pqarrow.WriteTable(array.NewTableFromRecords(rows.Schema(), []arrow.RecordBatch{rows}), &file, 1000, nil,
		pqarrow.DefaultWriterProps()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func parquet(t *testing.T, columns string, rows ...string) []byte {
	return encode(t, arrowtest.Batch(t, columns, rows...))
}

func nanoseconds(t *testing.T, n int64) []byte {
	columns := arrow.NewSchema([]arrow.Field{{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ns}}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, columns)
	builder.Field(0).(*array.TimestampBuilder).Append(arrow.Timestamp(n))
	return encode(t, builder.NewRecordBatch())
}

func directory(t *testing.T, files map[string][]byte) (*datasettest.Dataset, *blobtest.Memory) {
	store := blobtest.NewMemory()
	for name, content := range files {
		if err := store.Put(t.Context(), name, bytes.NewReader(content)); err != nil {
			t.Fatal(err)
		}
	}
	return datasettest.On(t, store), store
}

func TestHiveDirectoryWithDifferingFiles(t *testing.T) {
	d, store := directory(t, map[string][]byte{
		"n=1/code=007/day=2024-01-31/a.parquet": parquet(t, "id int32, s struct<a:int64>",
			`[1,{"a":1}]`),
		"n=2/code=x%2Fy z/day=__HIVE_DEFAULT_PARTITION__/more/000000_0": parquet(t,
			"extra string, ID int64, s struct<b:string>", `["e",20,{"b":"b"}]`),
		"n=2/code=x%2Fy z/day=__HIVE_DEFAULT_PARTITION__/.hidden.parquet": nil,
		"_temporary/0/b.parquet": nil,
		"README.txt":             []byte("hello"),
	})
	before := store.Names()
	result := must.Get(d.Init(t.Context(), storage.InitOptions{Key: []string{"id"}}))
	var types []string
	for _, column := range result.Schema {
		types = append(types, column.Name+" "+column.Type)
	}
	want := "id int64, s struct<a:int64,b:string>, extra string, n int64, code string, day date"
	if !arrowtest.Schema(t, strings.Join(types, ",")).Equal(arrowtest.Schema(t, want)) || result.Rows != 2 ||
		result.Protocol.MinReaderVersion != 1 {
		t.Errorf("%+v", result)
	}
	arrowtest.EqualUnordered(t, store.Names(), append(before, "_delta_log/00000000000000000000.json"))
	for _, says := range []string{
		"README.txt", "not in the table", "old rows", `"id" in another type`, "a space or a colon",
	} {
		if !strings.Contains(d.Warnings(), says) {
			t.Errorf("no warning with %q in %s", says, d.Warnings())
		}
	}
	request := d.Request("id int64, extra string", `[20,"new"]`)
	request.On = nil
	if merged := must.Get(exec.Merge(t.Context(), d.Dataset, request)); merged.FilesScanned != 1 {
		t.Errorf("the statistics of the footers pruned nothing: %+v", merged)
	}
	d.Check(`[1,{"a":1,"b":null},null,1,"007","2024-01-31"]`, `[20,{"a":null,"b":"b"},"new",2,"x/y z",null]`)
	_, err := d.Init(t.Context(), storage.InitOptions{})
	must.Fail(t, err, errs.Usage, "already a dataset")
}

func TestPartitionColumnAlsoInTheFiles(t *testing.T) {
	files, want := map[string][]byte{}, []string(nil)
	for i := range 70 {
		want = append(want, fmt.Sprintf(`["%d",%d]`, i, i))
		files[fmt.Sprintf("p=%d/a.parquet", i)] = parquet(t, "p string, id int64", want[i])
	}
	d, _ := directory(t, files)
	must.Get(d.Init(t.Context(), storage.InitOptions{}))
	d.Check(want...)
}

func TestExactNanosecondsAreAdopted(t *testing.T) {
	d, _ := directory(t, map[string][]byte{"a.parquet": nanoseconds(t, 5000)})
	must.Get(d.Init(t.Context(), storage.InitOptions{}))
	d.Check(arrowtest.Rows(arrowtest.Batch(t, "at timestamp", `["1970-01-01T00:00:00.000005Z"]`))...)
}

func TestOtherLetterCaseIsWarnedOf(t *testing.T) {
	d, _ := directory(t, map[string][]byte{
		"a.parquet": parquet(t, "id int64, same int64, l array<struct<x:int64>>", `[1,1,[{"x":1}]]`),
		"b.parquet": parquet(t, "ID int64, same int64, l array<struct<X:int64>>", `[2,2,[{"X":2}]]`),
	})
	must.Get(d.Init(t.Context(), storage.InitOptions{}))
	d.Check(`[1,1,[{"x":1}]]`, `[2,2,[{"x":2}]]`)
	if !strings.Contains(d.Warnings(), `"id", "l" in another letter case`) {
		t.Errorf("the warnings are %q", d.Warnings())
	}
}

func TestFileThatCannotFitIsNamed(t *testing.T) {
	good := parquet(t, "id int64", `[1]`)
	for name, content := range map[string][]byte{
		"p=1/type.parquet":     parquet(t, "id array<int64>", `[[1]]`),
		"p=1/cut.parquet":      good[:len(good)-9],
		"p=1/empty.parquet":    nil,
		"p=1/nanos.parquet":    nanoseconds(t, 5001),
		"p=1/twice.parquet":    parquet(t, "id int64, ID int64", `[1,2]`),
		"p=1/folder.parquet":   parquet(t, "id int64, p int64", `[1,1]`, `[2,2]`),
		"p=1/q=2/deep.parquet": good,
		"top.parquet":          good,
	} {
		d, store := directory(t, map[string][]byte{"p=1/a.parquet": good, name: content})
		_, err := d.Init(t.Context(), storage.InitOptions{})
		must.Fail(t, err, errs.Data, name)
		if !slices.Contains(store.Names(), name) || len(store.Names()) != 2 {
			t.Errorf("left %q", store.Names())
		}
	}
	d, _ := directory(t, nil)
	_, err := d.Init(t.Context(), storage.InitOptions{})
	must.Fail(t, err, errs.Usage, "no Parquet files")
}

func TestTableOfAnotherFormatIsRefused(t *testing.T) {
	for mark, format := range map[string]string{
		".hoodie/hoodie.properties": "Hudi", "metadata/v1.metadata.json": "Iceberg",
	} {
		d, _ := directory(t, map[string][]byte{"data/a.parquet": parquet(t, "id int64", `[1]`), mark: nil})
		_, err := d.Init(t.Context(), storage.InitOptions{})
		must.Fail(t, err, errs.Usage, format)
	}
}
