package exec

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// readRows reads the source rows that change something. Rows that are new, or that replace a row whole, are appended
// at once. The others are routed to the target rows that they update.
func (a *attempt) readRows(ctx context.Context) error {
	defer a.stats.write.timeSince(time.Now())
	defer a.actions.Close()
	m := a.merge
	routedColumns := a.routedColumns()
	a.updates = position.NewRouted(a.pool, "the updated rows", a.pool.Size()/4, planner.Types(m.Source.Schema, routedColumns))
	columns := slices.Concat(routedColumns, planner.Conditions(m.NotMatched, expr.Source))
	for _, c := range slices.Concat(m.Matched, m.NotMatched) {
		columns = append(columns, c.Reads(expr.Source)...)
	}
	batchRows := m.RowsPerBatch(a.pool, m.Matched, m.NotMatched)
	runs, total := a.runsOfActions()
	progress.From(ctx).Phase("reading rows", total)
	tasks := make([]int, len(runs))
	for i := range tasks {
		tasks[i] = i
	}
	_, err := runWorkers(ctx, len(runs), tasks, func() *rowReader {
		return &rowReader{
			attempt: a, runs: runs, routedColumns: routedColumns, reader: a.newLinkedReader(planner.Union(columns), batchRows),
			toMarks: a.marks.NewWriter(), byLabel: make([][]int32, len(m.Matched)),
		}
	})
	return err
}

// isRouted reports whether a matched clause carries source columns to its target rows. Samples need the old row
// beside the new one, so then every update does.
func (a *attempt) isRouted(c *planner.Clause) bool {
	return c.Action == plan.Update && (!c.Replaces || a.samples > 0)
}

func (a *attempt) routedColumns() (columns []int) {
	for i := range a.merge.Matched {
		if c := &a.merge.Matched[i]; a.isRouted(c) {
			columns = planner.Union(columns, c.Reads(expr.Source))
		}
	}
	return columns
}

// runsOfActions cuts the source blocks that have actions into one run of neighbours for each worker, so that each
// new file holds a stretch of the source, and keeps its clustering. A small change makes one run, and so one file.
func (a *attempt) runsOfActions() (runs [][]int, actions int64) {
	space := a.merge.Source.Space
	blocks := blocksWhere(space, func(block int) bool { return a.actions.Count(block) > 0 })
	work := func(block int) int64 {
		_, start, end := space.Span(block)
		return a.actions.Count(block) + (end-start)/2
	}
	var total, done int64
	for _, block := range blocks {
		total, actions = total+work(block), actions+a.actions.Count(block)
	}
	count := min(int64(a.pool.Workers()), total/(2*position.BlockRows)+1)
	for _, block := range blocks {
		if done*count >= total*int64(len(runs)) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1], done = append(runs[len(runs)-1], block), done+work(block)
	}
	return runs, actions
}

type rowReader struct {
	*attempt
	runs          [][]int
	routedColumns []int
	reader        linkedReader
	appender      *table.Appender
	toMarks       position.MarkWriter
	sender        position.Sender
	copiedInserts int64

	unmatched  []int32
	byLabel    [][]int32
	deliveries []position.Delivery
}

func (r *rowReader) do(ctx context.Context, run int) error {
	r.appender = r.txn.NewAppender()
	for blocks := r.runs[run]; len(blocks) > 0; {
		done, err := r.copyPart(ctx, blocks)
		if err == nil && done == 0 {
			done, err = 1, r.reader.read(ctx, r.actions, blocks[0], r.dispatch)
		}
		if err != nil {
			return err
		}
		for _, block := range blocks[:done] {
			progress.From(ctx).Advance(r.actions.Count(block))
			r.actions.Drop(block)
		}
		blocks = blocks[done:]
	}
	return r.appender.Close()
}

func (r *rowReader) flush() error {
	r.inserted.Add(r.copiedInserts)
	return r.toMarks.Flush()
}

func (r *rowReader) dispatch(rows *linkedRows) error {
	r.unmatched, r.deliveries = r.unmatched[:0], r.deliveries[:0]
	for label := range r.byLabel {
		r.byLabel[label] = r.byLabel[label][:0]
	}
	for row, target := range rows.targets {
		if target == position.None {
			r.unmatched = append(r.unmatched, int32(row))
		} else {
			label := rows.tags[row].Label()
			r.byLabel[label] = append(r.byLabel[label], int32(row))
		}
	}
	fresh, err := r.inserts(rows)
	if err != nil {
		return err
	}
	for label, picked := range r.byLabel {
		c := &r.merge.Matched[label]
		if r.isRouted(c) {
			for _, row := range picked {
				r.deliveries = append(r.deliveries, rows.deliveryOf(row, label))
			}
		} else {
			for _, row := range picked {
				r.toMarks.Add(rows.targets[row], label)
			}
		}
		if c.Replaces && len(picked) > 0 {
			fresh = append(fresh, freshRows{clause: c, rows: picked})
		}
	}
	return cmp.Or(r.appendFresh(rows, fresh), r.toMarks.Err(),
		r.sender.Send(r.updates, planner.Pick(rows.Source, r.routedColumns), r.deliveries))
}

// freshRows are the rows of a batch that one clause appends.
type freshRows struct {
	clause *planner.Clause
	rows   []int32
}

func (r *rowReader) inserts(rows *linkedRows) (fresh []freshRows, err error) {
	if len(r.unmatched) == 0 {
		return nil, nil
	}
	chosen, err := planner.Choose(r.merge.NotMatched, rows.Input, r.unmatched)
	if err != nil {
		return nil, planner.AtRow(err, func(row int) errs.Location { return r.merge.Source.Locate(rows.origin(int32(row))) })
	}
	for i, picked := range chosen {
		switch c := &r.merge.NotMatched[i]; {
		case len(picked) > 0 && c.Action == plan.Fail:
			return nil, &refusedRow{rows.origin(picked[0]), c.Refusal}
		case len(picked) > 0 && c.Action == plan.Insert:
			r.inserted.Add(int64(len(picked)))
			fresh = append(fresh, freshRows{c, picked})
		}
	}
	return fresh, nil
}

// appendFresh computes the new rows of a batch, and appends them in source order.
func (r *rowReader) appendFresh(rows *linkedRows, fresh []freshRows) error {
	if len(fresh) == 2 && !r.seesEachChange() && fresh[0].clause.Verbatim != nil && slices.Equal(fresh[0].clause.Verbatim, fresh[1].clause.Verbatim) {
		// The plain upsert: inserts and replacements are the same columns, so they need not be parted and joined again.
		both, _ := interleave([][]int32{fresh[0].rows, fresh[1].rows})
		fresh = []freshRows{{fresh[0].clause, both}}
	}
	values, picked := make([][]arrow.Array, len(fresh)), make([][]int32, len(fresh))
	for i, f := range fresh {
		var err error
		if values[i], err = r.newRows(f.clause, takeRows(rows.Input, f.rows)); err != nil {
			return planner.AtRow(err, func(row int) errs.Location { return r.merge.Source.Locate(rows.origin(f.rows[row])) })
		}
		change := table.ChangePostimage
		if picked[i] = f.rows; f.clause.Action == plan.Insert {
			change = table.ChangeInsert
			r.sampler.add(plan.Insert, nil, values[i], func(row int) uint64 { return rows.origin(f.rows[row]) })
		}
		if err := r.record(change, values[i]); err != nil {
			return err
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	if len(fresh) == 1 {
		return r.appender.Append(values[0])
	}
	_, refs := interleave(picked)
	merged, parts := make([]arrow.Array, len(values[0])), make([]arrow.Array, len(values))
	for column := range merged {
		for i := range parts {
			parts[i] = values[i][column]
		}
		merged[column] = batch.Gather(parts, refs)
	}
	return r.appender.Append(merged)
}

// newRows returns the whole rows that a clause makes from source rows alone.
func (a *attempt) newRows(c *planner.Clause, in expr.Input) ([]arrow.Array, error) {
	row, err := evaluate(c, in)
	if err != nil {
		return nil, err
	}
	written := make([]int, 0, len(row))
	for column := range row {
		if row[column] == nil && a.merge.Rules.Generated(column) {
			continue
		}
		if written = append(written, column); row[column] == nil {
			row[column] = batch.Nulls(a.merge.Columns.Field(column).Type, in.Rows)
		}
	}
	_, err = a.merge.Rules.Enforce(row, written)
	return row, err
}

// seesEachChange reports whether the change feed or the samples need each changed row, with the kind of its change.
func (a *attempt) seesEachChange() bool { return a.feed || a.samples > 0 }

// record writes rows to the change feed, if the commit has one.
func (a *attempt) record(change table.ChangeType, rows []arrow.Array) error {
	if !a.feed {
		return nil
	}
	return a.txn.RecordChanges(change, rows)
}
