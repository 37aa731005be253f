package parquet

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
)

// The model of a column is a slice of cells. A cell is a value.Value, or a []any for a list, a struct or a map,
// whose entries are structs.

// memoryFile is a blob.Writer that counts how its bytes came.
type memoryFile struct {
	bytes.Buffer
	writes, copies int
	copied         int64
}

func (m *memoryFile) Write(data []byte) (int, error) {
	m.writes++
	return m.Buffer.Write(data)
}

func (m *memoryFile) CopyFrom(from blob.Reader, span blob.Range) error {
	m.copies++
	m.copied += span.Length
	data := make([]byte, span.Length)
	err := blob.ReadFull(from, data, span.Offset)
	m.Buffer.Write(data)
	return err
}

func (m *memoryFile) Close() error { return nil }
func (m *memoryFile) Abort()       {}

var modelPrimitives = []arrow.DataType{
	arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32,
	arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64, arrow.BinaryTypes.String,
	arrow.BinaryTypes.Binary, arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Timestamp_us,
	&arrow.TimestampType{Unit: arrow.Microsecond}, &arrow.Decimal128Type{Precision: 9, Scale: 2},
	&arrow.Decimal128Type{Precision: 18, Scale: 3}, &arrow.Decimal128Type{Precision: 23, Scale: 0},
	&arrow.Decimal128Type{Precision: 38, Scale: 10}, arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64,
}

func pickOne[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func modelField(r *rand.Rand, name string, depth int) arrow.Field {
	field := arrow.Field{Name: name, Type: pickOne(r, modelPrimitives...), Nullable: r.IntN(4) > 0}
	if depth == 0 {
		return field
	}
	switch r.IntN(7) {
	case 0:
		field.Type = arrow.ListOfField(modelField(r, "element", depth-1))
	case 1:
		field.Type = arrow.StructOf(modelField(r, "a", depth-1), modelField(r, "b", depth-1))
	case 2:
		field.Type = arrow.MapOf(arrow.BinaryTypes.String, modelField(r, "value", depth-1).Type)
	}
	return field
}

func modelSchema(r *rand.Rand) *arrow.Schema {
	fields := make([]arrow.Field, 1+r.IntN(4))
	for i := range fields {
		fields[i] = modelField(r, fmt.Sprint("c", i), 2)
	}
	return arrow.NewSchema(fields, nil)
}

// cellMaker draws the cells of one column.
type cellMaker struct {
	*rand.Rand
	nulls float64
	// distinct bounds the number of values, until so many were drawn.
	distinct, until int
	extremes        bool
}

func newCellMaker(r *rand.Rand) *cellMaker {
	return &cellMaker{
		Rand: r, nulls: pickOne(r, 0, 0, 0, 0.001, 0.3, 0.999), distinct: pickOne(r, 1, 7, 900, 1<<24),
		until: pickOne(r, 9000, math.MaxInt, math.MaxInt), extremes: r.IntN(4) == 0,
	}
}

func (m *cellMaker) cells(field arrow.Field, n int) []any {
	cells := make([]any, n)
	for i := range cells {
		cells[i] = m.cell(field)
	}
	return cells
}

func (m *cellMaker) cell(field arrow.Field) any {
	if field.Nullable && m.Float64() < m.nulls {
		return nil
	}
	switch dataType := field.Type.(type) {
	case *arrow.StructType:
		return []any{m.cell(dataType.Field(0)), m.cell(dataType.Field(1))}
	case arrow.ListLikeType:
		entry := dataType.ElemField()
		entry.Nullable = entry.Nullable && dataType.ID() != arrow.MAP
		return m.cells(entry, m.IntN(4))
	}
	if m.until--; m.until == 0 {
		m.distinct = 1 << 24
	}
	return m.primitive(field.Type, int64(m.IntN(m.distinct)-m.distinct/2), m.extremes && m.IntN(2000) == 0)
}

func (m *cellMaker) primitive(dataType arrow.DataType, n int64, extreme bool) any {
	switch dataType.ID() {
	case arrow.BOOL:
		return n%2 == 0
	case arrow.INT8:
		return int64(int8(n))
	case arrow.INT16:
		return int64(int16(n))
	case arrow.INT32:
		if extreme {
			return pickOne[int64](m.Rand, math.MinInt32, math.MaxInt32)
		}
	case arrow.INT64:
		if extreme {
			return pickOne[int64](m.Rand, math.MinInt64, math.MaxInt64)
		}
	case arrow.FLOAT32, arrow.FLOAT64:
		if extreme {
			return pickOne(m.Rand, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1))
		}
		return float64(n) / 4
	case arrow.DECIMAL128:
		return decimal128.FromI64(n).IncreaseScaleBy(dataType.(*arrow.Decimal128Type).Precision - 8)
	case arrow.STRING, arrow.BINARY:
		if extreme {
			unit := pickOne(m.Rand, "", "\x00", "é", "語", "\U0010FFFF")
			return strings.Repeat(unit, pickOne(m.Rand, 40, 40, 30000))
		}
		return fmt.Sprint("v", n)
	}
	return n
}

// arrayOfCells returns the cells as a slice of a longer array.
func arrayOfCells(dataType arrow.DataType, cells []any) arrow.Array {
	pad := min(len(cells), 3)
	padded := unslicedArrayOfCells(dataType, slices.Concat(cells[len(cells)-pad:], cells))
	return array.NewSlice(padded, int64(pad), int64(pad+len(cells)))
}

func unslicedArrayOfCells(dataType arrow.DataType, cells []any) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, dataType)
	for _, cell := range cells {
		appendCell(builder, cell)
	}
	return builder.NewArray()
}

func appendCell(builder array.Builder, cell any) {
	if cell == nil {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(cell.(bool))
	case *array.Int8Builder:
		b.Append(int8(cell.(int64)))
	case *array.Int16Builder:
		b.Append(int16(cell.(int64)))
	case *array.Int32Builder:
		b.Append(int32(cell.(int64)))
	case *array.Int64Builder:
		b.Append(cell.(int64))
	case *array.Date32Builder:
		b.Append(arrow.Date32(cell.(int64)))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(cell.(int64)))
	case *array.Float32Builder:
		b.Append(float32(cell.(float64)))
	case *array.Float64Builder:
		b.Append(cell.(float64))
	case *array.Decimal128Builder:
		b.Append(cell.(decimal128.Num))
	case *array.StringBuilder:
		b.Append(cell.(string))
	case *array.BinaryBuilder:
		b.AppendString(cell.(string))
	case *array.StructBuilder:
		b.Append(true)
		for i, member := range cell.([]any) {
			appendCell(b.FieldBuilder(i), member)
		}
	case *array.MapBuilder:
		b.Append(true)
		for _, entry := range cell.([]any) {
			appendCell(b.KeyBuilder(), entry.([]any)[0])
			appendCell(b.ItemBuilder(), entry.([]any)[1])
		}
	case *array.ListBuilder:
		b.Append(true)
		for _, element := range cell.([]any) {
			appendCell(b.ValueBuilder(), element)
		}
	}
}

func cellsOfArray(column arrow.Array, lo, hi int64) []any {
	cells := make([]any, 0, hi-lo)
	for row := int(lo); row < int(hi); row++ {
		cells = append(cells, cellAt(column, row))
	}
	return cells
}

func cellAt(column arrow.Array, row int) any {
	if column.IsNull(row) {
		return nil
	}
	switch column := column.(type) {
	case *array.Struct:
		return []any{cellAt(column.Field(0), row), cellAt(column.Field(1), row)}
	case array.ListLike:
		lo, hi := column.ValueOffsets(row)
		return cellsOfArray(column.ListValues(), lo, hi)
	}
	return value.At(column, row)
}

// sameCell tells -0 from 0, and takes NaN for itself.
func sameCell(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, ok := b.([]any)
		ok = ok && len(a) == len(b)
		for i := 0; ok && i < len(a); i++ {
			ok = sameCell(a[i], b[i])
		}
		return ok
	case float64:
		b, ok := b.(float64)
		return ok && (math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b))
	}
	return a == b
}

func requireCells(t testing.TB, reader string, got, want [][]any) {
	t.Helper()
	for i := range want {
		if len(got[i]) != len(want[i]) {
			t.Fatalf("%s read %d rows of column %d, want %d", reader, len(got[i]), i, len(want[i]))
		}
		for row := range want[i] {
			if !sameCell(got[i][row], want[i][row]) {
				t.Fatalf("%s read %.80v in column %d, row %d, want %.80v", reader, got[i][row], i, row, want[i][row])
			}
		}
	}
}

func orFatal(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tableByArrow reads a file with the Arrow project's reader, which shares no code with this package.
func tableByArrow(t testing.TB, data []byte) arrow.Table {
	t.Helper()
	parquetFile, err := file.NewParquetReader(bytes.NewReader(data))
	orFatal(t, err)
	reader, err := pqarrow.NewFileReader(parquetFile, pqarrow.ArrowReadProperties{BatchSize: 1 << 20},
		memory.DefaultAllocator)
	orFatal(t, err)
	table, err := reader.ReadTable(context.Background())
	orFatal(t, err)
	return table
}

func cellsByArrow(t testing.TB, data []byte) [][]any {
	t.Helper()
	table := tableByArrow(t, data)
	columns := make([][]any, table.NumCols())
	for i := range columns {
		for _, chunk := range table.Column(i).Data().Chunks() {
			columns[i] = append(columns[i], cellsOfArray(chunk, 0, int64(chunk.Len()))...)
		}
	}
	return columns
}

func arraysOfCells(schema *arrow.Schema, columns [][]any) []arrow.Array {
	arrays := make([]arrow.Array, len(columns))
	for i, cells := range columns {
		arrays[i] = arrayOfCells(schema.Field(i).Type, cells)
	}
	return arrays
}

// writeArrays writes a file, in batches of so many rows.
func writeArrays(
	t testing.TB, schema *arrow.Schema, arrays []arrow.Array, batchRows int, options WriteOptions,
) (*memoryFile, Summary) {
	t.Helper()
	out := new(memoryFile)
	writer, err := NewWriter(out, schema, options)
	orFatal(t, err)
	for lo, rows := 0, arrays[0].Len(); lo < rows; lo += batchRows {
		parts := make([]arrow.Array, len(arrays))
		for i := range parts {
			parts[i] = array.NewSlice(arrays[i], int64(lo), int64(min(rows, lo+batchRows)))
		}
		orFatal(t, writer.Write(parts))
	}
	summary, err := writer.Finish()
	orFatal(t, err)
	return out, summary
}
