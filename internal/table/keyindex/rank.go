package keyindex

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

const (
	intKeyBytes = 9
	// An encoded key starts with 0 (null) or valueTag, so the other tags can mark tails that are packed.
	valueTag, hexTag, uuidTag = 1, 2, 3
	maxHexDigits              = 128
	uuidLength                = 36
)

// ranker splits a key into a rank, which orders the entries, and a tail. Two keys are equal if both are. It belongs
// to one goroutine.
type ranker struct {
	integer bool
	packed  [1 + maxHexDigits/2]byte
}

// split makes one integer its own rank, so that serial keys stay together and need no tail. Any other key is its own
// tail, and is ranked by a hash. The tail is valid until the next call.
func (r *ranker) split(key []byte) (rank uint64, tail []byte) {
	if r.integer && len(key) == intKeyBytes {
		return binary.BigEndian.Uint64(key[1:]), nil
	}
	tail = r.pack(key)
	return xxh3.Hash(tail) >> 32, tail
}

// pack halves the commonest text keys, which are UUIDs and digests in lower-case hexadecimal. It returns any other
// key as it is.
func (r *ranker) pack(key []byte) []byte {
	if len(key) < 2 || key[0] != valueTag {
		return key
	}
	le, text := binary.LittleEndian, key[1:]
	switch {
	case len(text)%8 == 0 && len(text) <= maxHexDigits:
		for i := 0; i < len(text); i += 8 {
			if !packHex(r.packed[1+i/2:], le.Uint64(text[i:])) {
				return key
			}
		}
		r.packed[0] = hexTag
		return r.packed[:1+len(text)/2]
	case len(text) == uuidLength && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-':
		joined := func(a, b int) uint64 { return uint64(le.Uint32(text[a:])) | uint64(le.Uint32(text[b:]))<<32 }
		for i, digits := range [...]uint64{le.Uint64(text), joined(9, 14), joined(19, 24), le.Uint64(text[28:])} {
			if !packHex(r.packed[1+4*i:], digits) {
				return key
			}
		}
		r.packed[0] = uuidTag
		return r.packed[:1+16]
	}
	return key
}

// packHex puts eight characters in four bytes, and reports whether they were all digits. Byte i gets digit i in its
// low half, and digit i+4 in its high half.
func packHex(dst []byte, characters uint64) bool {
	const ones = 0x0101010101010101
	digits := (characters&(0x0f*ones) + characters>>6&ones*9) & (0x0f * ones)
	letters := (digits + 6*ones) >> 4 & ones
	binary.LittleEndian.PutUint32(dst, uint32(digits|digits>>28))
	return characters == digits+'0'*ones+letters*('a'-'0'-10)
}
