package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

const (
	// Some writers end a page only after 1,024 values or a whole row group. Pages past this size are streamed.
	hugePageBytes   = 8 << 20
	streamReadBytes = 128 << 10
)

// isHuge reports whether the current page is streamed. The deprecated LZ4 codec, in its three forms, never is.
func (r *pageReader) isHuge() bool {
	return r.page.uncompressedSize > hugePageBytes && r.chunk.codec != format.Lz4
}

// pageStream reads the uncompressed contents of a page without holding them, or the stored bytes.
type pageStream struct {
	file  *File
	codec format.CompressionCodec
	page  pageInfo

	contents io.Reader
	left     int
}

// stream opens the current page, and verifies its checksum first: no value may be used before that.
func (r *pageReader) stream() (*pageStream, error) {
	s := &pageStream{file: r.file, codec: r.chunk.codec, page: r.page}
	if s.page.isStoredPlainly(s.codec) {
		s.codec, s.page.uncompressedSize = format.Uncompressed, s.page.bodySize
	} else if err := checkExpansion(s.codec, &s.page); err != nil {
		return nil, err
	}
	if s.page.hasCRC {
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, s.stored(0, s.page.bodySize), make([]byte, streamReadBytes)); err != nil {
			return nil, err
		}
		if sum.Sum32() != s.page.crc {
			return nil, errChecksum
		}
	}
	return s, s.rewind(compress.UsualWindowBytes)
}

// storedRange reads a range of a file.
type storedRange struct {
	file        *File
	offset, end int64
}

func (r *storedRange) Read(dst []byte) (int, error) {
	if r.offset == r.end {
		return 0, io.EOF
	}
	dst = dst[:min(int64(len(dst)), r.end-r.offset)]
	if err := r.file.readAt(dst, r.offset); err != nil {
		return 0, err
	}
	r.offset += int64(len(dst))
	return len(dst), nil
}

func (s *pageStream) stored(from, to int) io.Reader {
	return &storedRange{s.file, s.page.bodyOffset() + int64(from), s.page.bodyOffset() + int64(to)}
}

// rewind goes back to the start. The window is how far back Snappy may refer.
func (s *pageStream) rewind(window int) error {
	levels := s.page.defBytes + s.page.repBytes
	stored := bufio.NewReaderSize(s.stored(levels, s.page.bodySize), streamReadBytes)
	values, err := compress.NewReader(stored, s.codec, s.page.uncompressedSize-levels, window)
	s.contents, s.left = io.MultiReader(s.stored(0, levels), values), s.page.uncompressedSize
	return err
}

// fill reads exactly the next bytes.
func (s *pageStream) fill(dst []byte) error {
	if len(dst) > s.left {
		return encoding.ErrEndsEarly
	}
	_, err := io.ReadFull(s.contents, dst)
	if errors.Is(err, compress.ErrBeyondWindow) {
		if err = s.widenWindow(); err == nil {
			_, err = io.ReadFull(s.contents, dst)
		}
	}
	s.left -= len(dst)
	if err == nil && s.left == 0 {
		err = compress.ReadExactly(nil, s.contents)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.codec, err)
	}
	return nil
}

// widenWindow comes back to the same place, now holding all that came before it.
func (s *pageStream) widenWindow() error {
	left := s.left
	if err := s.rewind(s.page.uncompressedSize); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, s.contents, int64(s.left-left))
	s.left = left
	return err
}

// extend appends the next n bytes.
func (s *pageStream) extend(data []byte, n int) ([]byte, error) {
	if n > s.left {
		return nil, encoding.ErrEndsEarly
	}
	data = mem.Grow(data, n, mem.Padding, 1)
	return data, s.fill(data[len(data)-n:])
}

// hugeContents is contents without a copy of the stored bytes.
func (r *pageReader) hugeContents(into *mem.Buffer) ([]byte, error) {
	s, err := r.stream()
	if err != nil {
		return nil, err
	}
	contents := into.Sized(s.left)
	return contents, s.fill(contents)
}
