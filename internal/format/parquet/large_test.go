package parquet

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/testkit/must"
)

func TestLargeValuesAreWrittenAndPatchedAmongSmallOnes(t *testing.T) {
	text := arrow.BinaryTypes.String
	inStruct := arrow.StructOf(arrow.Field{Name: "a", Type: text, Nullable: true},
		arrow.Field{Name: "b", Type: text, Nullable: true})
	for name, kind := range map[string]struct {
		dataType arrow.DataType
		cell     func(string) any
	}{
		"snappy": {text, func(s string) any { return s }},
		"none":   {arrow.BinaryTypes.Binary, func(s string) any { return s }},
		"lz4":    {inStruct, func(s string) any { return []any{nil, s} }},
		"zstd":   {arrow.ListOf(text), func(s string) any { return []any{"x", nil, s} }},
	} {
		t.Run(name, func(t *testing.T) {
			one, other := kind.cell(strings.Repeat("é", large.Bytes/2)), kind.cell(strings.Repeat("b", large.Bytes+1))
			schema, small := oneColumn(kind.dataType), kind.cell("small")
			cells := []any{small, nil, small, small, one, small}
			file := openWritten(t, writeCells(t, schema, WriteOptions{Compression: name}, cells).Bytes())
			if rows := file.Groups()[0].Rows; rows != 5 {
				t.Fatalf("the large row should end a row group of 5 rows, not %d", rows)
			}
			splice := wholeGroup(file)
			splice.Columns[0] = patch(0, kind.dataType, cells, []int64{0, 2}, nil, other)
			splice.Drop = []int64{3}
			spliced(t, schema, splice, append(cells[:3], one))
		})
	}
}

func TestALargeValueOutlastsItsBatch(t *testing.T) {
	cells := []any{"small", strings.Repeat("a", large.Bytes), strings.Repeat("b", large.Bytes)}
	file := openWritten(t, foreignCells(t, arrow.BinaryTypes.String, cells))
	cursor := must.Get(file.Cursor([]int{0}, ReadOptions{Reuse: true}))
	defer cursor.Close()
	must.Get(cursor.Next(1))
	first, second := must.Get(cursor.Next(2)), must.Get(cursor.Next(2))
	if cellAt(first.Column(0), 0) != cells[1] || cellAt(second.Column(0), 0) != cells[2] {
		t.Fatal("a large value was overwritten")
	}
}
