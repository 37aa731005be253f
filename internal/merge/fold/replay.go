package fold

import (
	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/source/changelog"
)

// replay is what the folders of a change log share: the values of a key, each with the sequence that set it.
type replay struct {
	*Stage
	out *results
	// moves is nil unless they are being traced.
	moves *moves
	added additions
	cells []cell

	// lastSet has, for each field, the sequence of the source's latest event that set it. When a key moved, the table
	// noted the sequences of the values that it took along. An event that is newer than those came too late for it.
	lastSet   []sequence.Order
	isInexact bool
	scratch   []cell
}

func (s *Stage) newReplay(out *results, moves *moves) replay {
	n := len(s.fields)
	return replay{
		Stage: s, out: out, moves: moves, added: s.additions(),
		cells: make([]cell, n), lastSet: make([]sequence.Order, n),
	}
}

// overlay sets the values of an event, except those that a later one has set. It reports whether any was set.
func (r *replay) overlay(e *entry) (changed bool) {
	for field := range r.cells {
		switch c := &r.cells[field]; {
		case !c.order.Before(e.order):
		case !e.lacks(field):
			*c, changed = e.cell(field), true
		case e.op == changelog.Move && r.moves != nil:
			*c = cell{isPending: true, order: e.order}
		case e.op == changelog.Move:
			r.markInexact(e)
		case c.values == nil && !c.isPending: // the event has the column's default
			given := e.cell(field)
			c.values, c.row = given.values, given.row
		}
	}
	return changed
}

// erase makes the values that are older than a delete null, and reports whether there were any.
func (r *replay) erase(order sequence.Order) (changed bool) {
	for field := range r.cells {
		if c := &r.cells[field]; c.order.Before(order) {
			*c, changed = cell{order: order}, true
		}
	}
	return changed
}

// notice takes note of an event of the source, whether or not it is too old.
func (r *replay) notice(e *entry) {
	if r.isNarrow || r.softDelete >= 0 && e.op == changelog.Delete {
		return
	}
	for field := range r.lastSet {
		if !e.lacks(field) {
			r.lastSet[field] = e.order
		}
	}
}

// addNote deals with an entry if it is a note about a move, and reports whether it is.
func (r *replay) addNote(e *entry) bool {
	switch {
	case e.kind == newMoveNote:
		r.scratch = r.withoutValues(e.cells(r.scratch[:0]))
		r.out.remember(changelog.Move, e.detail, r.scratch)
	case e.kind == remembered && e.op == changelog.Move:
		for field, taken := range r.columnsOf(e.detail) {
			if taken.Before(r.lastSet[field]) {
				r.markInexact(e)
			}
		}
	default:
		return false
	}
	return true
}

func (r *replay) markInexact(e *entry) {
	if !r.isInexact {
		r.isInexact = true
		r.out.noteInexact(e)
	}
}

func (r *replay) rememberDelete(e *entry) {
	r.scratch = r.withoutValues(e.cells(r.scratch[:0]))
	r.out.remember(changelog.Delete, nil, r.scratch)
}

func (r *replay) reset() {
	clear(r.cells)
	clear(r.lastSet)
	r.isInexact = false
}
