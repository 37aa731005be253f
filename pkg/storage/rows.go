package storage

import (
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/table/scan"
	"mergeinsert/pkg/errs"
)

// Rows is a stream of record batches, read ahead in the background. Call Release when done with it, at its end or
// before. Batches live on the Go heap: they stay valid after Next and Release, and need no releasing.
type Rows struct {
	stream   *scan.Stream
	schema   *arrow.Schema
	types    []outputType
	observer progress.Observer
	// free releases what the stream reads from.
	free func()
	// left is how many more rows the limit allows.
	left int64
	// mostRows bounds a batch by the size that its nulls have in the declared types; rest is the rows that wait.
	mostRows int64
	rest     arrow.RecordBatch

	users   atomic.Int64
	current arrow.RecordBatch
	err     error
	stopped bool
}

var _ array.RecordReader = (*Rows)(nil)

// outputType is the type in which a column is returned.
type outputType struct {
	dataType arrow.DataType
	// castFrom, if set, says what the stored values mean. They are then cast, and not restored.
	castFrom arrow.DataType
}

// newRows takes the types that the first columns are to have, if not their stored ones.
func newRows(
	stream *scan.Stream, types []outputType, limit int64, observer progress.Observer, free func(),
) *Rows {
	fields := stream.Schema.Fields()
	for i, output := range types {
		fields[i].Type = output.dataType
	}
	r := &Rows{stream: stream, schema: arrow.NewSchema(fields, nil), observer: observer, free: free, left: limit}
	r.types = types
	const batchBytes = 2 << 20
	r.mostRows = max(batchBytes/max(paddedBytes(arrow.StructOf(fields...)), 1), 1)
	r.users.Store(1)
	return r
}

// paddedBytes returns about what a null takes in the fixed-size lists and binaries of a type. Stored, it takes nothing.
func paddedBytes(dataType arrow.DataType) (total int64) {
	switch dataType := dataType.(type) {
	case *arrow.FixedSizeBinaryType:
		return int64(dataType.ByteWidth)
	case *arrow.FixedSizeListType:
		return int64(dataType.Len()) * max(paddedBytes(dataType.Elem()), 8)
	case *arrow.StructType:
		for _, field := range dataType.Fields() {
			total += paddedBytes(field.Type)
		}
	}
	return total
}

// Schema returns the columns of every batch.
func (r *Rows) Schema() *arrow.Schema { return r.schema }

// Next moves to the next batch. Once it returns false, check Err.
func (r *Rows) Next() bool {
	r.current = nil
	if r.stopped {
		return false
	}
	rows, err := r.read()
	if err != nil {
		if !errors.Is(err, io.EOF) {
			r.err = err
		}
		r.stop()
		return false
	}
	r.current, r.left = rows, r.left-rows.NumRows()
	r.observer.Advance(rows.NumRows())
	return true
}

func (r *Rows) read() (_ arrow.RecordBatch, err error) {
	if r.left == 0 {
		return nil, io.EOF
	}
	rows := r.rest
	r.rest = nil
	if rows == nil {
		rows, err = r.stream.Next()
		if err != nil {
			return nil, err
		}
	}
	if n := min(r.left, r.mostRows); rows.NumRows() > n {
		rows, r.rest = rows.NewSlice(0, n), rows.NewSlice(n, rows.NumRows())
	}
	columns := slices.Clone(rows.Columns())
	for i, column := range columns {
		field := r.schema.Field(i)
		if arrow.TypeEqual(column.DataType(), field.Type) {
			continue
		}
		if from := r.types[i].castFrom; from != nil {
			columns[i], err = cast.To(column, field.Type, cast.Options{From: from})
		} else {
			columns[i], err = cast.Restore(column, field.Type)
		}
		if err != nil {
			return nil, errs.Data.Errorf("column %q no longer fits %s, the type that it was created from: %w; "+
				"export it with --stored-types",
				field.Name, cast.TypeName(field.Type), err)
		}
	}
	return array.NewRecordBatch(r.schema, columns, rows.NumRows()), nil
}

// RecordBatch returns the current batch.
func (r *Rows) RecordBatch() arrow.RecordBatch { return r.current }

// Record is the older name that array.RecordReader has for RecordBatch.
func (r *Rows) Record() arrow.RecordBatch { return r.current }

// Err returns what ended the stream early, or nil.
func (r *Rows) Err() error { return r.err }

// Retain adds a user, who must call Release too.
func (r *Rows) Retain() { r.users.Add(1) }

// Release stops the reading and closes the files, once the last user has called it.
func (r *Rows) Release() {
	if r.users.Add(-1) == 0 {
		r.stop()
	}
}

func (r *Rows) stop() {
	if !r.stopped {
		r.stopped = true
		r.stream.Close()
		r.free()
	}
}
