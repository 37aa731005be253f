// Package arrowtest builds and compares Arrow rows in tests.
package arrowtest

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
)

// Type parses a stored type, such as "array<int64>".
func Type(t testing.TB, name string) arrow.DataType {
	t.Helper()
	dataType, err := parse.Type(name)
	if err != nil {
		t.Fatal(err)
	}
	return dataType
}

// Schema parses columns, such as "id int64, tags array<string>".
func Schema(t testing.TB, columns string) *arrow.Schema {
	t.Helper()
	return arrow.NewSchema(Type(t, "struct<"+columns+">").(*arrow.StructType).Fields(), nil)
}

// Array builds a column of a stored type from a JSON array, such as `[1, null]`.
func Array(t testing.TB, typeName, values string) arrow.Array {
	t.Helper()
	return fromJSON(t, Type(t, typeName), values)
}

func fromJSON(t testing.TB, dataType arrow.DataType, values string) arrow.Array {
	t.Helper()
	text := batch.Repeat(arrow.BinaryTypes.String, values, 1)
	list, err := cast.To(text, arrow.ListOf(dataType), cast.Options{DecimalMark: '.'})
	if err != nil {
		t.Fatal(err)
	}
	return list.(*array.List).ListValues()
}

// Batch builds rows from JSON arrays, one for each row: Batch(t, "id int64, v string", `[1,"a"]`, `[2,null]`).
func Batch(t testing.TB, columns string, rows ...string) arrow.RecordBatch {
	t.Helper()
	schema := Schema(t, columns)
	cells := make([][]json.RawMessage, len(rows))
	for r, row := range rows {
		if err := json.Unmarshal([]byte(row), &cells[r]); err != nil || len(cells[r]) != schema.NumFields() {
			t.Fatalf("row %s does not fit %s: %v", row, columns, err)
		}
	}
	arrays := make([]arrow.Array, schema.NumFields())
	for c, field := range schema.Fields() {
		values := []byte{'['}
		for r := range cells {
			if r > 0 {
				values = append(values, ',')
			}
			values = append(values, cells[r][c]...)
		}
		arrays[c] = fromJSON(t, field.Type, string(values)+"]")
	}
	return array.NewRecordBatch(schema, arrays, int64(len(rows)))
}

// Values returns each value of a stored column as JSON.
func Values(column arrow.Array) []string {
	values := make([]string, column.Len())
	for row := range values {
		values[row] = string(batch.AppendJSON(nil, column, row))
	}
	return values
}

// Rows returns each row as a JSON array without spaces.
func Rows(batches ...arrow.RecordBatch) []string {
	var rows []string
	for _, b := range batches {
		for row := range int(b.NumRows()) {
			text := []byte{'['}
			for c, column := range b.Columns() {
				if c > 0 {
					text = append(text, ',')
				}
				text = batch.AppendJSON(text, column, row)
			}
			rows = append(rows, string(text)+"]")
		}
	}
	return rows
}

// Equal fails the test at the first difference between two results of Rows or Values.
func Equal(t testing.TB, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d (of %d, want %d):\n got %.500s\nwant %.500s", i, len(got), len(want), got[i], want[i])
		}
	}
	if len(got) > len(want) {
		t.Fatalf("got %d rows, want %d; the first extra is %.500s", len(got), len(want), got[len(want)])
	}
	if len(got) < len(want) {
		t.Fatalf("got %d rows, want %d; the first missing is %.500s", len(got), len(want), want[len(got)])
	}
}

// EqualUnordered is Equal in any order.
func EqualUnordered(t testing.TB, got, want []string) {
	t.Helper()
	Equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}
