package planner

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/source"
	"mergeinsert/internal/source/rejects"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

func checkRejects(r plan.Request) error {
	hasRejects := r.Source.Rejects != ""
	switch limit := r.MaxRejects; {
	case limit != nil && !hasRejects:
		return errs.Usage.Errorf("--max-rejects needs --rejects, which says where the rows go")
	case limit != nil && (!(limit.Limit >= 0) || limit.Percent && limit.Limit > 100):
		return errs.Usage.Errorf("--max-rejects must be a number of rows, or a percentage from 0%% to 100%%")
	case hasRejects && r.Engine == plan.EngineSpark:
		return errs.Usage.Errorf("--rejects needs the local engine; drop --engine spark")
	case !hasRejects && len(r.Check) == 0:
	case r.Edit != nil && r.Edit.Action != plan.Insert:
		return errs.Usage.Errorf("an update or a delete takes neither --rejects nor --check")
	case Follows(r):
		return errs.Usage.Errorf("following a dataset keeps the two equal, so it takes neither --rejects nor " +
			"--check; --source-where leaves rows out")
	}
	return nil
}

// Check is one --check.
type Check struct {
	Text      string
	Condition *expr.Expr
}

func (b *binder) bindChecks(context.Context) error {
	if b.Source.IsShapeless() {
		return nil
	}
	scope, s := b.scope, b.Source
	scope.Source, scope.SourceLogical, scope.Readable, scope.Origin = s.Schema, s.Logical, s.readable, "--check"
	for _, text := range b.Request.Check {
		if b.readsKeptColumn(text) {
			continue
		}
		condition, err := expr.CompileCondition(text, scope)
		if err != nil {
			return err
		}
		b.Checks = append(b.Checks, Check{text, condition})
	}
	return nil
}

// readsKeptColumn reports whether an expression reads a column that keeps its value in the table because no row of the
// source has it, as in a change log that happens to hold only deletes.
func (b *binder) readsKeptColumn(expression string) bool {
	var u uses
	u.add(expression, source.Destination{})
	return b.Fold != nil && b.Fold.KeepsMissing && slices.ContainsFunc(u.all, func(one use) bool {
		return findColumn(b.Source.Schema, one.Path[0]) < 0 && findColumn(b.Columns, one.Path[0]) >= 0
	})
}

// Malformed returns the records of the source that could not be parsed; see source.Source.Malformed.
func (m *Merge) Malformed() *rejects.List { return m.opened.Malformed() }

// Blame deals with the error of the source row at a position. If the merge keeps a list of such rows, the caller goes
// on, so that one pass finds them all; what that pass writes is then thrown away. Otherwise the error is returned.
func (m *Merge) Blame(at uint64, err error) error {
	if m.Blamed == nil {
		return m.Source.Locate(at).Wrap(err)
	}
	if origin, ok := m.Source.Rows.Origin(m.Source.Space.Locate(at)); ok {
		at = origin
	}
	row := rejects.RowOf(err)
	return m.Blamed.Add(rejects.Row{Line: int64(at), Column: row.Column, Reason: row.Reason})
}

// BlameRows is Blame for a computation that has failed on a batch. try repeats it on some of the rows, and origin
// returns the source position of a row.
func (m *Merge) BlameRows(failure error, in expr.Input, rows []int32, origin func(row int32) uint64,
	try func(expr.Input) error,
) error {
	err := rejects.Isolate(rows, func(rows []int32) error { return try(in.Filter(rows)) },
		func(row int32, err error) error { return m.Blame(origin(row), err) })
	if err == nil && m.Blamed.Len() == 0 { // with no row to blame, nothing else would stop the commit
		return failure
	}
	return err
}

// Without returns the merge with some rows of each part left out of its source. It is not to be closed.
func (m *Merge) Without(ctx context.Context, rejected []*roaring64.Bitmap) (*Merge, error) {
	rows, err := m.Source.Rows.Without(ctx, rejected)
	if err != nil {
		return nil, err
	}
	rest := *m
	rest.Source = new(*m.Source)
	rest.Source.Rows, rest.Source.Space, rest.Source.Count = rows, position.NewSpace(rows.Parts()), 0
	for _, n := range rows.Parts() {
		rest.Source.Count += n
	}
	return &rest, nil
}

// LenientCursor is Cursor, except that a value which cannot be cast or derived is reported to bad, and is read as
// null. A row may be reported more than once.
func (s *Source) LenientCursor(ctx context.Context, part int, columns []int, bad func(row int64, err error) error,
) (_ *Cursor, err error) {
	c := s.newCursor(part, columns)
	c.bad = bad
	c.rows, err = s.Rows.LenientCursor(ctx, part, c.read, bad)
	return c, err
}

// derive computes a step for a batch.
func (c *Cursor) derive(step Derived, in expr.Input, inPart func(row int) int64) (arrow.Array, error) {
	column, err := step.Value.Eval(in)
	if _, isOfRow := errors.AsType[*cast.RowError](err); !isOfRow || c.bad == nil {
		return column, err
	}
	isBad := make([]bool, in.Rows)
	err = rejects.Isolate(batch.AllRows(in.Rows), func(rows []int32) error {
		_, err := step.Value.Eval(in.Filter(rows))
		return err
	}, func(row int32, err error) error {
		isBad[row] = true
		return c.bad(inPart(int(row)), errs.Location{Column: c.source.Schema.Field(step.Column).Name}.Attach(err))
	})
	if err != nil {
		return nil, err
	}
	good := slices.DeleteFunc(batch.AllRows(in.Rows), func(row int32) bool { return isBad[row] })
	if len(good) == 0 {
		return batch.Nulls(step.Value.Type(), in.Rows), nil
	}
	column, err = step.Value.Eval(in.Filter(good))
	if err != nil {
		return nil, err
	}
	from := make([]int32, in.Rows)
	for i, row := range good {
		from[row] = int32(i)
	}
	return batch.Hide(batch.Take(column, from), func(row int) bool { return isBad[row] }), nil
}
