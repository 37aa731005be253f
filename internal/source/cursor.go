package source

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/pkg/errs"
)

// Cursor reads these columns of a part, in this order; rows count from the start of the part. A value that cannot
// be cast is an errs.Data error with file, column, row and value. With reuse, each batch may overwrite the one before.
func (r *Rows) Cursor(ctx context.Context, part int, columns []int, reuse bool) (batch.Cursor, error) {
	c := &cursor{ctx: ctx, rows: r, part: part, end: r.rows[part], outputs: make([]output, len(columns))}
	p := r.parts[part]
	var read []int
	position := map[int]int{}
	fields := make([]arrow.Field, len(columns))
	for i, index := range columns {
		column, at := &r.columns[index], p.layout.fieldIndex(index)
		if column.refusal != nil {
			return nil, column.refusal
		}
		fields[i], c.outputs[i] = r.schema.Field(index), output{column: column}
		if at < 0 {
			continue
		}
		c.outputs[i].field = &p.layout.fields[at]
		if _, ok := position[at]; !ok && p.layout.fields[at].isStored() {
			position[at], read = len(read), append(read, at)
		}
		if reuse && p.layout.fields[at].isText() {
			c.outputs[i].memory = new(cast.Memory)
		}
		c.outputs[i].position = position[at]
		c.outputs[i].needsShapes = p.needsShapes(&p.layout.fields[at], column.dataType)
	}
	if slices.ContainsFunc(c.outputs, func(out output) bool { return out.needsShapes }) {
		read = append(read, shapeField)
	}
	c.schema, c.maxRows = arrow.NewSchema(fields, nil), budget.BatchRows(r.source.pool, batch.NullBytes(fields...))
	var err error
	c.inner, c.base, err = p.cursor(ctx, read, reuse)
	if err != nil {
		return nil, p.file.explain(ctx, err)
	}
	return c, nil
}

// cursor turns the rows of a content into those of the source.
type cursor struct {
	ctx     context.Context
	rows    *Rows
	part    int
	schema  *arrow.Schema
	outputs []output
	maxRows int
	// bad is nil unless the cursor is lenient.
	bad func(row int64, err error) error

	inner batch.Cursor
	// base is the inner cursor's number for the first row, and reached is the row that it is at.
	base, reached int64
	row, end      int64
	shifted       []int64
}

type output struct {
	column *boundColumn
	// field is nil if the input lacks the column. position is its place in the batches of the inner cursor.
	field    *field
	position int
	// needsShapes says that the last column of those batches has the shapes of the rows.
	needsShapes bool
	// memory is for parsed text, if a batch may overwrite the one before.
	memory *cast.Memory
}

func (c *cursor) SkipTo(row int64) error {
	c.row = max(c.row, row)
	return nil
}

func (c *cursor) Next(limit int) (arrow.RecordBatch, error) {
	if c.row >= c.end {
		return nil, io.EOF
	}
	first := c.row
	return c.read(func(i int) int64 { return first + int64(i) }, func() (arrow.RecordBatch, error) {
		if c.reached != c.base+first {
			if err := c.inner.SkipTo(c.base + first); err != nil {
				return nil, err
			}
		}
		return c.inner.Next(int(min(int64(limit), int64(c.maxRows), c.end-first)))
	})
}

func (c *cursor) Take(rows []int64) (arrow.RecordBatch, error) {
	rows = rows[:min(len(rows), c.maxRows)]
	return c.read(func(i int) int64 { return rows[i] }, func() (arrow.RecordBatch, error) {
		if c.base == 0 {
			return c.inner.Take(rows)
		}
		c.shifted = c.shifted[:0]
		for _, row := range rows {
			c.shifted = append(c.shifted, c.base+row)
		}
		return c.inner.Take(c.shifted)
	})
}

// read fetches a batch, whose rows have the numbers that rowOf gives, and converts it.
func (c *cursor) read(rowOf func(i int) int64, fetch func() (arrow.RecordBatch, error)) (arrow.RecordBatch, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	in := c.rows.parts[c.part].input
	raw, err := fetch()
	if err != nil {
		return nil, in.file.explain(c.ctx, err)
	}
	n := int(raw.NumRows())
	c.row = rowOf(n-1) + 1
	c.reached = c.base + c.row
	columns := make([]arrow.Array, len(c.outputs))
	for i, out := range c.outputs {
		columns[i], err = c.convert(in, out, raw, rowOf)
		if err == nil {
			err = out.column.checkNotNull(columns[i])
		}
		if err != nil && c.bad != nil {
			out.memory = nil
			columns[i], err = c.convertLeniently(in, out, raw, rowOf, err)
		}
		if err != nil {
			locate := func(i int) errs.Location { return c.rows.Locate(c.part, rowOf(i)) }
			return nil, out.column.advise(valueError(out.column.name, err, locate))
		}
	}
	return array.NewRecordBatch(c.schema, columns, int64(n)), nil
}

func (c *cursor) convert(in *input, out output, raw arrow.RecordBatch, rowOf func(i int) int64) (arrow.Array, error) {
	n, to := int(raw.NumRows()), out.column.dataType
	switch {
	case out.column.isLocation:
		return c.rows.locations(out.column.name, c.part, n, rowOf), nil
	case out.field == nil:
		return batch.Nulls(to, n), nil
	case out.field.isIndex:
		p := c.rows.parts[c.part]
		first := locateRow(p.content.parts(), p.index, 0).Row - 1
		numbers := in.index.values(n, func(i int) int64 { return first + p.inContent(rowOf(i)) })
		return cast.To(numbers, to, out.column.options)
	case out.field.isFolder:
		one, err := out.column.parseText(in, out.field, in.folderValue(out.field), nil)
		if err != nil {
			return nil, err
		}
		return batch.Take(one, make([]int32, n)), nil
	}
	return out.cast(in, out.stored(in, raw))
}

// stored returns the values of a stored field in a batch of the inner cursor.
func (out output) stored(in *input, raw arrow.RecordBatch) arrow.Array {
	if !out.needsShapes || out.column.keeps(out.field) {
		return raw.Column(out.position)
	}
	values, shapes := raw.Column(out.position).(*array.String), raw.Column(int(raw.NumCols())-1).(*array.String)
	return in.content.(textContent).file.AsJSON(values, shapes, out.field.slot)
}

// cast converts the values of a stored field.
func (out output) cast(in *input, values arrow.Array) (arrow.Array, error) {
	switch {
	case out.column.keeps(out.field):
		return values, nil
	case out.field.isText():
		return out.column.parseText(in, out.field, values.(*array.String), out.memory)
	}
	if out.field.needsRetyping {
		values = batch.Retype(values, out.field.read)
	}
	return cast.To(values, out.column.dataType, out.column.optionsFor(out.field))
}

func (c *cursor) Close() { c.inner.Close() }
