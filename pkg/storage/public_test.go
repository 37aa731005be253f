package storage_test

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/storage"
)

// misreadings has the listed values that the tables themselves contradict, each beside the right one.
var misreadings = map[string][]string{
	// The log says "2021-09-08 11:11:11". The protocol leaves such a time to its writer's zone, which no table records,
	// and the list was made seven hours west of UTC. We take UTC, as delta-rs does.
	"data-reader-partition-values.tar.gz": {"2021-09-08T18:11:11Z", "2021-09-08T11:11:11Z"},
	// The INT96 values and the log's statistics both say 9999. The list went through nanoseconds, which end in 2262.
	"table_with_edge_timestamps.tar.gz": {
		"1816-03-29T05:56:08.066278Z", "9999-12-31T00:00:00Z",
		"1816-03-28T05:56:08.066278Z", "9999-12-30T00:00:00Z",
	},
}

// listedRows reads plain Parquet files in the columns of a table.
func listedRows(t *testing.T, files *blobtest.Memory, columns *arrow.Schema) (rows []string) {
	for _, name := range files.Names() {
		if !strings.HasSuffix(name, ".parquet") {
			continue
		}
		file := must.Get(parquet.Open(must.Get(files.Open(t.Context(), name, blob.UnknownSize)), name))
		var order []int
		for _, field := range columns.Fields() {
			order = append(order, file.Schema().FieldIndices(field.Name)[0])
		}
		cursor := must.Get(file.Cursor(order, parquet.ReadOptions{BatchRows: 1000, BatchBytes: 1 << 20}))
		for read, err := cursor.Next(1000); !errors.Is(err, io.EOF); read, err = cursor.Next(1000) {
			var arrays []arrow.Array
			for i, column := range must.Get(read, err).Columns() {
				arrays = append(arrays, must.Get(cast.To(column, columns.Field(i).Type, cast.Options{})))
			}
			rows = append(rows, arrowtest.Rows(array.NewRecordBatch(columns, arrays, read.NumRows()))...)
		}
		cursor.Close()
	}
	return rows
}

func TestTablesOfOtherWritersScanVerifyAndCompact(t *testing.T) {
	archives := must.Get(filepath.Glob("../../../shared/public/delta/*.tar.gz"))
	if len(archives) == 0 {
		t.Skip("the Delta project's test tables are not in ../shared/public/delta")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			d := datasettest.On(t, blobtest.Unpack(t, archive, "table"))
			reader := must.Get(d.Scan(t.Context(), storage.ScanOptions{}))
			reader.Release()
			want := listedRows(t, blobtest.Unpack(t, archive, "expected"), reader.Schema())
			for i, row := range want {
				want[i] = strings.NewReplacer(misreadings[filepath.Base(archive)]...).Replace(row)
			}
			d.Check(want...)
			if count := must.Get(d.Count(t.Context(), storage.ScanOptions{})); count != int64(len(want)) {
				t.Errorf("the count is %d, want %d", count, len(want))
			}
			must.Get(d.Compact(t.Context(), storage.CompactOptions{}))
			d.Check(want...)
			for _, field := range reader.Schema().Fields() {
				if !arrow.IsNested(field.Type.ID()) {
					must.Get(d.Compact(t.Context(), storage.CompactOptions{SortBy: []string{field.Name}}))
					d.Check(want...)
					break
				}
			}
		})
	}
}
