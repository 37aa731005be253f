package parquet

import (
	"math/bits"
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
