package batch

import (
	"encoding/binary"
	"strings"
	"unsafe"
)

// IsASCII reports whether no byte has its top bit set, so that any part of the text is valid UTF-8.
func IsASCII(text []byte) bool {
	var seen uint64
	for ; len(text) >= 32; text = text[32:] {
		seen |= binary.LittleEndian.Uint64(text) | binary.LittleEndian.Uint64(text[8:]) |
			binary.LittleEndian.Uint64(text[16:]) | binary.LittleEndian.Uint64(text[24:])
	}
	for _, b := range text {
		seen |= uint64(b)
	}
	return seen&0x8080808080808080 == 0
}

// View returns bytes as a string without copying them, so they must not change while it is in use.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Shorten cuts a value or an expression to a length that suits a message. The result never shares its memory.
func Shorten(text string) string {
	const longest = 60
	if len(text) <= longest {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}
