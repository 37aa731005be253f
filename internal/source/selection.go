package source

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
)

// Selection reads some columns of the rows that meet a condition, in source order.
type Selection struct {
	ctx       context.Context
	rows      *Rows
	condition *expr.Expr
	// read has the columns, and those of the condition.
	columns, read []int

	part   int
	row    int64
	cursor batch.Cursor
}

// Select starts a selection, which must be closed.
func (r *Rows) Select(ctx context.Context, condition *expr.Expr, columns []int) *Selection {
	read := slices.Concat(columns, condition.Columns(expr.Source))
	slices.Sort(read)
	return &Selection{ctx: ctx, rows: r, condition: condition, columns: columns, read: slices.Compact(read)}
}

// Next returns the columns of at least one row, or io.EOF.
func (s *Selection) Next() (_ []arrow.Array, err error) {
	for s.part < len(s.rows.parts) {
		if s.cursor == nil {
			cursor, err := s.rows.Cursor(s.ctx, s.part, s.read, false)
			if err != nil {
				return nil, err
			}
			s.cursor = cursor
		}
		picked, err := s.pick()
		if picked != nil || err != nil {
			return picked, err
		}
	}
	return nil, io.EOF
}

// pick reads one batch, and returns nil if none of its rows is selected.
func (s *Selection) pick() (picked []arrow.Array, _ error) {
	values, err := s.cursor.Next(s.rows.source.pool.BatchRows())
	if err != nil {
		return nil, err
	}
	in := expr.Input{Rows: int(values.NumRows()), Source: batch.Spread(values.Columns(), s.read, len(s.rows.columns))}
	met, err := s.condition.Eval(in)
	if err != nil {
		return nil, valueError("", err, func(row int) errs.Location { return s.rows.Locate(s.part, s.row+int64(row)) })
	}
	var rows []int32
	for row := range in.Rows {
		if !batch.IsNull(met, row) && met.(*array.Boolean).Value(row) {
			rows = append(rows, int32(row))
		}
	}
	for i := 0; i < len(s.columns) && len(rows) > 0; i++ {
		picked = append(picked, batch.Take(in.Source[s.columns[i]], rows))
	}
	s.row += int64(in.Rows)
	if s.row == s.rows.rows[s.part] {
		s.Close()
		s.part, s.row = s.part+1, 0
	}
	return picked, s.ctx.Err()
}

// Close frees the selection.
func (s *Selection) Close() {
	if s.cursor != nil {
		s.cursor.Close()
		s.cursor = nil
	}
}

// Prepend spools more rows, which have only columns that the source has, and puts them before all the others.
func (s *Source) Prepend(
	ctx context.Context, name string, columns *arrow.Schema, next func() (arrow.RecordBatch, error),
) error {
	s.reading.Labeller = nil // it has seen all of its files
	in := &input{name: name}
	if err := s.loadRecords(ctx, in, columns, next); err != nil || !in.hasRows() {
		return err
	}
	in.layout.first = in
	s.addColumns(in.layout)
	s.inputs = slices.Insert(s.inputs, 0, in)
	return nil
}
