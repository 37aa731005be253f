package exec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func pipedText(content string) plan.Source {
	return plan.Source{Paths: []string{"-"}, Stdin: strings.NewReader(content)}
}

// pipedParquet records the Arrow schema in the file, as pyarrow does.
func pipedParquet(rows arrow.RecordBatch) plan.Source {
	var file strings.Builder
	writer := must.Get(pqarrow.NewFileWriter(rows.Schema(), &file, nil,
		pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	must.Succeed(writer.Write(rows))
	must.Succeed(writer.Close())
	return pipedText(file.String())
}

// keysOfType returns one column, k, of any Arrow type, from a JSON array.
func keysOfType(dataType arrow.DataType, values string) arrow.RecordBatch {
	column, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(values))
	must.Succeed(err)
	schema := arrow.NewSchema([]arrow.Field{{Name: "k", Type: dataType, Nullable: true}}, nil)
	return array.NewRecordBatch(schema, []arrow.Array{column}, int64(column.Len()))
}

// tableOf creates a dataset whose key is its first column.
func tableOf(t *testing.T, columns, rows string, settings storage.Settings) *storage.Dataset {
	t.Helper()
	dataset := inMemory(t)
	key, _, _ := strings.Cut(columns, " ")
	merge(t, dataset, plan.Request{Source: rowsOf(t, columns, rows), On: []string{key}, Settings: settings})
	return dataset
}

func changeLogRecipe() plan.Request {
	r := when("delete if source.op = 'D' and source.lsn > target.lsn;update if source.lsn > target.lsn",
		"insert if source.op != 'D'", "")
	r.DedupeBy, r.Exclude = []string{"lsn"}, []string{"op"}
	return r
}

func nestedChangeLogRecipe() plan.Request {
	r := changeLogRecipe()
	r.Exclude = append(r.Exclude, "before", "after")
	r.Derive = []plan.Assignment{{Column: "id", Value: "coalesce(after.id, before.id)"},
		{Column: "v", Value: "after.v"}}
	return r
}

func TestAChangeLogAppliesInEveryFormat(t *testing.T) {
	const columns = "id int64, v string, lsn int64"
	// As text, 9 would come after 10, and the values would be taken for numbers.
	log := []struct {
		op, v   string
		id, lsn int
	}{
		{"U", "1.10", 1, 10}, {"U", "1.9", 1, 9}, // updated twice
		{"D", "0", 2, 12}, {"U", "2.0", 2, 8}, // updated, then deleted
		{"I", "3.20", 3, 100}, {"D", "0", 3, 20}, // deleted, then inserted again
		{"D", "0", 4, 4},                      // a delete older than the table's row
		{"D", "0", 5, 11}, {"I", "5.0", 5, 7}, // inserted, then deleted
		{"I", "6.30", 6, 30}, {"I", "6.1", 6, 6}, {"D", "0", 6, 21}, // inserted, deleted and inserted again
	}
	csv, lines, rows := "op,id,v,lsn\n", "", []string{}
	for _, e := range log {
		csv += fmt.Sprintf("%s,%d,%s,%d\n", e.op, e.id, e.v, e.lsn)
		rows = append(rows, fmt.Sprintf("[%q,%d,%q,%d]", e.op, e.id, e.v, e.lsn))
		image := map[bool]string{true: `"after":null,"before"`, false: `"after"`}[e.op == "D"]
		lines += fmt.Sprintf(`{"op":%q,"lsn":%d,%s:{"id":%d,"v":%s}}`+"\n", e.op, e.lsn, image, e.id, e.v)
	}
	for name, request := range map[string]func() plan.Request{
		"Parquet": func() plan.Request {
			return with(changeLogRecipe(),
				func(r *plan.Request) { r.Source = pipedParquet(arrowtest.Batch(t, "op string, "+columns, rows...)) })
		},
		"CSV": func() plan.Request {
			return with(changeLogRecipe(), func(r *plan.Request) { r.Source = pipedText(csv) })
		},
		"JSON Lines": func() plan.Request {
			return with(nestedChangeLogRecipe(), func(r *plan.Request) { r.Source = pipedText(lines) })
		},
	} {
		for _, mode := range writeModes {
			t.Run(name+"/"+string(mode), func(t *testing.T) {
				dataset := tableOf(t, columns, `[1,"a",5] [2,"b",5] [3,"c",5] [4,"d",5]`,
					storage.Settings{WriteMode: mode})
				small := limited(t, dataset, memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, BatchSize: 2})
				if got := countsOf(merge(t, small, request())); got != "1 2 1 6" {
					t.Errorf("the counts are %s", got)
				}
				expectRows(t, dataset, `[1,"1.10",10] [3,"3.20",100] [4,"d",5] [6,"6.30",30]`)
				if merge(t, dataset, request()).Committed {
					t.Error("a replay of the log changed the table")
				}
			})
		}
	}
}

func TestABatchOfAChangeLogMayLackAnImage(t *testing.T) {
	dataset := tableOf(t, "id int64, v string, lsn int64", `[1,"a",1]`, storage.Settings{})
	request := nestedChangeLogRecipe()
	request.Source = pipedText(`{"op":"I","lsn":2,"after":{"id":2,"v":"2026-01-01T10:00:00+02:00"}}`)
	merge(t, dataset, request)
	request.Source = pipedText(`{"op":"D","lsn":3,"before":{"id":1}}`)
	merge(t, dataset, request)
	expectRows(t, dataset, `[2,"2026-01-01T10:00:00+02:00",2]`)

	_, err := exec.Merge(t.Context(), inMemory(t), plan.Request{
		Source: pipedText(`{"id":1,"password":"x"}`), On: []string{"id"}, Exclude: []string{"pasword"},
	})
	must.Fail(t, err, errs.Usage, `did you mean "password"`)
}

func TestTextCopiedIntoTextKeepsItsSpelling(t *testing.T) {
	derive := func(value string) plan.Request {
		return plan.Request{Derive: []plan.Assignment{{Column: "v", Value: value}}, Exclude: []string{"w"}}
	}
	for _, c := range []struct {
		request      plan.Request
		source, want string
	}{
		{derive("w"), "id,w\n1,1.50\n", `[1,"1.50"]`},
		{derive("trim(v) || w"), "id,v,w\n1,1e3,TRUE\n", `[1,"1e3TRUE"]`},
		{when("update set v = case when source.id = 1 then source.w end if w is not null", "", ""),
			"id,w\n1,01/02/2026\n", `[1,"01/02/2026"]`},
		{when("update set v = 'long' if length(w) = 4", "", ""), "id,w\n1,1.50\n", `[1,"long"]`},
		// A column that is also compared or ordered keeps its inferred type.
		{when("update set v = w if w > 9", "", ""), "id,w\n1,10\n", `[1,"10"]`},
		{with(derive("'v' || w"), func(r *plan.Request) { r.DedupeBy = []string{"w"} }), "id,w\n1,10\n1,9\n",
			`[1,"v10"]`},
	} {
		dataset := tableOf(t, "id int64, v string", `[1,"old"]`, storage.Settings{})
		c.request.Source = pipedText(c.source)
		merge(t, dataset, c.request)
		expectRows(t, dataset, c.want)
	}
}

func TestOddNamesWorkAsKeyPayloadAndCondition(t *testing.T) {
	odd := []string{"p--q", "a b", "3d", "a.b", "orderNo"}
	header := strings.Join(odd, ",") + "\n"
	for i, key := range odd {
		t.Run(key, func(t *testing.T) {
			dataset, next := inMemory(t), syntax.QuoteName(odd[(i+1)%len(odd)])
			settings := storage.Settings{WriteMode: writeModes[i%len(writeModes)], ChangeFeed: new(true)}
			merge(t, dataset, plan.Request{Source: pipedText(header + "1,1,1,1,1\n2,2,2,2,2\n"), On: []string{key},
				Settings: settings})

			// row has a value in the key, in the column after it, and in the others.
			row := func(inKey, inNext, inOthers string) string {
				cells := []string{inOthers, inOthers, inOthers, inOthers, inOthers}
				cells[i], cells[(i+1)%len(odd)] = inKey, inNext
				return strings.Join(cells, ",")
			}
			request := when(fmt.Sprintf("update set *, %[1]s = source.%[1]s + target.%[1]s if source.%[1]s > "+
				"target.%[1]s", next), "", "")
			request.Source = pipedText(header + row("1", "5", "7") + "\n" + row("2", "0", "7") + "\n")
			merge(t, dataset, request)
			expectRows(t, dataset, "["+row("1", "6", "7")+"] [2,2,2,2,2]")

			rows, err := dataset.Scan(t.Context(), storage.ScanOptions{Columns: []string{key}, Where: next + " = 6"})
			arrowtest.EqualUnordered(t, drain(t, rows, err), []string{"[1]"})
		})
	}
}

func TestADecimalKeyMatchesAnyOfItsSpellings(t *testing.T) {
	dataset := tableOf(t, "k decimal(6,1), v string", `[2.5,"a"]`, storage.Settings{})
	merge(t, dataset, plan.Request{Source: pipedText("k,v\n2.50,b\n")})
	expectRows(t, dataset, `[2.5,"b"]`)
	_, err := exec.Merge(t.Context(), dataset, plan.Request{Source: pipedText("k,v\n2.5,c\n2.54,d\n")})
	must.Fail(t, err, errs.Data, `"k"`, "line 3", "2.54")
}

func TestAnUnsignedValueNeverWraps(t *testing.T) {
	rows := keysOfType(arrow.PrimitiveTypes.Uint8, "[200]")
	for _, source := range []func() plan.Source{func() plan.Source { return from(rows) },
		func() plan.Source { return pipedParquet(rows) }} {
		dataset := inMemory(t)
		merge(t, dataset, plan.Request{Source: source(), On: []string{"k"}})
		expectRows(t, dataset, "[200]")
		_, err := exec.Merge(t.Context(), tableOf(t, "k int8", "[-56]", storage.Settings{}),
			plan.Request{Source: source()})
		must.Fail(t, err, errs.Data, `"k"`, "row 1", "200", "int8")
	}
}

func TestKeysOneNanosecondApartNeverBecomeOneSilently(t *testing.T) {
	const first, second = "2026-01-01T00:00:00.000000000", "2026-01-01T00:00:00.000000001"
	rows := keysOfType(&arrow.TimestampType{Unit: arrow.Nanosecond}, fmt.Sprintf("[%q,%q]", first, second))
	for name, source := range map[string]func() plan.Source{
		"Arrow":   func() plan.Source { return from(rows) },
		"Parquet": func() plan.Source { return pipedParquet(rows) },
		"CSV":     func() plan.Source { return pipedText("k\n" + first + "\n" + second + "\n") },
	} {
		t.Run(name, func(t *testing.T) {
			request := plan.Request{Source: source(), On: []string{"k"}, Dedupe: plan.DedupeLast}
			_, err := exec.Merge(t.Context(), inMemory(t), request)
			must.Fail(t, err, errs.Data, `"k"`, "--truncate-timestamps")

			request.Source, request.Dedupe = source(), ""
			request.Source.TruncateTimestamps = true
			_, err = exec.Merge(t.Context(), inMemory(t), request)
			must.Fail(t, err, errs.Data, "twice", "--dedupe")
		})
	}
}

func TestAColumnThatCannotBeReadNeverPassesForNull(t *testing.T) {
	const columns = "id int64, v double"
	besideID := func(values arrow.RecordBatch, name string) func() plan.Source {
		fields := []arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64},
			{Name: name, Type: values.Column(0).DataType()}}
		arrays := []arrow.Array{arrowtest.Array(t, "int64", "[1]"), values.Column(0)}
		return func() plan.Source { return from(array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, 1)) }
	}
	for cause, source := range map[string]func(name string) func() plan.Source{
		"--decimal-mark": func(name string) func() plan.Source {
			return func() plan.Source { return pipedText("id," + name + "\n1,\"1,234\"\n") }
		},
		"--truncate-timestamps": func(name string) func() plan.Source {
			return besideID(keysOfType(&arrow.DurationType{Unit: arrow.Nanosecond}, "[1]"), name)
		},
		"cannot store": func(name string) func() plan.Source {
			return besideID(keysOfType(arrow.FixedWidthTypes.MonthInterval, `[{"months":1}]`), name)
		},
	} {
		for _, c := range []struct {
			column  string
			request plan.Request
		}{
			{"v", plan.Request{}},
			{"v", when("update if changed", "ignore", "")},
			{"v", when("ignore", "insert", "")},
			{"w", when("update set v = w", "", "")},
			{"w", when("delete if w > 1", "", "")},
			{"w", plan.Request{Derive: []plan.Assignment{{Column: "v", Value: "w + 1"}}, Exclude: []string{"w"}}},
			{"w", plan.Request{NewColumns: plan.NewColumnsAdd}},
		} {
			c.request.Source = source(c.column)()
			_, err := exec.Merge(t.Context(), tableOf(t, columns, "[1,1.5]", storage.Settings{}), c.request)
			must.Fail(t, err, errs.Data, `"`+c.column+`"`, cause)
		}
		// It does not matter while nothing reads it.
		dataset, request := tableOf(t, columns, "[1,1.5]", storage.Settings{}), when("delete if source.id = 1",
			"ignore", "")
		request.Source = source("v")()
		merge(t, dataset, request)
		expectRows(t, dataset, "")
	}
	_, err := exec.Merge(t.Context(), tableOf(t, columns, "[1,1.5]", storage.Settings{}), plan.Request{
		Source: rowsOf(t, "id int64, v array<int64>", "[1,[2]]"),
	})
	must.Fail(t, err, errs.Data, `"v"`, "cannot be cast")
}

func TestAComputedStructLosesNoField(t *testing.T) {
	derive := plan.Request{Derive: []plan.Assignment{{Column: "s", Value: "after"}}, Exclude: []string{"after"}}
	set := when("update set s = after", "", "")
	for _, c := range []struct {
		request plan.Request
		mode    plan.NewColumns
		want    string
	}{
		{derive, plan.NewColumnsFail, ""},
		{derive, plan.NewColumnsAdd, `[1,{"a":5,"b":2,"c":3}]`},
		{derive, plan.NewColumnsIgnore, `[1,{"a":5,"b":2}]`},
		{set, plan.NewColumnsFail, ""},
		{set, plan.NewColumnsIgnore, `[1,{"a":5,"b":null}]`},
	} {
		dataset := tableOf(t, "id int64, s struct<a:int64,b:int64>", `[1,{"a":1,"b":2}]`, storage.Settings{})
		c.request.Source, c.request.NewColumns = pipedText(`{"id":1,"after":{"a":5,"c":3}}`), c.mode
		if c.want == "" {
			_, err := exec.Merge(t.Context(), dataset, c.request)
			must.Fail(t, err, errs.Data, `c"`, "--new-columns")
			continue
		}
		merge(t, dataset, c.request)
		expectRows(t, dataset, c.want)
	}
}
