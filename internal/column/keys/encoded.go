package keys

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Encoded is the keys of a batch. The zero value is ready, and Encode reuses its memory.
type Encoded struct {
	Data    []byte
	Offsets []uint32 // one more than there are keys
	// HasNull marks the keys with a null part. It is empty if there are none.
	HasNull []bool

	ints []int64
}

// Len returns the number of keys.
func (e *Encoded) Len() int { return max(len(e.Offsets)-1, 0) }

// Key returns one key.
func (e *Encoded) Key(i int) []byte { return e.Data[e.Offsets[i]:e.Offsets[i+1]] }

// Encode replaces the contents with the keys of these columns, which have primitive stored types or the null type.
func (e *Encoded) Encode(columns []arrow.Array) {
	n := columns[0].Len()
	e.Offsets, e.HasNull, e.Data = Resize(e.Offsets, n+1), e.HasNull[:0], e.Data[:0]
	clear(e.Offsets)
	if n == 0 {
		return
	}
	// Offsets[i+1] holds first the size of key i, then where its next part goes, and so at last its end.
	cursors := e.Offsets[1:]
	for i, column := range columns {
		e.measure(cursors, partOf(column, i == len(columns)-1))
	}
	total := 0
	for i, size := range cursors {
		cursors[i] = uint32(total)
		total += int(size)
	}
	if total > math.MaxUint32 {
		panic("the keys of a batch hold more than 4 GiB")
	}
	e.Data = Resize(e.Data, total)
	for i, column := range columns {
		e.write(cursors, partOf(column, i == len(columns)-1))
	}
}

// EncodeRows is Encode for some of the rows, in their order. It leaves HasNull empty.
func (e *Encoded) EncodeRows(columns []arrow.Array, rows []int32) {
	e.Offsets, e.HasNull, e.Data = append(e.Offsets[:0], 0), e.HasNull[:0], e.Data[:0]
	if len(rows) == 0 {
		return
	}
	parts, appenders := make([]part, len(columns)), make([]func([]byte, int) []byte, len(columns))
	for i, column := range columns {
		parts[i] = partOf(column, i == len(columns)-1)
		appenders[i] = parts[i].appender()
	}
	for _, row := range rows {
		for i, appendValue := range appenders {
			if parts[i].allNull || parts[i].isNull(int(row)) {
				e.Data = append(e.Data, tagNull)
			} else {
				e.Data = appendValue(e.Data, int(row))
			}
		}
		e.Offsets = append(e.Offsets, uint32(len(e.Data)))
	}
}

// part is one column of a key.
type part struct {
	column  arrow.Array
	last    bool
	valid   []byte // nil if no row is null
	offset  int
	allNull bool
	// Text and binary only.
	offsets []int32
	bytes   []byte
}

func partOf(column arrow.Array, last bool) part {
	data := column.Data()
	p := part{column: column, last: last, offset: data.Offset(), allNull: column.DataType().ID() == arrow.NULL}
	if data.NullN() != 0 && len(column.NullBitmapBytes()) > 0 {
		p.valid = column.NullBitmapBytes()
	}
	if arrow.IsBinaryLike(column.DataType().ID()) {
		p.offsets = arrow.GetOffsets[int32](data, 1)
		if buffer := data.Buffers()[2]; buffer != nil {
			p.bytes = buffer.Bytes()
		}
	}
	return p
}

func (p *part) isNull(row int) bool {
	return p.valid != nil && bitutil.BitIsNotSet(p.valid, p.offset+row)
}

func (p *part) text(row int) string {
	b := p.bytes[p.offsets[row]:p.offsets[row+1]]
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// fixedSize returns the bytes in a value that is not null, without those of its text.
func (p *part) fixedSize() uint32 {
	switch id := p.column.DataType().ID(); {
	case p.offsets != nil && p.last:
		return 1
	case p.offsets != nil, id == arrow.BOOL:
		return 2
	case id == arrow.DECIMAL128:
		return 17
	}
	return 9
}

func (e *Encoded) measure(sizes []uint32, p part) {
	fixed := p.fixedSize()
	hasZeros := p.offsets != nil && !p.last && bytes.IndexByte(p.bytes[p.offsets[0]:p.offsets[len(sizes)]], 0) >= 0
	for i := range sizes {
		if p.allNull || p.isNull(i) {
			e.HasNull = markNull(e.HasNull, i, len(sizes))
			sizes[i]++
			continue
		}
		sizes[i] += fixed
		if p.offsets != nil {
			sizes[i] += uint32(p.offsets[i+1] - p.offsets[i])
		}
		if hasZeros {
			sizes[i] += uint32(strings.Count(p.text(i), "\x00"))
		}
	}
}

// markNull marks one of n rows, in a list that is empty until the first.
func markNull(marks []bool, row, n int) []bool {
	if len(marks) == 0 {
		marks = Resize(marks, n)
		clear(marks)
	}
	marks[row] = true
	return marks
}

func (e *Encoded) write(cursors []uint32, p part) {
	switch column := p.column.(type) {
	case *array.Null, *array.Boolean, *array.Decimal128, *array.String, *array.Binary:
		e.writeEach(cursors, &p, p.appender())
	case *array.Float32:
		e.ints = orderedFloats(e.ints, column.Values())
		e.writeInts(cursors, &p, e.ints)
	case *array.Float64:
		e.ints = orderedFloats(e.ints, column.Values())
		e.writeInts(cursors, &p, e.ints)
	default:
		e.writeInts(cursors, &p, Ints(column, &e.ints))
	}
}

// appender returns what appends a value that is not null.
func (p *part) appender() func(dst []byte, row int) []byte {
	switch column := p.column.(type) {
	case *array.Null:
		return nil
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return appendBool(dst, column.Value(row)) }
	case *array.Decimal128:
		return func(dst []byte, row int) []byte { return appendDecimal(dst, column.Value(row)) }
	case *array.String, *array.Binary:
		return func(dst []byte, row int) []byte { return appendText(dst, p.text(row), p.last) }
	case *array.Float32:
		return func(dst []byte, row int) []byte { return AppendInt(dst, orderedFloat(float64(column.Value(row)))) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return AppendInt(dst, orderedFloat(column.Value(row))) }
	case *array.Int8:
		return intAppender[int8](column)
	case *array.Int16:
		return intAppender[int16](column)
	case *array.Int32, *array.Date32:
		return intAppender[int32](column)
	}
	return intAppender[int64](p.column)
}

func intAppender[T int8 | int16 | int32 | int64](column arrow.Array) func(dst []byte, row int) []byte {
	values := arrow.GetValues[T](column.Data(), 1)
	return func(dst []byte, row int) []byte { return AppendInt(dst, int64(values[row])) }
}

func orderedFloats[T float32 | float64](dst []int64, values []T) []int64 {
	dst = Resize(dst, len(values))
	for i, f := range values {
		dst[i] = orderedFloat(float64(f))
	}
	return dst
}

func (e *Encoded) writeEach(cursors []uint32, p *part, appendValue func(dst []byte, row int) []byte) {
	for i, at := range cursors {
		if p.allNull || p.isNull(i) {
			e.Data[at] = tagNull
			cursors[i]++
		} else {
			cursors[i] = uint32(len(appendValue(e.Data[:at], i)))
		}
	}
}

// writeInts is writeEach with AppendInt, without a call for each row.
func (e *Encoded) writeInts(cursors []uint32, p *part, values []int64) {
	data, values := e.Data, values[:len(cursors)]
	for i, at := range cursors {
		if p.isNull(i) {
			data[at] = tagNull
			cursors[i]++
			continue
		}
		dst := data[at : at+9]
		dst[0] = tagValue
		binary.BigEndian.PutUint64(dst[1:], uint64(values[i])^signBit)
		cursors[i] = at + 9
	}
}
