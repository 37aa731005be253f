package text

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/spool"
	"mergeinsert/pkg/errs"
)

const (
	chunkBytes = 512 << 10
	wordBytes  = 8
	// paddingBytes of capacity follow every chunk, so that parsers can load whole words and short values.
	paddingBytes = shortBytes
)

// chunk is whole records. Its data ends with a line end.
type chunk struct {
	data   []byte
	number int
	// name, line and newline are for errors: the file, the line that the chunk starts on, and what ends a line.
	name    string
	line    int64
	newline byte

	// malformed is that of the Options. isGarbled says that some of the data is not UTF-8.
	malformed func(record []byte, err error) error
	isGarbled bool
	// unterminated says that the last line end was added.
	unterminated bool
	// counted, if set, is how far the lines were last counted, so that many errors do not each count from the start.
	counted *lineCount
}

type lineCount struct{ offset, lines int }

func (c chunk) lineAt(offset int) int64 {
	offset = min(offset, len(c.data))
	from := c.counted
	if from == nil || offset < from.offset {
		from = new(lineCount)
	}
	from.offset, from.lines = offset, from.lines+bytes.Count(c.data[from.offset:offset], []byte{c.newline})
	return c.line + int64(from.lines)
}

func (c chunk) errorAt(offset int, format string, args ...any) error {
	return errs.Location{File: c.name, Line: c.lineAt(offset)}.Wrap(errs.Data.Errorf(format, args...))
}

// splitter cuts a stream into chunks.
type splitter struct {
	name   string
	stream io.Reader
	ended  bool
	// pending was read but is in no chunk yet; it starts on line.
	pending []byte
	line    int64
	newline byte
	chunks  int
	// size is the number of bytes read. unterminated says that the last of them is not a line end.
	size         int64
	unterminated bool
}

// read appends up to n bytes to data.
func (s *splitter) read(data []byte, n int) ([]byte, error) {
	if s.ended {
		return data, nil
	}
	needed := n + 1 + paddingBytes
	if size := len(data) + needed; size > max(cap(data), large.Bytes) {
		data = append(large.Make(0, largeRecordRoom(size)), data...)
	}
	data = slices.Grow(data, needed)
	got, err := spool.Fill(s.stream, data[len(data):len(data)+n])
	data, s.size, s.ended = data[:len(data)+got], s.size+int64(got), err != nil
	switch {
	case !errors.Is(err, io.EOF):
		return data, err
	case bytes.HasSuffix(data, []byte(FailureMarker)):
		return data, errs.Data.Errorf("%s is cut short: the export that wrote it failed", s.name)
	}
	return data, nil
}

// largeRecordRoom returns the capacity for a large record of which so much is known. There are only two, as old copies
// would add up. The first is for the many records that are far below the limit: memory that the runtime hands out
// again is cleared, and so counts in full.
func largeRecordRoom(size int) int {
	if room := 2*large.Bytes + 2*chunkBytes; size <= room {
		return room
	}
	return max(size, MaxRecordBytes+2*chunkBytes)
}

// readMore about doubles data, which holds no whole record. It reads no large piece past the end of that record.
func (s *splitter) readMore(data []byte, least int) ([]byte, error) {
	if len(data) > MaxRecordBytes {
		s.ended, s.pending = true, nil
		return nil, errs.Location{File: s.name, Line: s.line}.Wrap(errs.Data.Errorf(
			"the record is longer than the limit of %d MiB; is a quote left open?", MaxRecordBytes>>20))
	}
	return s.read(data, max(least, min(len(data), large.Bytes/2, MaxRecordBytes+1-len(data))))
}

// peek reads until enough is true of what is pending, or the stream ends.
func (s *splitter) peek(enough func(pending []byte) bool) (err error) {
	for err == nil && !s.ended && !enough(s.pending) {
		s.pending, err = s.readMore(s.pending, 4<<10)
	}
	return err
}

// head returns what is pending, for errors.
func (s *splitter) head() chunk {
	return chunk{data: s.pending, name: s.name, line: s.line, newline: s.newline}
}

// drop passes over bytes that are pending.
func (s *splitter) drop(n int) {
	s.line, s.pending = s.head().lineAt(n), s.pending[min(n, len(s.pending)):]
}

func (s *splitter) dropLine() error {
	err := s.peek(func(pending []byte) bool { return lineEnd(pending, 0) < len(pending)-1 })
	s.drop(pastLineEnd(s.pending, lineEnd(s.pending, 0)))
	return err
}

// next returns the next chunk, in the buffer, or io.EOF. After an error the chunk has only its number.
func (s *splitter) next(buffer *[]byte, cut func([]byte) int) (chunk, error) {
	c := chunk{number: s.chunks, name: s.name, line: s.line, newline: s.newline}
	s.chunks++
	data, err := s.read(append((*buffer)[:0], s.pending...), max(chunkBytes-len(s.pending), chunkBytes/8))
	end := 0
	for err == nil && !s.ended {
		end = cut(data)
		if end > 0 {
			break
		}
		data, err = s.readMore(data, chunkBytes)
	}
	s.pending = large.Reuse(s.pending)
	switch {
	case err != nil:
		return c, err
	case len(data) == 0:
		return c, io.EOF
	case s.ended:
		end = len(data)
	}
	s.pending, data = append(s.pending, data[end:]...), slices.Grow(data[:end], 1+paddingBytes)
	s.line += int64(bytes.Count(data, []byte{s.newline}))
	if !isLineEnd(data[end-1]) {
		s.unterminated = data[end-1] != dosEndOfFile
		data, c.unterminated = append(data, s.newline), s.unterminated
	}
	*buffer, c.data, c.counted = data, data, new(lineCount)
	return c, nil
}

// lineEnd returns where the line that holds a position ends.
func lineEnd(data []byte, at int) int {
	for at < len(data) && !isLineEnd(data[at]) {
		at++
	}
	return at
}

// pastLineEnd returns the start of the next line, given the end of one.
func pastLineEnd(data []byte, at int) int {
	if at+1 < len(data) && data[at] == '\r' && data[at+1] == '\n' {
		return at + 2
	}
	return min(at+1, len(data))
}

// wholeLines returns the length of the lines that data holds whole. A CR at its very end may be half a line end.
func wholeLines(data []byte) int {
	if len(data) > 2*chunkBytes && bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(data, '\r') < 0 {
		return 0 // far quicker for the start of a long record
	}
	for end := len(data); end > 0; end-- {
		if c := data[end-1]; c == '\n' || c == '\r' && end < len(data) {
			return end
		}
	}
	return 0
}
