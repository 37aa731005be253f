package planner

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/plan"
)

// spareRemovals lets the flags of a job serve a poll of only deletes and truncates, whose events have nothing but
// their keys. What the flags would do to other columns is dropped. In any other log, a missing column is a mistake.
func (b *binder) spareRemovals(ctx context.Context) error {
	if b.log == nil {
		return nil
	}
	lean, lacksAny := b.withoutLackedColumns()
	if lacksAny && b.hasOnlyRemovals(ctx, lean) {
		b.Request, b.onlyRemoves = lean, true
	}
	return ctx.Err()
}

func (b *binder) withoutLackedColumns() (lean plan.Request, lacksAny bool) {
	lean = b.Request
	lean.Rename, lean.Derive = nil, nil
	needed := slices.Concat(lean.On, b.log.Key, b.log.Sequence, []string{b.log.Op})
	if b.Current != nil {
		needed = append(needed, b.Current.Settings.Key...)
	}
	lacks := func(expression string) (found bool) {
		visitColumns(expression, func(name string, _ bool) { found = found || b.lacks(lean, name) })
		lacksAny = lacksAny || found
		return found
	}
	for _, rename := range b.Request.Rename {
		if b.opened.HasColumn(rename.Old) || names.Find(needed, rename.New) >= 0 {
			lean.Rename = append(lean.Rename, rename)
		} else {
			lacksAny = true
		}
	}
	for _, derive := range b.Request.Derive {
		if names.Find(needed, derivedName(derive)) >= 0 || !lacks(derive.Value) {
			lean.Derive = append(lean.Derive, derive)
		}
	}
	if lacks(lean.SourceWhere) && b.followsRows() { // it could only turn an event into a delete
		lean.SourceWhere = ""
	}
	return lean, lacksAny
}

// lacks reports whether a name in an expression stands for a column that the source does not have.
func (b *binder) lacks(request plan.Request, name string) bool {
	return !HasColumn(b.opened, request, name) && !expr.IsBareFunction(name)
}

// hasOnlyRemovals leaves any error to the binding proper.
func (b *binder) hasOnlyRemovals(ctx context.Context, request plan.Request) bool {
	s, err := bindSource(ctx, b.opened, request, nil, b.scope)
	if err != nil {
		return false
	}
	s.pool = b.Pool
	others, err := s.CountText(ctx, b.log.Op, func(text string) bool {
		op, _ := changelog.ParseOp(text)
		return op != changelog.Delete && op != changelog.Truncate
	})
	return err == nil && others == 0
}

// CountText counts the rows whose text in a column passes a test. Null, and any other type, is the empty text.
func (s *Source) CountText(ctx context.Context, name string, passes func(string) bool) (count int64, _ error) {
	column, err := mustFind(s.Schema, "the source", "column", name)
	if err != nil {
		return 0, err
	}
	countPart := func(part int, rows int64) error {
		cursor, err := s.Cursor(ctx, part, []int{column}, true)
		if err != nil {
			return err
		}
		defer cursor.Close()
		for start := int64(0); start < rows && ctx.Err() == nil; {
			in, err := cursor.Range(start, rows)
			if err != nil {
				return err
			}
			texts, isText := in.Source[column].(*array.String)
			for row := range in.Rows {
				text := ""
				if isText && texts.IsValid(row) {
					text = texts.Value(row)
				}
				if passes(text) {
					count++
				}
			}
			start += int64(in.Rows)
		}
		return ctx.Err()
	}
	for part, rows := range s.Rows.Parts() {
		if err := countPart(part, rows); err != nil {
			return 0, err
		}
	}
	return count, nil
}
