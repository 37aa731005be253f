package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	leastReadAhead, defaultReadAhead = 512, 16 << 10
	// maxHeaderBytes leaves room for statistics that were not truncated.
	maxHeaderBytes = 32 << 20
)

// pageInfo is the header of a dictionary page or a data page of either version, and its place in the file.
type pageInfo struct {
	kind   format.PageType
	offset int64
	// The body follows the header. Both of its sizes include the levels.
	headerSize, bodySize, uncompressedSize int
	crc                                    uint32
	hasCRC                                 bool
	// entries counts nulls and empty lists as well as values.
	entries  int
	encoding format.Encoding

	defEncoding, repEncoding format.Encoding // version 1
	defBytes, repBytes       int             // version 2, whose levels are never compressed
	storedPlainly            bool            // version 2: nor are the values
}

func (p *pageInfo) bodyOffset() int64 { return p.offset + int64(p.headerSize) }
func (p *pageInfo) end() int64        { return p.bodyOffset() + int64(p.bodySize) }

func (p *pageInfo) isData() bool { return p.kind == format.DataPage || p.kind == format.DataPageV2 }

// plainDictionary is how old writers name both kinds of dictionary page.
const plainDictionary = format.PlainDictionary //nolint:staticcheck // deprecated only for writing

// usesDictionary reports whether a data page holds indices.
func (p *pageInfo) usesDictionary() bool {
	return p.encoding == format.RLEDictionary || p.encoding == plainDictionary
}

func (p *pageInfo) parse(data []byte) error {
	r := readThrift(data)
	*p = pageInfo{offset: p.offset, kind: -1, bodySize: -1, entries: -1}
	for id := range r.fields() {
		switch {
		case id == 1:
			p.kind = format.PageType(r.int32())
		case id == 2:
			p.uncompressedSize = int(r.int32())
		case id == 3:
			p.bodySize = int(r.int32())
		case id == 4:
			p.crc, p.hasCRC = uint32(r.int32()), true
		case id == 5 && p.kind == format.DataPage, id == 7 && p.kind == format.DictionaryPage:
			p.parseVersion1(&r)
		case id == 8 && p.kind == format.DataPageV2:
			p.parseVersion2(&r)
		}
	}
	p.headerSize = r.at
	return r.err
}

func (p *pageInfo) parseVersion1(r *thriftReader) {
	for id := range r.fields() {
		switch {
		case id == 1:
			p.entries = int(r.int32())
		case id == 2:
			p.encoding = format.Encoding(r.int32())
		case id == 3 && p.isData():
			p.defEncoding = format.Encoding(r.int32())
		case id == 4 && p.isData():
			p.repEncoding = format.Encoding(r.int32())
		}
	}
}

func (p *pageInfo) parseVersion2(r *thriftReader) {
	for id := range r.fields() {
		switch id {
		case 1:
			p.entries = int(r.int32())
		case 4:
			p.encoding = format.Encoding(r.int32())
		case 5:
			p.defBytes = int(r.int32())
		case 6:
			p.repBytes = int(r.int32())
		case 7:
			p.storedPlainly = !r.bool()
		}
	}
}

func (p *pageInfo) check(c *chunkMeta) error {
	switch {
	case p.bodySize < 0 || p.end() > c.start+c.size:
		return fmt.Errorf("it claims %d bytes, more than its column has left", p.bodySize)
	case p.kind == format.IndexPage:
		return nil
	case !p.isData() && p.kind != format.DictionaryPage:
		return fmt.Errorf("it has the unknown type %d", p.kind)
	case p.uncompressedSize < 0 || int64(p.uncompressedSize) > max(c.uncompressedSize, maxPooledBytes):
		return fmt.Errorf("it claims %d bytes uncompressed, more than its column has", p.uncompressedSize)
	case p.entries < 0 || p.isData() && int64(p.entries) > c.entries:
		return fmt.Errorf("it claims %d values", p.entries)
	case p.defBytes < 0 || p.repBytes < 0 || p.defBytes+p.repBytes > min(p.bodySize, p.uncompressedSize):
		return errors.New("its levels are longer than itself")
	}
	return nil
}

// describe says in which page an error lies, if there is one.
func (p *pageInfo) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("page at byte %d: %w", p.offset, err)
}

// pageReader walks the pages of a column chunk. It reads the body of a page only when asked.
type pageReader struct {
	file  *File
	chunk *chunkMeta
	page  pageInfo
	// offset is where the next page starts.
	offset int64
	// readAhead is the size of small reads, and zero the default. They stop at softEnd if they can.
	readAhead int
	softEnd   int64

	window        []byte // the bytes of the file from windowStart
	windowStart   int64
	ahead, bodies buffer
}

// reset moves to the first page of a chunk.
func (r *pageReader) reset(f *File, c *chunkMeta) {
	r.file, r.chunk, r.window = f, c, nil
	if r.readAhead == 0 {
		r.readAhead = defaultReadAhead
	}
	r.seek(c.start, c.size)
}

// seek moves to the page at an offset, from which about length bytes will be read.
func (r *pageReader) seek(offset, length int64) { r.offset, r.softEnd = offset, offset+length }

// next returns the next dictionary or data page, valid until the next call, or io.EOF.
func (r *pageReader) next() (*pageInfo, error) {
	for r.offset < r.chunk.start+r.chunk.size {
		r.page.offset = r.offset
		if err := r.readHeader(); err != nil {
			return nil, r.page.describe(err)
		}
		r.offset = r.page.end()
		if r.page.kind != format.IndexPage {
			return &r.page, nil
		}
	}
	return nil, io.EOF
}

func (r *pageReader) readHeader() error {
	left := int(min(r.chunk.start+r.chunk.size-r.offset, maxHeaderBytes))
	for want := 1; ; {
		data, err := r.peek(r.offset, want)
		if err != nil {
			return err
		}
		if err = r.page.parse(data); err == nil {
			return r.page.check(r.chunk)
		}
		if err != errThriftShort || len(data) >= left {
			return err
		}
		want = min(2*len(data), left)
	}
}

// buffered returns what the window holds from an offset on.
func (r *pageReader) buffered(offset int64) []byte {
	if skip := offset - r.windowStart; skip >= 0 && skip < int64(len(r.window)) {
		return r.window[skip:]
	}
	return nil
}

// peek returns at least n bytes from an offset, all inside the chunk.
func (r *pageReader) peek(offset int64, n int) ([]byte, error) {
	have := r.buffered(offset)
	if len(have) >= n {
		return have, nil
	}
	end := r.chunk.start + r.chunk.size
	if offset+int64(n) <= r.softEnd {
		end = min(end, r.softEnd)
	}
	var fresh buffer
	window := fresh.sized(max(n, int(min(int64(r.readAhead), end-offset))))
	err := r.fill(window, offset)
	r.ahead.release()
	r.ahead, r.window, r.windowStart = fresh, window, offset
	if err != nil {
		r.window = nil
	}
	return window, err
}

// fill reads from an offset, but never again what the window holds.
func (r *pageReader) fill(dst []byte, offset int64) error {
	n := copy(dst, r.buffered(offset))
	return r.file.readAt(dst[n:], offset+int64(n))
}

// body returns the stored bytes of the current page, with their checksum verified, valid until the reader's next use.
func (r *pageReader) body() (body []byte, err error) {
	page := &r.page
	if page.bodySize <= r.readAhead {
		body, err = r.peek(page.bodyOffset(), page.bodySize)
	} else {
		body = r.bodies.sized(page.bodySize)
		err = r.fill(body, page.bodyOffset())
	}
	if err != nil {
		return nil, err
	}
	body = body[:page.bodySize]
	if page.hasCRC && crc32.ChecksumIEEE(body) != page.crc {
		return nil, page.describe(errChecksum)
	}
	return body, nil
}

var errChecksum = errors.New("its checksum does not match")

// contents returns the uncompressed body of the current page, in the memory of into.
func (r *pageReader) contents(into *buffer) ([]byte, error) {
	page := &r.page
	if r.isHuge() {
		contents, err := r.hugeContents(into)
		return contents, page.describe(err)
	}
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	if plain := plainContents(r.chunk.codec, page, body); plain != nil && page.bodySize > r.readAhead {
		body, *into, r.bodies = plain, r.bodies, *into
	} else if body, err = decompressPage(into, r.chunk.codec, page, body); err != nil {
		err = page.describe(err)
	}
	r.bodies.release()
	return body, err
}

func (r *pageReader) release() {
	r.window = nil
	r.ahead.release()
	r.bodies.release()
}
