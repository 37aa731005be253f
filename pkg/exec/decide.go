package exec

import (
	"context"
	"time"

	"mergeinsert/internal/expr"
	"mergeinsert/internal/planner"
	"mergeinsert/internal/position"
	"mergeinsert/internal/progress"
	"mergeinsert/internal/spill"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// decide chooses the clause of each matched pair. The source columns that the conditions name are routed to their
// target rows, whose columns are then read in order.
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
		return &conditionSender{pairs: a.pairs, reader: a.newLinkedReader(sourceColumns), to: routed}
	})
	if a.pairs.Close(); err != nil {
		return err
	}
	blocks = blocksWhere(a.access.Space, func(block int) bool { return routed.Bytes(block) > 0 })
	_, err = runWorkers(ctx, a.pool.Workers(), blocks, func() *decider {
		return &decider{
			attempt: a, sourceColumns: sourceColumns, targetColumns: planner.Conditions(m.Matched, expr.Target),
			receiver: routed.NewReceiver(a.claimWindow(memory, routed)), toActions: a.actions.NewWriter(),
		}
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
	pairs      *position.Links
	reader     linkedReader
	to         *position.Routed
	sender     position.Sender
	deliveries []position.Delivery
}

func (s *conditionSender) do(ctx context.Context, block int) error {
	defer s.pairs.Drop(block)
	return s.reader.read(ctx, s.pairs, block, func(rows *linkedRows) error {
		s.deliveries = s.deliveries[:0]
		for row := range int32(rows.Rows) {
			s.deliveries = append(s.deliveries, rows.deliveryOf(row, 0))
		}
		progress.From(ctx).Advance(int64(rows.Rows))
		return s.sender.Send(s.to, planner.Pick(rows.Source, s.reader.columns), s.deliveries)
	})
}

func (s *conditionSender) flush() error { return nil }

type decider struct {
	*attempt
	sourceColumns, targetColumns []int
	receiver                     *position.Receiver
	toActions                    position.LinkWriter
	rows                         []int64
}

func (d *decider) do(ctx context.Context, block int) error {
	item, start, _ := d.access.Space.Span(block)
	target := d.newTargetReader(item, d.targetColumns)
	defer target.close()
	return d.receiver.Receive(block, func(parcel position.Parcel) error {
		d.rows = d.rows[:0]
		for _, tag := range parcel.Tags {
			d.rows = append(d.rows, start+tag.Row())
		}
		source := planner.Spread(parcel.Columns, d.sourceColumns, d.merge.Source.Schema.NumFields())
		for done := 0; done < len(d.rows) && ctx.Err() == nil; {
			in, err := target.take(d.rows[done:])
			if err != nil {
				return err
			}
			in.Source = sliceColumns(source, done, done+in.Rows)
			if err := d.choose(in, item, d.rows[done:], parcel.Origins[done:]); err != nil {
				return err
			}
			done += in.Rows
		}
		progress.From(ctx).Advance(int64(len(d.rows)))
		return ctx.Err()
	})
}

func (d *decider) choose(in expr.Input, item int, rows []int64, origins []uint64) error {
	chosen, err := planner.Choose(d.merge.Matched, in, nil)
	if err != nil {
		return planner.AtRow(err, func(row int) string { return d.merge.Source.Locate(origins[row]) })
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

func (d *decider) flush() error { return d.toActions.Flush() }
