package fold

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
)

// eventReader reads the rows of one part of the source, with their operations and the columns that they lack.
type eventReader struct {
	merge *planner.Merge
	part  int
	rows  *planner.Cursor
	// shapes is nil unless the rows of the part differ in the columns that they have.
	shapes batch.Cursor
	known  map[shape][]bool

	// These are about the batch in hand.
	expr.Input
	first   uint64
	ops     []changelog.Op
	lacking [][]bool // by row and source column; nil for a row that lacks nothing
}

// shape is what decides the columns that a row lacks: the keys of a JSON object, and the list that a log gives.
type shape struct{ present, absent string }

// readEvents passes the rows from start up to end of a part to visit, in batches that the next one overwrites.
func readEvents(ctx context.Context, m *planner.Merge, part int, start, end int64, columns []int,
	visit func(*eventReader) error,
) (err error) {
	r := &eventReader{merge: m, part: part, known: map[shape][]bool{}}
	columns = slices.DeleteFunc(planner.Union(columns, []int{m.Fold.Op, m.Fold.Absent}), isNone)
	r.rows, err = m.Source.Cursor(ctx, part, columns, true)
	if err != nil {
		return err
	}
	defer r.rows.Close()
	if m.Fold.KeepsMissing {
		r.shapes = m.Source.Rows.Shapes(part)
	}
	for ; start < end && ctx.Err() == nil; start += int64(r.Rows) {
		if err := r.read(start, min(end, start+int64(m.RowsPerBatch(m.NotMatched)))); err != nil {
			return err
		}
		if err := visit(r); err != nil {
			return err
		}
		progress.From(ctx).Advance(int64(r.Rows))
	}
	return ctx.Err()
}

func isNone(column int) bool { return column < 0 }

func (r *eventReader) read(start, end int64) (err error) {
	r.Input, err = r.rows.Range(start, end)
	if err != nil {
		return err
	}
	r.first = r.merge.Source.Space.Of(r.part, start)
	if err := r.parseOps(); err != nil {
		return err
	}
	r.lacking = append(r.lacking[:0], make([][]bool, r.Rows)...)
	if !r.merge.Fold.KeepsMissing {
		return nil
	}
	return r.findLacking(start)
}

func (r *eventReader) locate(row int) errs.Location {
	return r.merge.Source.Locate(r.first + uint64(row))
}

func (r *eventReader) parseOps() error {
	r.ops = append(r.ops[:0], make([]changelog.Op, r.Rows)...)
	column := r.merge.Fold.Op
	if column < 0 {
		return nil
	}
	for row := range r.ops {
		text := textAt(r.Source[column], row)
		if op, ok := changelog.ParseOp(text); ok {
			r.ops[row] = op
			continue
		}
		const known = "I, U or D; c, r, u, d or t; or insert, update, delete or truncate"
		at := r.locate(row)
		at.Column = r.merge.Source.Schema.Field(column).Name
		if batch.IsNull(r.Source[column], row) {
			return at.Wrap(errs.Data.Errorf("the event has no operation; it must be %s", known))
		}
		return at.Wrap(errs.Data.Errorf("%q is not an operation, which must be %s; --derive can translate it",
			batch.Shorten(batch.Format(r.Source[column], row)), known))
	}
	return nil
}

// textAt returns a value of a text column, and "" for anything else.
func textAt(column arrow.Array, row int) string {
	if text, ok := column.(*array.String); ok && text.IsValid(row) {
		return text.Value(row)
	}
	return ""
}

func (r *eventReader) findLacking(start int64) error {
	var present, absent arrow.Array
	if column := r.merge.Fold.Absent; column >= 0 {
		absent = r.Source[column]
	}
	if r.shapes != nil {
		var pieces []arrow.Array
		for row, end := start, start+int64(r.Rows); row < end; {
			if err := r.shapes.SkipTo(row); err != nil {
				return err
			}
			piece, err := r.shapes.Next(int(end - row))
			if err != nil {
				return err
			}
			pieces, row = append(pieces, piece.Column(0)), row+piece.NumRows()
		}
		present = batch.Concat(pieces)
	}
	var last shape
	for row := range r.lacking {
		this := shape{textAt(present, row), textAt(absent, row)}
		if row > 0 && this == last {
			r.lacking[row] = r.lacking[row-1]
		} else {
			r.lacking[row], last = r.lackingOf(this), this
		}
	}
	return nil
}

// lackingOf returns the source columns that are absent in a row of a shape, or that are derived from such.
func (r *eventReader) lackingOf(s shape) []bool {
	const mostKnown = 256
	if lacking, ok := r.known[s]; ok {
		return lacking
	}
	from := r.merge.Source
	lacking := make([]bool, from.Schema.NumFields())
	copy(lacking, from.Rows.Lacking(r.part, s.present, strings.Split(s.absent, changelog.AbsentSeparator)))
	for _, step := range from.Derived {
		isLacking := func(column int) bool { return lacking[column] }
		lacking[step.Column] = slices.ContainsFunc(step.Value.Columns(expr.Source), isLacking)
	}
	if !slices.ContainsFunc(r.merge.Feeds, func(column int) bool { return column >= 0 && lacking[column] }) {
		lacking = nil
	}
	if len(r.known) < mostKnown {
		r.known[shape{strings.Clone(s.present), strings.Clone(s.absent)}] = lacking
	}
	return lacking
}

// eachEvent passes all the rows of the source to visit, from the pool's workers.
func (s *Stage) eachEvent(ctx context.Context, columns []int, visit func(worker int, r *eventReader) error) error {
	m := s.merge
	progress.From(ctx).Phase("reading events", m.Source.Count)
	return parallel.Each(ctx, m.Pool.Workers(), m.Source.Space.Blocks(), func(ctx context.Context, w, block int) error {
		part, start, end := m.Source.Space.Span(block)
		return readEvents(ctx, m, part, start, end, columns, func(r *eventReader) error { return visit(w, r) })
	})
}

// survey is what a first look at the events found.
type survey struct {
	// partial says that an event lacks a column that others have, and partialMoves that a move may lack one.
	partial, partialMoves bool
	// truncates has the positions of the truncates.
	truncates []uint64
}

func (s *Stage) survey(ctx context.Context) (all survey, _ error) {
	if !s.merge.Fold.KeepsMissing {
		return all, nil
	}
	found, whole := make([]survey, s.merge.Pool.Workers()), writesWholeRows(s.merge)
	err := s.eachEvent(ctx, nil, func(worker int, r *eventReader) error {
		own := &found[worker]
		for row, op := range r.ops {
			lacks := r.lacking[row] != nil
			switch op {
			case changelog.Upsert:
				own.partial = own.partial || lacks
			case changelog.Move:
				own.partial, own.partialMoves = own.partial || lacks, own.partialMoves || lacks || !whole
			case changelog.Truncate:
				own.truncates = append(own.truncates, r.first+uint64(row))
				if err := s.reserveTruncates(1); err != nil {
					return err
				}
			}
		}
		return nil
	})
	for _, own := range found {
		all.partial, all.partialMoves = all.partial || own.partial, all.partialMoves || own.partialMoves
		all.truncates = append(all.truncates, own.truncates...)
	}
	return all, err
}
