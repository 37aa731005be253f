// Package large has the rule for values that are too large to copy freely.
//
// Such a value is read into memory of its own, which is never overwritten. So whoever has it can share it without
// a copy, and nobody keeps that memory for reuse.
package large

import "runtime"

const (
	// Bytes is the size from which a value is large.
	Bytes = 8 << 20
	// Garbage of less than collectedBytes fits in the room that the collector has anyway.
	collectedBytes = 3 * Bytes
)

// Make returns new memory for a value of any size. For a very large one, it collects the garbage first: the value
// before it is most likely dead, and the collector would find that out only after both had taken their room.
func Make(size, capacity int) []byte {
	if capacity >= collectedBytes {
		runtime.GC()
	}
	return make([]byte, size, capacity)
}

// Reuse returns a buffer emptied, or nil if it may hold a large value.
func Reuse(buffer []byte) []byte {
	if cap(buffer) >= Bytes {
		return nil
	}
	return buffer[:0]
}
