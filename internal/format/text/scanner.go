package text

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	errJSONEnds  = errors.New("the JSON ends too soon; it may be cut short")
	errTooDeep   = fmt.Errorf("the JSON is nested deeper than the limit of %d", MaxNesting)
	errBadEscape = errors.New("the JSON has an escape that stands for no character")
)

// scanner reads JSON in place. It keeps numbers as they are written, and accepts Python's NaN and Infinity.
type scanner struct {
	data []byte
	at   int
	// key and value are room for the latest of each.
	key, value []byte
}

// peek passes over white space, and returns the next byte or 0.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\t' && !isLineEnd(c) {
			return c
		}
	}
	return 0
}

func (s *scanner) unexpected(wanted string) error {
	s.peek()
	if s.at == len(s.data) {
		return errJSONEnds
	}
	found, _ := utf8.DecodeRune(s.data[s.at:])
	return fmt.Errorf("the JSON has %q where %s should be", found, wanted)
}

// kind returns the trait of the next value, or 0 for null. It takes what starts no value for a number.
func (s *scanner) kind() Traits {
	switch s.peek() {
	case '"':
		return hasString
	case '{', '[':
		return hasNested
	case 't', 'f':
		return hasBoolean
	case 'n':
		return 0
	}
	return hasNumber
}

// more reports whether an object or an array has another item, and passes over what comes before it or ends it.
// For the first item, the scanner is at the opening bracket.
func (s *scanner) more(first bool, closer byte) (bool, error) {
	if first {
		s.at++
	}
	switch c := s.peek(); {
	case c == closer:
		s.at++
		return false, nil
	case first:
		return true, nil
	case c == ',':
		s.at++
		return true, nil
	}
	return false, s.unexpected(fmt.Sprintf("',' or '%c'", closer))
}

// items calls visit with the scanner at each item of the object or the array that it is at.
func (s *scanner) items(visit func() error) error {
	closer := s.data[s.at] + 2 // for both { and [
	for first := true; ; first = false {
		more, err := s.more(first, closer)
		if more {
			err = visit()
		}
		if !more || err != nil {
			return err
		}
	}
}

// name reads a key and its colon. The key is valid until the next is read.
func (s *scanner) name() (_ []byte, err error) {
	if s.peek() != '"' {
		return nil, s.unexpected("a key in quotes")
	}
	s.key, err = s.string(s.key[:0])
	if err != nil {
		return nil, err
	}
	if s.peek() != ':' {
		return nil, s.unexpected("':'")
	}
	s.at++
	return s.key, nil
}

// text appends the next value to dst: a string without its quotes and escapes, null as nothing, and anything else as
// it is written.
func (s *scanner) text(dst []byte, depth int) ([]byte, error) {
	kind := s.kind()
	if kind == hasString {
		return s.string(dst)
	}
	start := s.at
	if err := s.skip(depth); err != nil || kind == 0 {
		return dst, err
	}
	return append(dst, s.data[start:s.at]...), nil
}

// skip checks the next value, which is inside so many others.
func (s *scanner) skip(depth int) (err error) {
	switch c := s.peek(); c {
	case '"':
		s.key, err = s.string(s.key[:0])
		return err
	case '{', '[':
		if depth >= MaxNesting {
			return errTooDeep
		}
		return s.items(func() error {
			if c == '{' {
				if _, err := s.name(); err != nil {
					return err
				}
			}
			return s.skip(depth + 1)
		})
	}
	if s.number() {
		return nil
	}
	for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if s.word(word) {
			return nil
		}
	}
	return s.unexpected("a value")
}

// word passes over a word if that comes next.
func (s *scanner) word(word string) bool {
	if len(s.data)-s.at < len(word) || string(s.data[s.at:s.at+len(word)]) != word {
		return false
	}
	s.at += len(word)
	return true
}

func (s *scanner) number() bool {
	data, at := s.data, s.at
	if at < len(data) && data[at] == '-' {
		at++
	}
	end := pastDigits(data, at)
	if end == at || data[at] == '0' && end > at+1 {
		return false
	}
	if end+1 < len(data) && data[end] == '.' && isDigit(data[end+1]) {
		end = pastDigits(data, end+1)
	}
	at = end + 1
	if at < len(data) && data[end]|0x20 == 'e' {
		if data[at] == '+' || data[at] == '-' {
			at++
		}
		if past := pastDigits(data, at); past > at {
			end = past
		}
	}
	s.at = end
	return true
}

func isDigit(c byte) bool { return c-'0' < 10 }

func pastDigits[T string | []byte](data T, at int) int {
	for at < len(data) && isDigit(data[at]) {
		at++
	}
	return at
}

// string appends the string that the scanner is at to dst.
func (s *scanner) string(dst []byte) (_ []byte, err error) {
	for s.at++; err == nil; {
		end := plainEnd(s.data, s.at)
		dst, s.at = append(dst, s.data[s.at:end]...), end
		switch {
		case end == len(s.data) || isLineEnd(s.data[end]):
			return dst, errors.New("a string in the JSON is not closed on its line; it may be cut short")
		case s.data[end] == '"':
			s.at++
			return dst, nil
		case s.data[end] == '\\':
			dst, err = s.escape(dst)
		default:
			dst, s.at = append(dst, s.data[end]), end+1
		}
	}
	return dst, err
}

// plainEnd returns the position of the next quote, backslash or control character.
func plainEnd(data []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+wordBytes <= len(data); at += wordBytes {
		word := binary.LittleEndian.Uint64(data[at:])
		quotes, slashes := word^(ones*'"'), word^(ones*'\\')
		if marks := ((quotes-ones)&^quotes | (slashes-ones)&^slashes | (word-ones*' ')&^word) & highs; marks != 0 {
			return at + bits.TrailingZeros64(marks)/8
		}
	}
	for at < len(data) && data[at] != '"' && data[at] != '\\' && data[at] >= ' ' {
		at++
	}
	return at
}

func (s *scanner) escape(dst []byte) ([]byte, error) {
	if s.at+1 == len(s.data) {
		return dst, errJSONEnds
	}
	if i := bytes.IndexByte([]byte(`"\/bfnrt`), s.data[s.at+1]); i >= 0 {
		s.at += 2
		return append(dst, "\"\\/\b\f\n\r\t"[i]), nil
	}
	r, ok := s.codeUnit()
	if ok && utf16.IsSurrogate(r) {
		low, _ := s.codeUnit()
		r = utf16.DecodeRune(r, low)
		ok = r != utf8.RuneError
	}
	if !ok {
		return dst, errBadEscape
	}
	return utf8.AppendRune(dst, r), nil
}

func (s *scanner) codeUnit() (rune, bool) {
	rest := s.data[s.at:]
	if len(rest) < 6 || rest[0] != '\\' || rest[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(rest[2:6]), 16, 16)
	if err == nil {
		s.at += 6
	}
	return rune(unit), err == nil
}
