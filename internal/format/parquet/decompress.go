package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errWrongSize = errors.New("its size is not the one in its header")

func (p *pageInfo) isStoredPlainly(codec format.CompressionCodec) bool {
	return codec == format.Uncompressed || p.storedPlainly
}

// plainContents returns the part of a body that is the contents of its page, or nil if it must be decompressed.
func plainContents(codec format.CompressionCodec, page *pageInfo, body []byte) []byte {
	switch {
	case page.isStoredPlainly(codec):
		return body
	case codec == format.Snappy && page.defBytes+page.repBytes == 0:
		return soleLiteral(body, page.uncompressedSize)
	}
	return nil
}

// decompressPage returns the levels and values of a page, in the memory of into.
func decompressPage(into *buffer, codec format.CompressionCodec, page *pageInfo, body []byte) ([]byte, error) {
	levels := page.defBytes + page.repBytes
	if page.isStoredPlainly(codec) || len(body) == levels {
		contents := into.sized(len(body))
		copy(contents, body)
		return contents, nil
	}
	if err := checkExpansion(codec, page); err != nil {
		return nil, err
	}
	contents := into.sized(page.uncompressedSize)
	copy(contents, body[:levels])
	if len(contents) == levels {
		return contents, nil
	}
	if err := decompress(codec, contents[levels:], body[levels:]); err != nil {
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
		return refusal("LZO compression is not supported")
	default:
		return refusal(fmt.Sprintf("compression codec %d is not supported", codec))
	}
	if int64(page.uncompressedSize) > ratio*int64(page.bodySize) {
		return fmt.Errorf("it claims that %d bytes expand to %d", page.bodySize, page.uncompressedSize)
	}
	return nil
}

// decompress fills dst exactly.
func decompress(codec format.CompressionCodec, dst, src []byte) error {
	switch codec {
	case format.Snappy:
		if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
			return errWrongSize
		}
		_, err := s2.Decode(dst, src)
		return err
	case format.Zstd:
		return decompressZstd(dst, src)
	case format.Gzip:
		return decompressGzip(dst, src)
	case format.Brotli:
		return readExactly(dst, brotli.NewReader(bytes.NewReader(src)))
	case format.Lz4:
		// Writers have meant three things by this codec.
		if decompressHadoopLZ4(dst, src) || readExactly(dst, lz4.NewReader(bytes.NewReader(src))) == nil {
			return nil
		}
	}
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errWrongSize
	}
	return err
}

// soleLiteral returns the contents of a Snappy block that holds size bytes as they are, or nil.
func soleLiteral(block []byte, size int) []byte {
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
		if decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
			return err
		}
	}
	defer zstdDecoders.Put(decoder)
	// Spare capacity lets the decoder copy whole words.
	out, err := decoder.DecodeAll(src, dst[:0:min(cap(dst), len(dst)+bufferPadding)])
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
	return readExactly(dst, decoder)
}

// readExactly fills dst and expects the end of the stream, where codecs verify their checksums.
func readExactly(dst []byte, from io.Reader) error {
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
