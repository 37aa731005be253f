package tombstones

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Filter chooses records by their keys.
type Filter struct {
	// MayHold reports whether records within these bounds, on one column of the key, may be wanted.
	MayHold func(column int, bounds value.Bounds) bool
	// Pick returns the rows of a batch of keys that may be wanted.
	Pick func(key []arrow.Array) []int32
}

// Read passes the records that have keys to visit, from several goroutines. A nil filter takes them all.
func (s *Set) Read(ctx context.Context, t *table.Table, layout Layout, only *Filter, visit func(Records) error) error {
	return parallel.Each(ctx, t.Pool.Workers(), len(s.files), func(ctx context.Context, _, i int) error {
		if s.files[i].Truncates {
			return nil
		}
		return s.files[i].read(ctx, t, layout, only, func(columns []arrow.Array) error {
			return visit(recordsOf(columns))
		})
	})
}

// ReadTruncates passes the truncates to visit.
func (s *Set) ReadTruncates(ctx context.Context, t *table.Table, layout Layout, visit func(Records) error) error {
	i := slices.IndexFunc(s.files, func(f file) bool { return f.Truncates })
	if i < 0 {
		return nil
	}
	return s.files[i].read(ctx, t, layout, nil, func(columns []arrow.Array) error { return visit(recordsOf(columns)) })
}

// read passes batches with the columns of layout.columns to visit.
func (f *file) read(ctx context.Context, t *table.Table, layout Layout, only *Filter,
	visit func([]arrow.Array) error,
) error {
	reader, err := t.Store.Open(ctx, f.Name, f.Size)
	if err != nil {
		return fmt.Errorf("the table's tombstones cannot be read: %w", err)
	}
	defer reader.Close() //nolint:errcheck // it was only read
	data, err := parquet.Open(reader, f.Name)
	if err != nil {
		return err
	}
	fields := layout.columns()
	var own, present []int
	for i, field := range fields {
		if found := data.Schema().FieldIndices(field.Name); len(found) > 0 {
			own, present = append(own, found[0]), append(present, i)
		} else if i < ownColumns || slices.Contains(layout.Key, i-ownColumns) {
			return errs.Data.Errorf("%s lacks the column %q; restore it from a backup", f.Name, field.Name)
		}
	}
	spans, err := spansThatMatter(data, layout, only)
	if err != nil {
		return err
	}
	cursor, err := data.Cursor(own, parquet.Within(t.Pool, false))
	if err != nil {
		return err
	}
	defer cursor.Close()
	for _, span := range spans {
		if err := cursor.SkipTo(span.Start); err != nil {
			return err
		}
		for left := span.Rows; left > 0 && ctx.Err() == nil; {
			rows, err := cursor.Next(int(left))
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			left -= rows.NumRows()
			columns := batch.Spread(rows.Columns(), present, len(fields))
			if err := layout.pass(columns, int(rows.NumRows()), only, visit); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// pass gives columns the types that the table has now, and visits the rows that are wanted.
func (l Layout) pass(columns []arrow.Array, rows int, only *Filter, visit func([]arrow.Array) error) (err error) {
	for i, field := range l.columns() {
		if columns[i] == nil {
			columns[i] = batch.Nulls(field.Type, rows)
		} else if columns[i], err = cast.To(columns[i], field.Type, cast.Options{}); err != nil {
			return fmt.Errorf("the column %q of the table's tombstones: %w", field.Name, err)
		}
	}
	if only == nil {
		return visit(columns)
	}
	if wanted := only.Pick(batch.Pick(columns[ownColumns:], l.Key)); len(wanted) > 0 {
		return visit(batch.TakeColumns(columns, wanted))
	}
	return nil
}

// spansThatMatter prunes a file by the pages of the first column of the key, by which it is sorted.
func spansThatMatter(data *parquet.File, layout Layout, only *Filter) (spans []parquet.Page, _ error) {
	first := layout.Fields[layout.Key[0]]
	path := []string{first.Name}
	stored, _ := data.Schema().FieldsByName(first.Name)
	if only == nil || !arrow.TypeEqual(stored[0].Type, first.Type) {
		return []parquet.Page{{Rows: data.Rows()}}, nil
	}
	for i, group := range data.Groups() {
		if !only.MayHold(0, data.GroupBounds(i, path).InUnitOf(first.Type)) {
			continue
		}
		pages, err := data.Pages(i, path)
		if err != nil {
			return nil, err
		}
		if len(pages) == 0 {
			spans = append(spans, parquet.Page{Start: group.Start, Rows: group.Rows})
		}
		for _, page := range pages {
			if only.MayHold(0, page.Bounds.InUnitOf(first.Type)) {
				spans = append(spans, page)
			}
		}
	}
	return spans, nil
}
