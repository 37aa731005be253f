package exec_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/render"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// routedValue is one value of a declared type. In JSON, stored is what a table must hold, and written is how another
// program may write it.
type routedValue struct {
	declared        arrow.DataType
	stored, written string
}

func asJSON(text string) string { return string(must.Get(json.Marshal(text))) }

// routedPrimitives draws a value of every logical type.
func routedPrimitives(r *rand.Rand) []routedValue {
	oneOf := func(spellings ...string) string { return spellings[r.IntN(len(spellings))] }
	same := func(declared arrow.DataType, text string) routedValue { return routedValue{declared, text, text} }
	id := uuid.NewSHA1(uuid.Nil, fmt.Append(nil, r.Uint64()))
	at := time.Unix(r.Int64N(2e9)/60*60, 0).UTC()
	hours, minutes := r.IntN(24), r.IntN(60)
	digits := fmt.Sprint(1+r.Int64N(1e17), ".", 1e17+r.Int64N(1e17))
	return []routedValue{
		{arrow.FixedWidthTypes.Boolean, "true", oneOf("true", `"yes"`, "1")},
		same(arrow.PrimitiveTypes.Int8, fmt.Sprint(r.IntN(256)-128)),
		same(arrow.PrimitiveTypes.Int64, fmt.Sprint(r.Int64())),
		same(arrow.PrimitiveTypes.Uint64, fmt.Sprint(r.Uint64()|1<<63)),
		same(arrow.PrimitiveTypes.Float32, fmt.Sprint(r.IntN(100), ".1")),
		same(arrow.PrimitiveTypes.Float64, fmt.Sprint(r.Float64())),
		same(&arrow.Decimal256Type{Precision: 38, Scale: 18}, digits),
		{arrow.BinaryTypes.LargeString, `"1.50"`, oneOf(`"1.50"`, "1.50")},
		same(arrow.BinaryTypes.String, asJSON(at.Format(time.DateTime))),
		{arrow.BinaryTypes.Binary, `"\\xaa61ff"`, asJSON(oneOf(`\xaa61ff`, `\xAAa\xFF`, `\252a\377`))},
		{arrow.FixedWidthTypes.Date32, at.Format(`"2006-01-02"`), at.Format(oneOf(`"2006-01-02"`, "20060102"))},
		{arrow.FixedWidthTypes.Timestamp_ms, asJSON(at.Format(time.RFC3339)), asJSON(at.Format(time.DateTime))},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, asJSON(at.Format(time.DateTime)),
			at.Format(`"2 Jan 2006 15:04"`)},
		{
			&arrow.FixedSizeBinaryType{ByteWidth: 16}, asJSON(fmt.Sprintf(`\x%x`, id[:])),
			asJSON(oneOf(id.String(), strings.ToUpper(id.String()))),
		},
		{arrow.FixedWidthTypes.Time32ms, at.Format(`"15:04:05"`), asJSON(at.Format(oneOf("15:04", "3:04:05.000 PM")))},
		{
			arrow.FixedWidthTypes.Duration_s, fmt.Sprint((hours*60 + minutes) * 60e6),
			asJSON(fmt.Sprintf(oneOf("PT%dH%dM", "0 days %02d:%02d:00", "%dh %dm"), hours, minutes)),
		},
	}
}

func field(name string, dataType arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dataType, Nullable: true}
}

// nested returns the value inside each kind of nested type.
func (v routedValue) nested() []routedValue {
	wrap := func(declared arrow.DataType, format string) routedValue {
		return routedValue{declared, fmt.Sprintf(format, v.stored), fmt.Sprintf(format, v.written)}
	}
	return []routedValue{
		wrap(arrow.ListOf(v.declared), "[%s,null]"),
		wrap(arrow.FixedSizeListOf(2, v.declared), "[%s,%[1]s]"),
		wrap(arrow.MapOf(arrow.BinaryTypes.String, v.declared), `{"k":%s}`),
		wrap(arrow.StructOf(field("f", v.declared)), `{"f":%s}`),
	}
}

// text is the value as a field of CSV or a literal holds it.
func (v routedValue) text() (text string) {
	if json.Unmarshal([]byte(v.written), &text) != nil {
		return v.written
	}
	return text
}

// routeTest sends one value into tables.
type routeTest struct {
	*testing.T
	routedValue
}

// file writes one row in a format: n, and the value at a path, which is a column or a field of the struct "after".
func (t routeTest) file(format, path string, n int) string {
	name, v := filepath.Join(t.TempDir(), "source."+format), t.routedValue
	column, inner, isField := strings.Cut(path, ".")
	if isField {
		v = routedValue{
			arrow.StructOf(field(inner, v.declared)),
			fmt.Sprintf(`{%q:%s}`, inner, v.stored), fmt.Sprintf(`{%q:%s}`, inner, v.written),
		}
	}
	var text bytes.Buffer
	switch format {
	case "jsonl":
		fmt.Fprintf(&text, `{"n":%d,%q:%s}`, n, column, v.written)
	case "csv":
		must.Succeed(csv.NewWriter(&text).WriteAll([][]string{{"n", column}, {fmt.Sprint(n), v.text()}}))
	default:
		schema := arrow.NewSchema([]arrow.Field{field("n", arrow.PrimitiveTypes.Int64), field(column, v.declared)}, nil)
		columns := []arrow.Array{batch.Repeat(schema.Field(0).Type, int64(n), 1),
			must.Get(cast.Restore(v.array(t), v.declared))}
		rows := must.Get(array.NewRecordReader(schema, []arrow.RecordBatch{array.NewRecordBatch(schema, columns, 1)}))
		must.Get(render.Write(&text, rows, render.Options{Format: render.Format(format)}))
	}
	must.Succeed(os.WriteFile(name, text.Bytes(), 0o600))
	return name
}

func (v routedValue) array(t testing.TB) arrow.Array {
	return arrowtest.Array(t, cast.TypeName(must.Get(cast.StoredType(v.declared))), "["+v.stored+"]")
}

// merge sends the value with a new n, and checks that the table then has just that row.
func (t routeTest) merge(route string, into *datasettest.Dataset, request plan.Request, n int) {
	if _, err := exec.Merge(t.Context(), into.Dataset, request); err != nil {
		t.Errorf("%s: %v", route, err)
		return
	}
	options := storage.ScanOptions{Columns: []string{"n", "v"}, Where: fmt.Sprintf("n = %d", n)}
	if request.On[0] == "v" { // each route must find the one row
		options.Where = ""
	}
	got := strings.Join(into.Drain(must.Get(into.Scan(t.Context(), options))), " ")
	if want := fmt.Sprintf("[%d,%s]", n, arrowtest.Values(t.array(t))[0]); got != want {
		t.Errorf("%s: %s gave %s, want %s", route, t.written, got, want)
	}
}

func (t routeTest) run(key string, settings storage.Settings) {
	upsert := func(paths ...string) plan.Request {
		return plan.Request{On: []string{key}, Source: plan.Source{Paths: paths}, Settings: settings}
	}
	derive := func(path, expression, excluded string) plan.Request {
		request := upsert(path)
		request.Derive, request.Exclude = []plan.Assignment{{Column: "v", Value: expression}}, []string{excluded}
		return request
	}
	set := func(path, expression, excluded string) plan.Request {
		request := upsert(path)
		request.Exclude = []string{excluded}
		request.WhenNotMatched = []plan.Clause{must.Get(plan.ParseClause("insert set *, v = " + expression))}
		return request
	}
	literal, n := "'"+t.text()+"'", 0
	table := datasettest.On(t, blobtest.NewMemory())
	t.merge("creation through --derive", table, derive(t.file("parquet", "after.v", n), "after.v", "after"), n)
	send := func(route string, request plan.Request) {
		t.merge(route, table, request, n)
		n++
	}
	n++
	for _, format := range []string{"parquet", "arrow", "jsonl", "csv"} {
		send(format, upsert(t.file(format, "v", n)))
		send(format+" through --derive", derive(t.file(format, "w", n), "w", "w"))
		if key == "n" {
			send(format+" through set", set(t.file(format, "w", n), "source.w", "w"))
		}
		if format != "csv" {
			send(format+" in an envelope", derive(t.file(format, "after.v", n), "if(n >= 0, after.v, null)", "after"))
		}
	}
	send("a literal", derive(t.file("csv", "w", n), literal, "w"))
	found := table.Drain(must.Get(table.Scan(t.Context(), storage.ScanOptions{Where: "v = " + literal})))
	if all := table.Rows(storage.At{}); len(found) != len(all) {
		t.Errorf("v = %s finds %d of %d rows", literal, len(found), len(all))
	}
	if cast.IsPlain(must.Get(cast.Logical(t.declared))) || t.declared.ID() == arrow.FIXED_SIZE_LIST {
		return
	}
	for _, format := range []string{"arrow", "jsonl", "csv"} {
		mixed := upsert(t.file("parquet", "v", 0), t.file(format, "v", 1))
		mixed.Dedupe = plan.DedupeLast
		t.merge("creation with "+format, datasettest.On(t, blobtest.NewMemory()), mixed, 1)
	}
}

func TestEveryRouteGivesTheSameValue(t *testing.T) {
	for seed := range uint64(3) {
		for i, v := range routedPrimitives(rand.New(rand.NewPCG(seed, 0))) {
			t.Run(fmt.Sprint(seed, " ", v.declared), func(t *testing.T) {
				routeTest{t, v.nested()[(i+int(seed))%4]}.run("n", storage.Settings{})
				switch seed {
				case 0:
					routeTest{t, v}.run("n", storage.Settings{})
				case 1:
					routeTest{t, v}.run("v", storage.Settings{})
				case 2:
					if cast.Carrier(v.declared).ID() != arrow.BINARY { // which cannot be a partition
						routeTest{t, v}.run("n", storage.Settings{PartitionBy: []string{"v"}})
					}
				}
			})
		}
	}
}
