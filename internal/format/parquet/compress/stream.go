package compress

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
)

// EncodeTo compresses a page that is too large to copy, and is given in parts. It writes the same bytes every time.
func EncodeTo(out io.Writer, parts [][]byte, codec format.CompressionCodec) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	switch codec {
	case format.Snappy:
		if _, err := out.Write(binary.AppendUvarint(nil, uint64(size))); err != nil {
			return err
		}
		return writePieces(&snappyJoiner{out: out}, parts)
	case format.Lz4Raw:
		return writeAndClose(&lz4Joiner{out: out}, parts)
	case format.Gzip:
		return writeAndClose(gzip.NewWriter(out), parts)
	case format.Zstd:
		encoder, err := newZstdEncoder(zstd.SpeedFastest)
		if err != nil {
			return err
		}
		encoder.ResetContentSize(out, int64(size))
		return writeAndClose(encoder, parts)
	}
	return writePieces(out, parts)
}

// writePieces writes no more at a time than a reader keeps of a streamed page.
func writePieces(out io.Writer, parts [][]byte) error {
	for _, part := range parts {
		for piece := range slices.Chunk(part, UsualWindowBytes) {
			if _, err := out.Write(piece); err != nil {
				return err
			}
		}
	}
	return nil
}

func writeAndClose(out io.WriteCloser, parts [][]byte) error {
	if err := writePieces(out, parts); err != nil {
		return err
	}
	return out.Close()
}

// snappyJoiner makes one block of the blocks of its pieces, which only have to lose their sizes.
type snappyJoiner struct {
	out   io.Writer
	block []byte
	worth Backoff
}

func (j *snappyJoiner) Write(piece []byte) (_ int, err error) {
	j.block, err = Encode(j.block, piece, format.Snappy, &j.worth)
	if err == nil {
		_, sizeBytes := binary.Uvarint(j.block)
		_, err = j.out.Write(j.block[sizeBytes:])
	}
	return len(piece), err
}

// lz4Joiner makes one block of the blocks of its pieces, which it keeps. Only the last sequence of a block may lack
// a match, so the literals at the end of each wait, and join those at the start of the next.
type lz4Joiner struct {
	out     io.Writer
	block   []byte
	waiting [][]byte
}

func (j *lz4Joiner) Write(piece []byte) (_ int, err error) {
	j.block, err = compressLz4(j.block[:0], piece)
	if err != nil {
		return 0, err
	}
	last, literals := lastLz4Sequence(j.block)
	if last > 0 {
		start, length := lz4Length(j.block, 1, int(j.block[0]>>4))
		j.waiting = append(j.waiting, j.block[start:start+length])
		err = j.writeSequence(j.block[0]&lz4MoreLength, j.block[start+length:last])
	}
	j.waiting = append(j.waiting, piece[len(piece)-literals:])
	return len(piece), err
}

func (j *lz4Joiner) Close() error { return j.writeSequence(0, nil) }

// writeSequence writes a token, the literals that wait, and what follows them.
func (j *lz4Joiner) writeSequence(matchCode byte, rest []byte) error {
	length := 0
	for _, literals := range j.waiting {
		length += len(literals)
	}
	head := []byte{byte(min(length, lz4MoreLength))<<4 | matchCode}
	for length -= lz4MoreLength; length >= 0; length -= 255 {
		head = append(head, byte(min(length, 255)))
	}
	err := writePieces(j.out, slices.Concat([][]byte{head}, j.waiting, [][]byte{rest}))
	j.waiting = j.waiting[:0]
	return err
}

// lz4MoreLength is the half of a token that says that more bytes of the length follow.
const lz4MoreLength = 15

// lz4Length returns where a length ends that has this half of a token, and any more bytes at a position.
func lz4Length(block []byte, at, code int) (end, length int) {
	length = code
	for more := code == lz4MoreLength; more; at++ {
		length, more = length+int(block[at]), block[at] == 255
	}
	return at, length
}

// lastLz4Sequence returns where the last sequence of a block of ours starts, and how many literals it has.
func lastLz4Sequence(block []byte) (start, literals int) {
	const offsetBytes = 2
	for {
		at, literals := lz4Length(block, start+1, int(block[start]>>4))
		if at+literals == len(block) {
			return start, literals
		}
		start, _ = lz4Length(block, at+literals+offsetBytes, int(block[start]&lz4MoreLength))
	}
}
