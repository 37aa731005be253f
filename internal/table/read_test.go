package table_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
)

func create(t testing.TB, columns string, settings table.Settings) *table.Table {
	return tt.Create(t, blobtest.NewMemory(), tt.Pool(t, 0), columns, settings)
}

// adopt adds a file whose columns may differ from the table's. The log gets no statistics of it.
func adopt(t *testing.T, before *table.Table, columns *arrow.Schema, rows arrow.RecordBatch) *table.Table {
	summary := tt.WriteParquet(t, before.Store, "old.parquet", columns, rows)
	summary.Columns = nil
	return tt.Adopt(t, before, "old.parquet", summary)
}

func openFirst(t *testing.T, of *table.Table) *table.DataFile {
	file := must.Get(of.OpenFile(t.Context(), of.Files()[0]))
	t.Cleanup(file.Close)
	return file
}

// rewriteAll replaces the first file without changing a row.
func rewriteAll(t *testing.T, before *table.Table) *table.Table {
	file := openFirst(t, before)
	return tt.Commit(t, before, func(x *table.Txn) {
		rewriter := must.Get(x.Rewrite(file))
		must.Succeed(rewriter.Splice(0, file.Rows(), nil, func(int) (table.Patch, error) { return table.Patch{}, nil }))
		must.Get(rewriter.Close())
	})
}

func TestOldFilesTakeTheShapeOfTheTable(t *testing.T) {
	for _, c := range []struct {
		name, table, file, row, want string
		path                         []string
		bounds                       value.Bounds
	}{
		{
			"other order and case", "id int64, Name string", "name string, ID int64", `["a",1]`, `[1,"a"]`,
			[]string{"id"}, value.Exactly(int64(1)),
		},
		{"missing column", "id int64, v string", "id int64", `[1]`, `[1,null]`, []string{"v"}, value.Exactly(nil)},
		{"extra column", "id int64", "x string, id int64", `["a",1]`, `[1]`, []string{"id"}, value.Exactly(int64(1))},
		{
			"missing field", "s struct<a:int32,b:int32>", "s struct<B:int32>", `[{"B":2}]`, `[{"a":null,"b":2}]`,
			[]string{"s", "a"}, value.Exactly(nil),
		},
		{
			"swapped fields", "s struct<a:int32,b:int32>", "s struct<b:int32,a:int32>", `[{"b":2,"a":1}]`,
			`[{"a":1,"b":2}]`, []string{"s", "b"}, value.Exactly(int64(2)),
		},
		{
			"field in a list", "l array<struct<a:int64,b:string>>", "l array<struct<a:int8>>", `[[{"a":1},null]]`,
			`[[{"a":1,"b":null},null]]`, nil, value.Bounds{},
		},
		{"wider map", "m map<int64,double>", "m map<int16,float>", `[{"1":0.5}]`, `[{"1":0.5}]`, nil, value.Bounds{}},
		{"wider integer", "n int64", "n int8", `[-5]`, `[-5]`, []string{"n"}, value.Exactly(int64(-5))},
		{"integer to double", "n double", "n int32", `[7]`, `[7.0]`, []string{"n"}, value.Exactly(7.0)},
		{
			"integer to decimal", "n decimal(12,2)", "n int32", `[7]`, `[7.00]`, []string{"n"},
			value.Exactly(decimal128.FromI64(700)),
		},
		{
			"wider decimal", "n decimal(20,3)", "n decimal(5,1)", `[2.5]`, `[2.500]`, []string{"n"},
			value.Exactly(decimal128.FromI64(2500)),
		},
		{
			"float to double", "n double", "n float", `[0.1]`, `[0.10000000149011612]`, []string{"n"},
			value.Exactly(float64(float32(0.1))),
		},
		{
			"date to timestamp", "d timestamp_ntz", "d date", `["1970-01-02"]`, `["1970-01-02T00:00:00"]`,
			[]string{"d"}, value.Exactly(int64(86400e6)),
		},
		{
			"time without its zone", "d timestamp", "d timestamp_ntz", `["1970-01-01T00:00:01"]`,
			`["1970-01-01T00:00:01Z"]`, []string{"d"}, value.Exactly(int64(1e6)),
		},
		{"text in another order", "n int64", "n string", `["10"]`, `[10]`, []string{"n"}, value.Bounds{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			rows := arrowtest.Batch(t, c.file, c.row)
			old := adopt(t, create(t, c.table, table.Settings{}), rows.Schema(), rows)
			want := arrowtest.Rows(arrowtest.Batch(t, c.table, c.want))
			arrowtest.Equal(t, tt.Rows(t, old), want)
			arrowtest.Equal(t, tt.Rows(t, rewriteAll(t, old)), want)
			if c.path == nil {
				return
			}
			file := openFirst(t, old)
			found := []value.Bounds{file.GroupBounds(0)(c.path)}
			for _, page := range must.Get(file.FieldPages(0, c.path)) {
				found = append(found, page.Bounds)
			}
			for _, got := range found {
				got.NoNaN = c.bounds.NoNaN
				if !reflect.DeepEqual(got, c.bounds) {
					t.Errorf("bounds are %+v, want %+v", got, c.bounds)
				}
			}
		})
	}
}

func TestAdoptedTypesThatDeltaLacks(t *testing.T) {
	columns := arrow.NewSchema([]arrow.Field{
		{Name: "small", Type: arrow.PrimitiveTypes.Uint8, Nullable: true},
		{Name: "big", Type: arrow.PrimitiveTypes.Uint64},
		{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ns, Nullable: true},
	}, nil)
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader(
		`[{"small":200,"big":"18446744073709551615","at":"2024-01-01T00:00:00.000001Z"}]`))
	must.Succeed(err)
	for _, int96 := range []bool{false, true} {
		var data bytes.Buffer
		properties := pqarrow.NewArrowWriterProperties(pqarrow.WithDeprecatedInt96Timestamps(int96))
		must.Succeed(pqarrow.WriteTable(array.NewTableFromRecords(columns, []arrow.RecordBatch{rows}), &data, 10,
			arrowparquet.NewWriterProperties(), properties))
		empty := create(t, "small int16, big decimal(20,0), at timestamp_ntz", table.Settings{})
		must.Succeed(empty.Store.Put(t.Context(), "old.parquet", bytes.NewReader(data.Bytes())))
		old := tt.Adopt(t, empty, "old.parquet", parquet.Summary{Rows: 1, Bytes: int64(data.Len())})
		want := []string{`[200,18446744073709551615,"2024-01-01T00:00:00.000001"]`}
		arrowtest.Equal(t, tt.Rows(t, old), want)
		arrowtest.Equal(t, tt.Rows(t, rewriteAll(t, old)), want)
		if got := openFirst(t, old).GroupBounds(0)([]string{"small"}); got.Max != int64(200) {
			t.Errorf("the bounds of an unsigned column are %+v", got)
		}
	}
}

func mapped(name, physical string, id int, dataType string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"nullable":true,`+
		`"metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":%q}}`,
		name, dataType, id, physical)
}

func withID(name string, id int, dataType arrow.DataType) arrow.Field {
	return arrow.Field{
		Name: name, Type: dataType, Nullable: true, Metadata: arrow.NewMetadata([]string{parquet.FieldIDKey},
			[]string{fmt.Sprint(id)}),
	}
}

// The file has a dropped field under the logical name of a newer one, and its two live fields have swapped names.
func TestColumnMappingAtAnyDepth(t *testing.T) {
	element := `{"type":"struct","fields":[` + mapped("a", "b", 3, `"long"`) + "," + mapped("b", "a",
		4, `"long"`) + "," + mapped("c", "col-c", 6, `"long"`) + `]}`
	fields := mapped("id", "col-id", 1, `"long"`) + "," + mapped("list", "col-list",
		2, `{"type":"array","containsNull":true,"elementType":`+element+`}`)
	long := arrow.PrimitiveTypes.Int64
	for mode, prefix := range map[string]string{"name": "", "id": "other-"} {
		t.Run(mode, func(t *testing.T) {
			empty := tt.Define(t, blobtest.NewMemory(), fields,
				map[string]string{"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "6"})
			inFile := arrow.NewSchema([]arrow.Field{
				withID(prefix+"col-list",
					2, arrow.ListOf(arrow.StructOf(withID(prefix+"a", 4, long), withID(prefix+"b", 3, long),
						withID("c", 5, long)))),
				withID(prefix+"col-id", 1, long),
			}, nil)
			old := adopt(t, empty, inFile,
				arrowtest.Batch(t, "l array<struct<x:int64,y:int64,z:int64>>, i int64", `[[{"x":4,"y":3,"z":5}],1]`))
			want := []string{`[1,[{"a":3,"b":4,"c":null}]]`}
			arrowtest.Equal(t, tt.Rows(t, old), want)
			if got := openFirst(t, old).GroupBounds(0)([]string{"id"}); got.Min != int64(1) {
				t.Errorf("bounds are %+v", got)
			}
			const wider = "id int64, list array<struct<a:int64,b:int64,c:int64>>, extra string"
			draft := must.Get(rewriteAll(t, old).Extended(arrowtest.Schema(t, wider), nil))
			after := tt.Append(t, draft, arrowtest.Batch(t, wider, `[2,[{"a":1,"b":2,"c":3}],"x"]`))
			arrowtest.Equal(t, tt.Rows(t, after),
				[]string{`[1,[{"a":3,"b":4,"c":null}],null]`, `[2,[{"a":1,"b":2,"c":3}],"x"]`})
			if id := after.Properties["delta.columnMapping.maxColumnId"]; id != "7" {
				t.Errorf("the highest column id is %s", id)
			}
			if got := after.Bounds(after.Files()[1])([]string{"id"}); got.Max != int64(2) {
				t.Errorf("logged bounds are %+v", got)
			}
		})
	}
}

func TestMappingByIDRefusesFileWithoutIDs(t *testing.T) {
	empty := tt.Define(t, blobtest.NewMemory(), mapped("id", "id", 1, `"long"`),
		map[string]string{"delta.columnMapping.mode": "id"})
	rows := arrowtest.Batch(t, "id int64", `[1]`)
	old := adopt(t, empty, rows.Schema(), rows)
	_, err := old.OpenFile(t.Context(), old.Files()[0])
	must.Fail(t, err, errs.Data, "old.parquet", "field ids")
}

func TestVoidColumnIsNullAndNeverWritten(t *testing.T) {
	empty := tt.Define(t, blobtest.NewMemory(),
		field("nothing", `"void"`, true, "")+","+field("id", `"long"`, true, ""), nil)
	must.Succeed(empty.CheckWritable())
	after := tt.Commit(t, empty, func(x *table.Txn) {
		appender := x.NewAppender()
		must.Succeed(appender.Append([]arrow.Array{array.NewNull(1), arrowtest.Array(t, "int64", "[1]")}))
		must.Succeed(appender.Close())
	})
	arrowtest.Equal(t, tt.Rows(t, after), []string{`[null,1]`})
	nested := tt.Define(t, blobtest.NewMemory(),
		field("l", `{"type":"array","elementType":"void","containsNull":true}`, true, ""), nil)
	must.Fail(t, nested.CheckWritable(), errs.Unsupported, `"l"`, "void")
}

func TestFileThatContradictsTheLogIsDamage(t *testing.T) {
	rows := arrowtest.Batch(t, "id int64", `[1]`, `[2]`)
	for want, spoil := range map[string]func(store blob.Store, summary *parquet.Summary){
		"bytes, but the log says":    func(_ blob.Store, summary *parquet.Summary) { summary.Bytes-- },
		"2 rows, but the log says 3": func(_ blob.Store, summary *parquet.Summary) { summary.Rows++ },
		"does not exist": func(store blob.Store, _ *parquet.Summary) {
			must.Succeed(store.Delete(t.Context(), "f.parquet"))
		},
	} {
		empty := create(t, "id int64", table.Settings{})
		summary := tt.WriteParquet(t, empty.Store, "f.parquet", rows.Schema(), rows)
		spoil(empty.Store, &summary)
		after := tt.Adopt(t, empty, "f.parquet", summary)
		_, err := after.OpenFile(t.Context(), after.Files()[0])
		must.Fail(t, err, errs.Data, "f.parquet", want)
	}
}

func TestColumnOfAnotherKindIsRefusedByName(t *testing.T) {
	rows := arrowtest.Batch(t, "id int64, v array<int32>", `[1,[2]]`)
	file := openFirst(t, adopt(t, create(t, "id int64, v int64", table.Settings{}), rows.Schema(), rows))
	must.Get(file.Cursor([]int{0}, false)).Close()
	_, err := file.Cursor([]int{1}, false)
	must.Fail(t, err, errs.Data, "old.parquet", `"v"`)
}
