// Package readrows is the fifth stage of a merge. It reads the source rows that change something. Rows that are
// new, or that replace a row whole, are appended at once. The others are routed to the target rows that they update.
package readrows

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/fetch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/plan"
)

// Stage reads the rows of one merge.
type Stage struct {
	merge    *planner.Merge
	txn      *table.Txn
	recorder stage.Recorder
}

// Output is what the stage made. Its Updates must be closed.
type Output struct {
	stage.Report
	// Updates carries the source's Columns to the target rows that they update.
	Updates *position.Routed
	Columns []int
}

// New returns the stage, which appends to txn.
func New(m *planner.Merge, txn *table.Txn, recorder stage.Recorder) *Stage {
	return &Stage{m, txn, recorder}
}

// Run carries out the actions, and closes them. It adds to marks the target rows that are deleted or replaced.
func (s *Stage) Run(ctx context.Context, actions *position.Links, marks *position.Marks) (_ *Output, err error) {
	defer actions.Close()
	m, start, out := s.merge, time.Now(), &Output{Columns: s.routedColumns()}
	types := planner.Types(m.Source.Schema, out.Columns)
	out.Updates = position.NewRouted(m.Pool, "the updated rows", budget.Routed.Of(m.Pool), types)
	columns := planner.Conditions(m.NotMatched, expr.Source)
	for _, c := range slices.Concat(m.Matched, m.NotMatched) {
		columns = planner.Union(columns, c.Reads(expr.Source))
	}
	runs := s.runsOf(actions)
	progress.From(ctx).Phase("reading rows", actions.Total())
	out.Report, err = stage.RunWorkers(ctx, len(runs), runs, func() stage.Worker[[]int] {
		return &rowReader{
			Stage: s, actions: actions, out: out, toMarks: marks.NewWriter(), byLabel: make([][]int32, len(m.Matched)),
			lastBlock: slices.Max(runs[len(runs)-1]),
			reader:    fetch.NewLinkedReader(m, columns, m.RowsPerBatch(m.Matched, m.NotMatched)),
		}
	})
	if err != nil {
		out.Updates.Close()
		return nil, err
	}
	out.Spent(stage.Cost{Operator: "Clauses", Usage: actions.Usage()},
		stage.Cost{Operator: "Write", Time: time.Since(start)})
	return out, nil
}

// isRouted reports whether a matched clause carries source columns to its target rows. Samples need the old row
// beside the new one, so then every update does.
func (s *Stage) isRouted(c *planner.Clause) bool {
	return c.Action == plan.Update && (!c.Replaces || s.recorder.Samples())
}

func (s *Stage) routedColumns() (columns []int) {
	for _, c := range s.merge.Matched {
		if s.isRouted(&c) {
			columns = planner.Union(columns, c.Reads(expr.Source))
		}
	}
	return columns
}

// runsOf cuts the source blocks that have actions into one run of neighbours for each worker, so that each
// new file holds a stretch of the source, and keeps its clustering. A small change makes one run, and so one file.
func (s *Stage) runsOf(actions *position.Links) (runs [][]int) {
	space := s.merge.Source.Space
	blocks := space.BlocksWhere(func(block int) bool { return actions.Count(block) > 0 })
	work := func(block int) int64 {
		_, start, end := space.Span(block)
		return actions.Count(block) + (end-start)/2
	}
	var total, done int64
	for _, block := range blocks {
		total += work(block)
	}
	count := min(int64(s.merge.Pool.Workers()), total/(2*position.BlockRows)+1)
	for _, block := range blocks {
		if (done+work(block)/2)*count >= total*int64(len(runs)) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1], done = append(runs[len(runs)-1], block), done+work(block)
	}
	return runs
}

type rowReader struct {
	*Stage
	actions *position.Links
	// lastBlock is the last of the source that has actions.
	lastBlock int
	out       *Output
	reader    *fetch.LinkedReader
	appender  *table.Appender
	toMarks   position.MarkWriter
	sender    position.Sender
	report    stage.Report
	// afterLastTaken is the position after the last matched source row that was counted.
	afterLastTaken uint64

	unmatched  []int32
	byLabel    [][]int32
	deliveries []position.Delivery
}

func (r *rowReader) Do(ctx context.Context, blocks []int) error {
	r.appender = r.txn.NewAppender()
	// With deletion vectors, the size of a file does not decide what a change to it costs.
	tapers := !r.merge.DeletionVectors && blocks[len(blocks)-1] == r.lastBlock
	var total, taken int64
	for _, block := range blocks {
		total += r.actions.Count(block)
	}
	for len(blocks) > 0 {
		done, err := r.copyPart(ctx, blocks)
		if err == nil && done == 0 {
			done, err = 1, r.reader.Read(ctx, r.actions, blocks[0], r.dispatch)
		}
		if err != nil {
			return err
		}
		for _, block := range blocks[:done] {
			progress.From(ctx).Advance(r.actions.Count(block))
			taken += r.actions.Count(block)
			r.actions.Drop(block)
		}
		if tapers {
			if err := r.appender.Taper(float64(taken) / float64(total)); err != nil {
				return err
			}
		}
		blocks = blocks[done:]
	}
	return r.appender.Close()
}

func (r *rowReader) Flush() (stage.Report, error) { return r.report, r.toMarks.Flush() }

func (r *rowReader) dispatch(rows *fetch.LinkedRows) error {
	r.unmatched, r.deliveries = r.unmatched[:0], r.deliveries[:0]
	for label := range r.byLabel {
		r.byLabel[label] = r.byLabel[label][:0]
	}
	for row, target := range rows.Targets {
		if target == position.None {
			r.unmatched = append(r.unmatched, int32(row))
		} else {
			label := rows.Tags[row].Label()
			r.byLabel[label] = append(r.byLabel[label], int32(row))
			r.countTaken(rows.Origin(int32(row)))
		}
	}
	added, err := r.inserts(rows)
	if err != nil {
		return err
	}
	for label, picked := range r.byLabel {
		c := &r.merge.Matched[label]
		if r.isRouted(c) {
			for _, row := range picked {
				r.deliveries = append(r.deliveries, rows.Delivery(row, label))
			}
		} else {
			for _, row := range picked {
				r.mark(rows.Targets[row], label)
			}
		}
		if c.Replaces && len(picked) > 0 {
			added = append(added, newRows{clause: c, rows: picked})
		}
	}
	return cmp.Or(r.appendNew(rows, added), r.toMarks.Err(),
		r.sender.Send(r.out.Updates, batch.Pick(rows.Source, r.out.Columns), r.deliveries))
}

// countTaken counts a matched source row once, however many target rows it changes.
func (r *rowReader) countTaken(origin uint64) {
	if origin+1 != r.afterLastTaken {
		r.report.Taken++
		r.afterLastTaken = origin + 1
	}
}

// newRows are the rows of a batch that one clause appends.
type newRows struct {
	clause *planner.Clause
	rows   []int32
}

func (r *rowReader) inserts(rows *fetch.LinkedRows) (added []newRows, err error) {
	if len(r.unmatched) == 0 {
		return nil, nil
	}
	chosen, err := planner.Choose(r.merge.NotMatched, rows.Input, r.unmatched)
	if err != nil {
		return nil, r.merge.BlameRows(err, rows.Input, r.unmatched, rows.Origin, func(in expr.Input) error {
			_, err := planner.Choose(r.merge.NotMatched, in, nil)
			return err
		})
	}
	for i, picked := range chosen {
		switch c := &r.merge.NotMatched[i]; {
		case len(picked) > 0 && c.Action == plan.Fail:
			return nil, stage.Refuse(rows.Origin(picked[0]), c.Refusal)
		case len(picked) > 0 && c.Action == plan.Insert:
			r.report.Inserted += int64(len(picked))
			r.report.Taken += int64(len(picked))
			added = append(added, newRows{c, picked})
		}
	}
	return added, nil
}

// appendNew computes the new rows of a batch, and appends them in source order.
func (r *rowReader) appendNew(rows *fetch.LinkedRows, added []newRows) error {
	if len(added) == 2 && !r.recorder.SeesEachChange() && added[0].clause.Verbatim != nil &&
		slices.Equal(added[0].clause.Verbatim, added[1].clause.Verbatim) {
		// The plain upsert: inserts and replacements are the same columns, so they can stay together.
		both, _ := batch.Interleave([][]int32{added[0].rows, added[1].rows})
		added = []newRows{{added[0].clause, both}}
	}
	values, picked := make([][]arrow.Array, len(added)), make([][]int32, len(added))
	for i, f := range added {
		var err error
		values[i], err = r.merge.NewRows(f.clause, rows.Filter(f.rows))
		if err != nil {
			return r.blameNew(rows, added[i:], err)
		}
		change := table.ChangePostimage
		picked[i] = f.rows
		if f.clause.Action == plan.Insert {
			change = table.ChangeInsert
			r.recorder.Sample(plan.Insert, nil, values[i], func(row int) uint64 { return rows.Origin(f.rows[row]) })
		}
		if err := r.recorder.Record(change, values[i]); err != nil {
			return err
		}
	}
	if len(added) == 0 {
		return nil
	}
	if len(added) == 1 {
		return r.appendWithIDs(values[0], rows.Targets, picked[0])
	}
	all, refs := batch.Interleave(picked)
	merged, parts := make([]arrow.Array, len(values[0])), make([]arrow.Array, len(values))
	for column := range merged {
		for i := range parts {
			parts[i] = values[i][column]
		}
		merged[column] = batch.Gather(parts, refs)
	}
	return r.appendWithIDs(merged, rows.Targets, all)
}

// blameNew blames the rows of a batch from which no new row can be made.
func (r *rowReader) blameNew(rows *fetch.LinkedRows, added []newRows, failure error) error {
	for _, f := range added {
		err := r.merge.BlameRows(failure, rows.Input, f.rows, rows.Origin, func(in expr.Input) error {
			_, err := r.merge.NewRows(f.clause, in)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
