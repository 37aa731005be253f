package exec

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/keyrange"
	"mergeinsert/internal/merge/position"
	"mergeinsert/pkg/plan"
)

func (a *attempt) newJoin(ctx context.Context) *join.Join {
	m := a.merge
	config := join.Config{
		Types: m.KeyTypes(), NullsMatch: m.Request.NullKeys == plan.NullKeysMatch, Ranked: len(m.Rank) > 0,
		Keep:       map[plan.Dedupe]join.Keep{plan.DedupeFirst: join.KeepFirst, plan.DedupeLast: join.KeepLast}[m.Request.Dedupe],
		SourceRows: m.Source.Count, TargetRows: m.EstimatedRows(),
	}
	if config.Densifiable(uint64(m.Source.Space.Blocks()) * position.BlockRows) {
		config.LikelyKeys = a.sampleKeys(ctx)
	}
	return join.New(a.pool, config)
}

// sampleKeys returns the range of an integer key in the first and the last rows of the source, which is about that
// of all rows whether they are in order or shuffled. An error gives nil: readKeys will meet it again.
func (a *attempt) sampleKeys(ctx context.Context) (seen *join.IntRange) {
	const sampleRows = 1024
	source := a.merge.Source
	for i, block := range []int{0, source.Space.Blocks() - 1} {
		part, start, end := source.Space.Span(block)
		if i > 0 {
			start = max(start, end-sampleRows)
		}
		cursor, err := source.Cursor(ctx, part, a.merge.SourceKey, true)
		if err != nil {
			return nil
		}
		defer cursor.Close()
		in, err := cursor.Range(start, end)
		if err != nil {
			return nil
		}
		column := in.Source[a.merge.SourceKey[0]]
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

// readKeys reads the keys of the source into the join, if there is one, and prunes the table by their ranges.
func (a *attempt) readKeys(ctx context.Context) (err error) {
	defer a.stats.source.timeSince(time.Now())
	m := a.merge
	progress.From(ctx).Phase("reading keys", m.Source.Count)
	ranges := []*keyrange.Builder{keyrange.NewBuilder(m.KeyTypes())}
	_, err = runWorkers(ctx, a.pool.Workers(), blocksWhere(m.Source.Space, func(int) bool { return true }), func() *keyReader {
		r := &keyReader{attempt: a, ranges: keyrange.NewBuilder(m.KeyTypes())}
		if ranges = append(ranges, r.ranges); a.join != nil {
			r.outcomes = a.newOutcomes()
			r.builder = a.join.NewBuilder(r.outcomes)
		}
		return r
	})
	if err != nil {
		return err
	}
	var summary *keyrange.Summary
	if !m.Creates() {
		summary = keyrange.Summarize(ranges, m.Request.NullKeys == plan.NullKeysMatch)
	}
	a.access, err = m.Access(ctx, summary)
	return err
}

type keyReader struct {
	*attempt
	ranges   *keyrange.Builder
	builder  *join.Builder
	outcomes *outcomes
}

func (r *keyReader) do(ctx context.Context, block int) error {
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
		if err := r.add(batch.Pick(in.Source, m.SourceKey), batch.Pick(in.Source, m.Rank), m.Source.Space.Of(part, row)); err != nil {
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
	if r.request.NullKeys == plan.NullKeysFail {
		if row := firstNull(key); row >= 0 {
			return &refusedRow{first + uint64(row), nullKeyRefusal}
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

func (r *keyReader) flush() error {
	if r.builder == nil {
		return nil
	}
	return cmp.Or(r.builder.Close(), r.outcomes.flush())
}
