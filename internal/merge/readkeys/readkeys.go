// Package readkeys is the first stage of a merge. It reads the keys of the source into the join, and prunes the
// table by their ranges.
package readkeys

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/keyrange"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/pkg/plan"
)

// Stage reads the keys of one merge.
type Stage struct{ merge *planner.Merge }

// Output is what the stage made. It must be closed.
type Output struct {
	stage.Report
	// Access is the files that may hold the keys.
	Access *planner.Access
	// Join holds the keys. It is nil for a merge without a key.
	Join *join.Join
	// Actions links source rows to target rows, labelled with a matched clause, or to position.None if they are
	// unmatched. So far it has the rows whose null keys can match nothing; later stages add the others.
	Actions *position.Links
}

// Close frees the join and the actions.
func (o *Output) Close() {
	if o.Join != nil {
		o.Join.Close()
	}
	o.Actions.Close()
}

// New returns the stage.
func New(m *planner.Merge) *Stage { return &Stage{m} }

// Run reads the keys.
func (s *Stage) Run(ctx context.Context) (_ *Output, err error) {
	m, start := s.merge, time.Now()
	spooled := spill.Usage{SpillBytes: m.Pool.Spilled()}
	out := &Output{Actions: position.NewLinks(m.Pool, "the changed rows", budget.Actions.Of(m.Pool), m.Source.Space)}
	if m.HasKey() {
		out.Join = s.newJoin(ctx)
	}
	out.Access, err = s.read(ctx, out)
	if err == nil && m.InsertsEveryRow() {
		err = stage.Unmatched{Clauses: m.NotMatched, Actions: out.Actions.NewWriter()}.All(m.Source.Space)
	}
	if err != nil {
		out.Close()
		return nil, err
	}
	out.SourceRows = m.Source.Count
	out.Spent(stage.Cost{Operator: "Source", Rows: m.Source.Count, Time: time.Since(start), Usage: spooled})
	return out, nil
}

// Prune is Run without the join, which is all that explain needs.
func (s *Stage) Prune(ctx context.Context) (*planner.Access, error) { return s.read(ctx, nil) }

// read reads the keys into an output, unless that is nil, and prunes the table.
func (s *Stage) read(ctx context.Context, into *Output) (*planner.Access, error) {
	m := s.merge
	if !m.HasKey() {
		return m.Access(ctx, nil)
	}
	progress.From(ctx).Phase("reading keys", m.Source.Count)
	ranges := []*keyrange.Builder{s.newRanges()}
	blocks := m.Source.Space.BlocksWhere(func(int) bool { return true })
	workers := budget.Workers(m.Pool, 0, m.Source.ReadTypes(slices.Concat(m.SourceKey, m.Rank)))
	_, err := stage.RunWorkers(ctx, workers, blocks, func() stage.Worker[int] {
		r := &keyReader{merge: m, ranges: s.newRanges()}
		ranges = append(ranges, r.ranges)
		if into != nil {
			r.toActions = into.Actions.NewWriter()
			r.builder = into.Join.NewBuilder(stage.UnmatchedOf(m, r.toActions))
		}
		return r
	})
	if err != nil {
		return nil, err
	}
	if m.Creates() {
		return m.Access(ctx, nil)
	}
	return m.Access(ctx, keyrange.Summarize(ranges, m.Request.NullKeys == plan.NullKeysMatch))
}

func (s *Stage) newRanges() *keyrange.Builder {
	ranges := keyrange.NewBuilder(s.merge.KeyTypes())
	for i, column := range s.merge.TargetKey {
		ranges.Hash(i, s.merge.Table.Bucketings(column))
	}
	return ranges
}

func (s *Stage) newJoin(ctx context.Context) *join.Join {
	m := s.merge
	keep := map[plan.Dedupe]join.Keep{plan.DedupeFirst: join.KeepFirst, plan.DedupeLast: join.KeepLast}
	config := join.Config{
		Types: m.KeyTypes(), NullsMatch: m.Request.NullKeys == plan.NullKeysMatch, Ranked: len(m.Rank) > 0,
		Keep: keep[m.Request.Dedupe], SourceRows: m.Source.Count, TargetRows: m.EstimatedRows(),
	}
	if config.Densifiable(uint64(m.Source.Space.Blocks()) * position.BlockRows) {
		config.LikelyKeys = s.sampleKeys(ctx)
	}
	return join.New(m.Pool, config)
}

// sampleKeys returns the range of an integer key in the first and the last rows of the source, which is about that
// of all rows whether they are in order or shuffled. An error gives nil: reading the keys will meet it again.
func (s *Stage) sampleKeys(ctx context.Context) (seen *join.IntRange) {
	const sampleRows = 1024
	from := s.merge.Source
	for i, block := range []int{0, from.Space.Blocks() - 1} {
		part, start, end := from.Space.Span(block)
		if i > 0 {
			start = max(start, end-sampleRows)
		}
		cursor, err := from.Cursor(ctx, part, s.merge.SourceKey, true)
		if err != nil {
			return nil
		}
		defer cursor.Close()
		in, err := cursor.Range(start, end)
		if err != nil {
			return nil
		}
		column := in.Source[s.merge.SourceKey[0]]
		for row, key := range keys.Ints(column, new([]int64)) {
			if column.IsNull(row) {
				continue
			}
			if seen == nil {
				seen = &join.IntRange{Low: key, High: key}
			}
			seen.Low, seen.High = min(seen.Low, key), max(seen.High, key)
		}
	}
	return seen
}

type keyReader struct {
	merge  *planner.Merge
	ranges *keyrange.Builder
	// builder is nil if the keys only prune.
	builder   *join.Builder
	toActions position.LinkWriter
}

func (r *keyReader) Do(ctx context.Context, block int) error {
	m := r.merge
	part, row, end := m.Source.Space.Span(block)
	cursor, err := m.Source.Cursor(ctx, part, slices.Concat(m.SourceKey, m.Rank), true)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for row < end && ctx.Err() == nil {
		in, err := cursor.Range(row, end)
		if err != nil {
			return err
		}
		key, rank := batch.Pick(in.Source, m.SourceKey), batch.Pick(in.Source, m.Rank)
		if err := r.add(key, rank, m.Source.Space.Of(part, row)); err != nil {
			return err
		}
		row += int64(in.Rows)
		progress.From(ctx).Advance(int64(in.Rows))
	}
	return ctx.Err()
}

func (r *keyReader) add(key, rank []arrow.Array, first uint64) error {
	if !r.merge.Creates() {
		r.ranges.Add(key)
	}
	if r.builder == nil {
		return nil
	}
	if r.merge.Request.NullKeys == plan.NullKeysFail {
		if row := firstNull(key); row >= 0 {
			return stage.RefuseNullKey(first + uint64(row))
		}
	}
	return r.builder.Add(key, rank, first)
}

func firstNull(columns []arrow.Array) int {
	for _, column := range columns {
		for row := 0; column.NullN() > 0; row++ {
			if column.IsNull(row) || column.DataType().ID() == arrow.NULL {
				return row
			}
		}
	}
	return -1
}

func (r *keyReader) Flush() (stage.Report, error) {
	if r.builder == nil {
		return stage.Report{}, nil
	}
	return stage.Report{}, cmp.Or(r.builder.Close(), r.toActions.Flush())
}
