package source

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"mergeinsert/pkg/errs"
)

// maxZstdWindow is what the zstd tool accepts without --long.
const maxZstdWindow = 128 << 20

// decompress returns the content of a gzip or zstd stream, and any other stream as it is.
func decompress(name string, stream *bufio.Reader) (content *bufio.Reader, done func(), err error) {
	magic, err := stream.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	d := &decompressor{name: name, compressed: watchedReader{Reader: stream}}
	compressed := bufio.NewReaderSize(&d.compressed, 64<<10)
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		d.codec = "gzip"
		if d.Reader, err = gzip.NewReader(compressed); err != nil {
			return nil, nil, d.blame(err)
		}
		return bufio.NewReader(d), func() {}, nil
	case isZstd(magic):
		d.codec = "zstd"
		decoder, err := zstd.NewReader(compressed,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, nil, err
		}
		d.Reader = decoder
		return bufio.NewReader(d), decoder.Close, nil
	}
	return stream, func() {}, nil
}

// isZstd also accepts the skippable frame that parallel compressors start with.
func isZstd(magic []byte) bool {
	return string(magic) == "\x28\xb5\x2f\xfd" ||
		len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18"
}

// decompressor tells damaged data from a failure of the stream under it.
type decompressor struct {
	io.Reader
	name, codec string
	compressed  watchedReader
}

func (d *decompressor) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.blame(err)
	}
	return n, err
}

func (d *decompressor) blame(err error) error {
	if d.compressed.failure != nil {
		return d.compressed.failure
	}
	return errs.Data.Errorf("%s is damaged or cut short: its %s data cannot be read (%v)", d.name, d.codec, err)
}

type watchedReader struct {
	io.Reader
	failure error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}
