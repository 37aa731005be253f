package source

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/text"
	"mergeinsert/internal/source/rejects"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
)

// Malformed returns the records that could not be parsed, and so are no rows. It is nil unless the source keeps them.
func (s *Source) Malformed() *rejects.List { return s.malformed }

// checkParsed refuses a source of which nothing at all could be parsed. Its format or its flags are wrong.
func (s *Source) checkParsed(ctx context.Context) error {
	if s.malformed.Len() == 0 || slices.ContainsFunc(s.inputs, func(in *input) bool {
		return in.content != nil && in.hasRows()
	}) {
		return nil
	}
	first, err := rejects.First(ctx, []*rejects.List{s.malformed}, 1)
	if err != nil {
		return err
	}
	return unparsedError{first[0].Err()}
}

// unparsedError is the first fault of a source that has malformed records and no rows.
type unparsedError struct{ error }

func (e unparsedError) Unwrap() error { return e.error }

// IsUnparsed reports whether an error says that a source has no rows, and that this file has a malformed record.
func IsUnparsed(err error, file string) bool {
	_, ok := errors.AsType[unparsedError](err)
	return ok && errs.LocationOf(err).File == file
}

// LenientCursor is Cursor, except that a value which cannot be cast is reported to bad, and is read as null.
func (r *Rows) LenientCursor(ctx context.Context, part int, columns []int, bad func(row int64, err error) error,
) (batch.Cursor, error) {
	rows, err := r.Cursor(ctx, part, columns, true)
	if err == nil {
		rows.(*cursor).bad = bad
	}
	return rows, err
}

// convertLeniently is for a column of a batch whose conversion has failed.
func (c *cursor) convertLeniently(in *input, out output, raw arrow.RecordBatch, rowOf func(int) int64, failure error,
) (arrow.Array, error) {
	if _, ok := errors.AsType[*cast.RowError](failure); !ok || out.field == nil || !out.field.isStored() {
		return nil, failure
	}
	values, isBad := out.stored(in, raw), make([]bool, raw.NumRows())
	err := rejects.Isolate(batch.AllRows(len(isBad)), func(rows []int32) error {
		converted, err := out.cast(in, batch.Take(values, rows))
		if err != nil {
			return err
		}
		return out.column.checkNotNull(converted)
	}, func(row int32, err error) error {
		isBad[row] = true
		return c.bad(rowOf(int(row)), out.column.advise(columnError("", out.column.name, err)))
	})
	if err != nil {
		return nil, err
	}
	return out.cast(in, batch.Hide(values, func(row int) bool { return isBad[row] }))
}

// canReject reports whether the row on which a filter has failed may be set aside. An event of a database's log may
// not, since it could be half of a change of key.
func (s *Source) canReject(failure error) bool {
	_, isOfRow := errors.AsType[*cast.RowError](failure)
	return isOfRow && s.malformed != nil && s.reading.Decoder == nil
}

// omitLeniently is for a batch, from row first of a part, on which a filter has failed. The rows to blame are left
// out too, and are listed with the malformed ones, since they never get their types or their keys.
func (r *Rows) omitLeniently(ctx context.Context, part int, first int64, condition *expr.Expr, in expr.Input,
	omit func(row int32),
) error {
	reasons := map[int64]error{}
	err := rejects.Isolate(batch.AllRows(in.Rows), func(rows []int32) error {
		met, err := condition.Eval(in.Filter(rows))
		if err == nil {
			eachUnmet(met, len(rows), func(i int32) { omit(rows[i]) })
		}
		return err
	}, func(row int32, err error) error {
		omit(row)
		reasons[first+int64(row)] = err
		return nil
	})
	if err != nil {
		return err
	}
	bad := slices.Sorted(maps.Keys(reasons))
	return r.Spell(ctx, part, bad, func(i int, text []byte) error {
		return r.source.malformed.AddMalformed(text, r.Locate(part, bad[i]).Wrap(reasons[bad[i]]))
	})
}

// Without returns the rows less some, which are given for each part. A bitmap may be nil.
func (r *Rows) Without(ctx context.Context, rejected []*roaring64.Bitmap) (*Rows, error) {
	rest := &Rows{source: r.source, schema: r.schema, columns: r.columns}
	for i, p := range r.parts {
		if rejected[i] != nil {
			var err error
			p.rejected, err = p.omitToo(ctx, rejected[i])
			if err != nil {
				return nil, err
			}
			if err := r.source.omissions.Grow(int64(rejected[i].GetSizeInBytes())); err != nil {
				return nil, err
			}
		}
		if p.count() > 0 {
			rest.parts, rest.rows = append(rest.parts, p), append(rest.rows, p.count())
		}
	}
	return rest, nil
}

// omitToo returns the omission of a part with more rows.
func (p part) omitToo(ctx context.Context, rows *roaring64.Bitmap) (*omission, error) {
	content, base, err := p.content.cursor(ctx, p.index, nil, true)
	if err != nil {
		return nil, err
	}
	content.Close()
	both := &omission{rows: roaring64.New(), base: base}
	if before := p.omission(); before != nil {
		both.rows.Or(before.rows)
	}
	for each := rows.Iterator(); each.HasNext(); {
		both.rows.Add(uint64(base + p.inContent(int64(each.Next()))))
	}
	both.rows.RunOptimize()
	return both, nil
}

// Spell passes some rows of a part, which rise, to visit as they came: as a line of CSV, or else as a JSON object.
func (r *Rows) Spell(ctx context.Context, part int, rows []int64, visit func(i int, text []byte) error) error {
	p := r.parts[part]
	var read []int
	var fields []text.Column
	for i, f := range p.layout.fields {
		if f.isStored() && f.refusal == nil {
			read, fields = append(read, i), append(fields, text.Column{Name: f.name, Slot: f.slot})
		}
	}
	values, base, err := p.cursor(ctx, read, true)
	if err != nil {
		return err
	}
	defer values.Close()
	shifted := make([]int64, len(rows))
	for i, row := range rows {
		shifted[i] = base + row
	}
	shapeOf := r.ShapeReader(part)
	var line []byte
	for done := 0; done < len(rows); {
		taken, err := values.Take(shifted[done:])
		if err != nil {
			return p.file.explain(ctx, err)
		}
		for row := range int(taken.NumRows()) {
			shape, err := shapeOf(rows[done])
			if err != nil {
				return err
			}
			if content, ok := p.content.(textContent); ok {
				line = content.file.Spell(line[:0], fields, taken.Columns(), row, shape)
			} else {
				line = appendObject(line[:0], fields, taken.Columns(), row)
			}
			if err := visit(done, line); err != nil {
				return err
			}
			done++
		}
	}
	return nil
}

func appendObject(dst []byte, fields []text.Column, columns []arrow.Array, row int) []byte {
	dst = append(dst, '{')
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = batch.AppendJSON(append(batch.AppendJSONString(dst, field.Name), ':'), columns[i], row)
	}
	return append(dst, '}')
}

// ShapeReader returns a function for what Shapes says of single rows of a part, which is quickest if they rise.
func (r *Rows) ShapeReader(part int) func(row int64) (string, error) {
	shapes, last := r.Shapes(part), int64(-1)
	return func(row int64) (string, error) {
		if shapes == nil {
			return "", nil
		}
		if row <= last {
			shapes = r.Shapes(part)
		}
		last = row
		taken, err := shapes.Take([]int64{row})
		if err != nil {
			return "", err
		}
		return taken.Column(0).(*array.String).Value(0), nil
	}
}
