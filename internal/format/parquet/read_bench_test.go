package parquet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/parquet-go/parquet-go"

	"mergeinsert/internal/testkit/must"
)

const (
	typicalRows      = 1 << 18
	typicalGroupRows = 1 << 17
)

// typicalRow has two keys, a time, and payload from a flag to free text.
type typicalRow struct {
	ID       int64   `parquet:"id,optional"`
	UID      string  `parquet:"uid,optional"`
	At       int64   `parquet:"at,optional,timestamp(microsecond)"`
	Category string  `parquet:"category,optional,dict"`
	Amount   float64 `parquet:"amount,optional"`
	Quantity int32   `parquet:"quantity,optional,dict"`
	Flag     bool    `parquet:"flag"`
	Note     string  `parquet:"note,optional"`
}

func typicalTable(n int) ([]typicalRow, arrow.RecordBatch) {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 3000)
	for i := range words {
		for range 2 + random.IntN(8) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	types := []arrow.DataType{
		arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String, arrow.FixedWidthTypes.Timestamp_us,
		arrow.BinaryTypes.String,
		arrow.PrimitiveTypes.Float64, arrow.PrimitiveTypes.Int32, arrow.FixedWidthTypes.Boolean,
		arrow.BinaryTypes.String,
	}
	var fields []arrow.Field
	for i, name := range strings.Fields("id uid at category amount quantity flag note") {
		fields = append(fields, arrow.Field{Name: name, Type: types[i], Nullable: name != "flag"})
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	rows := make([]typicalRow, n)
	for i := range rows {
		row := typicalRow{
			int64(i + 1), fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()),
			1.7e15 + int64(i)*1e6 + random.Int64N(1e6),
			words[random.IntN(40)], float64(1+random.IntN(1e6)) / 100, 1 + random.Int32N(500), random.IntN(2) == 0, "",
		}
		for range 3 + random.IntN(9) {
			row.Note += words[random.IntN(len(words))] + " "
		}
		rows[i] = row
		b.Field(0).(*array.Int64Builder).Append(row.ID)
		b.Field(1).(*array.StringBuilder).Append(row.UID)
		b.Field(2).(*array.TimestampBuilder).Append(arrow.Timestamp(row.At))
		b.Field(3).(*array.StringBuilder).Append(row.Category)
		b.Field(4).(*array.Float64Builder).Append(row.Amount)
		b.Field(5).(*array.Int32Builder).Append(row.Quantity)
		b.Field(6).(*array.BooleanBuilder).Append(row.Flag)
		b.Field(7).(*array.StringBuilder).Append(row.Note)
	}
	return rows, b.NewRecordBatch()
}

func writeWithArrow(rows arrow.RecordBatch, options ...arrowparquet.WriterProperty) []byte {
	var out bytes.Buffer
	w := must.Get(pqarrow.NewFileWriter(rows.Schema(), &out, arrowparquet.NewWriterProperties(options...),
		pqarrow.DefaultWriterProps()))
	must.Succeed(w.Write(rows))
	must.Succeed(w.Close())
	return out.Bytes()
}

func writeWithParquetGo[T any](rows []T, options ...parquet.WriterOption) []byte {
	var out bytes.Buffer
	w := parquet.NewGenericWriter[T](&out, options...)
	must.Get(w.Write(rows))
	must.Succeed(w.Close())
	return out.Bytes()
}

func writeTypicalWithArrow(table arrow.RecordBatch) []byte {
	return writeWithArrow(table, arrowparquet.WithCompression(compress.Codecs.Snappy),
		arrowparquet.WithMaxRowGroupLength(typicalGroupRows), arrowparquet.WithPageIndexEnabled(true))
}

func writeTypical(table arrow.RecordBatch) []byte {
	var out memoryFile
	w := must.Get(NewWriter(&out, table.Schema(), WriteOptions{}))
	must.Succeed(w.Write(table.Columns()))
	must.Get(w.Finish())
	return out.Bytes()
}

func BenchmarkReadColumn(b *testing.B) {
	_, table := typicalTable(typicalRows)
	for writer, data := range map[string][]byte{"arrow-go": writeTypicalWithArrow(table),
		"parquet": writeTypical(table)} {
		f := openData(data)
		for i, field := range f.Schema().Fields() {
			b.Run(writer+"/"+field.Name, func(b *testing.B) {
				for b.Loop() {
					must.Succeed(scanFile(f, []int{i}, ReadOptions{Reuse: true}, func(arrow.RecordBatch) {}))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/typicalRows, "ns/row")
			})
		}
	}
}

func BenchmarkOpenAndTakeOneRow(b *testing.B) {
	_, table := typicalTable(typicalRows)
	data := writeTypical(table)
	b.ReportAllocs()
	for b.Loop() {
		f := openData(data)
		cursor := must.Get(f.Cursor(everyColumn(f), ReadOptions{}))
		must.Get(cursor.Take([]int64{typicalRows / 3}))
		cursor.Close()
	}
}
