package compress

import (
	"encoding/binary"
	"math"
	"sync"

	"mergeinsert/internal/format/parquet/mem"
)

// A Snappy block is a run of tokens: literals, and copies of earlier bytes. When few bytes of a page change, nearly
// all its tokens still hold, and adjusting their offsets is several times quicker than searching for matches again.

const (
	snappyLiteral, snappyCopy1, snappyCopy2 = 0, 1, 2
	// snappyShortLiteral is the longest literal whose length fits in its tag.
	snappyShortLiteral = 60
	// MaxKeptSpans is how many spans a byte can number.
	MaxKeptSpans = math.MaxUint8
	// unreachable is a length or a shift that fails every check.
	unreachable = 1 << 29
)

// KeptSpan is bytes that are the same in an old page and a new one.
type KeptSpan struct{ Old, New, Length int }

// snappyTag is what the first byte of a token says.
type snappyTag struct {
	// size is the bytes of the token, and length those that it yields: unreachable if the tag alone does not tell.
	size, length int32
	// The offset of a copy is high, plus the bytes after the tag under mask. Only a literal's may be zero.
	mask              int32
	high, leastOffset uint16
}

var snappyTags = sync.OnceValue(func() (tags *[256]snappyTag) {
	tags = new([256]snappyTag)
	for i := range int32(len(tags)) {
		switch kind, n := i&3, i>>2; {
		case kind == snappyLiteral && n < snappyShortLiteral:
			tags[i] = snappyTag{size: n + 2, length: n + 1}
		case kind == snappyCopy1:
			high := uint16(n >> 3 << 8)
			tags[i] = snappyTag{size: 2, length: n&7 + 4, mask: math.MaxUint8, high: high, leastOffset: 1}
		case kind == snappyCopy2:
			tags[i] = snappyTag{size: 3, length: n + 1, mask: math.MaxUint16, leastOffset: 1}
		default:
			tags[i] = snappyTag{length: unreachable}
		}
	}
	return tags
})

// SnappyPatcher compresses a page with the tokens of an earlier version of it.
type SnappyPatcher struct {
	tags *[256]snappyTag
	// spanAt has the number of the span, from one, of each byte of the old page, and shifts how far each span moves.
	spanAt []uint8
	shifts [MaxKeptSpans + 1]int
	// old is the old block, and adjusted a copy of it with new offsets.
	old, adjusted []byte
	// The next token starts at this byte of the block, and yields bytes from this place of the old page.
	at, place int
}

// Patch appends the block for page to dst. old is a valid block, of which the spans, in order, are kept. It
// reports false for a block in the dialect of S2, which the decoder also accepts.
func (p *SnappyPatcher) Patch(dst, page, old []byte, spans []KeptSpan) ([]byte, bool) {
	p.start(old, spans)
	defer func() { p.old = nil }()
	dst = binary.AppendUvarint(dst, uint64(len(page)))
	done := 0 // what the tokens skip of the page becomes literals
	for _, span := range spans {
		shift, end := span.New-span.Old, span.Old+span.Length
		for p.place < end {
			if from, place := p.at, p.place; place >= span.Old && p.adjustTokens(shift, end) {
				dst = append(appendLiteralToken(dst, page[done:place+shift]), p.adjusted[from:p.at]...)
				done = p.place + shift
				continue
			}
			place := p.place
			header, literal, length, offset := parseSnappyElement(old[p.at:])
			p.at, p.place = p.at+header+literal, place+literal+length
			if length > 0 && offset == 0 {
				return dst, false
			}
			if length == 0 || place < span.Old || p.place > end {
				continue
			}
			source := p.spanAt[place-offset]
			if moved := offset + shift - p.shifts[source]; source == p.spanAt[p.place-offset-1] &&
				moved <= math.MaxUint16 {
				dst = append(appendLiteralToken(dst, page[done:place+shift]), byte(length-1)<<2|snappyCopy2,
					byte(moved), byte(moved>>8))
				done = p.place + shift
			}
		}
	}
	return appendLiteralToken(dst, page[done:]), true
}

func (p *SnappyPatcher) start(old []byte, spans []KeptSpan) {
	size, header := binary.Uvarint(old)
	p.tags, p.old, p.at, p.place = snappyTags(), old, header, 0
	p.adjusted = append(p.adjusted[:0], old...)
	p.spanAt = append(p.spanAt[:0], make([]uint8, size)...)
	p.shifts[0] = -unreachable
	for i, span := range spans {
		mem.Fill(p.spanAt[span.Old:][:span.Length], uint8(i+1))
		p.shifts[i+1] = span.New - span.Old
	}
}

// adjustTokens moves past the tokens, up to the end of a span, that need at most a new offset of the same size, and
// reports whether there were any. A literal passes as a copy of itself, so that no branch depends on the kind.
func (p *SnappyPatcher) adjustTokens(shift, end int) bool {
	from := p.at
	if hasSnappyAssembly && p.at < len(p.old)-quickMargin {
		adjustTokensQuickly(p, shift, end)
	}
	p.adjustTokensPortably(shift, end)
	return p.at > from
}

func (p *SnappyPatcher) adjustTokensPortably(shift, end int) {
	old, spanAt, tags, shifts := p.old, p.spanAt, p.tags, &p.shifts
	adjusted, at, place := p.adjusted[:len(old)], p.at, p.place
	for at+4 <= len(old) {
		word := binary.LittleEndian.Uint32(old[at : at+4])
		tag := &tags[uint8(word)]
		next, mask := place+int(tag.length), int(tag.mask)
		low := int(word>>8) & mask
		offset := low + int(tag.high)
		if next > end || offset < int(tag.leastOffset) {
			break
		}
		source := spanAt[place-offset]
		change := shift - shifts[source]
		if source != spanAt[next-offset-1] || uint(low+change) > uint(mask) {
			break
		}
		binary.LittleEndian.PutUint32(adjusted[at:at+4], word+uint32(change<<8))
		at, place = at+int(tag.size), next
	}
	p.at, p.place = at, place
}

func appendLiteralToken(dst, literal []byte) []byte {
	switch n := len(literal) - 1; {
	case n < 0:
	case n < snappyShortLiteral:
		dst = append(dst, byte(n)<<2)
	case n <= math.MaxUint16:
		dst = binary.LittleEndian.AppendUint16(append(dst, (snappyShortLiteral+1)<<2), uint16(n))
	default:
		dst = binary.LittleEndian.AppendUint32(append(dst, (snappyShortLiteral+3)<<2), uint32(n))
	}
	return append(dst, literal...)
}
