package fold

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/table/tombstones"
)

// A move takes the columns that it lacks from the row that was deleted at its sequence, which has another key. So the
// events are folded twice. The first time only records each deleted row, as a departure. Sorted by sequence, the
// departures then meet the moves, and complete them.
//
// A departure may itself wait for the values of an earlier one, when a row moves twice. Each round lets everything
// that waits take over what its predecessor has, and what that waits for, so a chain of n moves takes log n rounds.

// transit is a departure or a move.
type transit struct {
	header
	cells []cell
	// unknown is the fields that have no value, and awaited those that the departure at awaits has.
	unknown, awaited mask
	awaits           sequence.Order
	// orders, of a departure, is a column list with the sequence of each value that it has.
	orders []byte
}

// moves sorts transits by the sequence at which they meet. It belongs to one goroutine.
type moves struct {
	*Stage
	transits *batcher
	waiting  *atomic.Int64
}

func (s *Stage) newMoves(ctx context.Context, to *sorter, waiting *atomic.Int64) *moves {
	add := func(columns []arrow.Array) error { return to.add(ctx, columns) }
	return &moves{s, s.newBatcher(s.merge.Pool, add), waiting}
}

// add sends a departure to its own sequence, and whatever waits to the sequence that it waits for.
func (m *moves) add(t *transit) {
	var detail []byte
	for _, part := range [...][]byte{t.appendTo(nil), t.unknown, t.awaited, t.awaits, t.orders} {
		detail = tombstones.AppendPart(detail, part)
	}
	if t.op == changelog.Delete {
		m.transits.add(header{order: t.order, kind: tableRow}, detail, t.cells)
	}
	if len(t.awaited) > 0 {
		m.waiting.Add(1)
		m.transits.add(header{order: t.awaits, kind: event, position: t.position}, detail, t.cells)
	}
}

func parseTransit(e *entry) *transit {
	t := &transit{cells: e.cells(nil)}
	own, rest := tombstones.CutPart(e.detail)
	t.header = parseHeader(own)
	t.unknown, rest = tombstones.CutPart(rest)
	t.awaited, rest = tombstones.CutPart(rest)
	t.awaits, rest = tombstones.CutPart(rest)
	t.orders, _ = tombstones.CutPart(rest)
	return t
}

// depart records the values that a row has when a delete comes. Those that a later event has replaced are lost.
func (m *moves) depart(e *entry, cells []cell) {
	t := &transit{header: e.header, cells: slices.Clone(cells)}
	for field, c := range cells {
		switch {
		case slices.Contains(m.key, field) || slices.Contains(m.sequence, field) || m.fields[field].isOwn:
			t.cells[field] = e.cell(field)
			continue
		case !c.order.Before(e.order):
			t.unknown = t.unknown.with(field, len(cells))
			continue
		case c.isPending:
			t.awaited, t.awaits = t.awaited.with(field, len(cells)), c.order
		}
		t.orders = m.appendColumn(t.orders, field, c.order)
	}
	m.add(t)
}

// inherit takes the awaited values from a departure, which is nil if there is none.
func (t *transit) inherit(from *transit) {
	awaited, n := t.awaited, len(t.cells)
	t.unknown, t.awaited = slices.Clone(t.unknown), nil
	for field := range awaited {
		switch {
		case !awaited.has(field):
		case from == nil || from.unknown.has(field):
			t.unknown = t.unknown.with(field, n)
		case from.awaited.has(field):
			t.awaited, t.awaits = t.awaited.with(field, n), from.awaits
		default:
			t.cells[field] = from.cells[field]
		}
	}
}

// completeMoves replaces the entries by the same ones with their moves completed.
func (s *Stage) completeMoves(ctx context.Context) error {
	first, transits := s.entries, s.newSorterBy(nil, 1)
	defer first.close()
	defer func() { transits.close() }()
	s.entries = s.newSorter()
	var waiting atomic.Int64
	err := parallel.Each(ctx, len(first.shards), len(first.shards), func(ctx context.Context, _, shard int) error {
		return s.traceMoves(ctx, first, shard, s.newMoves(ctx, transits, &waiting))
	})
	for round := 0; err == nil && waiting.Swap(0) > 0; round++ {
		next := s.newSorterBy(nil, 1)
		err = s.meet(ctx, transits, s.newMoves(ctx, next, &waiting), round == 0)
		transits.close()
		transits = next
	}
	return err
}

// traceMoves folds a shard for its departures. It passes on its entries, except for the moves that lack columns.
func (s *Stage) traceMoves(ctx context.Context, from *sorter, shard int, to *moves) error {
	keys := s.newGrouper(&results{Stage: s}, to)
	err := from.each(ctx, shard, func(columns []arrow.Array) error {
		b := newBlock(columns)
		others := slices.DeleteFunc(batch.AllRows(b.headers.Len()), func(row int32) bool {
			e := b.entry(int(row))
			waits := e.kind == event && e.op == changelog.Move && len(e.detail) > 0
			if waits {
				to.add(&transit{header: e.header, cells: e.cells(nil), awaited: e.detail, awaits: e.order})
			}
			return waits
		})
		if err := s.entries.add(ctx, batch.TakeColumns(columns, others)); err != nil {
			return err
		}
		if err := keys.add(ctx, columns); err != nil {
			return err
		}
		return to.transits.flush()
	})
	if err != nil {
		return err
	}
	if err := keys.endKey(); err != nil {
		return err
	}
	return to.transits.flush()
}

// meet runs one round. In the first, each move meets the departure of its own old key.
func (s *Stage) meet(ctx context.Context, transits *sorter, next *moves, isFirst bool) error {
	done := s.newBatcher(s.merge.Pool, func(columns []arrow.Array) error { return s.entries.add(ctx, columns) })
	var departure *transit
	return transits.each(ctx, 0, func(columns []arrow.Array) error {
		b := newBlock(columns)
		for row := range b.headers.Len() {
			e := b.entry(row)
			t := parseTransit(&e)
			if e.kind == tableRow {
				departure = t
				if len(t.awaited) == 0 { // else it comes again, as one that waits
					next.add(t)
				}
				continue
			}
			if departure != nil && !departure.order.Equal(e.order) {
				departure = nil
			}
			if isFirst && t.op == changelog.Move && departure != nil {
				s.noteMove(done, departure, t.awaited)
			}
			t.inherit(departure)
			if t.op == changelog.Move && len(t.awaited) == 0 {
				done.add(t.header, t.unknown, t.cells)
			} else {
				next.add(t)
			}
		}
		if err := done.flush(); err != nil {
			return err
		}
		return next.transits.flush()
	})
}

// noteMove has the old key remember which of its values a move took along; see replay.lastSet.
func (s *Stage) noteMove(to *batcher, departure *transit, taken mask) {
	var orders []byte
	for field, order := range s.columnsOf(departure.orders) {
		if taken.has(field) {
			orders = s.appendColumn(orders, field, order)
		}
	}
	if len(orders) > 0 {
		to.add(header{phase: eventsPhase, order: departure.order, kind: newMoveNote}, orders, departure.cells)
	}
}
