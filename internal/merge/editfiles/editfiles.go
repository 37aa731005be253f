// Package editfiles is the sixth stage of a merge. It applies the updates and the deletes to the files that they
// fall in, by rewriting those or by giving them deletion vectors.
package editfiles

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
	"mergeinsert/internal/merge/fetch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/plan"
)

// Stage edits the files of one merge.
type Stage struct {
	merge    *planner.Merge
	access   *planner.Access
	files    *fetch.Files
	txn      *table.Txn
	recorder stage.Recorder
	// clauses are those that the labels of the rows refer to.
	clauses []planner.Clause
}

// Input is the changes to make. The stage empties the marks and the updates as it goes.
type Input struct {
	Marks *position.Marks
	// Updates carries the source's Columns to the target rows that they update.
	Updates *position.Routed
	Columns []int
	// Rows is how many rows change.
	Rows int64
}

// Output is what the stage made, besides the files in the transaction.
type Output struct {
	stage.Report
	// Successors are the rewritten files whose rows all kept their places, so that an index need not read them.
	Successors []keyindex.Successor
}

// New returns the stage, which writes to txn. files are those of access.
func New(m *planner.Merge, access *planner.Access, files *fetch.Files, txn *table.Txn, recorder stage.Recorder) *Stage {
	return &Stage{m, access, files, txn, recorder, m.TargetClauses()}
}

// Run edits the files, in parallel.
func (s *Stage) Run(ctx context.Context, in Input) (out Output, err error) {
	m, start := s.merge, time.Now()
	progress.From(ctx).Phase("writing", in.Rows)
	memory := m.Pool.Reserve("sorting the updated rows")
	defer memory.Release()
	var editors []*editor
	out.Report, err = stage.RunWorkers(ctx, s.workers(in), s.touchedFiles(in), func() stage.Worker[int] {
		e := &editor{Stage: s, in: in, batchRows: m.RowsPerBatch(s.clauses)}
		e.patchBytes = in.Updates.ClaimWindow(memory, budget.Patches)
		e.receiver = in.Updates.NewReceiver(in.Updates.ClaimWindow(memory, budget.SortRouted))
		editors = append(editors, e)
		return e
	})
	for _, e := range editors {
		out.Successors = append(out.Successors, e.successors...)
	}
	usage := in.Marks.Usage().Plus(in.Updates.Usage()).Plus(spill.Usage{PeakBytes: memory.Peak()})
	out.Spent(stage.Cost{Operator: "Write", Time: time.Since(start), Usage: usage})
	return out, err
}

// workers returns how many edit files. There can be more than the pool's own if none gathers a row group of new rows,
// or the part of an upload. A splice's helper gathers pages too, but only in the place of an idle worker.
func (s *Stage) workers(in Input) int {
	m := s.merge
	appends := slices.ContainsFunc(s.clauses, func(c planner.Clause) bool {
		return updatesOldRow(c) && (m.DeletionVectors || c.MayMove)
	})
	if appends || s.recorder.SeesEachChange() || m.Table.Store.Traits().Slow() {
		return m.Pool.Workers()
	}
	// One window sorts the updates, and one has those that wait for the splice, which may read any column.
	read := planner.Types(m.Columns, s.readColumns())
	return budget.Workers(m.Pool, 2*in.Updates.FreeWindow(), m.Table.StoredTypes(), read)
}

// updatesOldRow reports whether this stage makes the new rows of a clause. For any other, it only removes the old.
func updatesOldRow(c planner.Clause) bool { return c.Action == plan.Update && !c.Replaces }

// readColumns returns the target columns that the new values of the edits depend on.
func (s *Stage) readColumns() (columns []int) {
	for _, c := range s.clauses {
		if updatesOldRow(c) {
			columns = planner.Union(columns, s.merge.OldValues(&c, false))
		}
	}
	return columns
}

// touchedFiles returns the files that have edits. The largest go first, so that no worker is left with one at the end.
func (s *Stage) touchedFiles(in Input) (items []int) {
	space := s.access.Space
	touched := func(block int) bool { return in.Marks.Count(block) > 0 || in.Updates.Bytes(block) > 0 }
	for _, block := range space.BlocksWhere(touched) {
		item, _, _ := space.Span(block)
		items = append(items, item)
	}
	items = append(slices.Compact(items), s.access.Whole...)
	slices.SortStableFunc(items, func(x, y int) int { return cmp.Compare(space.Rows(y), space.Rows(x)) })
	return items
}

// editor is one worker of the stage.
type editor struct {
	*Stage
	in        Input
	receiver  *position.Receiver
	sorter    position.Sorter
	marked    []int64
	batchRows int
	// patchBytes is how many bytes of new values may wait for the end of their row group.
	patchBytes int64
	appender   *table.Appender
	report     stage.Report
	successors []keyindex.Successor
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
		part.source = batch.SliceColumns(e.source, low, high)
	}
	return part
}

func (e *editor) Do(ctx context.Context, item int) error {
	if e.dropUnread(item, progress.From(ctx)) {
		return nil
	}
	file, err := e.newFileEdit(item)
	if err != nil {
		return err
	}
	defer file.close()
	for block, end := e.access.Space.BlocksOf(item); block < end; block++ {
		if err := file.editBlock(ctx, block); err != nil {
			return err
		}
	}
	return file.finish()
}

// eachEdits merges the marks of a block with its updates.
func (e *editor) eachEdits(block int, visit func(edits) error) error {
	_, start, _ := e.access.Space.Span(block)
	marks, err := e.takeMarks(block)
	if err != nil {
		return err
	}
	err = e.receiver.Receive(block, func(routed position.RoutedRows) error {
		last := routed.Tags[len(routed.Tags)-1].Row()
		n, _ := slices.BinarySearchFunc(marks, last, func(t position.Tag, row int64) int { return int(t.Row() - row) })
		if n > 0 && len(routed.Tags) == 1 { // it may be a large row, which joining the marks would copy
			if err := visit(e.combine(start, marks[:n], position.RoutedRows{})); err != nil {
				return err
			}
			marks, n = marks[n:], 0
		}
		step := e.combine(start, marks[:n], routed)
		marks = marks[n:]
		return visit(step)
	})
	for chunk := range slices.Chunk(marks, e.merge.Pool.BatchRows()) {
		if err == nil {
			err = visit(e.combine(start, chunk, position.RoutedRows{}))
		}
	}
	return err
}

func (e *editor) combine(start int64, marks []position.Tag, routed position.RoutedRows) edits {
	n := len(marks) + len(routed.Tags)
	step := edits{rows: make([]int64, n), labels: make([]int, n), origins: make([]uint64, n)}
	from := make([]int32, n)
	for i, mark, next := 0, 0, 0; i < n; i++ {
		var tag position.Tag
		if next == len(routed.Tags) || mark < len(marks) && marks[mark].Row() < routed.Tags[next].Row() {
			tag, step.origins[i], from[i] = marks[mark], position.None, -1
			mark++
		} else {
			tag, step.origins[i], from[i] = routed.Tags[next], routed.Origins[next], int32(next)
			next++
		}
		step.rows[i], step.labels[i] = start+tag.Row(), tag.Label()
	}
	if len(routed.Tags) > 0 {
		step.source = batch.Spread(routed.Columns, e.in.Columns, e.merge.Source.Schema.NumFields())
		if len(marks) > 0 {
			step.source = batch.TakeColumns(step.source, from)
		}
	}
	return step
}

// oldColumns returns the target columns that the edits of a file need.
func (e *editor) oldColumns() (columns []int) {
	t := e.merge.Table
	if e.recorder.SeesEachChange() {
		columns = t.AllColumns()
	}
	for _, c := range e.clauses {
		if !updatesOldRow(c) {
			continue
		}
		columns = planner.Union(columns, e.merge.OldValues(&c, e.merge.DeletionVectors))
		if t.TracksRows() && (e.merge.DeletionVectors || c.MayMove) { // a row that leaves its file takes its id along
			columns = planner.Union(columns, []int{t.RowIDColumn()})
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

func (e *editor) Flush() (stage.Report, error) {
	if e.appender == nil {
		return e.report, nil
	}
	return e.report, e.appender.Close()
}
