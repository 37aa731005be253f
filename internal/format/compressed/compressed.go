// Package compressed reads streams that are compressed as a whole.
package compressed

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

const (
	// maxZstdWindow is what the zstd tool accepts without --long.
	maxZstdWindow = 128 << 20
	headBytes     = 64
)

// Open returns the content of a gzip, zstd, bzip2 or xz stream, and any other stream as it is. The name is for errors.
func Open(pool *memlimit.Pool, name string, stream *bufio.Reader) (content *bufio.Reader, done func(), err error) {
	head, err := stream.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	d := &decompressor{name: name, compressed: WatchedReader{Reader: stream}}
	raw, done := bufio.NewReaderSize(&d.compressed, 64<<10), func() {}
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		d.codec = "gzip"
		d.Reader, err = gzip.NewReader(raw)
	case isZstd(head):
		decoder, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, nil, err
		}
		d.codec, d.Reader = "zstd", decoder
		return bufio.NewReader(d), decoder.Close, nil
	case isBzip2(head):
		d.codec, d.Reader = "bzip2", bzip2.NewReader(raw)
		return bufio.NewReader(d), done, nil
	case bytes.HasPrefix(head, []byte(xzMagic)):
		memory := pool.Reserve("the xz dictionary of " + name)
		if err := memory.Grow(PoolBytes(head)); err != nil {
			return nil, nil, err
		}
		d.codec, done = "xz", memory.Release
		d.Reader, err = NewXZReader(raw)
	default:
		return stream, done, nil
	}
	if err != nil {
		done()
		return nil, nil, d.blame(err)
	}
	return bufio.NewReader(d), done, nil
}

// isZstd also accepts the skippable frame that parallel compressors start with.
func isZstd(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")) ||
		len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
}

// isBzip2 looks past the level for the start of a block, or for the end of an empty stream.
func isBzip2(head []byte) bool {
	return len(head) >= 10 && string(head[:3]) == "BZh" &&
		(string(head[4:10]) == "1AY&SY" || string(head[4:10]) == "\x17\x72\x45\x38\x50\x90")
}

// decompressor tells damaged data from a failure of the stream under it.
type decompressor struct {
	io.Reader
	name, codec string
	compressed  WatchedReader
}

func (d *decompressor) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.blame(err)
	}
	return n, err
}

func (d *decompressor) blame(err error) error {
	if d.compressed.Failure != nil {
		return d.compressed.Failure
	}
	return errs.Data.Errorf("%s is damaged or cut short: its %s data cannot be read (%v)", d.name, d.codec, err)
}

// WatchedReader keeps the failure of a stream, which a decoder above it would report as damage.
type WatchedReader struct {
	io.Reader
	Failure error
}

func (w *WatchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.Failure = err
	}
	return n, err
}
