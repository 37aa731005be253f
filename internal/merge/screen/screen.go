// Package screen finds the source rows that are bad whatever the table holds, and takes blamed rows out of a merge.
package screen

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
	"mergeinsert/internal/source/rejects"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// Checks blames the rows that break a --check; see planner.Merge.Blame.
func Checks(ctx context.Context, m *planner.Merge) error {
	if len(m.Checks) == 0 {
		return nil
	}
	return run(ctx, m, checkedColumns(m), (*sieve).testChecks)
}

// All blames every row that is bad by itself, in any column that the merge reads.
func All(ctx context.Context, m *planner.Merge) error {
	columns := slices.Concat(checkedColumns(m), m.SourceKey, m.Rank)
	for _, c := range slices.Concat(m.Matched, m.NotMatched) {
		columns = slices.Concat(columns, c.Reads(expr.Source), c.If.Columns(expr.Source))
	}
	if m.Fold != nil {
		columns = append(columns, m.Fold.Bound)
	}
	return run(ctx, m, columns, (*sieve).testEvents, (*sieve).testKeys, (*sieve).testChecks, (*sieve).testRules)
}

func checkedColumns(m *planner.Merge) (columns []int) {
	for _, check := range m.Checks {
		columns = append(columns, check.Condition.Columns(expr.Source)...)
	}
	if m.Fold != nil {
		columns = append(columns, m.Fold.Op, m.Fold.Absent)
	}
	return columns
}

// sieve tests the rows of one block of the source, a batch at a time.
type sieve struct {
	merge   *planner.Merge
	part    int
	shapeOf func(row int64) (string, error)

	// These are about the batch in hand, which starts at row first of the part.
	expr.Input
	first  int64
	blamed map[int32]bool
}

// run reads some columns of the whole source, among which -1 is none, and passes each batch to the tests.
func run(ctx context.Context, m *planner.Merge, columns []int, tests ...func(*sieve) error) error {
	columns = slices.DeleteFunc(planner.Union(columns), func(column int) bool { return column < 0 })
	progress.From(ctx).Phase("checking rows", m.Source.Count)
	return parallel.Each(ctx, m.Pool.Workers(), m.Source.Space.Blocks(), func(ctx context.Context, _, block int) error {
		part, start, end := m.Source.Space.Span(block)
		s := &sieve{merge: m, part: part, shapeOf: m.Source.Rows.ShapeReader(part), blamed: map[int32]bool{}}
		cursor, err := s.open(ctx, columns)
		if err != nil {
			return err
		}
		defer cursor.Close()
		for s.first = start; s.first < end; s.first += int64(s.Rows) {
			clear(s.blamed)
			s.Input, err = cursor.Range(s.first, end)
			if err != nil {
				return err
			}
			for _, test := range tests {
				if err := test(s); err != nil {
					return err
				}
			}
			progress.From(ctx).Advance(int64(s.Rows))
		}
		return nil
	})
}

func (s *sieve) open(ctx context.Context, columns []int) (*planner.Cursor, error) {
	if s.merge.Blamed == nil {
		return s.merge.Source.Cursor(ctx, s.part, columns, true)
	}
	return s.merge.Source.LenientCursor(ctx, s.part, columns, func(row int64, err error) error {
		return s.blame(int32(row-s.first), err)
	})
}

// blame keeps the first reason of each row, since the others may follow from it.
func (s *sieve) blame(row int32, err error) error {
	if s.blamed[row] {
		return nil
	}
	s.blamed[row] = true
	return s.merge.Blame(s.merge.Source.Space.Of(s.part, s.first+int64(row)), err)
}

// blameWhere blames a column in the rows for which reason returns one.
func (s *sieve) blameWhere(column int, reason func(row int) string) error {
	at := errs.Location{Column: s.merge.Source.Schema.Field(column).Name}
	for row := range s.Rows {
		if why := reason(row); why != "" {
			if err := s.blame(int32(row), at.Attach(errs.Data.Errorf("%s", why))); err != nil {
				return err
			}
		}
	}
	return nil
}

func textAt(in expr.Input, column, row int) string {
	if column >= 0 {
		if text, ok := in.Source[column].(*array.String); ok && text.IsValid(row) {
			return text.Value(row)
		}
	}
	return ""
}

func (s *sieve) isLog() bool { return s.merge.Fold != nil && s.merge.Fold.Op >= 0 }

func (s *sieve) op(row int) changelog.Op {
	if !s.isLog() {
		return changelog.Upsert
	}
	op, _ := changelog.ParseOp(textAt(s.Input, s.merge.Fold.Op, row))
	return op
}

// testEvents blames the events of a log that have no operation, or no place among the others.
func (s *sieve) testEvents() error {
	if !s.isLog() {
		return nil
	}
	f := s.merge.Fold
	err := s.blameWhere(f.Op, func(row int) string {
		if _, ok := changelog.ParseOp(textAt(s.Input, f.Op, row)); ok {
			return ""
		}
		return "the event has no known operation, such as insert, update, delete or truncate"
	})
	for _, column := range append(batch.Pick(s.merge.Feeds, f.Sequence), f.Bound) {
		if err != nil || column < 0 {
			break
		}
		err = s.blameWhere(column, func(row int) string {
			if !batch.IsNull(s.Source[column], row) {
				return ""
			}
			return "the event has a null here, so it has no place among the others"
		})
	}
	return err
}

// nullKeyReason returns why a merge takes no key with a null, or "" if it does.
func nullKeyReason(m *planner.Merge) string {
	switch {
	case m.Fold != nil && m.Fold.Kind != planner.KeepMissing && m.Request.NullKeys != plan.NullKeysMatch:
		return "the key has a null, so no later change could find its row"
	case m.Request.NullKeys == plan.NullKeysFail:
		return "the key has a null, which --null-keys fail refuses"
	}
	return ""
}

func (s *sieve) testKeys() error {
	m, reason := s.merge, nullKeyReason(s.merge)
	if reason == "" {
		return nil
	}
	for _, column := range m.SourceKey {
		err := s.blameWhere(column, func(row int) string {
			if !batch.IsNull(s.Source[column], row) || s.op(row) == changelog.Truncate {
				return ""
			}
			return reason
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withValues returns the rows that are not blamed yet, and that are to be written.
func (s *sieve) withValues() []int32 {
	return slices.DeleteFunc(batch.AllRows(s.Rows), func(row int32) bool {
		op := s.op(int(row))
		return s.blamed[row] || op == changelog.Delete || op == changelog.Truncate
	})
}

// blameIfWhole blames a row, unless it lacks one of the columns, which then keeps the value that the table has.
func (s *sieve) blameIfWhole(row int32, columns []int, failure error) error {
	m := s.merge
	if m.Fold != nil && m.Fold.KeepsMissing {
		shape, err := s.shapeOf(s.first + int64(row))
		if err != nil {
			return err
		}
		absent := strings.Split(textAt(s.Input, m.Fold.Absent, int(row)), changelog.AbsentSeparator)
		read, _ := m.Source.Resolve(columns)
		if slices.Contains(batch.Pick(m.Source.Rows.Lacking(s.part, shape, absent), read), true) {
			return nil
		}
	}
	return s.blame(row, failure)
}

func (s *sieve) testChecks() error {
	for _, check := range s.merge.Checks {
		columns := check.Condition.Columns(expr.Source)
		err := rejects.Isolate(s.withValues(), func(rows []int32) error {
			_, broken, err := check.Condition.Split(s.Filter(rows), nil)
			for i := 0; err == nil && i < len(broken); i++ {
				err = s.blameIfWhole(rows[broken[i]], columns, s.breach(check, columns, int(rows[broken[i]])))
			}
			return err
		}, func(row int32, err error) error { return s.blameIfWhole(row, columns, err) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sieve) breach(check planner.Check, columns []int, row int) error {
	names, values := planner.Names(s.merge.Source.Schema, columns), make([]string, len(columns))
	for i, column := range columns {
		values[i] = names[i] + "=" + batch.Format(s.Source[column], row)
	}
	var at errs.Location
	if len(names) == 1 {
		at.Column = names[0]
	}
	return at.Attach(errs.Data.Errorf("value %q breaks --check (%s)",
		batch.Shorten(strings.Join(values, ", ")), check.Text))
}

// testRules applies the table's rules to values that are written as they are, whether their row matches or not. The
// later stages would find them too, but only in the last row of each key, and so with a pass for each.
func (s *sieve) testRules() error {
	m := s.merge
	isFolded := m.Fold != nil && m.Fold.Kind != planner.KeepMissing
	if m.Rules.Empty() || !isFolded && len(m.Request.WhenMatched)+len(m.Request.WhenNotMatched) > 0 {
		return nil
	}
	var written []int
	for column, from := range m.Feeds {
		if from >= 0 && s.Source[from] != nil && !arrow.IsNested(s.Source[from].DataType().ID()) &&
			arrow.TypeEqual(s.Source[from].DataType(), m.Columns.Field(column).Type) {
			written = append(written, column)
		}
	}
	if len(m.Rules.Needs(written)) > 0 {
		return nil
	}
	read := batch.Pick(m.Feeds, written)
	return rejects.Isolate(s.withValues(), func(rows []int32) error {
		row := batch.Spread(batch.Pick(s.Filter(rows).Source, read), written, len(m.Feeds))
		_, err := m.Rules.Enforce(row, written)
		return err
	}, func(row int32, err error) error { return s.blameIfWhole(row, read, err) })
}
