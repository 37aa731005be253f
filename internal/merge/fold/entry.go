package fold

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/table/tombstones"
)

// The columns of a batch of entries. The fields follow them.
const (
	headerColumn = iota
	detailColumn
	firstField
)

// kind says where an entry comes from. The entries of a key that have one sequence are sorted by it.
type kind byte

const (
	// remembered is one of the table's tombstones.
	remembered kind = iota
	// closedRow is a history row of the table whose interval has an end, and tableRow is any other row.
	closedRow
	tableRow
	// event is a row of the source.
	event
	// newMoveNote is a note to remember about a key that moved; see replay.lastSet.
	newMoveNote
)

// The phases of a key's entries. Within one, they are sorted by sequence.
const (
	rowsPhase byte = iota
	tombstonesPhase
	eventsPhase
)

// header is what an entry is sorted by, after its key.
type header struct {
	phase byte
	order sequence.Order
	kind  kind
	// position is that of the row, in the source or in the target.
	position uint64
	op       changelog.Op
}

func (h header) appendTo(dst []byte) []byte {
	dst = append(append(append(dst, h.phase), h.order...), byte(h.kind))
	return append(binary.BigEndian.AppendUint64(dst, h.position), byte(h.op))
}

func parseHeader(data []byte) header {
	const afterOrder = 10
	end := len(data) - afterOrder
	return header{data[0], data[1:end], kind(data[end]), binary.BigEndian.Uint64(data[end+1:]),
		changelog.Op(data[len(data)-1])}
}

// block is a batch of entries.
type block struct {
	headers, details *array.Binary
	fields           []arrow.Array
	// bounds has the orders of the bounds of history rows, by field, once they are needed.
	bounds map[int]*sequence.Orders
}

func newBlock(columns []arrow.Array) *block {
	return &block{
		headers: columns[headerColumn].(*array.Binary), details: columns[detailColumn].(*array.Binary),
		fields: columns[firstField:],
	}
}

func (b *block) entry(row int) entry {
	return entry{header: parseHeader(b.headers.Value(row)), block: b, row: int32(row), detail: b.details.Value(row)}
}

// entry is an event, a row of the table or a tombstone. The zero value is none.
type entry struct {
	header
	block *block
	row   int32
	// detail is a mask of the fields that an event lacks, or the column list of a tombstone.
	detail []byte
	// combined, if set, has the values in place of the block.
	combined []cell
}

func (e *entry) exists() bool { return e.block != nil }

func (e *entry) lacks(field int) bool { return mask(e.detail).has(field) }

func (e *entry) cell(field int) cell {
	if e.combined != nil {
		return e.combined[field]
	}
	return cell{values: e.block.fields[field], row: e.row, order: e.order}
}

// cells appends the value of every field.
func (e *entry) cells(dst []cell) []cell {
	if e.combined != nil {
		return append(dst, e.combined...)
	}
	start := len(dst)
	dst = slices.Grow(dst, len(e.block.fields))[:start+len(e.block.fields)]
	for field, values := range e.block.fields {
		c := &dst[start+field] // filled in place, since copying a new cell stalls the processor
		c.values, c.row, c.isPending, c.order = values, e.row, false, e.order
	}
	return dst
}

// bound returns a field that bounds a history row, with the order of its value in place of the entry's.
func (e *entry) bound(field int) cell {
	b := e.block
	if b.bounds == nil {
		b.bounds = map[int]*sequence.Orders{}
	}
	if b.bounds[field] == nil {
		b.bounds[field] = sequence.Of(b.fields[field])
	}
	return cell{values: b.fields[field], row: e.row, order: b.bounds[field].At(int(e.row))}
}

// cell is one value, by reference. The zero value is a null that no event has set.
type cell struct {
	values arrow.Array
	row    int32
	// isPending says that the value is the one that a move brings, which is not known yet.
	isPending bool
	// order is that of the event which set the value.
	order sequence.Order
}

func (c *cell) isNull() bool { return c.values == nil || c.values.IsNull(int(c.row)) }

func (c *cell) equal(other *cell) bool {
	if c.values == other.values && c.row == other.row {
		return true
	}
	if c.isNull() || other.isNull() {
		return c.isNull() && other.isNull()
	}
	row, otherRow := int(c.row), int(other.row)
	switch values := c.values.(type) {
	case *array.String:
		return values.Value(row) == other.values.(*array.String).Value(otherRow)
	case *array.Int64:
		return values.Value(row) == other.values.(*array.Int64).Value(otherRow)
	case *array.Timestamp:
		return values.Value(row) == other.values.(*array.Timestamp).Value(otherRow)
	case *array.List, *array.Map, *array.Struct:
		distinct := []bool{false}
		batch.MarkDistinct(array.NewSlice(values, int64(row), int64(row+1)),
			array.NewSlice(other.values, int64(otherRow), int64(otherRow+1)), distinct)
		return !distinct[0]
	}
	return value.Compare(value.At(c.values, row), value.At(other.values, otherRow)) == 0
}

// mask has a byte for each field, which is not zero if the field is in it. An empty mask has no field.
type mask []byte

func (m mask) has(field int) bool { return field < len(m) && m[field] != 0 }

// with returns the mask with one more of so many fields. It may change m.
func (m mask) with(field, fields int) mask {
	if len(m) == 0 {
		m = make(mask, fields)
	}
	m[field] = 1
	return m
}

// appendColumn adds a field to the column list of a tombstone.
func (l *layout) appendColumn(list []byte, field int, order sequence.Order) []byte {
	return tombstones.AppendColumn(list, l.fields[field].Name, order)
}

// columnsOf returns the fields in a column list, with their orders.
func (l *layout) columnsOf(list []byte) iter.Seq2[int, sequence.Order] {
	return func(yield func(int, sequence.Order) bool) {
		for name, order := range tombstones.Columns(list) {
			if field := l.fieldNamed(name); field >= 0 && !yield(field, order) {
				return
			}
		}
	}
}
