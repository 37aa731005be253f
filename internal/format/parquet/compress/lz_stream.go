package compress

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/mem"
)

const (
	// UsualWindowBytes is as far back as LZ4 can refer, and as most Snappy encoders do.
	UsualWindowBytes = 64 << 10
	lzStepBytes      = 256 << 10
	// A Snappy element has a header of at most five bytes, and a short one at most 64 bytes of output.
	maxSnappyHeader = 5
	shortElement    = 64
)

var (
	ErrBeyondWindow = errors.New("a copy refers to bytes that were dropped")
	errBadCopy      = errors.New("the compressed bytes are invalid")
)

// lzStream decompresses one Snappy or LZ4 block a part at a time. The libraries need the whole block in memory,
// and all of its output.
type lzStream struct {
	in    *bufio.Reader
	isLZ4 bool

	out        []byte // the window, and then what was not read yet
	unread     int    // where that starts
	window     int
	size, made int // of the whole output

	// What remains of the current element: bytes of the input, and then bytes of the output from offset back.
	literal, match, offset int
	// matchCode is the low half of an LZ4 token whose match comes after the literal, or -1.
	matchCode int
}

func newLZStream(in *bufio.Reader, codec format.CompressionCodec, size, window int) (*lzStream, error) {
	s := &lzStream{in: in, isLZ4: codec != format.Snappy, size: size, window: window, matchCode: -1}
	if !s.isLZ4 {
		if claimed, err := binary.ReadUvarint(in); err != nil {
			return nil, err
		} else if claimed != uint64(size) {
			return nil, errWrongSize
		}
	}
	s.out = make([]byte, 0, min(size, window+lzStepBytes)+mem.Padding)
	return s, nil
}

func (s *lzStream) Read(dst []byte) (int, error) {
	if s.unread == len(s.out) {
		if s.made == s.size {
			return 0, s.checkEnd()
		}
		if drop := len(s.out) - s.window; drop > 0 {
			s.out = s.out[:copy(s.out, s.out[drop:])]
		}
		s.unread = len(s.out)
		if err := s.produce(len(s.out) + min(lzStepBytes, s.size-s.made)); err != nil {
			s.out = s.out[:s.unread]
			if err == io.EOF {
				err = io.ErrUnexpectedEOF
			}
			return 0, err
		}
		s.made += len(s.out) - s.unread
	}
	n := copy(dst, s.out[s.unread:])
	s.unread += n
	return n, nil
}

// checkEnd returns io.EOF if the block ends where its output does.
func (s *lzStream) checkEnd() error {
	if s.isLZ4 && s.matchCode < 0 && s.match == 0 { // a last sequence without literals may follow
		if token, _ := s.in.Peek(1); len(token) == 1 && token[0] == 0 {
			_, _ = s.in.Discard(1) // it is buffered
		}
	}
	if _, err := s.in.ReadByte(); err != nil && s.literal+s.match == 0 && s.matchCode <= 0 {
		return err
	}
	return errWrongSize
}

// produce extends the output to end.
func (s *lzStream) produce(end int) (err error) {
	for len(s.out) < end && err == nil {
		at := len(s.out)
		switch {
		case s.literal > 0:
			s.out = s.out[:min(at+s.literal, end)]
			s.literal -= len(s.out) - at
			_, err = io.ReadFull(s.in, s.out[at:])
		case s.match > 0 && (s.offset == 0 || s.offset > s.made+at-s.unread):
			err = errBadCopy
		case s.match > 0 && s.offset > at:
			err = ErrBeyondWindow
		case s.match > 0:
			s.out = s.out[:min(at+s.match, end)]
			s.match -= len(s.out) - at
			repeatBack(s.out, at, s.offset)
		case s.isLZ4:
			err = s.nextLZ4()
		default:
			err = s.nextSnappy(end)
		}
	}
	return err
}

// repeatBack fills out from at on with the bytes that lie offset before each.
func repeatBack(out []byte, at, offset int) {
	for from := at - offset; at < len(out); {
		at += copy(out[at:], out[from:at])
	}
}

// nextSnappy decodes the short elements that the input's buffer holds, and then starts on one more.
func (s *lzStream) nextSnappy(end int) error {
	if _, err := s.in.Peek(maxSnappyHeader); err != nil && err != io.EOF {
		return err
	}
	in, _ := s.in.Peek(s.in.Buffered())
	out, used := s.out, 0
	for {
		header, literal, match, offset := parseSnappyElement(in[used:])
		if header == 0 {
			return errBadCopy
		}
		used += header
		at := len(out)
		if literal > shortElement || used+shortElement+maxSnappyHeader > len(in) || at+shortElement >= end ||
			match > 0 && (offset == 0 || offset > at) {
			s.out, s.literal, s.match, s.offset = out, literal, match, offset
			_, err := s.in.Discard(used)
			return err
		}
		out = out[:at+literal+match]
		switch {
		case literal > 0:
			mem.CopyShort(out, in, at, used, literal)
			used += literal
		case offset >= 16:
			mem.CopyShort(out, out, at, at-offset, match)
		default:
			repeatBack(out, at, offset)
		}
	}
}

// parseSnappyElement returns the size of a header, or zero if it is cut short, and the literal or match that it gives.
func parseSnappyElement(in []byte) (header, literal, match, offset int) {
	if len(in) < maxSnappyHeader {
		var padded [maxSnappyHeader]byte
		copy(padded[:], in)
		header, literal, match, offset = parseSnappyElement(padded[:])
		if header > len(in) {
			header = 0
		}
		return header, literal, match, offset
	}
	code, next := int(in[0]>>2), int(binary.LittleEndian.Uint32(in[1:]))
	switch in[0] & 3 {
	case 1:
		return 2, 0, 4 + code&7, code>>3<<8 | next&0xff
	case 2:
		return 3, 0, 1 + code, next & 0xffff
	case 3:
		return 5, 0, 1 + code, next
	}
	if code < 60 {
		return 1, 1 + code, 0, 0
	}
	return code - 58, 1 + next&(1<<(8*(code-59))-1), 0, 0
}

// nextLZ4 starts on the literal or the match of a sequence.
func (s *lzStream) nextLZ4() error {
	if s.matchCode < 0 {
		token, err := s.in.ReadByte()
		if err != nil {
			return err
		}
		s.matchCode = int(token & 15)
		s.literal, err = s.lz4Length(int(token >> 4))
		return err
	}
	offset, err := s.in.Peek(2)
	if err != nil {
		return err
	}
	s.offset = int(binary.LittleEndian.Uint16(offset))
	if _, err = s.in.Discard(2); err != nil {
		return err
	}
	s.match, err = s.lz4Length(s.matchCode)
	s.match, s.matchCode = s.match+4, -1
	return err
}

func (s *lzStream) lz4Length(length int) (int, error) {
	for more := length == 15; more; {
		b, err := s.in.ReadByte()
		if err != nil {
			return 0, err
		}
		length, more = length+int(b), b == 255
	}
	return length, nil
}
