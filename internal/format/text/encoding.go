package text

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"mergeinsert/pkg/errs"
)

const utf8Mark = "\xef\xbb\xbf"

func parseEncoding(name string) (encoding.Encoding, error) {
	name = strings.ToLower(name)
	switch strings.NewReplacer("-", "", "_", "").Replace(name) {
	case "":
		return nil, nil
	case "utf8", "utf8sig":
		return unicode.UTF8, nil
	case "utf16", "utf16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil
	case "utf16be":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil
	case "utf32", "utf32le":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), nil
	case "utf32be":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), nil
	case "latin1":
		name = "latin1"
	case "cp932":
		name = "shift_jis"
	}
	found, err := htmlindex.Get(name)
	if err != nil || found == encoding.Replacement {
		return nil, errs.Usage.Errorf("--encoding %q is not known; try utf-8, utf-16le, windows-1252, iso-8859-2, shift_jis or gbk", name)
	}
	return found, nil
}

// decode returns a stream as UTF-8 without a byte-order mark. A mark decides the encoding, then the flag.
func decode(name string, stream *bufio.Reader, options Options) (io.Reader, error) {
	head, err := stream.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	chosen, mark := marked(head)
	if chosen == nil {
		chosen = options.encoding
	}
	if chosen == nil {
		if err := refuseBinary(name, head); err != nil {
			return nil, err
		}
		chosen = unmarked(head)
	}
	if _, err := stream.Discard(mark); err != nil || chosen == unicode.UTF8 {
		return stream, err
	}
	return transform.NewReader(stream, strictDecoder{chosen.NewDecoder(), name, chosen}), nil
}

func marked(head []byte) (_ encoding.Encoding, markBytes int) {
	for _, known := range [...]struct{ mark, name string }{
		{utf8Mark, "utf8"},
		{"\xff\xfe\x00\x00", "utf32le"},
		{"\x00\x00\xfe\xff", "utf32be"},
		{"\xff\xfe", "utf16le"},
		{"\xfe\xff", "utf16be"},
	} {
		if bytes.HasPrefix(head, []byte(known.mark)) {
			found, _ := parseEncoding(known.name)
			return found, len(known.mark)
		}
	}
	return nil, 0
}

// unmarked tells UTF-16 by the zero in every other byte of a header in Latin letters.
func unmarked(head []byte) encoding.Encoding {
	head = head[:min(len(head), 32)]
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	switch most := len(head) / 4; {
	case zeros[1] > most && zeros[0] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case zeros[0] > most && zeros[1] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF8
}

// refuseBinary names the formats that users are likely to try.
func refuseBinary(name string, head []byte) error {
	for _, known := range [...]struct{ magic, advice string }{
		{"PK\x03\x04", "a ZIP archive or an Excel workbook; unpack it, or save the sheet as CSV"},
		{"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
		{"\xfd7zXZ", "compressed with xz; pipe it through xz -dc"},
		{"BZh91AY", "compressed with bzip2; pipe it through bzip2 -dc"},
		{"\x04\x22\x4d\x18", "compressed with lz4; pipe it through lz4 -dc"},
		{"FEA1\x00", "Feather version 1; write it again as Feather 2"},
		{"Obj\x01", "Avro; convert it to Parquet"},
		{"SQLite format 3\x00", "an SQLite database; export a table as CSV"},
		{"%PDF-", "a PDF document, not a table"},
		{"version https://git-lfs", "a Git LFS pointer; run git lfs pull"},
	} {
		if bytes.HasPrefix(head, []byte(known.magic)) {
			return errs.Data.Errorf("%s is %s", name, known.advice)
		}
	}
	return nil
}

// strictDecoder fails where a decoder would put a replacement character for bytes that it cannot read.
type strictDecoder struct {
	transform.Transformer
	name     string
	encoding encoding.Encoding
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	const replacement = string(utf8.RuneError)
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	if made := bytes.Count(dst[:nDst], []byte(replacement)); made > 0 {
		genuine, failure := d.encoding.NewEncoder().Bytes([]byte(replacement))
		if failure != nil || bytes.Count(src[:nSrc], genuine) < made {
			return 0, 0, errs.Data.Errorf("%s is cut short, or has bytes that are not %v; name its encoding with --encoding", d.name, d.encoding)
		}
	}
	return nDst, nSrc, err
}

func (c chunk) checkEncoding() error {
	if utf8.Valid(c.data) {
		return nil
	}
	at := 0
	for {
		r, size := utf8.DecodeRune(c.data[at:])
		if r == utf8.RuneError && size == 1 {
			return c.errorAt(at, "byte 0x%02X is not UTF-8; name the file's encoding, as in --encoding windows-1252", c.data[at])
		}
		at += size
	}
}
