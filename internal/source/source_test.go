package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

func recordsOf(batches ...arrow.RecordBatch) plan.Source {
	return plan.Source{Reader: must.Get(array.NewRecordReader(batches[0].Schema(), batches))}
}

// declaredBatch builds one column of any Arrow type beside an id.
func declaredBatch(dataType arrow.DataType, rows string) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int8},
		{Name: "v", Type: dataType, Nullable: true}}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	return must.Get(batch, err)
}

func TestContentDecidesTheFormat(t *testing.T) {
	const columns = "id int64, tags array<string>"
	want := []string{`[1,["a",null]]`, `[2,[]]`, `[3,null]`}
	rows := arrowtest.Batch(t, columns, want...)
	for name, content := range map[string]string{
		"Parquet":      parquetOf(t, 2, rows),
		"Arrow file":   arrowFileOf(t, rows),
		"Arrow stream": arrowStreamOf(t, rows.NewSlice(0, 1), rows.NewSlice(1, 1), rows.NewSlice(1, 3)),
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, saved(t, "s.csv", content, plan.Source{}), Binding{}, columns, want...)
			expect(t, piped(content), Binding{}, columns, want...)
			expect(t, piped(gzipped(t, content)), Binding{}, columns, want...)
			expectError(t, saved(t, "cut", content[:len(content)-20], plan.Source{}), Binding{}, errs.Data, "cut")
			expectError(t, piped(content[:len(content)/2]), Binding{}, errs.Data, "standard input")
		})
	}
	expect(t, recordsOf(rows), Binding{}, columns, want...)
	expect(t, saved(t, "s.jsonl", "{\"a\"\n1\n", plan.Source{Format: "tsv"}), Binding{}, `{"a" int64`, `[1]`)
}

func TestBadSources(t *testing.T) {
	dir := writeFiles(t, "zero.parquet", "", "note.parquet", "hello there\n", "noise.csv",
		"\x89PNG\r\n\x1a\n\x00\x00\x01\x02",
		"book.xlsx", "PK\x03\x04\x14\x00", "page.csv", "<!DOCTYPE html>\n<p>Not found, sorry</p>", "only/_SUCCESS", "",
		"a.csv", "id\n1\n")
	for _, c := range []struct {
		name string
		kind errs.Kind
		says string
	}{
		{"missing.csv", errs.IO, "cannot read source"},
		{"*.json", errs.IO, "no file matches"},
		{"only", errs.IO, "has no files"},
		{"[", errs.Usage, "glob"},
		{"zero.parquet", errs.Data, "0 bytes"},
		{"note.parquet", errs.Data, "is not Parquet"},
		{"noise.csv", errs.Data, "is not Parquet"},
		{"page.csv", errs.Data, "is not Parquet"},
		{"book.xlsx", errs.Data, "Excel"},
	} {
		expectError(t, paths(filepath.Join(dir, c.name)), Binding{}, c.kind, c.name, c.says)
	}
	expectError(t, piped(""), Binding{}, errs.Data, "standard input is empty")
	expectError(t, paths("-", "-"), Binding{}, errs.Usage, "only once")
	for flag, flags := range map[string]plan.Source{
		"--source-format": {Format: "cvs"},
		"--delimiter":     {Delimiter: "::"},
		"--encoding":      {Encoding: "klingon"},
		"--skip-rows":     {SkipRows: new(-1)},
		"--decimal-mark":  {DecimalMark: ";"},
		"--date-order":    {DateOrder: "ymd"},
		"--time-zone":     {TimeZone: "Mars/Olympus"},
		"--column-type":   {ColumnTypes: map[string]string{"idd": "int"}},
	} {
		expectError(t, saved(t, "s.csv", "id\n1\n", flags), Binding{}, errs.Usage, flag)
	}
}

func TestDirectoriesAndGlobs(t *testing.T) {
	dir := writeFiles(t,
		"n=10/k=x%20y%2Fz/b.csv", "id\n2\n",
		"n=10/k=x%20y%2Fz/a.csv", "id\n1\n",
		"n=9/k=__HIVE_DEFAULT_PARTITION__/c.parquet", parquetOf(t, 1, arrowtest.Batch(t, "id int8", `[3]`)),
		"n=9/k=x/.c.csv.crc", "junk", "_temporary/d.csv", "id\n4\n", "_SUCCESS", "")
	all := []string{`[1,10,"x y/z"]`, `[2,10,"x y/z"]`, `[3,9,null]`}
	expect(t, paths(dir), Binding{}, "id int64, n int64, k string", all...)
	expect(t, paths(dir+"/*"), Binding{}, "", all...)
	expect(t, paths(dir+"/**/*.csv"), bindingTo(t, "n string"), "id int64, n string, k string", `[1,"10","x y/z"]`,
		`[2,"10","x y/z"]`)
	expect(t, paths(dir+"/n=10/*/[!a].cs?"), Binding{}, "id int64, k string", `[2,"x y/z"]`)
	expect(t, paths(dir+"/_temporary/d.csv", dir+"/_*/*.csv"), Binding{}, "id int64", `[4]`, `[4]`)

	odd := writeFiles(t, "a[1].csv", "id\n1\n", "a1.csv", "id\n2\n")
	expect(t, paths(odd+"/a[1].csv"), Binding{}, "", `[1]`)
	if os.Symlink(odd, filepath.Join(odd, "loop")) == nil {
		expect(t, paths(odd), Binding{}, "", `[2]`, `[1]`)
	}
}

func TestFilesWithDifferentColumns(t *testing.T) {
	parquet := func(columns string, rows ...string) string {
		return parquetOf(t, 10, arrowtest.Batch(t, columns, rows...))
	}
	dir := writeFiles(t, "a", parquet("id int8, v float32", `[1,0.5]`), "b",
		parquet("V float64, id int32", `[0.1,70000]`),
		"c", "id,w\n3,x\n", "d", parquet("id date, v float32", `["2024-01-01",1]`))
	a, b, c, d := filepath.Join(dir, "a"), filepath.Join(dir, "b"), filepath.Join(dir, "c"), filepath.Join(dir, "d")
	expect(t, paths(a, b), Binding{}, "id int32, v float64", `[1,0.5]`, `[70000,0.1]`)
	expectError(t, paths(a, c), Binding{}, errs.Data, "--union-columns", a, c)
	expect(t, plan.Source{Paths: []string{c, a}, UnionColumns: true}, Binding{}, "id int64, w string, v float32",
		`[3,"x",null]`, `[1,null,0.5]`)
	expectError(t, paths(a, d), Binding{}, errs.Data, `"id" is int8`, d)
	expectError(t, paths(a, b), bindingTo(t, "id int16"), errs.Data, b+` row 1: column "id": value "70000"`)
}

func TestBind(t *testing.T) {
	rows := arrowtest.Batch(t, "a int8, B int8, p struct<y:int8,new:string,X:int8>", `[1,2,{"y":20,"new":"n","X":10}]`)
	table := bindingTo(t, "a string, b int64, p struct<x:int64,kept:int8,y:int64>")
	expect(t, recordsOf(rows), table, "a string, b int64, p struct<x:int64,y:int64,new:string>",
		`["1",2,{"x":10,"y":20,"new":"n"}]`)

	table.Rename, table.Loose = []plan.Rename{{Old: "a", New: "b"}, {Old: "b", New: "a"}}, []string{"p", "a"}
	expect(t, recordsOf(rows), table, "b int64, a int8, p struct<y:int8,new:string,X:int8>",
		`[1,2,{"y":20,"new":"n","X":10}]`)
	expectError(t, recordsOf(rows), Binding{Rename: []plan.Rename{{Old: "a", New: "p"}}}, errs.Usage, "two columns")
	expectError(t, recordsOf(rows), Binding{Rename: []plan.Rename{{Old: "pp", New: "q"}}}, errs.Usage,
		`did you mean "p"`)
	expectError(t, recordsOf(rows), bindingTo(t, "p int8"), errs.Data, `column "p"`)
}

func TestDeclaredTypes(t *testing.T) {
	pool := newPool(t, memlimit.MinMemPoolSize)
	unsigned := declaredBatch(arrow.PrimitiveTypes.Uint8, `[{"id":1,"v":200}]`)
	nanos := declaredBatch(arrow.FixedWidthTypes.Timestamp_ns, `[{"id":1,"v":1000},{"id":2,"v":1001}]`)
	for _, encode := range []func(arrow.RecordBatch) string{
		func(rows arrow.RecordBatch) string { return parquetOf(t, 1, rows) },
		func(rows arrow.RecordBatch) string { return arrowFileOf(t, rows) },
	} {
		expect(t, piped(encode(unsigned)), Binding{}, "id int8, v int16", `[1,200]`)
		expectError(t, piped(encode(unsigned)), bindingTo(t, "v int8"), errs.Data, "200")
		if declared := bound(t, pool, piped(encode(unsigned)), Binding{}).Declared(1); declared.ID() != arrow.UINT8 {
			t.Errorf("the declared type is %s", declared)
		}
		expectError(t, piped(encode(nanos)), Binding{}, errs.Data, `row 2: column "v"`, "--truncate-timestamps")
		// A column that cannot be stored matters only if it is read.
		must.Succeed(eachBatch(t.Context(), bound(t, pool, piped(encode(nanos)), Binding{}), []int{0},
			func(arrow.RecordBatch) {}))
	}
}

func TestDictionariesAreUnwrappedInSmallBatches(t *testing.T) {
	wide := arrowtest.Array(t, "string", `["`+strings.Repeat("x", 100<<10)+`"]`)
	indices := arrowtest.Array(t, "int8", "["+strings.Repeat("0,", 99)+"null]")
	column := array.NewDictionaryArray(&arrow.DictionaryType{IndexType: indices.DataType(), ValueType: wide.DataType()},
		indices, wide)
	record := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "v", Type: column.DataType()}}, nil),
		[]arrow.Array{column}, 100)
	var total, most int64
	rows := bound(t, newPool(t, memlimit.MinMemPoolSize), recordsOf(record), Binding{})
	must.Succeed(eachBatch(t.Context(), rows, []int{0},
		func(b arrow.RecordBatch) { total, most = total+b.NumRows(), max(most, b.NumRows()) }))
	if total != 100 || most > 3 {
		t.Errorf("got %d rows, up to %d at a time", total, most)
	}
}

func TestSpoolKeepsToItsShare(t *testing.T) {
	rows := arrowtest.RandomBatch(rand.New(rand.NewPCG(1, 1)), arrowtest.Schema(t, "a int64, b float64, s string"),
		100_000, 0.1)
	want := arrowtest.Rows(rows)
	for _, spec := range []plan.Source{recordsOf(rows), piped(parquetOf(t, 30_000, rows)),
		piped(arrowFileOf(t, rows))} {
		pool := newPool(t, 4<<20)
		var got []string
		must.Succeed(eachBatch(t.Context(), bound(t, pool, spec, Binding{}), []int{0, 1, 2},
			func(b arrow.RecordBatch) { got = append(got, arrowtest.Rows(b)...) }))
		arrowtest.Equal(t, got, want)
		if pool.Peak() == 0 || pool.Peak() > pool.Size()/8 || pool.Spilled() == 0 {
			t.Errorf("the spool held %d bytes and spilled %d", pool.Peak(), pool.Spilled())
		}
	}
	pool := must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, MaxTempDirSize: 1000}))
	if _, err := Open(t.Context(), pool, stores.Opener{}, recordsOf(rows)); err == nil ||
		errs.KindOf(err) != errs.Limit || pool.Used() != 0 {
		t.Errorf("past the temp limit: %v, with %d bytes held", err, pool.Used())
	}
}

func TestManyFilesKeepFewOpen(t *testing.T) {
	content := parquetOf(t, 10, arrowtest.Batch(t, "id int8", `[1]`))
	var files []string
	for i := range 10 * maxIdleHandles {
		files = append(files, fmt.Sprintf("%d.parquet", i), content)
	}
	rows, read := bound(t, newPool(t, memlimit.MinMemPoolSize), paths(writeFiles(t, files...)), Binding{}), 0
	must.Succeed(eachBatch(t.Context(), rows, []int{0}, func(arrow.RecordBatch) { read++ }))
	if s := rows.source; read != 10*maxIdleHandles || len(s.handles.open) > maxIdleHandles || len(s.layouts) != 1 {
		t.Errorf("read %d files, with %d open and %d layouts", read, len(s.handles.open), len(s.layouts))
	}
}

func TestChangedFile(t *testing.T) {
	for _, change := range []func(string) error{
		func(path string) error { return os.WriteFile(path, []byte("id\n22\n"), 0o644) },
		func(path string) error { return os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)) },
		os.Remove,
	} {
		spec := saved(t, "s.csv", "id\n1\n", plan.Source{})
		s := bound(t, newPool(t, memlimit.MinMemPoolSize), spec, Binding{}).source
		must.Succeed(errors.Join(s.CheckUnchanged(t.Context()), change(spec.Paths[0])))
		if err := s.CheckUnchanged(t.Context()); err == nil || errs.KindOf(err) != errs.Data {
			t.Errorf("got %v", err)
		}
	}
}

func TestSilentPipeIsInterrupted(t *testing.T) {
	out, in := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(in, "id\n1\n")
		cancel()
	}()
	_, err := Open(ctx, newPool(t, memlimit.MinMemPoolSize), stores.Opener{},
		plan.Source{Paths: []string{"-"}, Stdin: out})
	if err == nil || errs.KindOf(err) != errs.Interrupted {
		t.Errorf("got %v", err)
	}
	must.Succeed(in.Close())
}

func TestGroup(t *testing.T) {
	content := parquetOf(t, 2, arrowtest.Batch(t, "id int8, s string", `[1,"a"]`, `[2,"b"]`, `[3,"c"]`))
	dir := writeFiles(t, "k=1/a.parquet", content, "k=2/b.csv", "id,s\n4,d\n")
	rows := bound(t, newPool(t, memlimit.MinMemPoolSize), paths(dir), bindingTo(t, "id int64"))
	group := must.Get(rows.Group(t.Context(), 1))
	defer group.Close()
	if got := fmt.Sprint(rows.Parts(), group.Group, group.Columns); got != "[2 1 1] 1 [-1 1 -1]" {
		t.Errorf("got %s", got)
	}
	if place := rows.Locate(1, 0).String(); !strings.HasSuffix(place, "a.parquet row 3") ||
		must.Get(rows.Group(t.Context(), 2)) != nil {
		t.Errorf("got %s, or a row group of a CSV file", place)
	}
}
