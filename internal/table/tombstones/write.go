package tombstones

import (
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/rowsort"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
)

// The columns that a file has before the values of its records.
const (
	opColumn = iota
	detailColumn
	writtenColumn
	ownColumns
)

func (l Layout) columns() []arrow.Field {
	return append([]arrow.Field{
		opColumn:      {Name: "mergeinsert:op", Type: arrow.PrimitiveTypes.Int8, Nullable: true},
		detailColumn:  {Name: "mergeinsert:detail", Type: arrow.BinaryTypes.Binary, Nullable: true},
		writtenColumn: {Name: "mergeinsert:written", Type: value.Timestamp, Nullable: true},
	}, l.Fields...)
}

func recordsOf(columns []arrow.Array) Records {
	return Records{Ops: columns[opColumn], Details: columns[detailColumn], Values: columns[ownColumns:]}
}

// Writer adds one file to a set. It belongs to one goroutine, and must be closed.
type Writer struct {
	set    *Set
	table  *table.Table
	txn    *table.Txn
	layout Layout
	file   file
	// out and encoder are nil until there is a record.
	out     blob.Writer
	encoder *parquet.Writer
}

// NewWriter returns a writer of records, which should come in the order of their keys.
func (s *Set) NewWriter(t *table.Table, txn *table.Txn, layout Layout) *Writer {
	written := file{Written: time.Now().UTC(), isNew: true}
	return &Writer{set: s, table: t, txn: txn, layout: layout, file: written}
}

// ReplaceTruncates drops the truncates, and returns a writer for those that take their place.
func (s *Set) ReplaceTruncates(t *table.Table, txn *table.Txn, layout Layout) *Writer {
	s.files = slices.DeleteFunc(s.files, func(f file) bool { return f.Truncates })
	w := s.NewWriter(t, txn, layout)
	w.file.Truncates = true
	return w
}

// Write adds records.
func (w *Writer) Write(r Records) error {
	written := batch.Repeat(value.Timestamp, w.file.Written.UnixMicro(), r.Ops.Len())
	return w.write(append([]arrow.Array{r.Ops, r.Details, written}, r.Values...))
}

func (w *Writer) write(columns []arrow.Array) (err error) {
	const groupBytes = 4 << 20
	if w.encoder == nil {
		w.file.Name, w.out, err = w.txn.CreateStateFile(StateName, ".parquet")
		if err != nil {
			return err
		}
		options := parquet.WriteOptions{GroupBytes: groupBytes, Pool: w.table.Pool}
		w.encoder, err = parquet.NewWriter(w.out, arrow.NewSchema(w.layout.columns(), nil), options)
		if err != nil {
			return err
		}
	}
	details := columns[detailColumn].(*array.Binary)
	w.file.Partial = w.file.Partial || len(details.ValueBytes()) > 0
	return w.encoder.Write(columns)
}

// Finish adds the file to the set, if it has any record.
func (w *Writer) Finish() error {
	if w.encoder == nil {
		return nil
	}
	summary, err := w.encoder.Finish()
	if err != nil {
		return err
	}
	w.file.Rows, w.file.Size = summary.Rows, summary.Bytes
	w.set.mu.Lock()
	w.set.files, w.set.changed = append(w.set.files, w.file), true
	w.set.mu.Unlock()
	return w.out.Close()
}

// Close frees a writer. The transaction removes a file that was not finished.
func (w *Writer) Close() {
	if w.encoder != nil {
		w.encoder.Close()
	}
}

// similarFiles returns files of about one size that are enough to be merged, or nil.
func (s *Set) similarFiles() []file {
	const enough, bitsPerTier, smallest = 8, 3, 4096
	tiers := map[int][]file{}
	for _, f := range s.files {
		if f.Truncates || f.isNew {
			continue
		}
		tier := bits.Len64(uint64(max(f.Rows, smallest))) / bitsPerTier
		tiers[tier] = append(tiers[tier], f)
		if len(tiers[tier]) == enough {
			return tiers[tier]
		}
	}
	return nil
}

// merge replaces some files by one, without the records that have expired.
func (s *Set) merge(ctx context.Context, t *table.Table, txn *table.Txn, layout Layout, files []file) error {
	var types []arrow.DataType
	for _, field := range layout.columns() {
		types = append(types, field.Type)
	}
	var by []int
	for _, field := range layout.Key {
		by = append(by, ownColumns+field)
	}
	sorter := rowsort.New(t.Pool, "the tombstones", budget.Events.Of(t.Pool), types, by)
	defer sorter.Close()
	for _, f := range files {
		err := f.read(ctx, t, layout, nil, func(columns []arrow.Array) error {
			if kept := s.unexpired(columns[writtenColumn].(*array.Timestamp)); len(kept) > 0 {
				return sorter.Add(ctx, batch.TakeColumns(columns, kept))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	s.files = slices.DeleteFunc(s.files, func(f file) bool { return slices.Contains(files, f) })
	w := s.NewWriter(t, txn, layout)
	defer w.Close()
	w.file.Written = slices.MaxFunc(files, func(a, b file) int { return a.Written.Compare(b.Written) }).Written
	if err := sorter.Each(ctx, w.write); err != nil {
		return err
	}
	return w.Finish()
}

func (s *Set) unexpired(written *array.Timestamp) (rows []int32) {
	for row, at := range written.Values() {
		if int64(at) >= s.oldest.UnixMicro() {
			rows = append(rows, int32(row))
		}
	}
	return rows
}
