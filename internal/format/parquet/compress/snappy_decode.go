package compress

import (
	"encoding/binary"
	"math"
)

// quickTag is what the assembly needs to know of a token's first byte. The offset of a copy is high, plus the two
// bytes after the tag under mask. A token whose offset is below leastOffset leaves the loop that has no branches.
type quickTag struct{ length, mask, high, leastOffset uint16 }

const (
	// quickBytes is how many bytes that loop moves for every token.
	quickBytes = 32
	// quickMargin is how far the assembly may read and write past the start of a token.
	quickMargin = 112
)

var quickTags = func() (tags [256]quickTag) {
	for i := range uint16(len(tags)) {
		switch kind, n := i&3, i>>2; {
		case kind == snappyLiteral && n < quickBytes:
			tags[i] = quickTag{length: n + 1}
		case kind == snappyCopy1:
			tags[i] = quickTag{length: n&7 + 4, mask: math.MaxUint8, high: n >> 3 << 8, leastOffset: n&7 + 4}
		case kind == snappyCopy2 && n < quickBytes:
			tags[i] = quickTag{length: n + 1, mask: math.MaxUint16, leastOffset: n + 1}
		default:
			tags[i] = quickTag{leastOffset: 1}
		}
	}
	return tags
}()

// decodeSnappy fills dst from a block of that size. It reports false for a block that is not plain, valid Snappy.
func decodeSnappy(dst, block []byte) bool {
	_, at := binary.Uvarint(block)
	for place := 0; ; {
		if at < len(block)-quickMargin && place < len(dst)-quickMargin {
			place, at = decodeTokens(dst, block, place, at, &quickTags)
		}
		if at == len(block) {
			return place == len(dst)
		}
		header, literal, length, offset := parseSnappyElement(block[at:])
		at += header
		switch {
		case header == 0 || literal > len(block)-at || literal+length > len(dst)-place:
			return false
		case literal > 0:
			place += copy(dst[place:], block[at:at+literal])
			at += literal
		case offset <= 0 || offset > place:
			return false
		}
		for from, end := place-offset, place+length; place < end; {
			place += copy(dst[place:end], dst[from:place])
		}
	}
}
