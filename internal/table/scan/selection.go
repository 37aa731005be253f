package scan

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Selection is some rows and columns of an open file. It is safe for concurrent use.
type Selection struct {
	File    *table.DataFile
	Columns []int
	// Deleted rows are left out; nil is none.
	Deleted *roaring64.Bitmap
	// Reuse lets each batch overwrite the one before.
	Reuse bool

	// only, if set, is the rows to read, in place of all but the deleted ones.
	only  *roaring64.Bitmap
	where *expr.Expr
}

// Read passes on the selected rows from start up to end.
func (s *Selection) Read(ctx context.Context, start, end int64, emit Emit) error {
	return s.readSpans(ctx, []span{{start, end}}, emit)
}

func (s *Selection) readSpans(ctx context.Context, spans []span, emit Emit) (err error) {
	r := &reading{Selection: s, ctx: ctx, emit: emit}
	r.output, err = s.File.Cursor(s.Columns, s.Reuse)
	if err != nil {
		return err
	}
	defer r.output.Close()
	r.first = r.output
	if s.where != nil {
		r.first, err = s.File.Cursor(s.where.Columns(expr.Target), true)
		if err != nil {
			return err
		}
		defer r.first.Close()
	}
	read := r.readDense
	if s.only != nil {
		read = r.readSparse
	}
	for _, span := range spans {
		if err := read(span); err != nil {
			return err
		}
	}
	return nil
}

// reading is one pass over a selection. With a condition, the first cursor reads only its columns, and the output
// cursor only the rows that meet it; without, they are one.
type reading struct {
	*Selection
	ctx           context.Context
	emit          Emit
	first, output batch.Cursor

	live    []int32
	matches []int64
}

func (r *reading) readDense(s span) error {
	if err := r.first.SkipTo(s.start); err != nil {
		return err
	}
	for position := s.start; position < s.end; {
		rows, err := r.first.Next(int(min(s.end-position, 1<<30)))
		if err != nil {
			return err
		}
		start := position
		position += rows.NumRows()
		inFile := func(i int32) int64 { return start + int64(i) }
		if err := r.deliver(rows, r.liveRows(start, position), inFile); err != nil {
			return err
		}
	}
	return nil
}

// liveRows returns the rows that are not deleted, counted from start; nil is all.
func (r *reading) liveRows(start, end int64) []int32 {
	if r.Deleted == nil || !holdsAny(r.Deleted, start, end) {
		return nil
	}
	r.live = LiveRows(r.live[:0], r.Deleted, start, end)
	return r.live
}

// LiveRows appends the rows from start up to end that are not deleted, counted from start.
func LiveRows(live []int32, deleted *roaring64.Bitmap, start, end int64) []int32 {
	live = slices.Grow(live, int(end-start))
	dead := RowsIn(deleted, start, end)
	for row := start; row < end; row++ {
		if len(dead) > 0 && dead[0] == row {
			dead = dead[1:]
		} else {
			live = append(live, int32(row-start))
		}
	}
	return live
}

func holdsAny(bitmap *roaring64.Bitmap, start, end int64) bool {
	each := bitmap.Iterator()
	each.AdvanceIfNeeded(uint64(start))
	return each.HasNext() && each.PeekNext() < uint64(end)
}

// RowsIn returns the rows of a bitmap from start up to end.
func RowsIn(bitmap *roaring64.Bitmap, start, end int64) (rows []int64) {
	each := bitmap.Iterator()
	for each.AdvanceIfNeeded(uint64(start)); each.HasNext() && each.PeekNext() < uint64(end); {
		rows = append(rows, int64(each.Next()))
	}
	return rows
}

func (r *reading) readSparse(s span) error {
	const window = 64 << 10
	for start := s.start; start < s.end; start += window {
		for wanted := RowsIn(r.only, start, min(start+window, s.end)); len(wanted) > 0; {
			rows, err := r.first.Take(wanted)
			if err != nil {
				return err
			}
			if err := r.deliver(rows, nil, func(i int32) int64 { return wanted[i] }); err != nil {
				return err
			}
			wanted = wanted[rows.NumRows():]
		}
	}
	return nil
}

// deliver takes a batch of the first cursor, its live rows (nil is all), and where in the file each row is.
func (r *reading) deliver(rows arrow.RecordBatch, live []int32, position func(int32) int64) error {
	switch err := r.ctx.Err(); {
	case err != nil:
		return err
	case live != nil && len(live) == 0:
		return nil
	case r.where != nil:
		return r.deliverMatches(rows, live, position)
	case live == nil:
		return r.emit(rows)
	case rows.NumCols() == 0:
		return r.emit(array.NewRecordBatch(rows.Schema(), nil, int64(len(live))))
	}
	return r.emit(batch.TakeRows(rows, live))
}

func (r *reading) deliverMatches(rows arrow.RecordBatch, live []int32, position func(int32) int64) error {
	in := expr.Input{Rows: int(rows.NumRows()), Target: make([]arrow.Array, r.File.NumColumns())}
	for i, column := range r.where.Columns(expr.Target) {
		in.Target[column] = rows.Column(i)
	}
	matches, _, err := r.where.Split(in, live)
	if failed, ok := errors.AsType[*cast.RowError](err); ok {
		return errs.Data.Errorf("%s, row %d: %w", r.File.Name(), position(int32(failed.Row))+1, err)
	}
	if err != nil {
		return err
	}
	r.matches = r.matches[:0]
	for _, i := range matches {
		r.matches = append(r.matches, position(i))
	}
	for wanted := r.matches; len(wanted) > 0; {
		taken, err := r.output.Take(wanted)
		if err != nil {
			return err
		}
		if err := r.emit(taken); err != nil {
			return err
		}
		wanted = wanted[taken.NumRows():]
	}
	return nil
}
