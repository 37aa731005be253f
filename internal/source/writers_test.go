package source

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/testkit/arrowtest"
)

func TestPandasRangeIndexIsAColumn(t *testing.T) {
	frame := func(index string) string {
		rows := arrowtest.Batch(t, "v int64", "[7]", "[8]", "[9]")
		metadata := arrow.MetadataFrom(map[string]string{"pandas": `{"index_columns": [` + index + `]}`})
		return parquetOf(t, 2,
			array.NewRecordBatch(arrow.NewSchema(rows.Schema().Fields(), &metadata), rows.Columns(), 3))
	}
	dir := writeFiles(t,
		"a.parquet", frame(`{"kind": "range", "name": "id", "start": 1, "stop": 4, "step": 1}`),
		"b.parquet", frame(`{"kind": "range", "name": "id", "start": 30, "stop": 5, "step": -10}`))
	expect(t, paths(dir), bindingTo(t, "id int32"), "v int64, id int32", "[7,1]", "[8,2]", "[9,3]", "[7,30]", "[8,20]",
		"[9,10]")

	for _, index := range []string{
		`{"kind": "range", "name": null, "start": 0, "stop": 3, "step": 1}`,
		`{"kind": "range", "name": "v", "start": 0, "stop": 3, "step": 1}`,
		`{"kind": "range", "name": "id", "start": 0, "stop": 4, "step": 1}`,
		`{"kind": "range", "name": "id", "start": 0, "stop": 2, "step": 1}`,
		`{"kind": "range", "name": "id", "start": 0, "stop": 3, "step": 0}`,
		`"v"`,
	} {
		expect(t, piped(frame(index)), Binding{}, "v int64", "[7]", "[8]", "[9]")
	}
}

func TestTimesOfDayTakeTheStoredSpelling(t *testing.T) {
	binding := bindingTo(t, "at string")
	binding.Logical = func(int) arrow.DataType { return arrow.FixedWidthTypes.Time64ns }
	expect(t, piped("at\n10:30\n10:30:00.000000000\n3:04 PM\nnoon\n"), binding, "at string",
		`["10:30:00"]`, `["10:30:00"]`, `["15:04:00"]`, `["noon"]`)
}
