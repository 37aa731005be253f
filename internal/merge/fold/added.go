package fold

import (
	"context"
	"errors"
	"io"
	"slices"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
)

// noteAddedColumns has the table remember the columns that the merge adds, with the newest sequence of its rows. No
// event has set those columns in the rows so far, so even a late one may.
func noteAddedColumns(ctx context.Context, m *planner.Merge) error {
	f := m.Fold
	if f.Tombstones == nil || f.Tombstones.Settings == nil {
		return nil
	}
	isField := func(path string) bool { return !m.Columns.HasField(path) }
	added := slices.DeleteFunc(slices.Clone(m.AddedColumns), isField)
	if len(added) == 0 {
		return nil
	}
	newest, err := newestSequence(ctx, m.Current, f.Sequence)
	if newest != nil {
		f.Tombstones.NoteAdded(added, newest)
	}
	return err
}

// newestSequence returns nil if the table has no rows.
func newestSequence(ctx context.Context, t *table.Table, columns []int) (newest sequence.Order, _ error) {
	stream := scan.Rows(ctx, t, scan.Query{Columns: columns})
	defer stream.Close()
	for {
		rows, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return newest, nil
		} else if err != nil {
			return nil, err
		}
		orders := sequence.Of(rows.Columns()...)
		for row := range int(rows.NumRows()) {
			if newest.Before(orders.At(row)) {
				newest = append(newest[:0], orders.At(row)...)
			}
		}
	}
}

// additions has, for each field, the newest sequence that a row had when its column was added, or nil.
type additions []sequence.Order

// predates reports whether a row with some sequence may be from before a field was added.
func (a additions) predates(order sequence.Order, field int) bool {
	return a[field] != nil && !a[field].Before(order)
}

// isUnset reports whether an entry has a null that may only be there because the field was added later.
func (a additions) isUnset(e *entry, field int) bool {
	if !a.predates(e.order, field) {
		return false
	}
	value := e.cell(field)
	return value.isNull()
}

// unsetFields returns the fields for which isUnset holds.
func (a additions) unsetFields(e *entry) (unset mask) {
	for field := range a {
		if a.isUnset(e, field) {
			unset = unset.with(field, len(a))
		}
	}
	return unset
}

func (s *Stage) additions() additions {
	orders := make(additions, len(s.fields))
	for _, added := range s.merge.Fold.Tombstones.Added {
		if field := s.fieldOf(names.Find(names.Of(s.merge.Columns.Fields()), added.Name)); field >= 0 {
			orders[field] = added.After
		}
	}
	return orders
}
