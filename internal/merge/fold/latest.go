package fold

import (
	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/source/changelog"
)

// latest folds a key's events into its one row. Each column takes the value of the newest event that has it, and a
// delete is an event that makes every column null, so the order in which events arrive cannot matter.
//
// A row shows only its newest sequence. The table therefore remembers the delete of a key that has no row, and, for a
// row whose newest event was partial, the sequences of its other columns.
type latest struct {
	replay
	key latestKey
}

type latestKey struct {
	row entry
	// hasOlder says that the table remembers columns of the row which are older than the row.
	hasOlder bool
	// written is the newest sequence that wrote the row, and origin the source row that had it.
	written sequence.Order
	origin  uint64
	// deleted is the newest sequence that deleted the row, and newDelete its event, if the source has it.
	deleted   sequence.Order
	newDelete entry

	isTruncated, isChanged bool
}

// usualOrder returns the sequence that a field has in a row of some sequence, unless the table remembers another.
func (l *latest) usualOrder(field int, row sequence.Order) sequence.Order {
	if l.added.predates(row, field) {
		return nil
	}
	return row
}

func (l *latest) add(e *entry) error {
	switch {
	case l.addNote(e):
	case e.kind == tableRow:
		return l.addRow(e)
	case e.kind == event:
		l.addEvent(e)
	case e.op == changelog.Delete && e.order.Before(l.key.row.order):
		l.key.deleted = e.order // the row shows it already, and the sequences of its columns are not all known yet
	case e.op == changelog.Delete:
		l.delete(e)
	case l.key.row.exists() && e.order.Equal(l.key.row.order):
		l.addOlderColumns(e)
	}
	return nil
}

func (l *latest) addRow(e *entry) error {
	if l.key.row.exists() {
		return l.repeatedKey(e)
	}
	l.key.row, l.key.written, l.cells = *e, e.order, e.cells(l.cells[:0])
	for field := range l.cells {
		l.cells[field].order = l.usualOrder(field, e.order)
	}
	return nil
}

// addOlderColumns gives columns of the row their own sequences. Late events may have left several records for one
// row, in which the sequences only rise.
func (l *latest) addOlderColumns(e *entry) {
	orders := make([]sequence.Order, len(l.cells))
	for field := range orders {
		orders[field] = l.usualOrder(field, e.order)
	}
	for field, order := range l.columnsOf(e.detail) {
		orders[field] = order
	}
	for field, order := range orders {
		if c := &l.cells[field]; !l.key.hasOlder || c.order.Before(order) {
			c.order = order
		}
	}
	l.key.hasOlder = true
}

func (l *latest) addEvent(e *entry) {
	k := &l.key
	l.truncate()
	l.notice(e)
	var applies bool
	if e.op == changelog.Delete {
		if l.moves != nil && l.exists() && k.deleted.Before(e.order) && !k.row.order.Equal(e.order) {
			l.moves.depart(e, l.cells)
		}
		applies = l.delete(e)
	} else {
		applies = l.upsert(e)
	}
	if t := l.truncates.after(e.order); !applies && (t == nil || t.kind != event) {
		l.out.report.TooOld++
	}
}

func (l *latest) upsert(e *entry) bool {
	k := &l.key
	changed := l.overlay(e)
	if changed && k.written.Before(e.order) {
		k.written, k.origin = e.order, e.position
	}
	k.isChanged = k.isChanged || changed
	return changed
}

func (l *latest) delete(e *entry) (changed bool) {
	k := &l.key
	if l.softDelete < 0 {
		changed = l.erase(e.order)
	} else if l.cells[l.softDelete].order.Before(e.order) {
		for _, field := range l.sequence {
			l.cells[field] = e.cell(field)
		}
		l.cells[l.softDelete], changed = l.flag(true), true
		l.cells[l.softDelete].order = e.order
	}
	if k.deleted.Before(e.order) {
		k.deleted, k.newDelete = e.order, entry{}
		if e.kind == event && e.op == changelog.Delete {
			k.newDelete = *e
		}
	}
	k.isChanged = k.isChanged || changed
	return changed
}

// truncate applies the newest truncate, once for each key.
func (l *latest) truncate() {
	if list := l.truncates.list; len(list) > 0 && !l.key.isTruncated {
		l.key.isTruncated = true
		l.delete(&list[0])
	}
}

// exists reports whether the key has a row after the entries so far.
func (l *latest) exists() bool {
	k := &l.key
	return k.written != nil && (l.softDelete >= 0 || !k.written.Before(k.deleted))
}

func (l *latest) finish() error {
	k := &l.key
	l.truncate()
	switch exists := l.exists(); {
	case exists && k.isChanged:
		l.write()
	case !exists && k.row.exists():
		l.out.delete(k.row.position)
		l.out.report.Deleted++
	}
	if !l.exists() && k.newDelete.exists() {
		l.rememberDelete(&k.newDelete)
	}
	l.key = latestKey{}
	l.reset()
	return nil
}

func (l *latest) write() {
	k, target := &l.key, position.None
	if k.row.exists() {
		target = k.row.position
		if marked := l.flag(true); l.softDelete >= 0 && l.cells[l.softDelete].equal(&marked) && !l.wasMarked() {
			l.out.report.Deleted++
		} else {
			l.out.report.Updated++
		}
	}
	l.out.write(planner.WriteRow, l.cells, k.origin, target)
	if l.isNarrow {
		return
	}
	var older []byte
	newest := l.cells[l.sequence[0]].order
	for field := range l.cells {
		if order := l.cells[field].order; !order.Equal(l.usualOrder(field, newest)) {
			older = l.appendColumn(older, field, order)
		}
	}
	if len(older) > 0 || k.hasOlder && newest.Equal(k.row.order) {
		l.out.remember(changelog.Upsert, older, l.cells)
	}
}

func (l *latest) wasMarked() bool {
	was, marked := l.key.row.cell(l.softDelete), l.flag(true)
	return was.equal(&marked)
}
