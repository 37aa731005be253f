package source

import (
	"context"
	"io"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
)

// omission is the rows of a part that a filter has left out.
type omission struct {
	// rows has the numbers of the content's cursor, in which the part starts at base.
	rows *roaring64.Bitmap
	base int64
}

// Filter leaves out the rows that do not meet a condition, so that every later Bind finds its types, and casts its
// values, without them. The condition reads the Loose columns of the binding. Only the first call has an effect.
func (s *Source) Filter(ctx context.Context, binding Binding, compile func(*Rows) (*expr.Expr, error)) error {
	if s.isFiltered || !s.HasRows() {
		return nil
	}
	binding.isForFilter = true
	r, err := s.Bind(progress.With(ctx, nil), binding)
	s.warned.Clear() // nobody has heard them, and they may be about rows that are left out
	if err != nil {
		return err
	}
	condition, err := compile(r)
	if err != nil {
		return err
	}
	progress.From(ctx).Phase("filtering the source", 0)
	omitted := make([]*omission, len(r.parts))
	err = parallel.Each(ctx, s.pool.Workers(), len(r.parts), func(ctx context.Context, _, part int) (err error) {
		omitted[part], err = r.omit(ctx, part, condition)
		return err
	})
	if err != nil {
		return err
	}
	for i, p := range r.parts {
		if p.index == 0 {
			p.omitted = omitted[i : i+len(p.content.parts())]
		}
	}
	s.isFiltered = true
	return nil
}

// omit returns the rows of a part that do not meet a condition, or nil if all do.
func (r *Rows) omit(ctx context.Context, part int, condition *expr.Expr) (*omission, error) {
	columns := condition.Columns(expr.Source)
	rows, err := r.Cursor(ctx, part, columns, true)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	o := &omission{rows: roaring64.New(), base: rows.(*cursor).base}
	for first := int64(0); first < r.rows[part]; {
		values, err := rows.Next(r.source.pool.BatchRows())
		if err != nil {
			return nil, err
		}
		n := int(values.NumRows())
		in := expr.Input{Rows: n, Source: batch.Spread(values.Columns(), columns, len(r.columns))}
		omitRow := func(row int32) { o.rows.Add(uint64(o.base + first + int64(row))) }
		met, err := condition.Eval(in)
		if err == nil {
			eachUnmet(met, n, omitRow)
		} else if r.source.canReject(err) {
			err = r.omitLeniently(ctx, part, first, condition, in, omitRow)
		}
		if err != nil {
			return nil, valueError("", err, func(row int) errs.Location { return r.Locate(part, first+int64(row)) })
		}
		first += int64(n)
	}
	if o.rows.IsEmpty() {
		return nil, nil
	}
	o.rows.RunOptimize()
	return o, r.source.omissions.Grow(int64(o.rows.GetSizeInBytes()))
}

// eachUnmet visits the rows in which the value of a condition is not true.
func eachUnmet(met arrow.Array, rows int, visit func(row int32)) {
	for row := range rows {
		if batch.IsNull(met, row) || !met.(*array.Boolean).Value(row) {
			visit(int32(row))
		}
	}
}

// uncast lets a filter see a column as the input has it, whatever the flags say of its type. The values that keep
// it from having a type may be just those that the filter is to leave out.
func (r *Rows) uncast(binding Binding) {
	for i := range r.columns {
		c := &r.columns[i]
		if names.Find(binding.Loose, c.name) >= 0 && c.forced && c.wanted.ID() != arrow.STRING {
			c.wanted, c.forced, c.options = nil, false, r.source.options.cast
		}
		c.notNull = false
	}
}

// omission returns the rows that a filter has left out, or nil.
func (p part) omission() *omission {
	if p.rejected != nil || p.omitted == nil {
		return p.rejected
	}
	return p.omitted[p.index]
}

// count returns the number of rows that a filter has kept.
func (p part) count() int64 {
	rows := p.content.parts()[p.index]
	if o := p.omission(); o != nil {
		rows -= int64(o.rows.GetCardinality())
	}
	return rows
}

// cursor is that of the content, without the rows that a filter has left out.
func (p part) cursor(ctx context.Context, fields []int, reuse bool) (batch.Cursor, int64, error) {
	rows, base, err := p.content.cursor(ctx, p.index, fields, reuse)
	if err != nil || p.omission() == nil {
		return rows, base, err
	}
	return p.filtered(rows), 0, nil
}

// filtered makes a cursor of the content pass over the rows that a filter has left out.
func (p part) filtered(rows batch.Cursor) batch.Cursor {
	o := p.omission()
	if o == nil {
		return rows
	}
	return keptCursor{&liveCursor{Cursor: rows, deleted: o.rows, start: o.base}, p.count()}
}

// inContent returns the number that a row had in its part before the filter.
func (p part) inContent(row int64) int64 {
	o := p.omission()
	if o == nil {
		return row
	}
	return int64(sort.Search(int(p.content.parts()[p.index]), func(i int) bool {
		return int64(i+1)-int64(o.rows.Rank(uint64(o.base)+uint64(i))) > row
	}))
}

// keptCursor is a liveCursor that knows its end.
type keptCursor struct {
	*liveCursor
	end int64
}

func (c keptCursor) Next(limit int) (arrow.RecordBatch, error) {
	const mostRows = 8 << 10 // as a liveCursor lists the rows that it is asked for
	if c.row >= c.end {
		return nil, io.EOF
	}
	return c.liveCursor.Next(int(min(int64(limit), mostRows, c.end-c.row)))
}
