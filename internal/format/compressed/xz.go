package compressed

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/ulikunitz/xz"
)

const (
	xzMagic = "\xfd7zXZ\x00"
	// freeDictionary is the dictionary of xz at its default level. A larger one reserves from the pool.
	freeDictionary = 8 << 20
)

// PoolBytes returns how much of the pool a stream with this start takes while it is read.
func PoolBytes(head []byte) int64 {
	const blockStart = 12
	if !bytes.HasPrefix(head, []byte(xzMagic)) || len(head) <= blockStart ||
		len(head) < blockStart+4*int(head[blockStart]) {
		return 0
	}
	// The header of a block ends in the size of the dictionary, padding and a checksum.
	header := bytes.TrimRight(head[blockStart:][:4*int(head[blockStart])], "\x00")
	if len(header) == 0 {
		return 0
	}
	code := min(header[len(header)-1], 40)
	return max(int64(2|code&1)<<(code/2+11)-freeDictionary, 0)
}

// NewXZReader returns the content of an xz stream.
func NewXZReader(stream io.Reader) (io.Reader, error) {
	r := &xzReader{compressed: stream}
	const leastDictionary = 4096 // the stream says how large it must be
	content, err := xz.ReaderConfig{DictCap: leastDictionary}.NewReader(bufio.NewReader(readerFunc(r.readCompressed)))
	r.content = content
	return r, err
}

// xzReader checks that the stream ends in its footer, since the library takes a cut before a block for the end.
type xzReader struct {
	compressed, content io.Reader
	// last has the latest two bytes, without the zeros that may pad a stream.
	last []byte
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (r *xzReader) readCompressed(p []byte) (int, error) {
	n, err := r.compressed.Read(p)
	unpadded := bytes.TrimRight(p[:n], "\x00")
	r.last = append(r.last, unpadded[max(len(unpadded)-2, 0):]...)
	r.last = r.last[max(len(r.last)-2, 0):]
	return n, err
}

func (r *xzReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	if errors.Is(err, io.EOF) && string(r.last) != "YZ" {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
