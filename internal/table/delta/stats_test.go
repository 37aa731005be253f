package delta

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
)

func loggedBounds(field schema.Field, least, greatest string) value.Bounds {
	field.PhysicalPath = []string{"c"}
	file := &table.File{}
	file.SetDetails(table.Details{Stats: `{"minValues":{"c":` + least + `},"maxValues":{"c":` + greatest + `}}`})
	return statsOf(file).Bounds(field)
}

func encloses(bounds value.Bounds, v value.Value) bool {
	return (bounds.Min == nil || value.Compare(bounds.Min, v) <= 0) && (bounds.Max == nil ||
		value.Compare(bounds.Max, v) >= 0)
}

func TestOthersBoundsAreWidenedButStillPrune(t *testing.T) {
	for _, c := range []struct{ dataType, logged, inside, outside string }{
		{"timestamp", `"2024-01-01T12:00:00.000Z"`, "2024-01-01 12:00:00.000900", "2024-01-01 12:00:00.001"},
		{"timestamp", `"2024-01-01T04:00:00.000-08:00"`, "2024-01-01 12:00:00", "2024-01-01 11:59:59.999999"},
		{"timestamp", `"1969-01-01T00:00:00.000Z"`, "1968-12-31 23:59:59.9995", "1968-12-31 23:59:59.9"},
		{"timestamp_ntz", `"2024-01-01"`, "2024-01-01 00:00:00", "2024-01-02 00:00:00"},
		{"int64", `9007199254740992`, "9007199254740993", "9007199254741100"},
		{"int64", `1.2345678901234568e18`, "1234567890123456789", "1234567890123466789"},
		{"int64", `7`, "7", "8"},
		{"decimal(38,18)", `0.1`, "0.100000000000000005", "0.1000000000001"},
		{"decimal(38,0)", `9223372036854775807`, "99999999999999999999999", "5"},
		{"decimal(6,2)", `2.5`, "2.50", "2.51"},
		{"decimal(6,2)", `1.1000000000000001`, "1.10", "1.12"},
		{"string", `"abc"`, "abc\U0010FFFF", "abd"},
		{"float32", `0.1`, "0.1", "0.10000001"},
	} {
		dataType := arrowtest.Type(t, c.dataType)
		bounds := loggedBounds(schema.Field{Type: dataType}, c.logged, c.logged)
		if !encloses(bounds, parseLiteral(c.inside, dataType)) || encloses(bounds, parseLiteral(c.outside, dataType)) {
			t.Errorf("%+v: %v", c, bounds)
		}
	}
	if !encloses(loggedBounds(schema.Field{Type: arrow.BinaryTypes.String}, `"a"`, `"ab\ufffd"`), "ab😀") {
		t.Error("Spark's old end of a cut maximum sorts below an emoji")
	}
	widened := schema.Field{Type: arrow.PrimitiveTypes.Float64, Traits: schema.Traits{Widened: true}}
	if !encloses(loggedBounds(widened, "0.1", "0.1"),
		float64(float32(0.1))) {
		t.Error("a float that was widened lies outside its bounds")
	}
	for _, logged := range [][2]string{{`"NaN"`, `"NaN"`}, {"2", "1"}, {"{}", "[]"}} {
		if bounds := loggedBounds(schema.Field{Type: arrow.PrimitiveTypes.Float64}, logged[0],
			logged[1]); bounds != (value.Bounds{}) {
			t.Errorf("%s gave %v", logged, bounds)
		}
	}
}

func TestBoundsSurviveFloat64(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		n, scale := r.Int64()>>r.IntN(63)*int64(1-2*r.IntN(2)), r.IntN(20)
		rounded := strconv.FormatFloat(float64(n)/math.Pow10(scale), 'g', -1, 64)
		bounds := loggedBounds(schema.Field{Type: &arrow.Decimal128Type{Precision: 38, Scale: int32(scale)}},
			rounded, rounded)
		if !encloses(bounds, decimal128.FromI64(n)) {
			t.Fatalf("%d at scale %d, logged as %s: %v", n, scale, rounded, bounds)
		}
	}
}

// Our bounds hold as they are written, for a reader that widens nothing, and as we read them.
func TestOurBoundsAreTrue(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, dataType := range arrowtest.Primitives() {
		values := arrowtest.RandomArray(r, dataType, 300, 0)
		for row := range values.Len() {
			v := value.At(values, row)
			texts, literal := [2]string{"null", "null"}, [2]value.Value{}
			for i, toward := range []side{lower, upper} {
				if encoded := encodeBound(v, dataType, toward, 3); encoded != nil {
					texts[i] = string(encoded)
					literal[i] = parseLiteral(textOf(parseOrNil(texts[i])), dataType)
					if literal[i] == nil {
						t.Fatalf("%s %v is written as %s", dataType, v, encoded)
					}
				}
			}
			if !encloses(value.Bounds{Min: literal[0], Max: literal[1]}, v) ||
				!encloses(loggedBounds(schema.Field{Type: dataType}, texts[0], texts[1]), v) {
				t.Fatalf("%s %v has the bounds %s", dataType, v, texts)
			}
		}
	}
	if text, ok := value.CutText("a\ud7ff\U0010FFFFz", 3, true); text != "b" || !ok {
		t.Errorf("cut to %q", text)
	}
}

func TestWhichColumnsGetStatistics(t *testing.T) {
	columns := must.Get(schema.FromArrow(arrowtest.Schema(t, "p int64, a int64, l array<int64>, s "+
		"struct<x:int64,y:struct<z:int64>>, f float64"), nil))
	summary := parquet.Summary{Rows: 1}
	for _, path := range []string{"a", "s.x", "s.y.z"} {
		summary.Columns = append(summary.Columns,
			parquet.ColumnSummary{Path: strings.Split(path, "."), Bounds: value.Exactly(int64(1)), Nulls: -1})
	}
	summary.Columns = append(summary.Columns,
		parquet.ColumnSummary{Path: []string{"f"}, Bounds: value.Bounds{Min: 1.0, Max: 1.0}, Nulls: -1})
	for _, c := range []struct {
		property, text string
		clustering     [][]string
		want           string
	}{
		{want: `{"a":1,"s":{"x":1,"y":{"z":1}}}`},
		{"delta.dataSkippingNumIndexedCols", "3", nil, `{"a":1,"s":{"x":1}}`},
		{"delta.dataSkippingNumIndexedCols", "-1", nil, `{"a":1,"s":{"x":1,"y":{"z":1}}}`},
		{"delta.dataSkippingNumIndexedCols", "0", [][]string{{"a"}}, `{"a":1}`},
		{"delta.dataSkippingStatsColumns", "`S`.y, f", nil, `{"s":{"y":{"z":1}}}`},
	} {
		metadata := Metadata{PartitionColumns: []string{"p"}, clustering: c.clustering}.WithProperty(c.property, c.text)
		if got := lookup(parseOrNil(encodeStats(summary, columns, metadata)), "maxValues").JSON(); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestVectorMakesBoundsWideAndKeepsTags(t *testing.T) {
	file := &table.File{Path: "a"}
	file.SetDetails(table.Details{Stats: `{"tightBounds":true,"minValues":{"a":1.10}}`, Rest: `,"tags":{"k":"v"}`})
	got := must.Get(withVector(file, &DeletionVector{}, 7).Details())
	want := table.Details{
		Stats: `{"numRecords":7,"minValues":{"a":1.10},"tightBounds":false}`, Rest: `,"tags":{"k":"v"}`,
	}
	if got != want {
		t.Errorf("got %v", got)
	}
}
