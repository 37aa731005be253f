package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/format/arrowipc"
	"mergeinsert/internal/format/avro"
	"mergeinsert/pkg/errs"
)

const (
	maxBlockRows = 32 << 10
	// Batches under this size are joined, so that a stream of single rows does not make a block of each.
	smallBatchBytes = 32 << 10
)

func (s *Source) loadReader(ctx context.Context, in *input, reader array.RecordReader) error {
	usedUp := errs.Usage.Errorf("the record reader of the source was used up by an earlier Explain, Analyze or " +
		"Merge; give each call a reader of its own")
	use := useOf(reader)
	earlier := *use
	if earlier.gaveRows && !earlier.reachedEnd {
		return usedUp
	}
	err := s.loadRecords(ctx, in, reader.Schema(), func() (arrow.RecordBatch, error) {
		if reader.Next() {
			*use = readerUse{gaveRows: true}
			return reader.RecordBatch(), nil
		}
		if err := reader.Err(); err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("reading the source: %w", err)
		}
		use.reachedEnd = true
		return nil, io.EOF
	})
	if err == nil && earlier.gaveRows && !in.hasRows() { // one that was wound back has its rows again
		return usedUp
	}
	return err
}

func (s *Source) loadArrowFile(ctx context.Context, in *input, file blob.Reader) error {
	reader, err := arrowipc.OpenFile(ctx, s.pool, in.name, file)
	if err != nil {
		return err
	}
	defer reader.Close()
	return s.loadRecords(ctx, in, reader.Schema(), reader.Next)
}

func (s *Source) loadArrowStream(ctx context.Context, in *input, stream io.Reader) error {
	reader, err := arrowipc.OpenStream(ctx, s.pool, in.name, stream)
	if err != nil {
		return err
	}
	defer reader.Close()
	err = s.loadRecords(ctx, in, reader.Schema(), reader.Next)
	if reader.Unterminated() {
		in.doubt = "has no end-of-stream marker"
	}
	return err
}

func (s *Source) loadAvro(ctx context.Context, in *input, stream io.Reader) error {
	reader, err := avro.Open(s.pool, in.name, stream)
	if err != nil {
		return err
	}
	defer reader.Close()
	return s.loadRecords(ctx, in, reader.Schema(), reader.Next)
}

// loadRecords spools the batches that next returns until io.EOF.
func (s *Source) loadRecords(
	ctx context.Context, in *input, schema *arrow.Schema, next func() (arrow.RecordBatch, error),
) error {
	w := &recordSpooler{source: s, name: in.name, announced: schema, writer: s.spool.NewWriter()}
	for i, column := range schema.Fields() {
		stored := cast.Carrier(column.Type)
		_, err := cast.Logical(column.Type)
		if isMixedUnion(column.Type) {
			stored, err = arrow.BinaryTypes.String, nil
		}
		if err != nil {
			stored, err = arrow.Null, columnError(in.name, column.Name, err)
		}
		w.fields = append(w.fields,
			field{name: column.Name, read: stored, declared: cast.WithUUIDs(column), slot: i, refusal: err})
		w.types = append(w.types, stored)
	}
	for {
		record, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = w.add(ctx, record)
		}
		if err != nil {
			return err
		}
	}
	if err := w.flushSmall(); err != nil {
		return err
	}
	pandas, _ := schema.Metadata().GetValue("pandas")
	fields := in.withRangeIndex(w.fields, []byte(pandas), w.rows)
	return s.describe(in, newSpooledContent(s.spool, in, w.blocks), &layout{fields: fields})
}

// isMixedUnion reports whether only text holds all the members of a union. It cannot make a new column, but each of
// its values may still fit a column that the table has.
func isMixedUnion(dataType arrow.DataType) bool {
	union, ok := dataType.(arrow.UnionType)
	if !ok {
		return false
	}
	_, err := cast.StoredType(union)
	hasNoText := func(member arrow.Field) bool { return cast.Check(member.Type, arrow.BinaryTypes.String) != nil }
	return err != nil && !slices.ContainsFunc(union.Fields(), hasNoText)
}

// recordSpooler casts batches of any size to stored types, and spools them in blocks of a moderate one.
type recordSpooler struct {
	announced *arrow.Schema
	source    *Source
	name      string
	fields    []field
	types     []arrow.DataType
	writer    *spool.Writer
	blocks    []spool.Block
	rows      int64

	small                 [][]byte
	smallRows, smallBytes int
}

func (w *recordSpooler) add(ctx context.Context, record arrow.RecordBatch) error {
	if err := w.checkTypes(record); err != nil {
		return err
	}
	limit := int64(w.source.pool.BatchBytes())
	step := int64(maxBlockRows)
	for start := int64(0); start < record.NumRows(); start += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		step = min(2*step, maxBlockRows, record.NumRows()-start)
		bytes := w.expandedBytes(record, start, start+step)
		for bytes > limit && step > 1 {
			step = max(1, min(step*3/4, step*limit/bytes))
			bytes = w.expandedBytes(record, start, start+step)
		}
		if err := w.addSlice(record, start, start+step, bytes); err != nil {
			return err
		}
		progress.From(ctx).Advance(step)
	}
	return ctx.Err()
}

func (w *recordSpooler) checkTypes(record arrow.RecordBatch) error {
	same := int(record.NumCols()) == len(w.fields)
	for i := 0; same && i < len(w.fields); i++ {
		same = record.ColumnName(i) == w.fields[i].name &&
			arrow.TypeEqual(record.Column(i).DataType(), w.announced.Field(i).Type)
	}
	if !same {
		return w.locate(0).Wrap(errs.Data.Errorf("the batch does not have the columns that its reader announced"))
	}
	return nil
}

// locate returns the place of a row among those that are not spooled yet.
func (w *recordSpooler) locate(row int) errs.Location {
	return errs.Location{File: w.name, Row: w.rows + int64(row) + 1}
}

func (w *recordSpooler) expandedBytes(record arrow.RecordBatch, start, end int64) (bytes int64) {
	for i, column := range record.Columns() {
		if w.fields[i].refusal == nil {
			bytes += expandedBytes(column, int(start), int(end))
		}
	}
	return bytes
}

func (w *recordSpooler) addSlice(record arrow.RecordBatch, start, end, bytes int64) error {
	slice := record.NewSlice(start, end)
	defer slice.Release() // the caller's allocator may count references
	rows := int(end - start)
	columns := make([]arrow.Array, len(w.fields))
	for i := range columns {
		columns[i] = w.stored(&w.fields[i], slice.Column(i))
	}
	w.rows += int64(rows)
	if bytes >= smallBatchBytes {
		if err := w.flushSmall(); err != nil {
			return err
		}
		return w.put(columns, rows)
	}
	chunk := batch.Encode(nil, columns, nil)
	w.small, w.smallRows, w.smallBytes = append(w.small, chunk), w.smallRows+rows, w.smallBytes+len(chunk)
	if w.smallBytes >= w.source.pool.BatchBytes() || w.smallRows >= maxBlockRows {
		return w.flushSmall()
	}
	return nil
}

// stored casts a column. A failure is kept for later, because it matters only if the merge uses the column.
func (w *recordSpooler) stored(field *field, column arrow.Array) arrow.Array {
	if field.refusal == nil {
		stored, err := cast.To(column, field.read, w.source.options.cast)
		if err == nil {
			return stored
		}
		field.refusal = valueError(field.name, err, w.locate)
	}
	return batch.Nulls(field.read, column.Len())
}

func (w *recordSpooler) flushSmall() error {
	if w.smallRows == 0 {
		return nil
	}
	columns, rows := batch.Decode(w.types, w.small), w.smallRows
	w.small, w.smallRows, w.smallBytes = nil, 0, 0
	return w.put(columns, rows)
}

func (w *recordSpooler) put(columns []arrow.Array, rows int) error {
	block, err := w.writer.Put(columns, rows)
	w.blocks = append(w.blocks, block)
	return err
}
