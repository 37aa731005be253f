package exec

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// decide chooses the clause of each matched pair. The source columns that the conditions name are routed to their
// target rows, whose columns are then read in order. Stretches in which both sides have one order need no routing.
func (a *attempt) decide(ctx context.Context) error {
	defer a.stats.clauses.timeSince(time.Now())
	defer a.pairs.Close()
	m := a.merge
	sourceColumns := planner.Conditions(m.Matched, expr.Source)
	routed := position.NewRouted(a.pool, "the columns of conditions", a.pool.Size()/4, planner.Types(m.Source.Schema, sourceColumns))
	memory := a.pool.Reserve("sorting the matched rows")
	defer func() {
		a.stats.clauses.usage = routed.Usage().Plus(spill.Usage{PeakBytes: memory.Peak()})
		routed.Close()
		memory.Release()
	}()
	blocks := blocksWhere(m.Source.Space, func(block int) bool { return a.pairs.Count(block) > 0 })
	if len(blocks) == 0 {
		return nil
	}
	progress.From(ctx).Phase("checking conditions", 2*a.stats.join.rows.Load())
	_, err := runWorkers(ctx, a.pool.Workers(), blocks, func() *conditionSender {
		return &conditionSender{chooser: a.newChooser(), reader: a.newLinkedReader(sourceColumns, a.pool.BatchRows()), to: routed}
	})
	if a.pairs.Close(); err != nil {
		return err
	}
	blocks = blocksWhere(a.access.Space, func(block int) bool { return routed.Bytes(block) > 0 })
	_, err = runWorkers(ctx, a.pool.Workers(), blocks, func() *decider {
		return &decider{chooser: a.newChooser(), sourceColumns: sourceColumns, receiver: routed.NewReceiver(a.claimWindow(memory, routed))}
	})
	return err
}

// claimWindow reserves the memory for one worker to hold the routed rows of a block twice, or as much as it may.
func (a *attempt) claimWindow(memory *memlimit.Reservation, routed *position.Routed) int64 {
	const least = 6 << 20
	var largest int64
	for block := range routed.Len() {
		largest = max(largest, routed.Bytes(block))
	}
	return spill.Claim(memory, min(2*largest, a.pool.Size()/5/int64(a.pool.Workers())), least)
}

type conditionSender struct {
	chooser
	reader     linkedReader
	to         *position.Routed
	sender     position.Sender
	deliveries []position.Delivery
	origins    []uint64
}

func (s *conditionSender) do(ctx context.Context, block int) error {
	defer s.pairs.Drop(block)
	defer s.closeTarget()
	return s.reader.read(ctx, s.pairs, block, func(rows *linkedRows) error {
		progress.From(ctx).Advance(int64(rows.Rows))
		if s.isAligned(rows.targets) {
			return s.chooseInPlace(ctx, rows)
		}
		s.deliveries = s.deliveries[:0]
		for row := range int32(rows.Rows) {
			s.deliveries = append(s.deliveries, rows.deliveryOf(row, 0))
		}
		return s.sender.Send(s.to, batch.Pick(rows.Source, s.reader.columns), s.deliveries)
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

func (s *conditionSender) chooseInPlace(ctx context.Context, rows *linkedRows) error {
	item, first := s.access.Space.Locate(rows.targets[0])
	s.rows, s.origins = s.rows[:0], s.origins[:0]
	for row, target := range rows.targets {
		s.rows, s.origins = append(s.rows, first+int64(target-rows.targets[0])), append(s.origins, rows.origin(int32(row)))
	}
	return s.chooseRows(ctx, item, rows.Source, s.origins)
}

type decider struct {
	chooser
	sourceColumns []int
	receiver      *position.Receiver
}

func (d *decider) do(ctx context.Context, block int) error {
	item, start, _ := d.access.Space.Span(block)
	defer d.closeTarget()
	return d.receiver.Receive(block, func(parcel position.Parcel) error {
		d.rows = d.rows[:0]
		for _, tag := range parcel.Tags {
			d.rows = append(d.rows, start+tag.Row())
		}
		return d.chooseRows(ctx, item, batch.Spread(parcel.Columns, d.sourceColumns, d.merge.Source.Schema.NumFields()), parcel.Origins)
	})
}

// chooser reads the target columns of the conditions, and files each pair under the clause that it meets.
type chooser struct {
	*attempt
	toActions position.LinkWriter
	// rows are the target rows in hand, rising strictly.
	rows   []int64
	target *targetReader
	// lastRow is the last one that target has read.
	lastRow int64
}

func (a *attempt) newChooser() chooser { return chooser{attempt: a, toActions: a.actions.NewWriter()} }

func (d *chooser) chooseRows(ctx context.Context, item int, source []arrow.Array, origins []uint64) error {
	if d.target == nil || d.target.item != item || d.rows[0] <= d.lastRow {
		d.closeTarget()
		d.target = d.newTargetReader(item, planner.Conditions(d.merge.Matched, expr.Target))
	}
	d.lastRow = d.rows[len(d.rows)-1]
	for done := 0; done < len(d.rows) && ctx.Err() == nil; {
		in, err := d.target.take(d.rows[done:])
		if err != nil {
			return err
		}
		in.Source = sliceColumns(source, done, done+in.Rows)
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
		d.target.close()
		d.target = nil
	}
}

func (d *chooser) choose(in expr.Input, item int, rows []int64, origins []uint64) error {
	chosen, err := planner.Choose(d.merge.Matched, in, nil)
	if err != nil {
		return planner.AtRow(err, func(row int) errs.Location { return d.merge.Source.Locate(origins[row]) })
	}
	for label, picked := range chosen {
		c := &d.merge.Matched[label]
		switch {
		case len(picked) == 0 || c.Action == plan.Ignore:
			continue
		case c.Action == plan.Fail:
			return &refusedRow{origins[picked[0]], c.Refusal}
		}
		d.count(c, len(picked))
		for _, row := range picked {
			d.toActions.Add(origins[row], label, d.access.Space.Of(item, rows[row]))
		}
	}
	return d.toActions.Err()
}

func (d *chooser) flush() error { return d.toActions.Flush() }
