package changelog

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/source"
)

// The slots in the spool. The columns of the rows follow them.
const (
	positionSlot = source.LineSlot + 1 + iota
	orderSlot
	timeSlot
	opSlot
	// presentSlot has a bitmap of the slots that an event has a value for, even a null.
	presentSlot
	firstColumnSlot
)

// maxBlockCells bounds a block of events that each have few of many columns.
const maxBlockCells = 256 << 10

// block is spooled events. If it awaits a transaction, they count only if that turns out to be committed.
type block struct {
	spool.Block
	awaits *transaction
}

// writer gathers events and spools them. It belongs to one goroutine, and must be closed.
type writer struct {
	decoder *decoder
	target  *target
	tables  *tablePicker
	spool   *spool.Writer
	blocks  []block
	// awaits is given to the blocks from now on.
	awaits *transaction
	found  findings

	lines, positions, orders, times []int64
	ops, present                    textBuilder
	builders                        map[string]*columnBuilder
	// usual has the columns of the event before, which most likely come again in that order.
	usual []*columnBuilder
	slots int

	picked    map[string]bool
	tableName []byte
	scratch   image
}

// columnBuilder is one writer's part of a column.
type columnBuilder struct {
	*column
	textBuilder
	seen columnFindings
	// lastType is among those that seen has.
	lastType arrow.DataType
}

// columnError is about a value of a column.
type columnError struct {
	error
	column string
}

func (e *columnError) Unwrap() error { return e.error }

// spoolError is no fault of the event that was being written.
type spoolError struct{ error }

func (e spoolError) Unwrap() error { return e.error }

func newWriter(d *decoder, into *spool.Spool) *writer {
	return &writer{
		decoder: d, target: d.target, tables: &d.tables, spool: into.NewWriter(), slots: firstColumnSlot,
		builders: map[string]*columnBuilder{}, picked: map[string]bool{},
	}
}

// write adds an event. A cell without a raw value is one that the event lacks.
func (w *writer) write(op Op, at stamp, row image, isUpdate bool) error {
	number, bitmap := len(w.lines), len(w.present.data)
	for i := range row {
		c := &row[i]
		b, err := w.builder(i, c.name)
		if err != nil {
			return err
		}
		if err := b.add(number, i, c); err != nil {
			return &columnError{err, b.name}
		}
		if c.raw == nil {
			continue
		}
		for len(w.present.data) <= bitmap+b.slot/8 {
			w.present.data = append(w.present.data, 0)
		}
		bitutil.SetBit(w.present.data[bitmap:], b.slot)
		if isUpdate {
			b.seen.updates++
		}
	}
	if op == Upsert || op == Move {
		w.present.end()
	} else {
		w.present.data = w.present.data[:bitmap]
		w.present.padTo(number + 1)
	}
	w.ops.data = append(w.ops.data, op.String()...)
	w.ops.end()
	w.lines, w.positions = append(w.lines, at.line), append(w.positions, at.position)
	w.orders, w.times = append(w.orders, at.order), append(w.times, at.micros)
	w.found.lacksTime = w.found.lacksTime || !at.hasTime
	// A delete may be half of a change of key, which must be taken back if the other half fails.
	if op != Delete && len(w.lines)*len(w.builders) >= maxBlockCells {
		return w.flush()
	}
	return nil
}

// builder returns the builder of the column that is number i in an event.
func (w *writer) builder(i int, name []byte) (*columnBuilder, error) {
	if i < len(w.usual) && w.usual[i].name == string(name) {
		return w.usual[i], nil
	}
	b := w.builders[string(name)]
	if b == nil {
		shared, err := w.decoder.columns.named(string(name))
		if err != nil {
			return nil, err
		}
		b = &columnBuilder{column: shared}
		w.builders[b.name], w.slots = b, max(w.slots, b.slot+1)
	}
	if i == len(w.usual) {
		w.usual = append(w.usual, nil)
	}
	w.usual[i] = b
	return b, nil
}

// add gives a row its value, which has this place in its event.
func (b *columnBuilder) add(row, place int, c *cell) error {
	b.seen.place = max(b.seen.place, place)
	e := c.encoding
	if e == nil {
		e = b.fallback
	}
	dataType := e.dataType
	if dataType == nil {
		dataType, b.seen.isUntyped = typeOfJSON(c.raw), true
	}
	if dataType != b.lastType {
		b.lastType, b.seen.dataType = dataType, widened(b.seen.dataType, dataType)
	}
	if isNull(c.raw) {
		return nil
	}
	if b.rows() > row {
		return errors.New("the event has the column twice")
	}
	b.padTo(row)
	spelled, err := e.spell(b.data, c.raw)
	if err != nil {
		return fmt.Errorf("value %s %w", batch.Shorten(string(c.raw)), err)
	}
	b.data = spelled
	b.end()
	return nil
}

// flush spools the events that were added.
func (w *writer) flush() error {
	rows := len(w.lines)
	if rows == 0 {
		return nil
	}
	integers := func(values []int64, dataType arrow.DataType) arrow.Array {
		return batch.Parts{Values: arrow.GetBytes(values)}.Array(dataType, rows)
	}
	arrays := make([]arrow.Array, w.slots)
	arrays[source.LineSlot] = integers(w.lines, arrow.PrimitiveTypes.Int64)
	arrays[positionSlot] = integers(w.positions, arrow.PrimitiveTypes.Int64)
	arrays[orderSlot] = integers(w.orders, arrow.PrimitiveTypes.Int64)
	arrays[timeSlot] = integers(w.times, value.Timestamp)
	arrays[opSlot], arrays[presentSlot] = w.ops.take(rows), w.present.take(rows)
	for _, b := range w.builders {
		if b.rows() > 0 {
			arrays[b.slot] = b.take(rows)
		}
	}
	spooled, err := w.spool.Put(arrays, rows)
	if err != nil {
		return spoolError{err}
	}
	w.blocks = append(w.blocks, block{spooled, w.awaits})
	w.lines, w.positions, w.orders, w.times = w.lines[:0], w.positions[:0], w.orders[:0], w.times[:0]
	return nil
}

// close hands the decoder what this writer has found.
func (w *writer) close() {
	d := w.decoder
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.found.key) == 0 {
		d.found.key = w.found.key
	}
	d.found.lacksTime, d.found.updates = d.found.lacksTime || w.found.lacksTime, d.found.updates+w.found.updates
	for _, b := range w.builders {
		b.all.merge(b.seen)
	}
}

// textBuilder builds a column of text. Callers append a value to data, and then end it.
type textBuilder struct {
	data, valid []byte
	// offsets is empty, or has one more than there are rows.
	offsets []int32
}

func (b *textBuilder) rows() int { return max(len(b.offsets)-1, 0) }

func (b *textBuilder) end() {
	row := b.rows()
	b.endNull()
	bitutil.SetBit(b.valid, row)
}

func (b *textBuilder) endNull() {
	if len(b.offsets) == 0 {
		b.offsets = append(b.offsets, 0)
	}
	if b.rows()%8 == 0 {
		b.valid = append(b.valid, 0)
	}
	b.offsets = append(b.offsets, int32(len(b.data)))
}

func (b *textBuilder) padTo(rows int) {
	for b.rows() < rows {
		b.endNull()
	}
}

// take returns the column, which lasts until the next value is added, and empties the builder.
func (b *textBuilder) take(rows int) arrow.Array {
	b.padTo(rows)
	column := batch.Parts{Valid: b.valid, Offsets: b.offsets, Values: b.data}.Array(arrow.BinaryTypes.String, rows)
	if cap(b.data) > 4*len(b.data)+4<<10 { // any column may have had one huge value
		b.data = nil
	}
	b.data, b.valid, b.offsets = b.data[:0], b.valid[:0], b.offsets[:0]
	return column
}
