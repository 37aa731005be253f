package batch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// sink builds an array from runs of rows in two passes, so that each buffer is allocated once: the first pass
// adds up rows and bytes, and the second, after allocate, copies.
type sink struct {
	Parts
	dataType    arrow.DataType
	layout      layout
	width       int
	rows, bytes int
	at          int // rows copied so far
	children    []sink
}

func newSink(dataType arrow.DataType) sink {
	s := sink{dataType: dataType}
	s.layout, s.width = layoutOf(dataType)
	switch s.layout {
	case layoutList:
		s.children = []sink{newSink(dataType.(arrow.ListLikeType).Elem())}
	case layoutStruct:
		structType := dataType.(*arrow.StructType)
		s.children = make([]sink, structType.NumFields())
		for i := range s.children {
			s.children[i] = newSink(structType.Field(i).Type)
		}
	}
	return s
}

func (s *sink) reserve(from *view, row, n int) {
	if n == 0 {
		return
	}
	s.rows += n
	switch s.layout {
	case layoutBytes:
		_, size := from.extent(row, n)
		s.bytes += size
	case layoutList:
		elements := viewOf(from.children[0])
		start, size := from.extent(row, n)
		s.children[0].reserve(&elements, start, size)
	case layoutStruct:
		for i := range s.children {
			child := viewOf(from.children[i])
			s.children[i].reserve(&child, from.offset+row, n)
		}
	}
}

func (s *sink) allocate() {
	switch s.layout {
	case layoutBits:
		s.Values = make([]byte, bitmapBytes(s.rows))
	case layoutFixed:
		s.Values = resized(s.Values, s.rows*s.width)
	case layoutBytes:
		checkOffset(s.bytes)
		s.Values, s.Offsets = resized(s.Values, s.bytes), resized(s.Offsets, s.rows+1)
	case layoutList:
		checkOffset(s.children[0].rows)
		s.Offsets = make([]int32, s.rows+1)
	}
	for i := range s.children {
		s.children[i].allocate()
	}
}

// resized returns n elements, in the memory of old if they fit. Memory that proved too small grows by a margin.
func resized[T any](old []T, n int) []T {
	switch {
	case cap(old) == 0:
		return make([]T, n)
	case cap(old) < n:
		return make([]T, n, n+n/8)
	}
	return old[:n]
}

func (s *sink) copy(from *view, row, n int) {
	if n == 0 {
		return
	}
	if from.valid != nil {
		s.copyValidity(from.valid, from.offset+row, n)
	}
	switch s.layout {
	case layoutBits:
		copyBits(s.Values, s.at, from.values, from.offset+row, n)
	case layoutFixed:
		copy(s.Values[s.at*s.width:], from.values[row*s.width:(row+n)*s.width])
	case layoutBytes:
		start, size := from.extent(row, n)
		copy(s.Values[s.Offsets[s.at]:], from.values[start:start+size])
		s.copyOffsets(from.offsets[row : row+n+1])
	case layoutList:
		elements := viewOf(from.children[0])
		start, size := from.extent(row, n)
		s.children[0].copy(&elements, start, size)
		s.copyOffsets(from.offsets[row : row+n+1])
	case layoutStruct:
		for i := range s.children {
			child := viewOf(from.children[i])
			s.children[i].copy(&child, from.offset+row, n)
		}
	}
	s.at += n
}

func (s *sink) copyValidity(bitmap []byte, from, n int) {
	if s.Valid == nil {
		s.Valid = allSet(s.rows)
	}
	copyBits(s.Valid, s.at, bitmap, from, n)
}

func (s *sink) copyOffsets(offsets []int32) {
	shift := s.Offsets[s.at] - offsets[0]
	dst := s.Offsets[s.at:][:len(offsets)]
	for i, offset := range offsets {
		dst[i] = offset + shift
	}
}

func (s *sink) finish() arrow.ArrayData {
	for i := range s.children {
		s.Children = append(s.Children, s.children[i].finish())
	}
	return s.data(s.dataType, s.rows)
}

func allSet(n int) []byte {
	bitmap := make([]byte, bitmapBytes(n))
	for i := range bitmap {
		bitmap[i] = 0xff
	}
	return bitmap
}

func copyBits(dst []byte, to int, src []byte, from, n int) {
	const worthWords = 32
	if n >= worthWords {
		bitutil.CopyBitmap(src, from, n, dst, to)
		return
	}
	for i := range n {
		bitutil.SetBitTo(dst, to+i, bitutil.BitIsSet(src, from+i))
	}
}
