package purge

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
)

// state is a state of the table. One that keeps values of rows has them in Parquet files, under the names of the
// table's columns.
type state struct {
	table.State
	name    string
	records []*records
}

// records is one such file.
type records struct {
	suspect
	table *table.Table
	file  *table.StateFile
}

func readStates(ctx context.Context, t *table.Table) (states []*state, err error) {
	for _, name := range slices.Sorted(maps.Keys(t.Snapshot.States)) {
		s := &state{name: name}
		s.State, err = t.State(ctx, name)
		if err != nil {
			return nil, err
		}
		for i, file := range s.Files {
			if path.Ext(file.Name) != ".parquet" {
				continue
			}
			r := &records{table: t, file: &s.Files[i]}
			r.read, r.partial = r.readColumns, true
			if err := r.open(ctx, func(data *parquet.File) error { r.rows = data.Rows(); return nil }); err != nil {
				return nil, err
			}
			s.records = append(s.records, r)
		}
		states = append(states, s)
	}
	return states, nil
}

func (r *records) open(ctx context.Context, use func(*parquet.File) error) error {
	reader, err := r.table.Store.Open(ctx, r.file.Name, r.file.Size)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }() // it was only read
	data, err := parquet.Open(reader, r.file.Name)
	if err != nil {
		return err
	}
	return use(data)
}

// eachBatch passes on some columns of a file, with the number of the first row.
func (r *records) eachBatch(ctx context.Context, data *parquet.File, columns []int,
	visit func(rows arrow.RecordBatch, start int64) error,
) error {
	cursor, err := data.Cursor(columns, parquet.Within(r.table.Pool, false))
	if err != nil {
		return err
	}
	defer cursor.Close()
	for row := int64(0); row < data.Rows() && ctx.Err() == nil; {
		rows, err := cursor.Next(int(data.Rows() - row))
		if err == nil {
			err = visit(rows, row)
		}
		if err != nil {
			return err
		}
		row += rows.NumRows()
	}
	return ctx.Err()
}

// readColumns is suspect.read.
func (r *records) readColumns(ctx context.Context, columns []int, visit func(expr.Input) error) error {
	fields := r.table.Schema.Arrow().Fields()
	return r.open(ctx, func(data *parquet.File) error {
		var inFile, inTable []int
		for _, column := range columns {
			if at := names.Find(names.Of(data.Schema().Fields()), fields[column].Name); at >= 0 {
				inFile, inTable = append(inFile, at), append(inTable, column)
			}
		}
		return r.eachBatch(ctx, data, inFile, func(rows arrow.RecordBatch, _ int64) (err error) {
			in := inputOf(r.table, inTable, rows)
			for _, column := range inTable {
				in.Target[column], err = cast.To(in.Target[column], fields[column].Type, cast.Options{})
				if err != nil {
					return err
				}
			}
			return visit(in)
		})
	})
}

// rewrite puts a file without the purged records in the place of this one.
func (r *records) rewrite(ctx context.Context, txn *table.Txn, state string) error {
	name, out, err := txn.CreateStateFile(state, ".parquet")
	if err != nil {
		return err
	}
	return r.open(ctx, func(data *parquet.File) error {
		writer, err := parquet.NewWriter(out, data.Schema(), parquet.WriteOptions{Pool: r.table.Pool})
		if err != nil {
			return err
		}
		defer writer.Close()
		all := make([]int, data.Schema().NumFields())
		for i := range all {
			all[i] = i
		}
		err = r.eachBatch(ctx, data, all, func(rows arrow.RecordBatch, start int64) error {
			kept := scan.LiveRows([]int32{}, &r.purged, start, start+rows.NumRows())
			return writer.Write(batch.TakeColumns(rows.Columns(), kept))
		})
		if err != nil {
			return err
		}
		summary, err := writer.Finish()
		if err != nil {
			return err
		}
		*r.file = table.StateFile{Name: name, Size: summary.Bytes}
		return out.Close()
	})
}

// cleanStates commits the states without their purged records, and returns the table as it then is.
func cleanStates(ctx context.Context, t *table.Table, states []*state) (*table.Table, error) {
	txn, changed := t.Begin(ctx, false), false
	defer txn.Abort()
	for _, s := range states {
		for _, r := range s.records {
			if r.purged.IsEmpty() {
				continue
			}
			if err := r.rewrite(ctx, txn, s.name); err != nil {
				return nil, err
			}
			txn.SetState(s.name, s.State)
			changed = true
		}
	}
	if !changed {
		return t, nil
	}
	return txn.Commit(table.Commit{Operation: Operation}, nil)
}
