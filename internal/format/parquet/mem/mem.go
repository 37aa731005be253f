// Package mem has the pooled buffers and the slice operations that the parts of the Parquet code share.
package mem

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"
)

const (
	// Padding is spare capacity after every buffer, so that loops may load whole words at its end.
	Padding = 64
	// Sizes are rounded up to one of four steps between powers of two.
	minPooledBytes = 1 << 8
	MaxPooledBytes = 1 << 24
)

var bufferPools [4 * 25]sync.Pool

// Buffer is scratch memory from a pool that all files share. The zero value is empty.
type Buffer struct{ memory *[]byte }

func sizeClass(n int) (class, size int) {
	n = max(n, minPooledBytes) - 1
	shift := bits.Len(uint(n)) - 3
	steps := n>>shift + 1
	return shift*4 + steps - 5, steps << shift
}

// Sized returns n bytes with any content. Earlier results become invalid.
func (b *Buffer) Sized(n int) []byte {
	if b.memory != nil && n+Padding <= len(*b.memory) {
		return (*b.memory)[:n]
	}
	b.Release()
	size := n + Padding
	if size <= MaxPooledBytes {
		var class int
		class, size = sizeClass(size)
		b.memory, _ = bufferPools[class].Get().(*[]byte)
	}
	if b.memory == nil {
		b.memory = new(make([]byte, size))
	}
	return (*b.memory)[:n]
}

// Size returns the bytes that are held.
func (b *Buffer) Size() int {
	if b.memory == nil {
		return 0
	}
	return len(*b.memory)
}

// Int32s is Sized for n numbers.
func (b *Buffer) Int32s(n int) []int32 { return ViewAs[int32](b.Sized(4 * n)) }

// Release gives the memory back to the pool.
func (b *Buffer) Release() {
	if b.memory != nil && len(*b.memory) <= MaxPooledBytes {
		class, _ := sizeClass(len(*b.memory))
		bufferPools[class].Put(b.memory)
	}
	b.memory = nil
}

// ViewAs returns the same memory as values of a type without pointers.
func ViewAs[To, From any](from []From) []To {
	var t To
	var f From
	n := uintptr(len(from)) * unsafe.Sizeof(f) / unsafe.Sizeof(t)
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), n)
}

// Fill sets every element.
func Fill[T any](dst []T, v T) {
	n := min(len(dst), 32)
	for i := range dst[:n] {
		dst[i] = v
	}
	for ; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// Grow returns s with n more elements of any content, and spare ones after those.
func Grow[T any](s []T, n, spare int, growth float64) []T {
	size := len(s) + n
	if size+spare > cap(s) {
		grown := make([]T, len(s), max(size, int(float64(size)*growth), cap(s)+cap(s)/2)+spare)
		copy(grown, s)
		s = grown
	}
	return s[:size]
}

// Extend lengthens dst by n bytes, which it does not clear, and returns them too.
func Extend(dst []byte, n int) (whole, added []byte) {
	whole = slices.Grow(dst, n)[:len(dst)+n]
	return whole, whole[len(dst):]
}

// CopyShort copies whole words, and so needs padding after both ranges.
func CopyShort(dst, src []byte, to, from, length int) {
	*(*[16]byte)(dst[to : to+16]) = *(*[16]byte)(src[from : from+16])
	for i := 16; i < length; i += 16 {
		*(*[16]byte)(dst[to+i : to+i+16]) = *(*[16]byte)(src[from+i : from+i+16])
	}
}

// Pick sets dst to the elements of src at some indices.
func Pick[T any](dst, src []T, picks []int32) {
	dst = dst[:len(picks)]
	for i, index := range picks {
		dst[i] = src[index]
	}
}
