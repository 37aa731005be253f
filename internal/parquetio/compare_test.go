package parquetio

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/parquet-go/parquet-go"
)

const (
	typicalRows      = 1 << 18
	typicalGroupRows = 1 << 17
	typicalBatchRows = 8192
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
		arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String, arrow.FixedWidthTypes.Timestamp_us, arrow.BinaryTypes.String,
		arrow.PrimitiveTypes.Float64, arrow.PrimitiveTypes.Int32, arrow.FixedWidthTypes.Boolean, arrow.BinaryTypes.String,
	}
	var fields []arrow.Field
	for i, name := range strings.Fields("id uid at category amount quantity flag note") {
		fields = append(fields, arrow.Field{Name: name, Type: types[i], Nullable: name != "flag"})
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	rows := make([]typicalRow, n)
	for i := range rows {
		row := typicalRow{
			int64(i + 1), fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), 1.7e15 + int64(i)*1e6 + random.Int64N(1e6),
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

func mustDo(err error) {
	if err != nil {
		panic(err)
	}
}

func writeWithArrow(rows arrow.RecordBatch, options ...arrowparquet.WriterProperty) []byte {
	var out bytes.Buffer
	w := mustGet(pqarrow.NewFileWriter(rows.Schema(), &out, arrowparquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps()))
	mustDo(w.Write(rows))
	mustDo(w.Close())
	return out.Bytes()
}

func writeWithParquetGo[T any](rows []T, options ...parquet.WriterOption) []byte {
	var out bytes.Buffer
	w := parquet.NewGenericWriter[T](&out, options...)
	mustGet(w.Write(rows))
	mustDo(w.Close())
	return out.Bytes()
}

func writeTypicalWithArrow(table arrow.RecordBatch) []byte {
	return writeWithArrow(table, arrowparquet.WithCompression(compress.Codecs.Snappy),
		arrowparquet.WithMaxRowGroupLength(typicalGroupRows), arrowparquet.WithPageIndexEnabled(true))
}

func writeTypical(table arrow.RecordBatch) []byte {
	var out memoryFile
	w := mustGet(NewWriter(&out, table.Schema(), WriteOptions{}))
	mustDo(w.Write(table.Columns()))
	mustGet(w.Finish())
	return out.Bytes()
}

func countWithArrow(data []byte) (n int) {
	reader := mustGet(pqarrow.NewFileReader(mustGet(file.NewParquetReader(bytes.NewReader(data))),
		pqarrow.ArrowReadProperties{BatchSize: typicalBatchRows}, memory.DefaultAllocator))
	batches := mustGet(reader.GetRecordReader(context.Background(), nil, nil))
	defer batches.Release()
	for batches.Next() {
		n += int(batches.RecordBatch().NumRows())
	}
	return n
}

func countWithParquetGo(data []byte) (n int) {
	reader, rows := parquet.NewGenericReader[typicalRow](bytes.NewReader(data)), make([]typicalRow, typicalBatchRows)
	for {
		got, err := reader.Read(rows)
		if n += got; err == io.EOF {
			return n
		}
		mustDo(err)
	}
}

func countRows(data []byte) (n int) {
	f := openData(data)
	mustDo(scanFile(f, everyColumn(f), ReadOptions{BatchRows: typicalBatchRows, Reuse: true}, func(rows arrow.RecordBatch) {
		n += int(rows.NumRows())
	}))
	return n
}

// BenchmarkLibraries compares this package with the two Go libraries, on Snappy files in memory.
func BenchmarkLibraries(b *testing.B) {
	rows, table := typicalTable(typicalRows)
	libraries := []struct {
		name  string
		write func() []byte
		read  func([]byte) int
	}{
		{"arrow-go", func() []byte { return writeTypicalWithArrow(table) }, countWithArrow},
		{"parquet-go", func() []byte {
			return writeWithParquetGo(rows, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(typicalGroupRows))
		}, countWithParquetGo},
		{"parquetio", func() []byte { return writeTypical(table) }, countRows},
	}
	for _, writer := range libraries {
		data := writer.write()
		b.Run("write/"+writer.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				writer.write()
			}
			b.ReportMetric(float64(len(data)), "file-bytes")
		})
		for _, reader := range libraries {
			b.Run("read/file-of-"+writer.name+"/"+reader.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if n := reader.read(data); n != typicalRows {
						b.Fatalf("read %d rows", n)
					}
				}
			})
		}
	}
}

func BenchmarkReadColumn(b *testing.B) {
	_, table := typicalTable(typicalRows)
	for writer, data := range map[string][]byte{"arrow-go": writeTypicalWithArrow(table), "parquetio": writeTypical(table)} {
		f := openData(data)
		for i, field := range f.Schema().Fields() {
			b.Run(writer+"/"+field.Name, func(b *testing.B) {
				for b.Loop() {
					mustDo(scanFile(f, []int{i}, ReadOptions{Reuse: true}, func(arrow.RecordBatch) {}))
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
		cursor := mustGet(f.Cursor(everyColumn(f), ReadOptions{}))
		mustGet(cursor.Take([]int64{typicalRows / 3}))
		cursor.Close()
	}
}
