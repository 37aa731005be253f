package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/internal/format/parquet/thrift"
)

const (
	leastReadAhead, defaultReadAhead = 512, 16 << 10
	// maxHeaderBytes leaves room for statistics that were not truncated.
	maxHeaderBytes = 32 << 20
)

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
	// keepsBody is for a caller that needs both the stored bytes of a page and its contents. kept is those bytes.
	keepsBody bool
	kept      []byte

	window        []byte // the bytes of the file from windowStart
	windowStart   int64
	ahead, bodies mem.Buffer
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
		r.page.offset, r.kept = r.offset, nil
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
		if err != thrift.ErrShort || len(data) >= left {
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
	var fresh mem.Buffer
	window := fresh.Sized(max(n, int(min(int64(r.readAhead), end-offset))))
	err := r.fill(window, offset)
	r.ahead.Release()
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
	if r.kept != nil {
		return r.kept, nil
	}
	if page.bodySize <= r.readAhead {
		body, err = r.peek(page.bodyOffset(), page.bodySize)
	} else {
		body = r.bodies.Sized(page.bodySize)
		err = r.fill(body, page.bodyOffset())
	}
	if err != nil {
		return nil, err
	}
	body = body[:page.bodySize]
	if page.hasCRC && crc32.ChecksumIEEE(body) != page.crc {
		return nil, page.describe(errChecksum)
	}
	if r.keepsBody {
		r.kept = body
	}
	return body, nil
}

var errChecksum = errors.New("its checksum does not match")

// contents returns the uncompressed body of the current page, in the memory of into.
func (r *pageReader) contents(into *mem.Buffer) ([]byte, error) {
	page := &r.page
	if r.isHuge() {
		contents, err := r.hugeContents(into)
		return contents, page.describe(err)
	}
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	if !r.keepsBody {
		defer r.bodies.Release()
		if plain := plainContents(r.chunk.codec, page, body); plain != nil && page.bodySize > r.readAhead {
			*into, r.bodies = r.bodies, *into
			return plain, nil
		}
	}
	body, err = decompressPage(into, r.chunk.codec, page, body)
	return body, page.describe(err)
}

func (r *pageReader) release() {
	r.window, r.kept = nil, nil
	r.ahead.Release()
	r.bodies.Release()
}

func (p *pageInfo) isStoredPlainly(codec format.CompressionCodec) bool {
	return codec == format.Uncompressed || p.storedPlainly
}

// plainContents returns the part of a body that is the contents of its page, or nil if it must be decompressed.
func plainContents(codec format.CompressionCodec, page *pageInfo, body []byte) []byte {
	switch {
	case page.isStoredPlainly(codec):
		return body
	case codec == format.Snappy && page.defBytes+page.repBytes == 0:
		return compress.SoleLiteral(body, page.uncompressedSize)
	}
	return nil
}

// decompressPage returns the levels and values of a page, in the memory of into.
func decompressPage(into *mem.Buffer, codec format.CompressionCodec, page *pageInfo, body []byte) ([]byte, error) {
	levels := page.defBytes + page.repBytes
	if page.isStoredPlainly(codec) || len(body) == levels {
		contents := into.Sized(len(body))
		copy(contents, body)
		return contents, nil
	}
	if err := checkExpansion(codec, page); err != nil {
		return nil, err
	}
	contents := into.Sized(page.uncompressedSize)
	copy(contents, body[:levels])
	if len(contents) == levels {
		return contents, nil
	}
	if err := compress.Decode(codec, contents[levels:], body[levels:]); err != nil {
		return nil, fmt.Errorf("%s: %w", codec, err)
	}
	return contents, nil
}

// checkExpansion refuses a size that the codec cannot produce from so few bytes.
func checkExpansion(codec format.CompressionCodec, page *pageInfo) error {
	var ratio int64
	switch codec {
	case format.Snappy:
		ratio = 22
	case format.Lz4, format.Lz4Raw:
		ratio = 255
	case format.Gzip:
		ratio = 1032
	case format.Zstd:
		ratio = 1 << 15
	case format.Brotli:
		ratio = 1 << 21
	case format.LZO:
		return encoding.Refusal("LZO compression is not supported")
	default:
		return encoding.Refusal(fmt.Sprintf("compression codec %d is not supported", codec))
	}
	if int64(page.uncompressedSize) > ratio*int64(page.bodySize) {
		return fmt.Errorf("it claims that %d bytes expand to %d", page.bodySize, page.uncompressedSize)
	}
	return nil
}
