// Package spool keeps what was read from a stream, column by column, so that it can be read again.
package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/large"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/pkg/memlimit"
)

const (
	endBytes = 8
	// uncopiedBytes of values are worth a write of their own.
	uncopiedBytes = 1 << 20
)

// Spool holds blocks of rows in its share of the pool, and the rest in one spill file. It is safe for concurrent use.
type Spool struct {
	pool   *memlimit.Pool
	name   string
	share  int64
	memory *memlimit.Reservation

	mu   sync.Mutex
	file *memlimit.SpillFile
	kept []*memlimit.SpillFile
	// appending keeps the pieces of a block together in the file.
	appending sync.Mutex
}

// New returns an empty spool.
func New(pool *memlimit.Pool) *Spool {
	s := OnDisk(pool, "the source spool")
	s.share = budget.Spool.Of(pool)
	return s
}

// OnDisk returns an empty spool that holds nothing in memory. The name appears in errors.
func OnDisk(pool *memlimit.Pool, name string) *Spool {
	return &Spool{pool: pool, name: name, memory: pool.Reserve(name)}
}

// Close frees the memory and the files.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory.Release()
	for _, file := range s.kept {
		_ = file.Close() // nothing in it is needed any more
	}
	s.kept = nil
}

// Block is some rows in a spool: the end of each column's chunk, and then the chunks.
type Block struct {
	Rows    int
	Bytes   int
	columns int
	memory  []byte
	offset  int64
}

// Writer adds blocks to a spool. It belongs to one goroutine.
type Writer struct {
	spool        *Spool
	ends, buffer []byte
}

// NewWriter returns a writer.
func (s *Spool) NewWriter() *Writer { return &Writer{spool: s} }

// Put copies columns of so many rows. A nil column, like one past the last, reads back as nulls.
func (w *Writer) Put(columns []arrow.Array, rows int) (Block, error) {
	// The block is the buffer with long runs of values, which are not copied, between its parts.
	var pieces [][]byte
	var inPieces, uncopied int
	ends, data := append(w.ends[:0], make([]byte, endBytes*len(columns))...), w.buffer[:0]
	for i, column := range columns {
		switch {
		case column == nil || rows == 0:
		case isText(column.DataType()):
			var values []byte
			data, values = appendTextHead(data, column)
			if len(values) < uncopiedBytes {
				data = append(data, values...)
				break
			}
			pieces, inPieces = append(pieces, data[inPieces:], values), len(data)
			uncopied += len(values)
		default:
			data = batch.Encode(data, columns[i:i+1], nil)
		}
		binary.LittleEndian.PutUint64(ends[endBytes*i:], uint64(len(ends)+len(data)+uncopied))
	}
	w.ends, w.buffer = ends, large.Reuse(data)
	block := Block{Rows: rows, Bytes: len(ends) + len(data) + uncopied, columns: len(columns)}
	pieces = slices.Concat([][]byte{ends}, pieces, [][]byte{data[inPieces:]})
	if w.spool.reserve(block.Bytes) {
		block.memory = bytes.Join(pieces, nil)
		return block, nil
	}
	var err error
	block.offset, err = w.spool.spill(pieces)
	return block, err
}

// spill writes pieces one after another, and returns where the first starts.
func (s *Spool) spill(pieces [][]byte) (int64, error) {
	file, err := s.spillFile()
	if err != nil {
		return 0, err
	}
	s.appending.Lock()
	defer s.appending.Unlock()
	start := file.Size()
	for _, piece := range pieces {
		if _, err := file.Append(piece); err != nil {
			return 0, err
		}
	}
	return start, nil
}

func (s *Spool) reserve(n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory.Size()+int64(n) <= s.share && s.memory.TryGrow(int64(n))
}

func (s *Spool) spillFile() (*memlimit.SpillFile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		file, err := s.pool.CreateSpill(s.name)
		if err != nil {
			return nil, err
		}
		s.file, s.kept = file, append(s.kept, file)
	}
	return s.file, nil
}

// Keep reads a stream to its end, for a format that needs random access. The bytes last until the result or the
// spool is closed.
func (s *Spool) Keep(stream io.Reader) (blob.Reader, error) {
	const step = 256 << 10
	kept := &keptStream{spool: s}
	buffer := make([]byte, step)
	for {
		n, err := Fill(stream, buffer)
		if err == nil || errors.Is(err, io.EOF) {
			if err := kept.add(buffer[:n]); err != nil {
				return nil, err
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return kept, nil
		case err != nil:
			return nil, err
		}
	}
}

// Fill is io.ReadFull that returns io.EOF at the end of the stream, so that io.ErrUnexpectedEOF can only come from a
// decompressor whose input was cut short.
func Fill(stream io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var got int
		got, err = stream.Read(buffer[n:])
		n += got
	}
	return n, err
}

// keptStream is pieces of one size in memory, and then a spill file.
type keptStream struct {
	spool    *Spool
	pieces   [][]byte
	inMemory int64
	size     int64
	file     *memlimit.SpillFile
}

func (k *keptStream) add(piece []byte) (err error) {
	if len(piece) == 0 {
		return nil
	}
	k.size += int64(len(piece))
	if k.file == nil && k.spool.reserve(len(piece)) {
		k.pieces, k.inMemory = append(k.pieces, bytes.Clone(piece)), k.size
		return nil
	}
	if k.file == nil {
		k.file, err = k.spool.pool.CreateSpill(k.spool.name)
		if err != nil {
			return err
		}
		k.spool.mu.Lock()
		k.spool.kept = append(k.spool.kept, k.file)
		k.spool.mu.Unlock()
	}
	_, err = k.file.Append(piece)
	return err
}

func (k *keptStream) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && offset < k.inMemory {
		step := int64(len(k.pieces[0]))
		got := copy(p[n:], k.pieces[offset/step][offset%step:])
		n, offset = n+got, offset+int64(got)
	}
	switch {
	case n == len(p):
		return n, nil
	case k.file == nil:
		return n, io.EOF
	}
	got, err := k.file.ReadAt(p[n:], offset-k.inMemory)
	return n + got, err
}

func (k *keptStream) Size() int64 { return k.size }

func (k *keptStream) Close() error {
	k.spool.memory.Shrink(k.inMemory)
	k.pieces, k.inMemory = nil, 0
	if k.file == nil {
		return nil
	}
	return k.file.Close()
}
