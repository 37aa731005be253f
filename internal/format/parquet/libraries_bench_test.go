//go:build unix

package parquet

import (
	"bytes"
	"context"
	"io"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/parquet-go/parquet-go"

	"mergeinsert/internal/testkit/must"
)

const typicalBatchRows = 8192

// measure also reports processor time, which counts the collector's work and ignores other load.
func measure(b *testing.B, run func()) {
	spent := func() int64 {
		var usage syscall.Rusage
		must.Succeed(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ReportAllocs()
	start := spent()
	for b.Loop() {
		run()
	}
	b.ReportMetric(float64(spent()-start)/1e6/float64(b.N), "cpu-ms/op")
}

func countWithArrow(data []byte) (n int) {
	reader := must.Get(pqarrow.NewFileReader(must.Get(file.NewParquetReader(bytes.NewReader(data))),
		pqarrow.ArrowReadProperties{BatchSize: typicalBatchRows}, memory.DefaultAllocator))
	batches := must.Get(reader.GetRecordReader(context.Background(), nil, nil))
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
		must.Succeed(err)
	}
}

func countRows(data []byte) (n int) {
	f := openData(data)
	must.Succeed(scanFile(f, everyColumn(f), ReadOptions{BatchRows: typicalBatchRows, Reuse: true},
		func(rows arrow.RecordBatch) {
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
			return writeWithParquetGo(rows, parquet.Compression(&parquet.Snappy),
				parquet.MaxRowsPerRowGroup(typicalGroupRows))
		}, countWithParquetGo},
		{"parquet", func() []byte { return writeTypical(table) }, countRows},
	}
	for _, writer := range libraries {
		data := writer.write()
		b.Run("write/"+writer.name, func(b *testing.B) {
			measure(b, func() { writer.write() })
			b.ReportMetric(float64(len(data)), "file-bytes")
		})
		for _, reader := range libraries {
			b.Run("read/file-of-"+writer.name+"/"+reader.name, func(b *testing.B) {
				measure(b, func() {
					if n := reader.read(data); n != typicalRows {
						b.Fatalf("read %d rows", n)
					}
				})
			})
		}
	}
}
