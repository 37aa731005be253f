package compress

import "encoding/binary"

// SnappyFragmentBytes is the stretch that most Snappy encoders compress by itself. No copy reaches across a multiple
// of it, so a block that is cut just after one loses almost nothing.
const SnappyFragmentBytes = 64 << 10

// SnappyCutter compresses the pieces of a large page with the tokens that it already has.
type SnappyCutter struct {
	old []byte
	// The next token starts at this byte of the block, and yields bytes from this place of the old page.
	at, place int
}

// NewSnappyCutter starts on a valid block.
func NewSnappyCutter(old []byte) SnappyCutter {
	_, header := binary.Uvarint(old)
	return SnappyCutter{old: old, at: header}
}

// Cut appends the block for a page that ends with the bytes from start up to end of the old one. Pieces come in order.
// It reports false for a block in the dialect of S2.
func (c *SnappyCutter) Cut(dst, page []byte, start, end int) ([]byte, bool) {
	dst = binary.AppendUvarint(dst, uint64(len(page)))
	shift, done := len(page)-end, 0 // what the tokens skip of the page becomes literals
	for c.place < end {
		if from, place := c.at, c.place; place >= start && c.passTokens(start, end) {
			dst = append(appendLiteralToken(dst, page[done:place+shift]), c.old[from:c.at]...)
			done = c.place + shift
			continue
		}
		header, literal, length, offset := parseSnappyElement(c.old[c.at:])
		if length > 0 && offset == 0 {
			return dst, false
		}
		c.at, c.place = c.at+header+literal, c.place+literal+length
	}
	return appendLiteralToken(dst, page[done:]), true
}

// passTokens moves past the tokens that lie in a piece and copy only from it, and reports whether there were any.
func (c *SnappyCutter) passTokens(start, end int) bool {
	from := c.at
	if hasSnappyAssembly && c.at < len(c.old)-quickMargin {
		passTokensQuickly(c, snappyTags(), start, end)
	}
	c.passTokensPortably(start, end)
	return c.at > from
}

func (c *SnappyCutter) passTokensPortably(start, end int) {
	old, tags, at, place := c.old, snappyTags(), c.at, c.place
	for at+4 <= len(old) {
		word := binary.LittleEndian.Uint32(old[at : at+4])
		tag := &tags[uint8(word)]
		offset, next := int(int32(word>>8)&tag.mask)+int(tag.high), place+int(tag.length)
		if next > end || place-offset < start || offset < int(tag.leastOffset) {
			break
		}
		at, place = at+int(tag.size), next
	}
	c.at, c.place = at, place
}
