package text

import (
	"bufio"
	"bytes"
	"errors"
	"unicode/utf8"
)

// This file lets other packages read JSON whose objects are not rows, such as the envelopes of a change log.

// Splitter cuts a stream of JSON into chunks, which can be read side by side.
type Splitter struct {
	// Malformed is that of Options, for whoever parses the chunks.
	Malformed func(record []byte, err error) error

	input splitter
	json  *jsonSyntax
}

// Chunk is a piece of a stream. Its Data is UTF-8, and ends with a line end.
type Chunk struct {
	Data   []byte
	Number int
	// Line is the line on which it starts.
	Line int64
	// Unterminated says that the line end was added.
	Unterminated bool
}

// NewSplitter starts on a stream, with the Encoding and the Malformed of the options. The name is for errors.
func NewSplitter(name string, stream *bufio.Reader, options Options) (*Splitter, error) {
	decoded, err := decode(name, stream, options.Encoding)
	if err != nil {
		return nil, err
	}
	s := &Splitter{input: splitter{name: name, stream: decoded, line: 1, newline: '\n'}}
	s.Malformed = options.Malformed
	err = s.input.peek(func(head []byte) bool { return len(head) >= chunkBytes || bytes.Contains(head, []byte("\n")) })
	s.json = newJSON(&s.input, Options{Malformed: options.Malformed})
	return s, err
}

// Line returns the line on which the next chunk starts.
func (s *Splitter) Line() int64 { return s.input.line }

// IsByLine reports whether each line is whole values.
func (s *Splitter) IsByLine() bool { return s.json.byLine }

// WholeValues returns the length of the whole values at the start of data.
func (s *Splitter) WholeValues(data []byte) int { return s.json.cut(data) }

// Next returns the next chunk, in the buffer, or io.EOF. cut says how much of some data makes a chunk, or asks for
// more with 0. It is not asked about the end of the stream, which is the last chunk.
func (s *Splitter) Next(buffer *[]byte, cut func(data []byte) int) (Chunk, error) {
	s.input.unterminated = false
	c, err := s.input.next(buffer, cut)
	if err == nil && s.input.unterminated {
		c.data = append(withoutCutRune(c.data[:len(c.data)-1]), '\n')
	}
	if err == nil {
		err = c.checkEncoding()
	}
	return Chunk{Data: c.data, Number: c.number, Line: c.line, Unterminated: s.input.unterminated}, err
}

// withoutCutRune drops half a character from the end of data, which is then cut short and not in another encoding.
func withoutCutRune(data []byte) []byte {
	for start := len(data) - 1; start >= max(len(data)-utf8.UTFMax, 0); start-- {
		if utf8.RuneStart(data[start]) && !utf8.FullRune(data[start:]) {
			return data[:start]
		}
	}
	return data
}

// JSONReader reads JSON in place, value by value.
type JSONReader struct{ s scanner }

// Reset starts on other data.
func (r *JSONReader) Reset(data []byte) { r.s.data, r.s.at = data, 0 }

// Offset returns how much has been read.
func (r *JSONReader) Offset() int { return r.s.at }

// Rest returns what has not been read.
func (r *JSONReader) Rest() []byte { return r.s.data[r.s.at:] }

// Advance passes over some bytes.
func (r *JSONReader) Advance(n int) { r.s.at += n }

// Peek passes over white space, and returns the next byte, or 0 at the end.
func (r *JSONReader) Peek() byte { return r.s.peek() }

// Unexpected returns the error for finding the next byte in place of something.
func (r *JSONReader) Unexpected(wanted string) error { return r.s.unexpected(wanted) }

// EndsTooSoon reports whether an error says only that more JSON should have followed.
func EndsTooSoon(err error) bool { return errors.Is(err, errJSONEnds) }

// Raw checks the next value, and returns it as it is written.
func (r *JSONReader) Raw() ([]byte, error) {
	s := &r.s
	first, start := s.peek(), s.at
	if first == '"' {
		if end := plainEnd(s.data, start+1); end < len(s.data) && s.data[end] == '"' {
			s.at = end + 1
			return s.data[start:s.at], nil
		}
	}
	err := s.skip(1)
	return s.data[start:s.at], err
}

// Member reads the key of the next member of an object, or else the object's end. For the first member, the reader
// is before the object.
func (r *JSONReader) Member(first bool) (key []byte, ok bool, err error) {
	s := &r.s
	if first && s.peek() != '{' {
		return nil, false, s.unexpected("an object")
	}
	if more, err := s.more(first, '}'); !more {
		return nil, false, err
	}
	if s.peek() == '"' {
		if end := plainEnd(s.data, s.at+1); end+1 < len(s.data) && s.data[end] == '"' && s.data[end+1] == ':' {
			key, s.at = s.data[s.at+1:end], end+2
			return key, true, nil
		}
	}
	key, err = s.name()
	return bytes.Clone(key), err == nil, err
}

// Members calls visit for each member of the next object. visit reads the value.
func (r *JSONReader) Members(visit func(key []byte) error) error {
	for first := true; ; first = false {
		key, ok, err := r.Member(first)
		if ok {
			err = visit(key)
		}
		if !ok || err != nil {
			return err
		}
	}
}

// Items calls visit for each item of the next array. visit reads the item.
func (r *JSONReader) Items(visit func() error) error {
	if r.s.peek() != '[' {
		return r.s.unexpected("an array")
	}
	return r.s.items(visit)
}

// AppendUnquoted appends a value that Raw has returned: a string without its quotes and escapes, and anything else
// as it is.
func AppendUnquoted(dst, raw []byte) []byte {
	if len(raw) == 0 || raw[0] != '"' {
		return append(dst, raw...)
	}
	s := scanner{data: raw}
	dst, _ = s.string(dst) // Raw has checked it
	return dst
}

// Unquoted is AppendUnquoted that copies only a string with escapes.
func Unquoted(raw []byte) []byte {
	switch {
	case len(raw) == 0 || raw[0] != '"':
		return raw
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1]
	}
	return AppendUnquoted(nil, raw)
}
