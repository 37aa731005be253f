// Package decide is the third stage of a merge. It chooses the clause of each matched pair of rows.
//
// The source columns that the conditions name are routed to their target rows, whose columns are then read in order.
// Stretches in which both sides have one order need no routing.
package decide

import (
	"context"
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
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/plan"
)

// Stage decides for one merge.
type Stage struct {
	merge  *planner.Merge
	access *planner.Access
	files  *fetch.Files
	// sourceColumns are those that the conditions name.
	sourceColumns []int
}

// New returns the stage. files are those of access.
func New(m *planner.Merge, access *planner.Access, files *fetch.Files) *Stage {
	return &Stage{m, access, files, planner.Conditions(m.Matched, expr.Source)}
}

// Run adds to actions the pairs that a clause updates or deletes, and closes the pairs.
func (s *Stage) Run(ctx context.Context, pairs, actions *position.Links) (stage.Report, error) {
	m, start := s.merge, time.Now()
	types := planner.Types(m.Source.Schema, s.sourceColumns)
	routed := position.NewRouted(m.Pool, "the columns of conditions", budget.Routed.Of(m.Pool), types)
	defer routed.Close()
	memory := m.Pool.Reserve("sorting the matched rows")
	defer memory.Release()

	blocks := m.Source.Space.BlocksWhere(func(block int) bool { return pairs.Count(block) > 0 })
	if len(blocks) > 0 {
		progress.From(ctx).Phase("checking conditions", 2*pairs.Total())
	}
	targetTypes := planner.Types(m.Columns, planner.Conditions(m.Matched, expr.Target))
	senders := budget.Workers(m.Pool, int64(m.Pool.BatchBytes()), m.Source.ReadTypes(s.sourceColumns), targetTypes)
	report, err := stage.RunWorkers(ctx, senders, blocks, func() stage.Worker[int] {
		reader := fetch.NewLinkedReader(m, s.sourceColumns, m.Pool.BatchRows())
		return &conditionSender{chooser: s.newChooser(actions), pairs: pairs, reader: reader, to: routed}
	})
	pairs.Close()
	if err != nil {
		return report, err
	}
	blocks = s.access.Space.BlocksWhere(func(block int) bool { return routed.Bytes(block) > 0 })
	receivers := budget.Workers(m.Pool, routed.FreeWindow(), targetTypes)
	received, err := stage.RunWorkers(ctx, receivers, blocks, func() stage.Worker[int] {
		window := routed.ClaimWindow(memory, budget.SortRouted)
		return &conditionReceiver{s.newChooser(actions), routed.NewReceiver(window)}
	})
	report.Add(received)
	usage := pairs.Usage().Plus(routed.Usage()).Plus(spill.Usage{PeakBytes: memory.Peak()})
	report.Spent(stage.Cost{Operator: "Clauses", Time: time.Since(start), Usage: usage})
	return report, err
}

// conditionSender is a worker that reads the source's side of the pairs.
type conditionSender struct {
	chooser
	pairs      *position.Links
	reader     *fetch.LinkedReader
	to         *position.Routed
	sender     position.Sender
	deliveries []position.Delivery
	origins    []uint64
}

func (s *conditionSender) Do(ctx context.Context, block int) error {
	defer s.pairs.Drop(block)
	defer s.closeTarget()
	return s.reader.Read(ctx, s.pairs, block, func(rows *fetch.LinkedRows) error {
		progress.From(ctx).Advance(int64(rows.Rows))
		if s.isAligned(rows.Targets) {
			return s.chooseInPlace(ctx, rows)
		}
		s.deliveries = s.deliveries[:0]
		for row := range int32(rows.Rows) {
			s.deliveries = append(s.deliveries, rows.Delivery(row, 0))
		}
		return s.sender.Send(s.to, batch.Pick(rows.Source, s.sourceColumns), s.deliveries)
	})
}

// isAligned reports whether target positions are many, rise, and lie close together in one file. Reading them at
// once then costs about what it would cost later.
func (s *conditionSender) isAligned(targets []uint64) bool {
	const fewestRows, mostGap = 1024, 4
	if len(targets) < fewestRows || targets[len(targets)-1]-targets[0] > mostGap*uint64(len(targets)) {
		return false
	}
	for i := 1; i < len(targets); i++ {
		if targets[i] <= targets[i-1] {
			return false
		}
	}
	first, _ := s.access.Space.Locate(targets[0])
	last, _ := s.access.Space.Locate(targets[len(targets)-1])
	return first == last
}

func (s *conditionSender) chooseInPlace(ctx context.Context, rows *fetch.LinkedRows) error {
	item, first := s.access.Space.Locate(rows.Targets[0])
	s.rows, s.origins = s.rows[:0], s.origins[:0]
	for row, target := range rows.Targets {
		s.rows = append(s.rows, first+int64(target-rows.Targets[0]))
		s.origins = append(s.origins, rows.Origin(int32(row)))
	}
	return s.chooseRows(ctx, item, rows.Source, s.origins)
}

// conditionReceiver is a worker that takes the routed columns to their target rows.
type conditionReceiver struct {
	chooser
	receiver *position.Receiver
}

func (d *conditionReceiver) Do(ctx context.Context, block int) error {
	item, start, _ := d.access.Space.Span(block)
	defer d.closeTarget()
	return d.receiver.Receive(block, func(routed position.RoutedRows) error {
		d.rows = d.rows[:0]
		for _, tag := range routed.Tags {
			d.rows = append(d.rows, start+tag.Row())
		}
		columns := batch.Spread(routed.Columns, d.sourceColumns, d.merge.Source.Schema.NumFields())
		return d.chooseRows(ctx, item, columns, routed.Origins)
	})
}

// chooser reads the target columns of the conditions, and files each pair under the clause that it meets.
type chooser struct {
	*Stage
	report    stage.Report
	toActions position.LinkWriter
	// rows are the target rows in hand, rising strictly.
	rows   []int64
	target *fetch.TargetReader
	// item is the file of target, and lastRow the last row that it has read.
	item    int
	lastRow int64
}

func (s *Stage) newChooser(actions *position.Links) chooser {
	return chooser{Stage: s, toActions: actions.NewWriter()}
}

func (d *chooser) chooseRows(ctx context.Context, item int, source []arrow.Array, origins []uint64) error {
	if d.target == nil || d.item != item || d.rows[0] <= d.lastRow {
		d.closeTarget()
		d.target = d.files.NewReader(item, planner.Conditions(d.merge.Matched, expr.Target))
		d.target.Reuse = true
	}
	d.item, d.lastRow = item, d.rows[len(d.rows)-1]
	for done := 0; done < len(d.rows) && ctx.Err() == nil; {
		in, err := d.target.Take(d.rows[done:])
		if err != nil {
			return err
		}
		in.Source = batch.SliceColumns(source, done, done+in.Rows)
		if err := d.choose(in, item, d.rows[done:], origins[done:]); err != nil {
			return err
		}
		done += in.Rows
	}
	progress.From(ctx).Advance(int64(len(d.rows)))
	return ctx.Err()
}

func (d *chooser) closeTarget() {
	if d.target != nil {
		d.target.Close()
		d.target = nil
	}
}

func (d *chooser) choose(in expr.Input, item int, rows []int64, origins []uint64) error {
	chosen, err := planner.Choose(d.merge.Matched, in, nil)
	if err != nil {
		origin := func(row int32) uint64 { return origins[row] }
		return d.merge.BlameRows(err, in, batch.AllRows(in.Rows), origin, func(in expr.Input) error {
			_, err := planner.Choose(d.merge.Matched, in, nil)
			return err
		})
	}
	for label, picked := range chosen {
		c := &d.merge.Matched[label]
		switch {
		case len(picked) == 0 || c.Action == plan.Ignore:
			continue
		case c.Action == plan.Fail:
			return stage.Refuse(origins[picked[0]], c.Refusal)
		}
		d.report.Count(c.Action, len(picked))
		d.report.CountClause(label, int64(len(picked)))
		for _, row := range picked {
			d.toActions.Add(origins[row], label, d.access.Space.Of(item, rows[row]))
		}
	}
	return d.toActions.Err()
}

func (d *chooser) Flush() (stage.Report, error) { return d.report, d.toActions.Flush() }
