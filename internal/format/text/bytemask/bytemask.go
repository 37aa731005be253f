// Package bytemask finds four bytes in text at once, with the processor's vector instructions where it has them.
package bytemask

import "encoding/binary"

// BlockBytes is how much text one mask covers.
const BlockBytes = 64

// Masks has, for each of the wanted bytes, a bit for every place in a block that holds it. The first is the lowest.
type Masks [4]uint64

// Find fills dst with the masks of as many blocks of data as it has room for, and returns that part of it. The last
// block of data may be short.
func Find(dst []Masks, data []byte, wanted [4]byte) []Masks {
	whole := min(len(dst), len(data)/BlockBytes)
	if whole > 0 {
		find(dst[:whole], data, &wanted)
	}
	rest := data[whole*BlockBytes:]
	if whole == len(dst) || len(rest) == 0 {
		return dst[:whole]
	}
	var last [BlockBytes]byte
	copy(last[:], rest)
	find(dst[whole:whole+1], last[:], &wanted)
	for i := range dst[whole] {
		dst[whole][i] &= 1<<len(rest) - 1
	}
	return dst[:whole+1]
}

// findPortably is find without vector instructions. Data has a whole block for each of the masks.
func findPortably(dst []Masks, data []byte, wanted *[4]byte) {
	const ones, lows, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0102040810204080
	for block := range dst {
		for i, c := range wanted {
			var mask uint64
			for at := 0; at < BlockBytes; at += 8 {
				others := binary.LittleEndian.Uint64(data[block*BlockBytes+at:]) ^ ones*uint64(c)
				equal := ^(others&lows + lows | others | lows) >> 7
				mask |= equal * gather >> 56 << at
			}
			dst[block][i] = mask
		}
	}
}
