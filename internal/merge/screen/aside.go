package screen

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/source/rejects"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// Aside is the rows that one attempt at a merge has set aside. It must be closed.
type Aside struct {
	// Merge has the other rows, and an empty list for those that it blames.
	Merge *planner.Merge
	Rows  *rejects.List
	// KeysUnknown says that the merge deletes by absence, and that it is not known which keys the rejected rows have.
	KeysUnknown bool
}

// SetAside starts with the rows of a merge that are bad by themselves.
func SetAside(ctx context.Context, m *planner.Merge) (_ *Aside, err error) {
	a := &Aside{Merge: new(*m), Rows: rejects.NewList(m.Pool)}
	a.Merge.Blamed, a.Merge.Spared = rejects.NewList(m.Pool), rejects.NewKeys(m.Pool)
	a.KeysUnknown = a.needsKeys() && m.Malformed().Len() > 0
	if err = All(ctx, a.Merge); err == nil {
		err = a.TakeBlamed(ctx)
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close frees the lists.
func (a *Aside) Close() {
	a.Rows.Close()
	a.Merge.Blamed.Close()
	a.Merge.Spared.Close()
}

func (a *Aside) needsKeys() bool {
	m := a.Merge
	return m.HasKey() && !m.Creates() && len(m.BySource)+len(m.Request.ReplaceBy) > 0
}

// TakeBlamed moves the rows that the merge has blamed out of it, with those that cannot be merged without them.
func (a *Aside) TakeBlamed(ctx context.Context) error {
	if a.Merge.Blamed.Len() > 0 {
		if err := a.takeWithDependents(ctx); err != nil {
			return err
		}
	}
	if a.KeysUnknown { // any row of the table may be the one that was meant
		a.Merge.BySource = nil
	}
	return nil
}

func (a *Aside) takeWithDependents(ctx context.Context) error {
	if err := a.blameOtherHalves(ctx); err != nil {
		return err
	}
	if err := a.take(ctx, a.needsKeys()); err != nil || !a.needsKeys() || len(a.Merge.Request.ReplaceBy) == 0 {
		return err
	}
	err := run(ctx, a.Merge, a.Merge.SourceKey, func(s *sieve) error {
		for _, row := range s.merge.Spared.Find(batch.Pick(s.Source, s.merge.SourceKey)) {
			err := s.blame(row, errs.Data.Errorf("another row of its --replace-by group was rejected"))
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return a.take(ctx, false)
}

func (a *Aside) take(ctx context.Context, sparesKeys bool) error {
	m := a.Merge
	rejected := make([]*roaring64.Bitmap, len(m.Source.Rows.Parts()))
	err := rejects.Each(ctx, []*rejects.List{m.Blamed}, func(blamed []rejects.Row) error {
		for len(blamed) > 0 {
			part, _ := m.Source.Space.Locate(uint64(blamed[0].Line))
			if rejected[part] == nil {
				rejected[part] = roaring64.New()
			}
			var rows []int64
			var reasons []rejects.Row
			for ; len(blamed) > 0; blamed = blamed[1:] {
				inPart, row := m.Source.Space.Locate(uint64(blamed[0].Line))
				if inPart != part {
					break
				}
				if rejected[part].CheckedAdd(uint64(row)) {
					rows, reasons = append(rows, row), append(reasons, blamed[0])
				}
			}
			if err := a.record(ctx, part, rows, reasons); err != nil {
				return err
			}
			if sparesKeys {
				if err := a.spare(ctx, part, rows); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	rest, err := m.Without(ctx, rejected)
	if err != nil {
		return err
	}
	m.Spared.Seal()
	m.Blamed.Close()
	a.Merge, rest.Blamed = rest, rejects.NewList(m.Pool)
	return nil
}

// record completes the entries of some rows of a part.
func (a *Aside) record(ctx context.Context, part int, rows []int64, entries []rejects.Row) error {
	from := a.Merge.Source.Rows
	return from.Spell(ctx, part, rows, func(i int, text []byte) error {
		entry, at := entries[i], from.Locate(part, rows[i])
		entry.File, entry.Line, entry.Text = at.File, max(at.Line, at.Row), string(text)
		return a.Rows.Add(entry)
	})
}

// spare notes the keys of some rows of a part.
func (a *Aside) spare(ctx context.Context, part int, rows []int64) error {
	m := a.Merge
	cursor, err := m.Source.LenientCursor(ctx, part, m.SourceKey, func(int64, error) error {
		a.KeysUnknown = true
		return nil
	})
	if err != nil {
		return err
	}
	defer cursor.Close()
	for len(rows) > 0 && !a.KeysUnknown {
		in, err := cursor.Take(rows)
		if err != nil {
			return err
		}
		key := batch.Pick(in.Source, m.SourceKey)
		isLost := nullKeyReason(m) != "" && slices.ContainsFunc(key, func(c arrow.Array) bool { return c.NullN() > 0 })
		if isLost || !m.Spared.Add(key) {
			a.KeysUnknown = true
		}
		rows = rows[in.Rows:]
	}
	return nil
}

// blameOtherHalves keeps a change of key whole. A database's log gives it as a delete and a move on one line, and the
// delete alone would lose the row.
func (a *Aside) blameOtherHalves(ctx context.Context) error {
	m := a.Merge
	if m.Request.Log == nil || m.Request.Log.Format == plan.LogRows {
		return nil
	}
	// Each has read the whole list before it visits a row, so more may be added.
	return rejects.Each(ctx, []*rejects.List{m.Blamed}, func(blamed []rejects.Row) error {
		for _, row := range blamed {
			at := uint64(row.Line)
			for _, step := range []int64{-1, 1} {
				other, ok := neighbour(m.Source, at, step)
				if !ok || m.Source.Locate(other) != m.Source.Locate(at) ||
					!hasOp(ctx, m, max(at, other), changelog.Move) || !hasOp(ctx, m, min(at, other), changelog.Delete) {
					continue
				}
				err := m.Blame(other, errs.Data.Errorf("the other half of its change of key was rejected"))
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// neighbour returns the position that is a step of 1 or -1 from another.
func neighbour(from *planner.Source, at uint64, step int64) (uint64, bool) {
	parts := from.Rows.Parts()
	switch part, row := from.Space.Locate(at); {
	case row+step >= 0 && row+step < parts[part]:
		return from.Space.Of(part, row+step), true
	case step < 0 && part > 0:
		return from.Space.Of(part-1, parts[part-1]-1), true
	case step > 0 && part+1 < len(parts):
		return from.Space.Of(part+1, 0), true
	}
	return 0, false
}

// hasOp reports whether an event has an operation, or may have, since it cannot be read.
func hasOp(ctx context.Context, m *planner.Merge, at uint64, wanted changelog.Op) bool {
	part, row := m.Source.Space.Locate(at)
	cursor, err := m.Source.Cursor(ctx, part, []int{m.Fold.Op}, true)
	if err != nil {
		return true
	}
	defer cursor.Close()
	in, err := cursor.Take([]int64{row})
	if err != nil {
		return true
	}
	op, _ := changelog.ParseOp(textAt(in, m.Fold.Op, 0))
	return op == wanted
}
