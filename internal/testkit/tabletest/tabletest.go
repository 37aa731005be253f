// Package tabletest builds and reads tables for tests.
package tabletest

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

// Pool returns a pool of two workers; size 0 is the default.
func Pool(t testing.TB, size int64) *memlimit.Pool {
	return must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: size, Threads: 2, TempDir: t.TempDir()}))
}

// Create commits an empty table with columns such as "id int64, v string".
func Create(t testing.TB, store blob.Store, pool *memlimit.Pool, columns string, settings table.Settings) *table.Table {
	draft := must.Get(formats.Delta.Draft(t.Context(), store, pool,
		must.Get(schema.FromArrow(arrowtest.Schema(t, columns), nil)), settings))
	return Commit(t, draft, func(*table.Txn) {})
}

// Define commits an empty table as another writer might, from the fields of a schemaString.
func Define(
	t testing.TB, store blob.Store, fields string, properties map[string]string, partitionBy ...string,
) *table.Table {
	pool := Pool(t, 0)
	mapping := schema.MappingNone
	if mode, ok := properties["delta.columnMapping.mode"]; ok {
		mapping = schema.Mapping(mode)
	}
	metadata := delta.NewMetadata(must.Get(delta.ParseSchema(`{"type":"struct","fields":[`+fields+`]}`, mapping)),
		partitionBy, properties)
	protocol := delta.Protocol{}.With(must.Get(delta.NeededFeatures(metadata))...)
	commit := &delta.Commit{Commit: table.Commit{Operation: "CREATE TABLE"}, Protocol: &protocol, Metadata: &metadata}
	must.Get(delta.Publish(t.Context(), store, pool, nil, commit, nil))
	return must.Get(formats.Open(t.Context(), store, pool, table.At{}))
}

// Commit commits what write does, and returns the new version.
func Commit(t testing.TB, before *table.Table, write func(x *table.Txn)) *table.Table {
	x := before.Begin(t.Context(), true)
	defer x.Abort()
	write(x)
	return must.Get(x.Commit(table.Commit{Operation: "WRITE"}, nil))
}

// Append commits rows, written by one appender.
func Append(t testing.TB, before *table.Table, batches ...arrow.RecordBatch) *table.Table {
	return Commit(t, before, func(x *table.Txn) { Write(x, batches...) })
}

// Write adds rows to a commit, by one appender.
func Write(x *table.Txn, batches ...arrow.RecordBatch) {
	appender := x.NewAppender()
	for _, rows := range batches {
		must.Succeed(appender.Append(rows.Columns()))
	}
	must.Succeed(appender.Close())
}

// Delete commits a deletion vector that removes more rows of a file.
func Delete(t testing.TB, before *table.Table, file *table.File, rows ...uint64) *table.Table {
	deleted := must.Get(before.Deleted(t.Context(), file))
	deleted.Or(roaring64.BitmapOf(rows...))
	return Commit(t, before, func(x *table.Txn) { must.Succeed(x.SetDeleted(file, file.Rows(), deleted)) })
}

// WriteParquet writes a file outside any commit, with a row group for each batch.
func WriteParquet(
	t testing.TB, store blob.Store, name string, columns *arrow.Schema, batches ...arrow.RecordBatch,
) parquet.Summary {
	out := must.Get(store.Create(t.Context(), name))
	writer := must.Get(parquet.NewWriter(out, columns, parquet.WriteOptions{}))
	for _, rows := range batches {
		must.Succeed(writer.Write(rows.Columns()))
		must.Succeed(writer.EndGroup())
	}
	summary := must.Get(writer.Finish())
	must.Succeed(out.Close())
	return summary
}

// Adopt commits a file of a table without partitions.
func Adopt(t testing.TB, before *table.Table, name string, summary parquet.Summary) *table.Table {
	return Commit(t, before, func(x *table.Txn) { x.Add(before.NewFile(name, nil, summary)) })
}

// NumberedColumns are the columns of Numbered.
const NumberedColumns = "id int64, part int64, text string"

// Numbered returns rows whose ids are id(0) to id(n-1), each in partition id%parts and with a text made from it.
func Numbered(t testing.TB, n int, parts int64, id func(i int) int64) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrowtest.Schema(t, NumberedColumns))
	for i := range n {
		v := id(i)
		builder.Field(0).(*array.Int64Builder).Append(v)
		builder.Field(1).(*array.Int64Builder).Append(v % parts)
		builder.Field(2).(*array.StringBuilder).Append(fmt.Sprintf("%016x", uint64(v)*0x9e3779b97f4a7c15))
	}
	return builder.NewRecordBatch()
}

// Range is Numbered for the ids from start up to end.
func Range(t testing.TB, start, end, parts int64) arrow.RecordBatch {
	return Numbered(t, int(end-start), parts, func(i int) int64 { return start + int64(i) })
}

// Rows returns the live rows of a table, as arrowtest.Rows does, in the order of its files.
func Rows(t testing.TB, of *table.Table) (rows []string) {
	for _, entry := range of.Files() {
		rows = append(rows, FileRows(t, of, entry)...)
	}
	return rows
}

// FileRows returns the live rows of one file.
func FileRows(t testing.TB, of *table.Table, entry *table.File) (rows []string) {
	file := must.Get(of.OpenFile(t.Context(), entry))
	defer file.Close()
	deleted := must.Get(of.Deleted(t.Context(), entry))
	for i, row := range ReadAll(file) {
		if !deleted.ContainsInt(i) {
			rows = append(rows, row)
		}
	}
	return rows
}

// ReadAll returns every row of a file, deleted ones too.
func ReadAll(file *table.DataFile) (rows []string) {
	columns := make([]int, file.NumColumns())
	for i := range columns {
		columns[i] = i
	}
	cursor := must.Get(file.Cursor(columns, true))
	defer cursor.Close()
	for {
		read, err := cursor.Next(1 << 20)
		if errors.Is(err, io.EOF) {
			return rows
		}
		rows = append(rows, arrowtest.Rows(must.Get(read, err))...)
	}
}

// Checkpoint writes a Delta checkpoint of a version.
func Checkpoint(t testing.TB, of *table.Table) {
	must.Get(of.Snapshot.VersionLog.(*delta.Snapshot).Checkpoint(t.Context(), of.Store, of.Pool))
}
