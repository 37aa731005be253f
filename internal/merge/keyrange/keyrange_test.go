package keyrange

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/arrowtest"
)

func summarize(nullsMatch bool, columns ...arrow.Array) *Summary {
	builders := make([]*Builder, len(columns))
	for i, column := range columns {
		builders[i] = NewBuilder([]arrow.DataType{column.DataType()})
		builders[i].Add([]arrow.Array{column})
	}
	return Summarize(builders, nullsMatch)
}

func TestNoKeyIsEverRuledOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, dataType := range arrowtest.Primitives() {
		columns := []arrow.Array{arrowtest.RandomArray(random, dataType, 5*mostRanges, 0.01),
			arrowtest.RandomArray(random, dataType, 100, 0)}
		summary := summarize(true, columns...)
		for _, column := range columns {
			for row := range column.Len() {
				if v := value.At(column, row); !summary.MayHold(0, value.Exactly(v)) {
					t.Fatalf("%s: the key %v is ruled out", dataType, v)
				}
			}
		}
	}
}

func TestGapsAreRuledOut(t *testing.T) {
	between := func(low, high value.Value) value.Bounds { return value.Bounds{Min: low, Max: high} }
	for _, c := range []struct {
		typeName, keys string
		nullsMatch     bool
		bounds         value.Bounds
		want           bool
	}{
		{"int64", "[1,9,null]", false, between(int64(2), int64(8)), false},
		{"int64", "[1,9,null]", true, between(int64(2), int64(8)), true},
		{"int64", "[1,9]", false, between(nil, int64(1)), true},
		{"int64", "[1,9]", false, between(int64(10), nil), false},
		{"int64", "[1,9]", true, value.Exactly(nil), false},
		{"string", `["a","c"]`, false, between("aa", "bz"), false},
		{"double", `[1,"NaN"]`, false, between(2.0, 3.0), true},
		{"double", `[1,"NaN"]`, false, value.Exactly(2.0), false},
		{"double", `[0]`, false, value.Exactly(math.Copysign(0, -1)), true},
	} {
		if got := summarize(c.nullsMatch, arrowtest.Array(t, c.typeName, c.keys)).MayHold(0, c.bounds); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAnOutlierStaysApartFromManyKeys(t *testing.T) {
	columns := []arrow.Array{batch.Repeat(arrow.PrimitiveTypes.Int64, int64(-5), 1)}
	for i := range int64(4 * mostRanges) {
		columns = append(columns, batch.Repeat(arrow.PrimitiveTypes.Int64, 1e9+i, 1))
	}
	if summarize(false, batch.Concat(columns)).MayHold(0, value.Bounds{Min: int64(-4), Max: int64(1e9 - 1)}) {
		t.Fatal("the gap is not ruled out")
	}
}
