package exec

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/plan"
)

// editFiles applies the marks and the updates to the files that they fall in, in parallel.
func (a *attempt) editFiles(ctx context.Context) error {
	defer a.stats.write.timeSince(time.Now())
	var items []int
	for item := range a.access.Files {
		block, end := a.access.Space.BlocksOf(item)
		for block < end && a.marks.Count(block) == 0 && a.updates.Bytes(block) == 0 {
			block++
		}
		if block < end {
			items = append(items, item)
		}
	}
	// The largest files go first, so that no worker is left with one at the end.
	slices.SortStableFunc(items, func(x, y int) int { return int(a.access.Space.Rows(y) - a.access.Space.Rows(x)) })
	progress.From(ctx).Phase("writing", a.updated.Load()+a.deleted.Load())
	memory := a.pool.Reserve("sorting the updated rows")
	defer func() {
		a.stats.write.usage.PeakBytes = memory.Peak()
		memory.Release()
	}()
	editors, err := runWorkers(ctx, a.pool.Workers(), items, func() *editor {
		e := &editor{attempt: a, routedColumns: a.routedColumns(), patchBytes: a.claimWindow(memory, a.updates)}
		e.batchRows = a.merge.RowsPerBatch(a.pool, a.merge.Matched, a.merge.BySource)
		e.receiver = a.updates.NewReceiver(a.claimWindow(memory, a.updates))
		return e
	})
	for _, e := range editors {
		a.rewrittenRows += e.rewrittenRows
	}
	return err
}

// editor is one worker of editFiles.
type editor struct {
	*attempt
	routedColumns []int
	receiver      *position.Receiver
	sorter        position.Sorter
	batchRows     int
	// patchBytes is how many bytes of new values may wait for the end of their row group.
	patchBytes    int64
	appender      *table.Appender
	rewrittenRows int64
}

// edits are changes to rows of one file, by rising row.
type edits struct {
	rows   []int64
	labels []int
	// origins has the source position of each row, or position.None.
	origins []uint64
	// source has the routed columns, which are null where there is no origin. It is nil if there is none at all.
	source []arrow.Array
}

func (e edits) slice(low, high int) edits {
	part := edits{rows: e.rows[low:high], labels: e.labels[low:high], origins: e.origins[low:high]}
	if e.source != nil {
		part.source = sliceColumns(e.source, low, high)
	}
	return part
}

func (e *editor) do(ctx context.Context, item int) error {
	file, err := e.newFileEdit(item)
	if err != nil {
		return err
	}
	defer file.close()
	for block, end := e.access.Space.BlocksOf(item); block < end; block++ {
		err := e.eachEdits(block, func(step edits) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			progress.From(ctx).Advance(int64(len(step.rows)))
			return file.apply(step)
		})
		if err != nil {
			return err
		}
	}
	return file.finish()
}

// eachEdits merges the marks of a block with its updates.
func (e *editor) eachEdits(block int, visit func(edits) error) error {
	_, start, _ := e.access.Space.Span(block)
	marks, err := e.marks.Sorted(block, &e.sorter)
	if e.marks.Drop(block); err != nil {
		return err
	}
	err = e.receiver.Receive(block, func(parcel position.Parcel) error {
		last := parcel.Tags[len(parcel.Tags)-1].Row()
		n, _ := slices.BinarySearchFunc(marks, last, func(mark position.Tag, row int64) int { return int(mark.Row() - row) })
		step := e.combine(start, marks[:n], parcel)
		marks = marks[n:]
		return visit(step)
	})
	for ; err == nil && len(marks) > 0; marks = marks[min(len(marks), e.pool.BatchRows()):] {
		err = visit(e.combine(start, marks[:min(len(marks), e.pool.BatchRows())], position.Parcel{}))
	}
	return err
}

func (e *editor) combine(start int64, marks []position.Tag, parcel position.Parcel) edits {
	n := len(marks) + len(parcel.Tags)
	step := edits{rows: make([]int64, n), labels: make([]int, n), origins: make([]uint64, n)}
	from := make([]int32, n)
	for i, mark, next := 0, 0, 0; i < n; i++ {
		var tag position.Tag
		if next == len(parcel.Tags) || mark < len(marks) && marks[mark].Row() < parcel.Tags[next].Row() {
			tag, step.origins[i], from[i] = marks[mark], position.None, -1
			mark++
		} else {
			tag, step.origins[i], from[i] = parcel.Tags[next], parcel.Origins[next], int32(next)
			next++
		}
		step.rows[i], step.labels[i] = start+tag.Row(), tag.Label()
	}
	if len(parcel.Tags) > 0 {
		if step.source = planner.Spread(parcel.Columns, e.routedColumns, e.merge.Source.Schema.NumFields()); len(marks) > 0 {
			step.source = takeColumns(step.source, from)
		}
	}
	return step
}

// oldColumns returns the target columns that the edits of a file need.
func (e *editor) oldColumns() (columns []int) {
	if e.seesEachChange() {
		return e.merge.Table.AllColumns()
	}
	for label := range e.targetClauses() {
		if c := e.targetClause(label); c.Action == plan.Update && !c.Replaces {
			columns = planner.Union(columns, e.merge.OldValues(c, e.merge.DeletionVectors))
		}
	}
	return columns
}

func (e *editor) append(rows []arrow.Array) error {
	if e.appender == nil {
		e.appender = e.txn.NewAppender()
	}
	return e.appender.Append(rows)
}

func (e *editor) flush() error {
	if e.appender == nil {
		return nil
	}
	return e.appender.Close()
}
