package compress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"mergeinsert/internal/format/parquet/mem"
)

var errWrongSize = errors.New("its size is not the one in its header")

// Decode fills dst exactly.
func Decode(codec format.CompressionCodec, dst, src []byte) error {
	switch codec {
	case format.Snappy:
		if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
			return errWrongSize
		}
		if hasSnappyAssembly && decodeSnappy(dst, src) {
			return nil
		}
		_, err := s2.Decode(dst, src) // which also says what is wrong with a block
		return err
	case format.Zstd:
		return decompressZstd(dst, src)
	case format.Gzip:
		return decompressGzip(dst, src)
	case format.Brotli:
		return ReadExactly(dst, brotli.NewReader(bytes.NewReader(src)))
	case format.Lz4:
		// Writers have meant three things by this codec.
		if decompressHadoopLZ4(dst, src) || ReadExactly(dst, lz4.NewReader(bytes.NewReader(src))) == nil {
			return nil
		}
	}
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errWrongSize
	}
	return err
}

// NewReader streams size bytes, in any codec but the deprecated LZ4. A Snappy block that refers further back
// than the window gives ErrBeyondWindow.
func NewReader(in *bufio.Reader, codec format.CompressionCodec, size, window int) (io.Reader, error) {
	switch codec {
	case format.Snappy, format.Lz4Raw:
		return newLZStream(in, codec, size, window)
	case format.Gzip:
		return gzip.NewReader(in)
	case format.Brotli:
		return brotli.NewReader(in), nil
	case format.Zstd:
		largest := zstd.WithDecoderMaxWindow(uint64(max(2*size, 128<<20)))
		return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), largest)
	}
	return in, nil
}

// SoleLiteral returns the contents of a Snappy block that holds size bytes as they are, or nil.
func SoleLiteral(block []byte, size int) []byte {
	claimed, n := binary.Uvarint(block)
	if n <= 0 || claimed != uint64(size) || n == len(block) {
		return nil
	}
	header, literal, _, _ := parseSnappyElement(block[n:])
	if header == 0 || literal != size || n+header+size != len(block) {
		return nil
	}
	return block[n+header:]
}

var zstdDecoders, gzipDecoders sync.Pool

func decompressZstd(dst, src []byte) (err error) {
	decoder, _ := zstdDecoders.Get().(*zstd.Decoder)
	if decoder == nil {
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
	}
	defer zstdDecoders.Put(decoder)
	// Spare capacity lets the decoder copy whole words.
	out, err := decoder.DecodeAll(src, dst[:0:min(cap(dst), len(dst)+mem.Padding)])
	if err != nil {
		return err
	}
	if len(out) != len(dst) {
		return errWrongSize
	}
	if &out[0] != &dst[0] {
		copy(dst, out)
	}
	return nil
}

func decompressGzip(dst, src []byte) error {
	decoder, _ := gzipDecoders.Get().(*gzip.Reader)
	if decoder == nil {
		decoder = new(gzip.Reader)
	}
	defer gzipDecoders.Put(decoder)
	if err := decoder.Reset(bytes.NewReader(src)); err != nil {
		return err
	}
	return ReadExactly(dst, decoder)
}

// ReadExactly fills dst and expects the end of the stream, where codecs verify their checksums.
func ReadExactly(dst []byte, from io.Reader) error {
	if _, err := io.ReadFull(from, dst); err != nil {
		return err
	}
	switch _, err := io.ReadFull(from, make([]byte, 1)); err {
	case io.EOF:
		return nil
	case nil:
		return errWrongSize
	default:
		return err
	}
}

// decompressHadoopLZ4 reads frames that each give their size, then one or more blocks that give theirs.
func decompressHadoopLZ4(dst, src []byte) bool {
	length := func(limit int) int {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(limit) {
			return -1
		}
		n := binary.BigEndian.Uint32(src)
		src = src[4:]
		return int(n)
	}
	for len(src) > 0 {
		frame := length(len(dst))
		for frame > 0 {
			block := length(len(src) - 4)
			if block < 0 {
				return false
			}
			n, err := lz4.UncompressBlock(src[:block], dst[:frame])
			if err != nil {
				return false
			}
			src, dst, frame = src[block:], dst[n:], frame-n
		}
		if frame < 0 {
			return false
		}
	}
	return len(dst) == 0
}
