package text

import (
	"math/bits"
	"slices"

	"mergeinsert/internal/format/text/bytemask"
)

// Most CSV is regular: quotes stand only around whole fields and are doubled inside them, and all lines end alike.
// There, bit masks tell the separators from the text in quotes, 64 bytes at a time. The scan stops at whatever else
// it meets, and leaves that to the code that reads byte by byte, which alone has the rules and the errors.

// separatorScan walks regular CSV from the start of a record.
type separatorScan struct {
	// wanted is the delimiter, the quote, the end of a line, and the other byte that could end one.
	wanted [4]byte
	// quotable is all ones if the file has a quote, and singleLine if a line end in quotes is not regular.
	quotable, singleLine uint64
	// These carry over from the last byte of the block before. inQuotes is all ones or none, and the rest are one bit.
	inQuotes, afterSeparator, afterClosing, afterReturn uint64
	// doubled is not 0 once a doubled quote was met.
	doubled uint64
	stopped bool
}

func (d dialect) mayBeRegular() bool { return d.escape == 0 && !d.spaced }

func (d dialect) newSeparatorScan(newline byte) separatorScan {
	s := separatorScan{wanted: [4]byte{d.delimiter, d.quote, newline, '\r' + '\n' - newline}, afterSeparator: 1}
	if d.quote != 0 {
		s.quotable = ^uint64(0)
	}
	return s
}

// next returns the separators of the next block, and those of them that end a line, up to the first byte that is
// not regular. The CR of a CRLF is left to the field before it.
func (s *separatorScan) next(block *bytemask.Masks) (separators, lineEnds uint64) {
	quotes, returns := block[1]&s.quotable, block[3]
	separators, lineEnds = block[0]|block[2], block[2]
	var irregular uint64
	if quotes|s.inQuotes|s.afterClosing != 0 {
		inside := prefixParity(quotes) ^ s.inQuotes
		irregular = (lineEnds | returns) & inside & s.singleLine
		separators, lineEnds, returns = separators&^inside, lineEnds&^inside, returns&^inside
		opening, closing := quotes&inside, quotes&^inside
		afterClosing := closing<<1 | s.afterClosing
		irregular |= opening &^ (separators<<1 | s.afterSeparator | afterClosing)
		irregular |= afterClosing &^ (separators | returns | opening)
		s.doubled |= afterClosing & opening
		s.inQuotes, s.afterClosing = uint64(int64(inside)>>63), closing>>63
	}
	irregular |= (returns<<1 | s.afterReturn) &^ lineEnds
	if s.wanted[2] == '\r' {
		irregular |= returns
	}
	s.afterSeparator, s.afterReturn = separators>>63, returns>>63
	if irregular != 0 {
		before := irregular&-irregular - 1
		s.stopped = true
		return separators & before, lineEnds & before
	}
	return separators, lineEnds
}

// prefixParity sets each bit at or below which an odd number are set.
func prefixParity(mask uint64) uint64 {
	mask ^= mask << 1
	mask ^= mask << 2
	mask ^= mask << 4
	mask ^= mask << 8
	mask ^= mask << 16
	return mask ^ mask<<32
}

// scanStepBlocks is how many blocks are masked at a time, so that little is wasted when a scan stops.
const scanStepBlocks = 64

// regularEnd returns the length of the whole regular records at the start of data, which has LF or CRLF.
func (d dialect) regularEnd(data []byte) (whole int) {
	var masks [scanStepBlocks]bytemask.Masks
	s := d.newSeparatorScan('\n')
	for at := 0; at < len(data) && !s.stopped; {
		found := bytemask.Find(masks[:], data[at:], s.wanted)
		for i := 0; i < len(found) && !s.stopped; i, at = i+1, at+bytemask.BlockBytes {
			if _, lineEnds := s.next(&found[i]); lineEnds != 0 {
				whole = at + bits.Len64(lineEnds)
			}
		}
	}
	return whole
}

// separatorIndex is where the fields and the lines of some regular CSV end.
type separatorIndex struct {
	// fieldEnds starts with the position before the first field. lineEnds has places in fieldEnds.
	fieldEnds, lineEnds []int32
}

// fill indexes data from the start of a record on.
func (x *separatorIndex) fill(s *separatorScan, data []byte, at int) {
	var masks [scanStepBlocks]bytemask.Masks
	fieldEnds, lineEnds := append(x.fieldEnds[:0], int32(at-1)), x.lineEnds[:0]
	for at < len(data) && !s.stopped {
		found := bytemask.Find(masks[:], data[at:], s.wanted)
		fieldEnds = slices.Grow(fieldEnds, len(found)*bytemask.BlockBytes)
		for i := 0; i < len(found) && !s.stopped; i, at = i+1, at+bytemask.BlockBytes {
			separators, ends := s.next(&found[i])
			known := len(fieldEnds)
			for ; ends != 0; ends &= ends - 1 {
				lineEnds = append(lineEnds, int32(known+bits.OnesCount64(separators&(ends&-ends-1))))
			}
			listBits((*[bytemask.BlockBytes]int32)(fieldEnds[known:known+bytemask.BlockBytes]), separators, int32(at))
			fieldEnds = fieldEnds[:known+bits.OnesCount64(separators)]
		}
	}
	x.fieldEnds, x.lineEnds = fieldEnds, lineEnds
}

// listBits writes the positions of the bits, plus a base. It writes four at a time, which the processor predicts
// better than their exact number.
func listBits(dst *[bytemask.BlockBytes]int32, mask uint64, base int32) {
	for i := 0; mask != 0 && i <= len(dst)-4; i += 4 {
		dst[i] = base + int32(bits.TrailingZeros64(mask))
		mask &= mask - 1
		dst[i+1] = base + int32(bits.TrailingZeros64(mask))
		mask &= mask - 1
		dst[i+2] = base + int32(bits.TrailingZeros64(mask))
		mask &= mask - 1
		dst[i+3] = base + int32(bits.TrailingZeros64(mask))
		mask &= mask - 1
	}
}
