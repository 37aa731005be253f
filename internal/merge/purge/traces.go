package purge

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/plan"
)

// traces are the purged rows that the latest version still stores out of sight. They are those that meet the
// condition, and those that share a key with one that does or did: its earlier forms, and its tombstone.
type traces struct {
	// hiding has the files whose deletion vectors hide such a row.
	hiding map[*table.File]bool
	states []*state
}

// suspect is stored rows that no reader sees.
type suspect struct {
	rows int64
	// read passes on some columns of all the rows, in order. A column that is not stored is nil.
	read func(ctx context.Context, columns []int, visit func(expr.Input) error) error
	// partial says that a null may stand for a value that is not stored, and so meets no condition.
	partial bool
	// purged gets the rows that are traces.
	purged roaring64.Bitmap
}

// search finds the traces among some suspects. It is the sink of its join.
type search struct {
	merge *planner.Merge
	// key is that of --keys, or else the table's, if it has one.
	key []int
	// condition is nil with --keys, and with --all.
	condition *expr.Expr
	suspects  []*suspect
	space     *position.Space
}

func findTraces(ctx context.Context, m *planner.Merge) (_ *traces, err error) {
	s, found := &search{merge: m, key: m.TargetKey}, &traces{hiding: map[*table.File]bool{}}
	if !m.HasKey() {
		s.key, s.condition = m.TableKey(), m.BySource[0].If
	}
	// Without the table's key, any hidden row may be an earlier form of a purged one.
	knowsRows := len(s.key) > 0 && slices.Equal(planner.Union(s.key), planner.Union(m.TableKey()))
	hidden := map[*table.File]*suspect{}
	for _, file := range m.Table.Files() {
		if file.DeletedRows() > 0 && knowsRows {
			hidden[file] = hiddenRows(m.Table, file)
			s.suspects = append(s.suspects, hidden[file])
		} else if file.DeletedRows() != 0 { // delete files that the log does not count may hold values of rows
			found.hiding[file] = true
		}
	}
	found.states, err = readStates(ctx, m.Table)
	if err != nil {
		return nil, err
	}
	for _, state := range found.states {
		for _, records := range state.records {
			s.suspects = append(s.suspects, &records.suspect)
		}
	}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	for file, rows := range hidden {
		found.hiding[file] = !rows.purged.IsEmpty()
	}
	return found, nil
}

func (s *search) run(ctx context.Context) error {
	if len(s.suspects) == 0 {
		return nil
	}
	progress.From(ctx).Phase("searching hidden rows", 0)
	rows := make([]int64, len(s.suspects))
	for i, each := range s.suspects {
		rows[i] = each.rows
	}
	s.space = position.NewSpace(rows)
	if !s.merge.HasKey() {
		if err := s.markByCondition(ctx); err != nil {
			return err
		}
	}
	if s.merge.HasKey() || s.condition != nil && len(s.key) > 0 {
		return s.markByKey(ctx)
	}
	return nil
}

// eachBatch passes visit the batches of suspects that store all these columns, with the position of the first row.
func (s *search) eachBatch(ctx context.Context, columns []int, visit func(in expr.Input, first uint64) error) error {
	for i, each := range s.suspects {
		next := s.space.Of(i, 0)
		err := each.read(ctx, columns, func(in expr.Input) error {
			first := next
			next += uint64(in.Rows)
			if slices.Contains(batch.Pick(in.Target, columns), nil) {
				return nil
			}
			return visit(in, first)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *search) markByCondition(ctx context.Context) error {
	columns := s.condition.Columns(expr.Target)
	return s.eachBatch(ctx, columns, func(in expr.Input, first uint64) error {
		item, start := s.space.Locate(first)
		met, err := s.meeting(in, batch.AllRows(in.Rows))
		for _, row := range met {
			isNull := func(column arrow.Array) bool { return column.IsNull(int(row)) }
			if !s.suspects[item].partial || !slices.ContainsFunc(batch.Pick(in.Target, columns), isNull) {
				s.suspects[item].purged.Add(uint64(start) + uint64(row))
			}
		}
		return err
	})
}

// meeting returns those of some rows that meet the condition. An old row for which that has no result, say because
// of a division by zero, does not: nobody could correct it, and so the purge could never finish.
func (s *search) meeting(in expr.Input, rows []int32) ([]int32, error) {
	if s.condition == nil {
		return rows, nil
	}
	met, _, err := s.condition.Split(in, rows)
	if _, undecidable := errors.AsType[*cast.RowError](err); !undecidable {
		return met, err
	}
	if len(rows) == 1 {
		return nil, nil
	}
	low, lowErr := s.meeting(in, rows[:len(rows)/2])
	high, highErr := s.meeting(in, rows[len(rows)/2:])
	return slices.Concat(low, high), errors.Join(lowErr, highErr)
}

func (s *search) markByKey(ctx context.Context) error {
	const likelyKeys = 64 << 10
	m := s.merge
	keys := join.New(m.Pool, join.Config{
		Types: planner.Types(m.Columns, s.key), Keep: join.KeepFirst, SourceRows: max(m.Source.Count, likelyKeys),
		NullsMatch: !m.HasKey() || m.Request.NullKeys == plan.NullKeysMatch,
	})
	defer keys.Close()
	builder, added := keys.NewBuilder(s), uint64(0)
	err := s.eachPurgedKey(ctx, func(key []arrow.Array) error {
		first := added
		added += uint64(key[0].Len())
		return builder.Add(key, nil, first)
	})
	if err := errors.Join(err, builder.Close()); err != nil {
		return err
	}
	if added == 0 {
		s.warnOfUnknownKeys(ctx)
	}
	if err := keys.Seal(ctx, true); err != nil {
		return err
	}
	prober := keys.NewProber(s)
	err = s.eachBatch(ctx, planner.Union(s.key), func(in expr.Input, first uint64) error {
		return prober.Probe(join.TargetBatch{Key: batch.Pick(in.Target, s.key), First: first})
	})
	if err := errors.Join(err, prober.Close()); err != nil {
		return err
	}
	return keys.Finish(ctx, []join.Sink{s}, nil)
}

// warnOfUnknownKeys says what may be left when no file tells the keys of the rows that met the condition.
func (s *search) warnOfUnknownKeys(ctx context.Context) {
	isOutsideKey := func(column int) bool { return !slices.Contains(s.key, column) }
	hasRows := func(each *suspect) bool { return each.rows > int64(each.purged.GetCardinality()) }
	if s.condition == nil || !slices.ContainsFunc(s.condition.Columns(expr.Target), isOutsideKey) ||
		!slices.ContainsFunc(s.suspects, hasRows) {
		return
	}
	progress.Warnf(ctx, "no row in the data files meets --where; if one did before a vacuum or an alter --rewrite, "+
		"its tombstone or its earlier values may be left, so purge it by its key (%s) as well",
		names.List(batch.Pick(names.Of(s.merge.Columns.Fields()), s.key)))
}

func (s *search) Matched(_, suspects []uint64) error {
	for _, at := range suspects {
		item, row := s.space.Locate(at)
		s.suspects[item].purged.Add(uint64(row))
	}
	return nil
}

func (*search) SourceOnly([]uint64) error           { return nil }
func (*search) TargetOnly([]uint64, []uint16) error { return nil }
