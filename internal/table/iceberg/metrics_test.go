package iceberg

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
)

// oneColumn returns a table whose column "c" has a type, and that column.
func oneColumn(inFile arrow.DataType, properties map[string]string) (table.Definition, schema.Field) {
	member := schema.Member{Name: "c", Type: schema.PrimitiveOf(inFile), Nullable: true}
	root := &schema.Type{Kind: schema.Struct, Members: []schema.Member{member}}
	d := definitionOf((&Log{Store: blobtest.NewMemory()}).Define(schema.New(root, schema.MappingNone), nil))
	d.meta.Properties = properties
	return d.describe(), d.columns.Fields()[0]
}

func loggedBounds(d table.Definition, field schema.Field, name string, bounds value.Bounds) value.Bounds {
	summary := parquet.Summary{Rows: 2, Columns: []parquet.ColumnSummary{{Path: []string{"c"}, Bounds: bounds}}}
	return d.FieldBounds(d.NewFile(name, nil, summary))(field)
}

func TestBoundsEncloseAndPartitionValuesReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, dataType := range arrowtest.Primitives() {
		d, field := oneColumn(dataType, map[string]string{metricsProperty + "default": "truncate(2)"})
		values := arrowtest.RandomArray(random, dataType, 300, 0)
		for row := range values.Len() {
			v := value.At(values, row)
			text := must.Get(d.FormatPartitionValue(v, field.InFile))
			of := manifest.Type(definitionOf(d).typeOf(field.ID))
			if back := must.Get(d.ParsePartitionValue(text, field.InFile)); fmt.Sprint(back) != fmt.Sprint(v) ||
				*text != *formatPartitionValue(v, of) {
				t.Fatalf("the %s %v has the text %q", of, v, *text)
			}
			exact := value.Exactly(v)
			got := loggedBounds(d, field, "f", exact)
			isCut := arrow.IsBinaryLike(dataType.ID())
			if !isCut && (got.Min != exact.Min || got.Max != exact.Max) || !got.NoNulls || got.NoNaN != exact.NoNaN ||
				isCut && (value.Compare(got.Min, v) > 0 || got.Max != nil && value.Compare(got.Max, v) < 0) {
				t.Fatalf("the %s %v has the bounds %+v", of, v, got)
			}
		}
	}
}

func TestMetricsFollowTheTablesProperties(t *testing.T) {
	long := strings.Repeat("a", 70)
	for _, c := range []struct {
		property, mode string
		want           value.Bounds
	}{
		{"", "", value.Bounds{Min: long[:64], Max: long[:63] + "b", NoNulls: true}},
		{"default", "full", value.Bounds{Min: long, Max: long, NoNulls: true}},
		{"column.c", "Truncate(1)", value.Bounds{Min: "a", Max: "b", NoNulls: true}},
		{"column.c", "counts", value.Bounds{NoNulls: true}},
		{"default", "none", value.Bounds{}},
		{"max-inferred-column-defaults", "0", value.Bounds{}},
	} {
		d, field := oneColumn(arrow.BinaryTypes.String, map[string]string{metricsProperty + c.property: c.mode})
		c.want.NoNaN = true
		if got := loggedBounds(d, field, "f", value.Exactly(long)); got != c.want {
			t.Errorf("%s=%s gives %+v", c.property, c.mode, got)
		}
	}
}

func TestBoundsThatOtherWritersGetWrongAreNotTrusted(t *testing.T) {
	var m manifest.Metrics
	m.Lower = m.Lower.With(1, manifest.Type("double").Encode(1.0))
	m.Upper = m.Upper.With(1, manifest.Type("double").Encode(math.NaN()))
	if got := boundsOf(&m, 1, "double", &table.File{}); got != (value.Bounds{}) {
		t.Errorf("with NaN as a bound: %+v", got)
	}
	d, field := oneColumn(value.UUID, nil)
	high := value.Exactly(strings.Repeat("\x90", 16))
	if got := loggedBounds(d, field, table.NewDataFileName(), high); got != high {
		t.Errorf("our UUIDs: %+v", got)
	}
	want := strings.Repeat("\x90", 8) + strings.Repeat("\xff", 8)
	if got := loggedBounds(d, field, "theirs.parquet", high); got.Min != nil || got.Max != want {
		t.Errorf("their UUIDs: %+v", got)
	}
}
