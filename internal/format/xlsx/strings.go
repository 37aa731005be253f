package xlsx

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/spool"
)

// stringsPerRun is how many strings are read together, so that only one in so many needs an offset in memory.
const stringsPerRun = 16

// sharedStrings is the text that cells refer to by number. It lies in a spool, each string after its length.
type sharedStrings struct {
	data   blob.Reader
	count  int
	starts []int64 // of each run, and then the end
	run    []byte
	loaded int
}

// stringEncoder is a stream of the shared strings as they are kept.
type stringEncoder struct {
	*sharedStrings
	ctx     context.Context
	part    *part
	pending bytes.Buffer
	size    int64
}

func (w *Workbook) readStrings(ctx context.Context, into *spool.Spool) (*sharedStrings, error) {
	s := &sharedStrings{loaded: -1}
	if w.stringsPart == "" {
		return s, nil
	}
	p, err := w.open(w.stringsPart)
	if err != nil {
		return nil, err
	}
	encoder := &stringEncoder{sharedStrings: s, ctx: ctx, part: p}
	s.data, err = into.Keep(encoder)
	s.starts = append(s.starts, encoder.size)
	return s, err
}

func (e *stringEncoder) Read(p []byte) (int, error) {
	for e.pending.Len() == 0 {
		e.part.renew()
		token, err := e.part.RawToken()
		if errors.Is(err, io.EOF) {
			return 0, io.EOF
		}
		if err != nil {
			return 0, e.part.explain(err)
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "si" {
			if err := cmp.Or(e.add(), e.ctx.Err()); err != nil {
				return 0, err
			}
		}
	}
	return e.pending.Read(p)
}

func (e *stringEncoder) add() error {
	value, _, err := e.part.characters(nil)
	if e.count%stringsPerRun == 0 {
		e.starts = append(e.starts, e.size)
	}
	e.pending.Write(binary.AppendUvarint(nil, uint64(len(value))))
	e.pending.Write(value)
	e.count, e.size = e.count+1, e.size+int64(e.pending.Len())
	return err
}

// at returns a string whose number is below the count.
func (s *sharedStrings) at(number int) (string, error) {
	if run := number / stringsPerRun; run != s.loaded {
		size := int(s.starts[run+1] - s.starts[run])
		s.run, s.loaded = slices.Grow(s.run[:0], size)[:size], run
		if n, err := s.data.ReadAt(s.run, s.starts[run]); n < size {
			return "", err
		}
	}
	rest := s.run
	for skip := number % stringsPerRun; ; skip-- {
		length, n := binary.Uvarint(rest)
		if skip == 0 {
			return string(rest[n:][:length]), nil
		}
		rest = rest[n:][length:]
	}
}

func (s *sharedStrings) close() {
	if s.data != nil {
		_ = s.data.Close() // it was only read
	}
}

// unescape reads _x000D_ and the like, which stand for the characters that XML cannot hold.
func unescape(value string) string {
	const width = len("_x000D_")
	var out []byte
	for {
		at := strings.Index(value, "_x")
		if at < 0 || at+width > len(value) {
			break
		}
		code, err := strconv.ParseUint(value[at+2:at+width-1], 16, 16)
		if err == nil && value[at+width-1] == '_' {
			out, value = utf8.AppendRune(append(out, value[:at]...), rune(code)), value[at+width:]
		} else {
			out, value = append(out, value[:at+2]...), value[at+2:]
		}
	}
	return string(out) + value
}
