package parquet

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
)

// thriftReader walks Thrift's compact protocol without reflection or allocation. Unlike parquet-go's decoder it
// bounds nesting, tells an absent number from zero, and can leave parts for later. The first error sticks.
type thriftReader struct {
	data []byte
	at   int
	kind thriftKind // of the value that comes next
	err  error
}

type thriftKind byte

const (
	kindStop thriftKind = iota
	kindTrue
	kindFalse
	kindByte
	kindInt16
	kindInt32
	kindInt64
	kindDouble
	kindBinary
	kindList
	kindSet
	kindMap
	kindStruct
	kindUUID
	kindListedBool thriftKind = 16 // takes a byte, unlike a field's
)

const maxThriftDepth = 32

var (
	errThriftShort   = errors.New("metadata ends early")
	errThriftInvalid = errors.New("metadata cannot be parsed")
)

func readThrift(data []byte) thriftReader { return thriftReader{data: data, kind: kindStruct} }

func (r *thriftReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.at = len(r.data)
}

func (r *thriftReader) byte() byte {
	if r.at >= len(r.data) {
		r.fail(errThriftShort)
		return 0
	}
	r.at++
	return r.data[r.at-1]
}

func (r *thriftReader) take(n uint64) []byte {
	if n > uint64(len(r.data)-r.at) {
		r.fail(errThriftShort)
		return nil
	}
	start := r.at
	r.at += int(n)
	return r.data[start:r.at:r.at]
}

func (r *thriftReader) uvarint() uint64 {
	v, n := binary.Uvarint(r.data[r.at:])
	switch {
	case n == 0:
		r.fail(errThriftShort)
	case n < 0:
		r.fail(errThriftInvalid)
	default:
		r.at += n
	}
	return v
}

func (r *thriftReader) varint() int64 {
	v := r.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

func (r *thriftReader) int64() int64 {
	if r.kind < kindInt16 || r.kind > kindInt64 {
		r.fail(errThriftInvalid)
	}
	return r.varint()
}

func (r *thriftReader) int32() int32 {
	v := r.int64()
	if v < math.MinInt32 || v > math.MaxInt32 {
		r.fail(errThriftInvalid)
	}
	return int32(v)
}

func (r *thriftReader) bool() bool {
	if r.kind == kindListedBool {
		return r.byte() == byte(kindTrue)
	}
	return r.kind == kindTrue
}

// bytes returns part of the input, which is not nil even when it is empty.
func (r *thriftReader) bytes() []byte {
	if r.kind != kindBinary {
		r.fail(errThriftInvalid)
	}
	return r.take(r.uvarint())
}

// raw returns the encoding of the next value.
func (r *thriftReader) raw() []byte {
	start := r.at
	r.skip(r.kind, 0)
	return r.data[start:r.at]
}

func (r *thriftReader) nextField(previous int) (int, thriftKind) {
	head := r.byte()
	if head>>4 == 0 && head != 0 {
		return int(r.varint()), thriftKind(head)
	}
	return previous + int(head>>4), thriftKind(head & 15)
}

// fields yields the id of each field of a struct, and skips the values that the loop leaves unread.
func (r *thriftReader) fields() iter.Seq[int] {
	return func(yield func(int) bool) {
		if r.kind != kindStruct {
			r.fail(errThriftInvalid)
		}
		for id, kind := r.nextField(0); kind != kindStop; id, kind = r.nextField(id) {
			start := r.at
			r.kind = kind
			if !yield(id) {
				return
			}
			if r.at == start {
				r.skip(kind, 0)
			}
		}
	}
}

func (r *thriftReader) listHeader() (int, thriftKind) {
	head := r.byte()
	size := uint64(head >> 4)
	if size == 15 {
		size = r.uvarint()
	}
	if size > uint64(len(r.data)-r.at) {
		r.fail(errThriftShort)
		size = 0
	}
	return int(size), listedKind(head & 15)
}

func listedKind(code byte) thriftKind {
	if kind := thriftKind(code); kind != kindTrue && kind != kindFalse {
		return kind
	}
	return kindListedBool
}

// items yields the index of each item of a list. The loop reads every item.
func (r *thriftReader) items() iter.Seq[int] {
	return func(yield func(int) bool) {
		if r.kind != kindList {
			r.fail(errThriftInvalid)
		}
		size, kind := r.listHeader()
		for i := 0; i < size && r.err == nil; i++ {
			r.kind = kind
			if !yield(i) {
				return
			}
		}
	}
}

func (r *thriftReader) skip(kind thriftKind, depth int) {
	if depth > maxThriftDepth {
		r.fail(errThriftInvalid)
		return
	}
	switch kind {
	case kindTrue, kindFalse:
	case kindByte, kindListedBool:
		r.byte()
	case kindInt16, kindInt32, kindInt64:
		for r.byte() >= 0x80 {
		}
	case kindDouble:
		r.take(8)
	case kindUUID:
		r.take(16)
	case kindBinary:
		r.take(r.uvarint())
	case kindList, kindSet:
		for size, item := r.listHeader(); size > 0 && r.err == nil; size-- {
			r.skip(item, depth+1)
		}
	case kindMap:
		r.skipMap(depth)
	case kindStruct:
		for _, field := r.nextField(0); field != kindStop; _, field = r.nextField(0) {
			r.skip(field, depth+1)
		}
	default:
		r.fail(errThriftInvalid)
	}
}

func (r *thriftReader) skipMap(depth int) {
	size := r.uvarint()
	if size == 0 {
		return
	}
	for kinds := r.byte(); size > 0 && r.err == nil; size-- {
		r.skip(listedKind(kinds>>4), depth+1)
		r.skip(listedKind(kinds&15), depth+1)
	}
}
