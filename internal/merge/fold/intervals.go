package fold

import (
	"slices"

	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/source/changelog"
)

// intervals folds a key's events into history rows. It replays all that is known of the key in sequence order, and
// changes the rows that come out differently.
//
// A row of the table stands for the last event that wrote it. The table remembers the events that its rows do not
// show in full: deletes, partial events, and those that shared a row because they changed no tracked column.
type intervals struct {
	replay
	key intervalsKey
	// version is the row that is open at this point of the replay.
	version  version
	previous []cell
}

type intervalsKey struct {
	step step
	// done is the sequence of the last step, and floor the last bound, below which no later one may lie.
	done  sequence.Order
	floor cell
	// isDisturbed says that something new has happened. Until then, the table's rows are right as they are.
	isDisturbed bool
	origin      uint64
}

// step is the entries of a key that have one sequence.
type step struct {
	order                  sequence.Order
	remembered, row, event entry
}

type version struct {
	isOpen bool
	from   cell
	// until, unless null, is where the table's row ends. Late events can only bring that forward.
	until cell
	// row is the table's row that the version takes the place of, if any.
	row entry
	// last is the last event, if the table would forget it when another changes the row.
	last entry
}

func (v *intervals) add(e *entry) error {
	s := &v.key.step
	if !e.order.Equal(s.order) || s.row.exists() && (e.kind == tableRow || e.kind == closedRow) {
		v.runStep()
	}
	s.order = e.order
	switch {
	case v.addNote(e):
	case e.kind == remembered:
		s.remembered = *e
	case e.kind == event:
		v.notice(e)
		s.event = *e
	case e.kind == closedRow && v.lacksSequence(e):
		v.raiseFloor(e.bound(v.to)) // it is from before the log, which cannot change it
	default:
		s.row = *e
	}
	return nil
}

func (v *intervals) lacksSequence(e *entry) bool {
	first := e.cell(v.sequence[0])
	return first.isNull()
}

// raiseFloor returns a bound, or the last one if that is later, as it may be when the bounds are times.
func (v *intervals) raiseFloor(bound cell) cell {
	if !bound.order.Before(v.key.floor.order) {
		v.key.floor = bound
	}
	return v.key.floor
}

func (v *intervals) runStep() {
	k := &v.key
	s := &k.step
	e := &s.event
	switch {
	case s.remembered.exists():
		e = v.recall(&s.remembered)
	case s.row.exists():
		e = &s.row
		e.detail = v.added.unsetFields(e)
	}
	if e.exists() {
		v.truncateUpTo(s.order)
		if e.kind == event {
			k.isDisturbed, k.origin = true, e.position
		} else if s.event.exists() {
			v.out.report.TooOld++
		}
		if e.op == changelog.Delete {
			v.delete(e)
		} else {
			v.upsert(e)
		}
		if s.row.exists() && v.version.isOpen {
			v.adopt(&s.row)
		}
		k.done = s.order
	}
	k.step = step{}
}

// recall gives a remembered event its mask again. Its column list has no order for a field that it lacks, and its own
// for an explicit null that would else be taken for a field which was added later.
func (v *intervals) recall(e *entry) *entry {
	lacking := v.added.unsetFields(e)
	for field, order := range v.columnsOf(e.detail) {
		if len(order) == 0 {
			lacking = lacking.with(field, len(v.fields))
		} else if lacking.has(field) {
			lacking[field] = 0
		}
	}
	e.detail = lacking
	return e
}

// truncateUpTo applies the first truncate since the last step, if it comes before a sequence. nil is after all.
func (v *intervals) truncateUpTo(order sequence.Order) {
	t := v.truncates.after(v.key.done)
	if t != nil && v.version.isOpen && (order == nil || t.order.Before(order)) {
		v.key.isDisturbed = v.key.isDisturbed || t.kind == event
		v.endByDelete(t)
	}
}

func (v *intervals) delete(e *entry) {
	if e.kind == event {
		if v.moves != nil && v.version.isOpen {
			v.moves.depart(e, v.cells)
		}
		v.rememberDelete(e)
	}
	v.endByDelete(e)
}

func (v *intervals) endByDelete(e *entry) {
	v.end(v.cells, v.raiseFloor(e.bound(v.from)), true)
	v.erase(e.order)
}

func (v *intervals) upsert(e *entry) {
	now := &v.version
	v.previous = append(v.previous[:0], v.cells...)
	v.overlay(e)
	bound := v.raiseFloor(e.bound(v.from))
	sharesRow := v.mayShareRow(e, bound) && !differ(v.previous, v.cells, v.tracked)
	if sharesRow {
		v.remember(&now.last)
	} else {
		v.end(v.previous, bound, false)
		*now = version{isOpen: true, from: bound}
	}
	if e.kind != event {
		now.until = cell{}
	}
	now.last = entry{}
	switch {
	case e.kind == remembered:
	case v.key.isDisturbed && (sharesRow || len(e.detail) > 0 || v.added.unsetFields(e) != nil):
		v.remember(e)
	default:
		now.last = *e
	}
}

// mayShareRow reports whether an event that changes no tracked column goes into the open version.
func (v *intervals) mayShareRow(e *entry, bound cell) bool {
	now := &v.version
	switch {
	case !now.isOpen || len(v.tracked) == 0:
		return false
	case !v.key.isDisturbed: // the table says where its rows end, even if other columns were tracked then
		return e.kind == remembered && !now.row.exists()
	}
	return e.kind != event || now.until.isNull() || !now.until.order.Before(bound.order)
}

func differ(a, b []cell, fields []int) bool {
	return slices.ContainsFunc(fields, func(field int) bool { return !a[field].equal(&b[field]) })
}

func (v *intervals) remember(e *entry) {
	if !e.exists() || !v.key.isDisturbed {
		return
	}
	var columns []byte
	for field := range v.fields {
		if e.lacks(field) {
			columns = v.appendColumn(columns, field, nil)
		} else if v.added.isUnset(e, field) {
			columns = v.appendColumn(columns, field, e.order)
		}
	}
	v.scratch = e.cells(v.scratch[:0])
	v.out.remember(changelog.Upsert, columns, v.scratch)
}

// adopt makes a row of the table the one that the open version is written to.
func (v *intervals) adopt(row *entry) {
	now := &v.version
	if !v.key.isDisturbed {
		for field := range v.cells {
			v.cells[field].values, v.cells[field].row = row.block.fields[field], row.row
		}
		now.from = row.bound(v.from)
	} else if now.row.exists() { // a late event has made two rows one
		v.out.delete(now.row.position)
		v.out.report.Updated++
	}
	now.row, now.until = *row, row.bound(v.to)
}

// end writes the open version, if it is new or has changed. A null bound leaves it current.
func (v *intervals) end(values []cell, bound cell, isDelete bool) {
	now := &v.version
	if now.isOpen && v.key.isDisturbed {
		if !now.until.isNull() && (bound.isNull() || now.until.order.Before(bound.order)) {
			bound = now.until
		}
		if !bound.isNull() && bound.order.Before(now.from.order) {
			bound = now.from
		}
		v.scratch = append(v.scratch[:0], values...)
		v.setInterval(v.scratch, now.from, bound)
		v.write(v.scratch, isDelete)
	}
	*now = version{}
}

func (v *intervals) write(cells []cell, isDelete bool) {
	row := &v.version.row
	if !row.exists() {
		v.out.write(planner.WriteRow, cells, v.key.origin, position.None)
		return
	}
	switch values, interval := v.compare(cells, row); {
	case values:
		v.out.write(planner.WriteRow, cells, v.key.origin, row.position)
	case interval:
		v.out.writeInterval(cells, v.key.origin, row.position)
	default:
		return
	}
	if isDelete && row.kind == tableRow {
		v.out.report.Deleted++
	} else {
		v.out.report.Updated++
	}
}

func (v *intervals) finish() error {
	v.runStep()
	v.truncateUpTo(nil)
	v.end(v.cells, cell{}, false)
	v.key = intervalsKey{}
	v.reset()
	return nil
}

func (l *layout) setInterval(cells []cell, from, to cell) {
	cells[l.from], cells[l.to] = from, to
	if l.current >= 0 {
		cells[l.current] = l.flag(to.isNull())
	}
}

// compare reports whether cells differ from a row in their values, and else whether they do in their interval.
func (l *layout) compare(cells []cell, row *entry) (values, interval bool) {
	for field := range cells {
		if old := row.cell(field); !old.equal(&cells[field]) {
			if !l.fields[field].isOwn {
				return true, false
			}
			interval = true
		}
	}
	return false, interval
}
