package parquet

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"
)

const (
	// bufferPadding is spare capacity after every buffer, so that loops may load whole words at its end.
	bufferPadding = 64
	// Sizes are rounded up to one of four steps between powers of two.
	minPooledBytes = 1 << 8
	maxPooledBytes = 1 << 24
)

var bufferPools [4 * 25]sync.Pool

// buffer is scratch memory from a pool that all files share. The zero value is empty.
type buffer struct{ memory *[]byte }

func sizeClass(n int) (class, size int) {
	n = max(n, minPooledBytes) - 1
	shift := bits.Len(uint(n)) - 3
	steps := n>>shift + 1
	return shift*4 + steps - 5, steps << shift
}

// sized returns n bytes with any content. Earlier results become invalid.
func (b *buffer) sized(n int) []byte {
	if b.memory != nil && n+bufferPadding <= len(*b.memory) {
		return (*b.memory)[:n]
	}
	b.release()
	size := n + bufferPadding
	if size <= maxPooledBytes {
		var class int
		class, size = sizeClass(size)
		b.memory, _ = bufferPools[class].Get().(*[]byte)
	}
	if b.memory == nil {
		b.memory = new(make([]byte, size))
	}
	return (*b.memory)[:n]
}

func (b *buffer) size() int {
	if b.memory == nil {
		return 0
	}
	return len(*b.memory)
}

func (b *buffer) int32s(n int) []int32 { return viewAs[int32](b.sized(4 * n)) }

func (b *buffer) release() {
	if b.memory != nil && len(*b.memory) <= maxPooledBytes {
		class, _ := sizeClass(len(*b.memory))
		bufferPools[class].Put(b.memory)
	}
	b.memory = nil
}

// viewAs returns the same memory as values of a type without pointers.
func viewAs[To, From any](from []From) []To {
	var t To
	var f From
	n := uintptr(len(from)) * unsafe.Sizeof(f) / unsafe.Sizeof(t)
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), n)
}

// fillWith sets every element.
func fillWith[T any](dst []T, v T) {
	n := min(len(dst), 32)
	for i := range dst[:n] {
		dst[i] = v
	}
	for ; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// extended returns s with n more elements of any content, and spare ones after those.
func extended[T any](s []T, n, spare int, growth float64) []T {
	size := len(s) + n
	if size+spare > cap(s) {
		grown := make([]T, len(s), max(size, int(float64(size)*growth), cap(s)+cap(s)/2)+spare)
		copy(grown, s)
		s = grown
	}
	return s[:size]
}

// extend lengthens dst by n bytes, which it does not clear, and returns them too.
func extend(dst []byte, n int) (whole, added []byte) {
	whole = slices.Grow(dst, n)[:len(dst)+n]
	return whole, whole[len(dst):]
}

// copyShort copies whole words, and so needs padding after both ranges.
func copyShort(dst, src []byte, to, from, length int) {
	*(*[16]byte)(dst[to : to+16]) = *(*[16]byte)(src[from : from+16])
	for i := 16; i < length; i += 16 {
		*(*[16]byte)(dst[to+i : to+i+16]) = *(*[16]byte)(src[from+i : from+i+16])
	}
}

// pick sets dst to the elements of src at some indices.
func pick[T any](dst, src []T, picks []int32) {
	dst = dst[:len(picks)]
	for i, index := range picks {
		dst[i] = src[index]
	}
}
