package text

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"mergeinsert/pkg/errs"
)

const utf8Mark = "\xef\xbb\xbf"

// decode returns a stream as UTF-8 without a byte-order mark. A mark decides the encoding, and else the flag does.
func decode(name string, stream *bufio.Reader, given encoding.Encoding) (io.Reader, error) {
	head, err := stream.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var decoder transform.Transformer
	switch start := string(head); {
	case start == "\xff\xfe\x00\x00" || start == "\x00\x00\xfe\xff": // BOMOverride does not know UTF-32
		decoder = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder()
	case given != nil:
		decoder = unicode.BOMOverride(given.NewDecoder())
	case len(head) == 4 && head[0] != 0 && head[1]|head[3] == 0: // Latin letters in UTF-16 without a mark
		decoder = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case len(head) == 4 && head[1] != 0 && head[0]|head[2] == 0:
		decoder = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case len(head) > 0 && head[0] >= utf8.RuneSelf:
		decoder = unicode.BOMOverride(transform.Nop)
	default:
		return stream, nil
	}
	return transform.NewReader(stream, strictDecoder{decoder, name}), nil
}

// strictDecoder fails where a decoder puts a replacement character for bytes that it cannot read.
type strictDecoder struct {
	transform.Transformer
	name string
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	replaced := bytes.Count(dst[:nDst], []byte("\ufffd"))
	// The text may have that character of its own: in UTF-8, UTF-16, UTF-32 or GB 18030.
	for _, own := range [...]string{"\ufffd", "\xfd\xff", "\xff\xfd", "\x84\x31\xa4\x37"} {
		replaced -= bytes.Count(src[:nSrc], []byte(own))
		if replaced <= 0 {
			return nDst, nSrc, err
		}
	}
	return 0, 0, errs.Data.Errorf("%s is cut short, or is in another encoding; name that with --encoding", d.name)
}

func (c chunk) checkEncoding() error {
	if utf8.Valid(c.data) {
		return nil
	}
	at := 0
	for {
		r, size := utf8.DecodeRune(c.data[at:])
		if r == utf8.RuneError && size == 1 {
			return c.errorAt(at, "byte 0x%02X is not UTF-8; name the file's encoding, as in --encoding windows-1252",
				c.data[at])
		}
		at += size
	}
}
