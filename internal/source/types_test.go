package source

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/plan"
)

func TestOnlyNullsFitAnyType(t *testing.T) {
	empty := arrowtest.Batch(t, "day float64, n float64, l array<float64>, s struct<a:float64>", `[null,null,[],{}]`)
	full := arrowtest.Batch(t, "day date, n int64, l array<date>, s struct<a:boolean>",
		`["2026-01-02",1,[],{"a":true}]`)
	const columns, nulls = "day date, n int64, l array<date>, s struct<a:boolean>", `[null,null,[],{"a":null}]`
	expect(t, piped(parquetOf(t, 1, empty)), bindingTo(t, columns), columns, nulls)

	dir := writeFiles(t, "a.parquet", parquetOf(t, 1, full), "b.parquet", parquetOf(t, 1, empty))
	expect(t, paths(dir), Binding{}, columns, `["2026-01-02",1,[],{"a":true}]`, nulls)

	expect(t, piped(parquetOf(t, 1, arrowtest.Batch(t, "op float64", "[null]"))), Binding{Operands: []string{"op"}},
		"op null", "[null]")
}

func TestWideDecimalsAndIntervalsFitWhatHoldsThem(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "wide", Type: &arrow.Decimal256Type{Precision: 50, Scale: 39}},
		{Name: "span", Type: arrow.FixedWidthTypes.MonthDayNanoInterval},
	}, nil)
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema,
		strings.NewReader(`[{"wide": "0.5", "span": {"months": 0, "days": 1, "nanoseconds": 2000}}]`))
	if err != nil {
		t.Fatal(err)
	}
	for columns, want := range map[string]string{
		"wide decimal(3,2), span int64": `[0.50,86400000002]`,
		"wide string, span string":      `["0.5` + strings.Repeat("0", 38) + `","86400000002"]`,
	} {
		reader := must.Get(array.NewRecordReader(schema, []arrow.RecordBatch{rows}))
		expect(t, plan.Source{Reader: reader}, bindingTo(t, columns), columns, want)
	}
}

func TestSpellingsOfNullAreNullAmongUUIDs(t *testing.T) {
	binding := bindingTo(t, "id binary")
	binding.Logical = func(int) arrow.DataType { return &arrow.FixedSizeBinaryType{ByteWidth: 16} }
	expect(t, piped("id\nNULL\n"), binding, "id binary", "[null]")
}
