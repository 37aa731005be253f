package exec_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/render"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// editMetadata changes the latest metadata in place.
func (d icebergDataset) editMetadata(edit func(metadata map[string]json.RawMessage)) {
	hint := must.Get(os.ReadFile(filepath.Join(d.folder, "metadata", "version-hint.text")))
	path := filepath.Join(d.folder, "metadata", fmt.Sprintf("v%s.metadata.json", strings.TrimSpace(string(hint))))
	var metadata map[string]json.RawMessage
	must.Succeed(json.Unmarshal(must.Get(os.ReadFile(path)), &metadata))
	edit(metadata)
	must.Succeed(os.WriteFile(path, must.Get(json.Marshal(metadata)), 0o600))
}

// redefine gives the table the fields and the name mapping that another writer might have.
func (d icebergDataset) redefine(fields, nameMapping string) {
	d.editMetadata(func(metadata map[string]json.RawMessage) {
		var properties map[string]string
		must.Succeed(json.Unmarshal(metadata["properties"], &properties))
		if nameMapping != "" {
			properties["schema.name-mapping.default"] = nameMapping
		}
		metadata["properties"], metadata["last-column-id"] = must.Get(json.Marshal(properties)), []byte("99")
		metadata["schemas"] = fmt.Appendf(nil, `[{"type":"struct","schema-id":%s,"fields":[%s]}]`,
			metadata["current-schema-id"], fields)
	})
}

// addPlainFile commits a file without field ids.
func (d icebergDataset) addPlainFile(partition map[string]*string, rows arrow.RecordBatch) {
	const name = "data/plain.parquet"
	opened := must.Get(formats.Open(d.t.Context(), table.PlaceOf(d.Dataset).Store, tabletest.Pool(d.t, 0), table.At{}))
	defer opened.Close()
	summary := tabletest.WriteParquet(d.t, opened.Store, name, rows.Schema(), rows)
	summary.Columns = nil
	tabletest.Commit(d.t, opened, func(x *table.Txn) { x.Add(opened.NewFile(name, partition, summary)) })
}

func TestDefaultsAtEveryDepth(t *testing.T) {
	d := newIcebergDataset(t)
	d.create(storage.Settings{TableFormat: storage.IcebergV3}, nil,
		`{"id":1,"s":{"a":1},"l":[{"a":1}]}`, `{"id":2,"s":null,"l":[]}`)
	d.redefine(`{"id":1,"name":"id","required":false,"type":"long"},
		{"id":2,"name":"s","required":false,"type":{"type":"struct","fields":[
			{"id":4,"name":"a","required":false,"type":"long"},
			{"id":20,"name":"b","required":false,"type":"string","initial-default":"old","write-default":"new"}]}},
		{"id":3,"name":"l","required":false,"type":{"type":"list","element-id":5,"element-required":false,"element":
			{"type":"struct","fields":[{"id":6,"name":"a","required":false,"type":"long"},
			{"id":21,"name":"b","required":true,"type":"int","initial-default":5,"write-default":6}]}}},
		{"id":22,"name":"t","required":true,"type":"time","initial-default":"01:00:00","write-default":"02:00:00"},
		{"id":23,"name":"later","required":false,"type":"unknown"}`, "")
	first, second := `[1,{"a":1,"b":"old"},[{"a":1,"b":5}],"01:00:00",null]`, `[2,null,[],"01:00:00",null]`
	d.check(first, second)
	arrowtest.Equal(t, d.rows("s.b = 'old' and t = '1:00'", "id"), []string{"[1]"})

	d.merge(d.request(`{"id":3,"s":{"a":3},"l":[{"a":3}]}`, `{"id":2,"s":null,"l":[{"a":2}]}`))
	d.check(first, `[2,null,[{"a":2,"b":6}],"01:00:00",null]`, `[3,{"a":3,"b":"new"},[{"a":3,"b":6}],"02:00:00",null]`)

	for value, part := range map[string]string{"null": "NOT NULL", `"noon"`: "not a time of day"} {
		_, err := exec.Merge(t.Context(), d.Dataset, d.request(`{"id":1,"t":`+value+`}`))
		must.Fail(t, err, errs.Data, `column "t"`, part)
	}
}

func TestFileWithoutIDsOrItsPartitionColumn(t *testing.T) {
	d := newIcebergDataset(t)
	d.create(storage.Settings{TableFormat: storage.Iceberg, PartitionBy: []string{"region"}}, nil,
		`{"id":1,"region":"north","s":{"a":1,"b":2}}`)
	d.addPlainFile(map[string]*string{"region": new("south")},
		arrowtest.Batch(t, "key int32, s struct<a:int64,b:int64>", `[2,{"a":3,"b":4}]`, `[3,{"a":5,"b":6}]`))
	_, err := d.Count(t.Context(), storage.ScanOptions{Where: "id > 0"})
	must.Fail(t, err, errs.Data, "no field ids")

	// The two fields have swapped their names since the file was added.
	d.redefine(`{"id":1,"name":"id","required":false,"type":"long"},
		{"id":2,"name":"region","required":false,"type":"string"},
		{"id":3,"name":"s","required":false,"type":{"type":"struct","fields":[
			{"id":5,"name":"a","required":false,"type":"long"},{"id":4,"name":"b","required":false,"type":"long"}]}}`,
		`[{"field-id":1,"names":["id","key"]},
		{"field-id":3,"names":["s"],"fields":[{"field-id":4,"names":["a"]},{"field-id":5,"names":["b"]}]}]`)
	north, south := `[1,"north",{"a":2,"b":1}]`, `[2,"south",{"a":4,"b":3}]`
	d.check(north, south, `[3,"south",{"a":6,"b":5}]`)
	d.update("id = 4", "id = 3 and region = 'south'")
	d.check(north, south, `[4,"south",{"a":6,"b":5}]`)
}

func TestIndexFollowsFieldIDs(t *testing.T) {
	d := newIcebergDataset(t)
	d.create(storage.Settings{TableFormat: storage.Iceberg}, nil, `{"id":1,"v":2}`, `{"id":2,"v":1}`)
	must.Get(d.CreateIndex(t.Context(), []string{"id"}))
	d.redefine(`{"id":1,"name":"v","required":false,"type":"long"},{"id":2,"name":"id","required":false,"type":"long"}`,
		"")
	request := d.request(`{"id":1,"v":9}`)
	request.On, request.UseIndex = []string{"id"}, plan.UseIndexAlways
	d.merge(request)
	d.check(`[1,2]`, `[9,1]`)
}

func TestTypesOfASourceBecomeIcebergs(t *testing.T) {
	const id = `"\\x9e3779b97f4a7c15f39cc0605cedc835"`
	stored := arrowtest.Batch(t, "id binary, n int8, t string, f binary, s struct<u:binary,n:int16>",
		`[`+id+`,1,"10:30:00","abc",{"u":`+id+`,"n":2}]`)
	fields, columns := stored.Schema().Fields(), slices.Clone(stored.Columns())
	for i, declared := range []arrow.DataType{
		value.UUID, fields[1].Type, arrow.FixedWidthTypes.Time32ms, &arrow.FixedSizeBinaryType{ByteWidth: 3},
		arrow.StructOf(arrow.Field{Name: "u", Type: value.UUID},
			arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int16}),
	} {
		fields[i].Type, columns[i] = declared, must.Get(cast.Restore(columns[i], declared))
	}
	rows := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, 1)
	for _, format := range []render.Format{render.Parquet, render.Arrow} {
		d, path := newIcebergDataset(t), filepath.Join(t.TempDir(), "rows."+string(format))
		reader := must.Get(array.NewRecordReader(rows.Schema(), []arrow.RecordBatch{rows}))
		must.Get(render.Export(path, reader, render.Options{Format: format}))
		request := plan.Request{On: []string{"id"}, Source: plan.Source{Paths: []string{path}}}
		request.Settings.TableFormat = storage.Iceberg
		d.merge(request)
		d.merge(request)
		var types []string
		for _, column := range must.Get(d.Info(t.Context(), storage.At{})).Schema {
			types = append(types, column.Type)
		}
		arrowtest.Equal(t, types,
			[]string{"uuid", "int32", "time64[us]", "fixed_size_binary[3]", "struct<u:uuid,n:int32>"})
		const spelled = `"9e3779b9-7f4a-7c15-f39c-c0605cedc835"`
		d.check(`[` + spelled + `,1,"10:30:00","\\x616263",{"u":` + spelled + `,"n":2}]`)
	}
}

func TestNanosecondsInExpressions(t *testing.T) {
	d := newIcebergDataset(t)
	types := map[string]string{"ns": "timestamptz_ns"}
	lines := []string{
		`{"id":1,"ns":"1969-12-31T23:59:59.999999999Z","us":"1969-12-31T23:59:59.999999Z"}`,
		`{"id":2,"ns":"2022-01-01T00:00:00Z","us":"2022-01-01T00:00:00Z"}`,
	}
	d.create(storage.Settings{TableFormat: storage.IcebergV3}, types, lines...)
	for where, want := range map[string]string{
		"ns > us": "[1]", "ns = us": "[2]", "ns = date '2022-01-01'": "[2]", "year(ns) = 1969": "[1]",
		"ns < '9999-01-01'": "[1][2]", "cast(ns as timestamp) = us": "[1][2]", "coalesce(ns, us) != us": "[1]",
		"cast(ns as string) like '%59.999999999'": "[1]",
	} {
		if got := strings.Join(d.rows(where, "id"), ""); got != want {
			t.Errorf("%s: got %s, want %s", where, got, want)
		}
	}
	d.update("ns = ns + interval 1 day", "id = 1")
	d.update("ns = us + interval 1 hour", "id = 2")
	arrowtest.Equal(t, d.rows("", "ns"), []string{`["1970-01-01T23:59:59.999999999Z"]`, `["2022-01-01T01:00:00Z"]`})
	_, err := exec.Merge(t.Context(), d.Dataset, d.request(`{"id":1,"ns":"2263-01-01T00:00:00Z"}`))
	must.Fail(t, err, errs.Data, "does not fit")

	for _, format := range []storage.TableFormat{storage.Delta, storage.Iceberg} {
		request := d.request(lines...)
		request.On, request.Source.ColumnTypes, request.Settings.TableFormat = []string{"id"}, types, format
		_, err := exec.Merge(t.Context(), newIcebergDataset(t).Dataset, request)
		must.Fail(t, err, errs.Unsupported, `"ns"`, "v3")
	}
}

func TestNewRowsFollowTheSortOrder(t *testing.T) {
	d := newIcebergDataset(t)
	d.create(storage.Settings{TableFormat: storage.Iceberg, PartitionBy: []string{"bucket(1,id)"}}, nil,
		`{"id":0,"s":{"n":9}}`)
	d.editMetadata(func(metadata map[string]json.RawMessage) {
		metadata["default-sort-order-id"], metadata["sort-orders"] = []byte("1"), []byte(`[{"order-id":1,"fields":[
			{"source-id":1,"transform":"bucket[1]","direction":"asc","null-order":"nulls-first"},
			{"source-id":3,"transform":"identity","direction":"asc","null-order":"nulls-first"},
			{"source-id":1,"transform":"identity","direction":"asc","null-order":"nulls-first"}]}]`)
	})
	d.merge(d.request(`{"id":3,"s":{"n":2}}`, `{"id":2,"s":{"n":2}}`, `{"id":4,"s":{"n":1}}`))
	arrowtest.Equal(t, d.rows("id > 0", "id"), []string{"[4]", "[2]", "[3]"})
	must.Get(d.Compact(t.Context(), storage.CompactOptions{}))
	arrowtest.Equal(t, d.rows("", "id"), []string{"[4]", "[2]", "[3]", "[0]"})
}

func TestCopiedRowGroupsKeepIDsAndUUIDs(t *testing.T) {
	first, second := newIcebergDataset(t), newIcebergDataset(t)
	lines := make([]string, 20_000)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"id":"%08x-0000-4000-8000-000000000000","l":[%d]}`, i*200_000, i)
	}
	settings := storage.Settings{TableFormat: storage.Iceberg}
	first.create(settings, map[string]string{"id": "uuid"}, lines...)
	second.create(settings, map[string]string{"id": "uuid"}, `{"l":[-1],"id":"ffffffff-0000-4000-8000-000000000000"}`)
	files := must.Get(filepath.Glob(filepath.Join(first.folder, "data", "*.parquet")))
	second.merge(plan.Request{Source: plan.Source{Paths: files}})
	second.update("l = '[7]'", "id = 'ee681ac0-0000-4000-8000-000000000000'")
	must.Get(second.Verify(t.Context()))
	arrowtest.EqualUnordered(t, second.rows("id > 'ee660000-0000-4000-8000-000000000000'", "l"),
		[]string{"[[-1]]", "[[7]]"})
}
