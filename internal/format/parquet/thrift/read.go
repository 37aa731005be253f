// Package thrift reads and writes Thrift's compact protocol, in which Parquet keeps its footers and page headers.
package thrift

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
)

// Reader walks Thrift's compact protocol without reflection or allocation. Unlike parquet-go's decoder it
// bounds nesting, tells an absent number from zero, and can leave parts for later. The first error sticks.
type Reader struct {
	Data   []byte
	Offset int
	kind   Kind // of the value that comes next
	Err    error
}

// Kind is the type of a value in the protocol.
type Kind byte

const (
	kindStop Kind = iota
	kindTrue
	kindFalse
	kindByte
	KindInt16
	KindInt32
	KindInt64
	kindDouble
	kindBinary
	kindList
	kindSet
	kindMap
	KindStruct
	kindUUID
	kindListedBool Kind = 16 // takes a byte, unlike a field's
)

const maxDepth = 32

var (
	ErrShort   = errors.New("metadata ends early")
	ErrInvalid = errors.New("metadata cannot be parsed")
)

// NewReader starts on a struct.
func NewReader(data []byte) Reader { return Reader{Data: data, kind: KindStruct} }

// Fail ends the reading with an error, unless there is one already.
func (r *Reader) Fail(err error) {
	if r.Err == nil {
		r.Err = err
	}
	r.Offset = len(r.Data)
}

func (r *Reader) byte() byte {
	if r.Offset >= len(r.Data) {
		r.Fail(ErrShort)
		return 0
	}
	r.Offset++
	return r.Data[r.Offset-1]
}

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.Data)-r.Offset) {
		r.Fail(ErrShort)
		return nil
	}
	start := r.Offset
	r.Offset += int(n)
	return r.Data[start:r.Offset:r.Offset]
}

func (r *Reader) uvarint() uint64 {
	v, n := binary.Uvarint(r.Data[r.Offset:])
	switch {
	case n == 0:
		r.Fail(ErrShort)
	case n < 0:
		r.Fail(ErrInvalid)
	default:
		r.Offset += n
	}
	return v
}

func (r *Reader) varint() int64 {
	v := r.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Int64 reads an integer of any size.
func (r *Reader) Int64() int64 {
	if r.kind < KindInt16 || r.kind > KindInt64 {
		r.Fail(ErrInvalid)
	}
	return r.varint()
}

// Int32 reads an integer that must fit in 32 bits.
func (r *Reader) Int32() int32 {
	v := r.Int64()
	if v < math.MinInt32 || v > math.MaxInt32 {
		r.Fail(ErrInvalid)
	}
	return int32(v)
}

// Bool reads a field or an item of a list.
func (r *Reader) Bool() bool {
	if r.kind == kindListedBool {
		return r.byte() == byte(kindTrue)
	}
	return r.kind == kindTrue
}

// Bytes returns part of the input, which is not nil even when it is empty.
func (r *Reader) Bytes() []byte {
	if r.kind != kindBinary {
		r.Fail(ErrInvalid)
	}
	return r.take(r.uvarint())
}

// Raw returns the encoding of the next value.
func (r *Reader) Raw() []byte {
	start := r.Offset
	r.skip(r.kind, 0)
	return r.Data[start:r.Offset]
}

func (r *Reader) nextField(previous int) (int, Kind) {
	head := r.byte()
	if head>>4 == 0 && head != 0 {
		return int(r.varint()), Kind(head)
	}
	return previous + int(head>>4), Kind(head & 15)
}

// Fields yields the id of each field of a struct, and skips the values that the loop leaves unread.
func (r *Reader) Fields() iter.Seq[int] {
	return func(yield func(int) bool) {
		if r.kind != KindStruct {
			r.Fail(ErrInvalid)
		}
		for id, kind := r.nextField(0); kind != kindStop; id, kind = r.nextField(id) {
			start := r.Offset
			r.kind = kind
			if !yield(id) {
				return
			}
			if r.Offset == start {
				r.skip(kind, 0)
			}
		}
	}
}

func (r *Reader) listHeader() (int, Kind) {
	head := r.byte()
	size := uint64(head >> 4)
	if size == 15 {
		size = r.uvarint()
	}
	if size > uint64(len(r.Data)-r.Offset) {
		r.Fail(ErrShort)
		size = 0
	}
	return int(size), listedKind(head & 15)
}

func listedKind(code byte) Kind {
	if kind := Kind(code); kind != kindTrue && kind != kindFalse {
		return kind
	}
	return kindListedBool
}

// Items yields the index of each item of a list. The loop reads every item.
func (r *Reader) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		if r.kind != kindList {
			r.Fail(ErrInvalid)
		}
		size, kind := r.listHeader()
		for i := 0; i < size && r.Err == nil; i++ {
			r.kind = kind
			if !yield(i) {
				return
			}
		}
	}
}

func (r *Reader) skip(kind Kind, depth int) {
	if depth > maxDepth {
		r.Fail(ErrInvalid)
		return
	}
	switch kind {
	case kindTrue, kindFalse:
	case kindByte, kindListedBool:
		r.byte()
	case KindInt16, KindInt32, KindInt64:
		for r.byte() >= 0x80 {
		}
	case kindDouble:
		r.take(8)
	case kindUUID:
		r.take(16)
	case kindBinary:
		r.take(r.uvarint())
	case kindList, kindSet:
		for size, item := r.listHeader(); size > 0 && r.Err == nil; size-- {
			r.skip(item, depth+1)
		}
	case kindMap:
		r.skipMap(depth)
	case KindStruct:
		for _, field := r.nextField(0); field != kindStop; _, field = r.nextField(0) {
			r.skip(field, depth+1)
		}
	default:
		r.Fail(ErrInvalid)
	}
}

func (r *Reader) skipMap(depth int) {
	size := r.uvarint()
	if size == 0 {
		return
	}
	for kinds := r.byte(); size > 0 && r.Err == nil; size-- {
		r.skip(listedKind(kinds>>4), depth+1)
		r.skip(listedKind(kinds&15), depth+1)
	}
}
