package parquet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
)

// discardFile is a blob.Writer that keeps nothing.
type discardFile struct{ memoryFile }

func (*discardFile) Write(data []byte) (int, error)         { return len(data), nil }
func (*discardFile) CopyFrom(blob.Reader, blob.Range) error { return nil }

var orderSchema = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: "uid", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "ts", Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true},
	{Name: "category", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "amount", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	{Name: "qty", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	{Name: "flag", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
	{Name: "note", Type: arrow.BinaryTypes.String, Nullable: true},
}, nil)

// orderCells returns typical rows of orderSchema. Only id and uid do not change with the revision.
func orderCells(ids []int64, revision uint64) [][]any {
	r := rand.New(rand.NewPCG(0, 0))
	words := make([]string, 2000)
	for i := range words {
		for range 3 + r.IntN(7) {
			words[i] += string("etaoinshrdlucmfw"[r.IntN(16)])
		}
	}
	r = rand.New(rand.NewPCG(revision, 1))
	columns := make([][]any, orderSchema.NumFields())
	for _, id := range ids {
		key, note := rand.NewPCG(uint64(id), 2), make([]string, 8)
		for i := range note {
			note[i] = pickOne(r, words...)
		}
		for i, cell := range []any{
			id, fmt.Sprintf("%016x%016x", key.Uint64(), key.Uint64()),
			1_700_000_000e6 + id*1e6 + int64(revision)*86400e6,
			fmt.Sprintf("category-%02d", r.IntN(50)), float64(r.IntN(1e7)) / 100, r.Int64N(1000), r.IntN(2) == 0,
			strings.Join(note, " "),
		} {
			columns[i] = append(columns[i], cell)
		}
	}
	return columns
}

// someRows returns about this share of the rows below n.
func someRows(n int, share float64) (rows []int64) {
	r := rand.New(rand.NewPCG(3, 3))
	for row := range int64(n) {
		if r.Float64() < share {
			rows = append(rows, row)
		}
	}
	return rows
}

// eachOrderColumn runs a benchmark on each column, with a function that times the writing of one file.
func eachOrderColumn(b *testing.B, run func(b *testing.B, column int, schema *arrow.Schema) func(*Writer) error) {
	for column, field := range orderSchema.Fields() {
		b.Run(field.Name, func(b *testing.B) {
			schema := arrow.NewSchema([]arrow.Field{field}, nil)
			fill := run(b, column, schema)
			var summary Summary
			for b.Loop() {
				writer, err := NewWriter(new(discardFile), schema, WriteOptions{})
				orFatal(b, err)
				orFatal(b, fill(writer))
				summary, err = writer.Finish()
				orFatal(b, err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/maxGroupRows, "ns/row")
			b.ReportMetric(float64(summary.Bytes)/maxGroupRows, "bytes/row")
		})
	}
}

func BenchmarkWriteColumn(b *testing.B) {
	arrays := arraysOfCells(orderSchema, orderCells(someRows(maxGroupRows, 1), 0))
	eachOrderColumn(b, func(_ *testing.B, column int, _ *arrow.Schema) func(*Writer) error {
		return func(w *Writer) error { return w.Write(arrays[column : column+1]) }
	})
}

func BenchmarkSpliceColumn(b *testing.B) {
	arrays := arraysOfCells(orderSchema, orderCells(someRows(maxGroupRows, 1), 0))
	for _, share := range []float64{0.00005, 0.005, 0.25} {
		b.Run(fmt.Sprint("share=", share), func(b *testing.B) {
			rows := someRows(maxGroupRows, share)
			values := arraysOfCells(orderSchema, orderCells(rows, 1))
			eachOrderColumn(b, func(b *testing.B, column int, schema *arrow.Schema) func(*Writer) error {
				old, _ := writeArrays(b, schema, arrays[column:column+1], maxGroupRows, WriteOptions{})
				splice := Splice{From: openWritten(b, old.Bytes()), End: maxGroupRows,
					Columns: []SpliceColumn{{Patch: given(rows, values[column])}}}
				return func(w *Writer) error { return w.Splice(context.Background(), splice) }
			})
		})
	}
}

func BenchmarkWriteTinyFile(b *testing.B) {
	arrays := arraysOfCells(orderSchema, orderCells(someRows(10, 1), 0))
	b.ReportAllocs()
	for b.Loop() {
		writeArrays(b, orderSchema, arrays, 10, WriteOptions{})
	}
}
