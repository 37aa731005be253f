// Package compress has the codecs of Parquet pages. Libraries do most of the work. Our own code decodes Snappy on
// amd64, streams Snappy and LZ4 blocks that are too large to hold, and patches and cuts Snappy blocks.
package compress

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/pkg/errs"
)

// CodecNamed returns the codec for a value of --compression.
func CodecNamed(name string) (format.CompressionCodec, error) {
	switch name {
	case "", "snappy":
		return format.Snappy, nil
	case "zstd":
		return format.Zstd, nil
	case "gzip":
		return format.Gzip, nil
	case "lz4":
		return format.Lz4Raw, nil
	case "none":
		return format.Uncompressed, nil
	}
	return 0, errs.Usage.Errorf("unknown compression %q: use snappy, zstd, gzip, lz4 or none", name)
}

// IsThorough reports whether a codec is one that is chosen for size, and codes the bytes that it finds no match for.
func IsThorough(codec format.CompressionCodec) bool {
	return codec == format.Zstd || codec == format.Gzip
}

// Backoff spaces out attempts at something that keeps failing.
type Backoff struct {
	// Numbers, in a backoff of compression, asks Snappy to save a third. It takes a token or two for each number, which
	// is its slowest case, both ways.
	Numbers bool
	// Smaller asks zstd to take half as long again, which saves about a tenth of a text.
	Smaller   bool
	wait, gap int
}

const longestBackoff = 31

// Due reports whether to try this time.
func (b *Backoff) Due() bool {
	b.wait = max(b.wait-1, -1)
	return b.wait < 0
}

// Record notes how an attempt went.
func (b *Backoff) Record(succeeded bool) {
	if succeeded {
		b.gap = 0
	} else {
		b.gap = min(2*b.gap+1, longestBackoff)
	}
	b.wait = b.gap
}

// The encoders are large, so open writers share them.
var quickZstdEncoders, smallerZstdEncoders, gzipEncoders, lz4Encoders sync.Pool

// Encode returns page compressed, in the memory of dst where that has room. Snappy is chosen for speed, so
// a column that it hardly shrinks is stored as literals, which are far quicker to write and to read.
func Encode(dst, page []byte, codec format.CompressionCodec, worth *Backoff) ([]byte, error) {
	switch codec {
	case format.Snappy:
		if worth.Due() {
			dst = s2.EncodeSnappy(dst, page)
			shrank := IsWorthwhile(len(dst), len(page)) && (!worth.Numbers || len(dst) < len(page)/3*2)
			worth.Record(shrank)
			if shrank {
				return dst, nil
			}
		}
		return appendLiteralToken(binary.AppendUvarint(dst[:0], uint64(len(page))), page), nil
	case format.Zstd:
		if worth.Smaller {
			return compressZstd(dst[:0], page, zstd.SpeedDefault, &smallerZstdEncoders)
		}
		return compressZstd(dst[:0], page, zstd.SpeedFastest, &quickZstdEncoders)
	case format.Gzip:
		return compressGzip(dst[:0], page)
	case format.Lz4Raw:
		return compressLz4(dst[:0], page)
	}
	return append(dst[:0], page...), nil
}

// IsWorthwhile reports whether compression saved enough to pay for its time.
func IsWorthwhile(compressed, size int) bool { return compressed < size-size/8 }

func newZstdEncoder(level zstd.EncoderLevel) (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true),
		zstd.WithAllLitEntropyCompression(true))
}

func compressZstd(dst, page []byte, level zstd.EncoderLevel, encoders *sync.Pool) ([]byte, error) {
	encoder, ok := encoders.Get().(*zstd.Encoder)
	if !ok {
		var err error
		encoder, err = newZstdEncoder(level)
		if err != nil {
			return nil, err
		}
	}
	defer encoders.Put(encoder)
	return encoder.EncodeAll(page, dst), nil
}

func compressGzip(dst, page []byte) ([]byte, error) {
	encoder, ok := gzipEncoders.Get().(*gzip.Writer)
	if !ok {
		encoder = gzip.NewWriter(nil)
	}
	defer gzipEncoders.Put(encoder)
	out := bytes.NewBuffer(dst)
	encoder.Reset(out)
	if _, err := encoder.Write(page); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

func compressLz4(dst, page []byte) ([]byte, error) {
	encoder, ok := lz4Encoders.Get().(*lz4.Compressor)
	if !ok {
		encoder = new(lz4.Compressor)
	}
	defer lz4Encoders.Put(encoder)
	dst, _ = mem.Extend(dst, lz4.CompressBlockBound(len(page)))
	n, err := encoder.CompressBlock(page, dst)
	return dst[:n], err
}
