package parquet

import (
	"fmt"

	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/pkg/memlimit"
)

// A reader or writer of very many columns cannot hold a page of each. It keeps blocks of their levels and values in
// spill files instead. A run is some blocks that are written together, and read back once in the same order.

const (
	spillBufferBytes = 256 << 10
	// spillFileBytes is when a new file starts, so that the disk space of runs that were read comes back.
	spillFileBytes = 128 << 20
)

// spilledBlock is entries of one leaf.
type spilledBlock struct {
	entries, count, rows, longest int
	data, offsets, rep, def       []byte
}

// blockHeader is the numbers of a block, and then the lengths of its parts. One without entries ends a run.
type blockHeader [8]uint32

const blockHeaderBytes = 4 * len(blockHeader{})

// runWriter writes runs, one at a time.
type runWriter struct {
	pool *memlimit.Pool
	name string
	// unread counts the open runs of each file.
	unread map[*memlimit.SpillFile]int
	file   *memlimit.SpillFile
	buffer []byte
	run    spillRun
}

// spillRun is the blocks of a run that were not read yet. The zero value has none.
type spillRun struct {
	writer *runWriter
	file   *memlimit.SpillFile
	// header is that of the next block, whose parts start at offset.
	header blockHeader
	offset int64
}

func newRunWriter(pool *memlimit.Pool, name string) *runWriter {
	return &runWriter{pool: pool, name: name, unread: map[*memlimit.SpillFile]int{}}
}

// add appends a block, which has entries, to the run in progress.
func (w *runWriter) add(b spilledBlock) error {
	header := blockHeader{
		uint32(b.entries), uint32(b.count), uint32(b.rows), uint32(b.longest),
		uint32(len(b.data)), uint32(len(b.offsets)), uint32(len(b.rep)), uint32(len(b.def)),
	}
	if w.run.isEmpty() {
		if err := w.startRun(header); err != nil {
			return err
		}
	} else {
		w.buffer = append(w.buffer, mem.ViewAs[byte](header[:])...)
	}
	for _, part := range [...][]byte{b.data, b.offsets, b.rep, b.def} {
		if err := w.write(part); err != nil {
			return err
		}
	}
	return nil
}

func (w *runWriter) startRun(first blockHeader) error {
	if w.file == nil || w.file.Size() >= spillFileBytes {
		file, err := w.pool.CreateSpill(w.name)
		if err != nil {
			return err
		}
		w.file = file
	}
	w.unread[w.file]++
	w.run = spillRun{writer: w, file: w.file, header: first, offset: w.file.Size()}
	return nil
}

func (w *runWriter) write(data []byte) error {
	if len(w.buffer)+len(data) <= spillBufferBytes {
		w.buffer = append(w.buffer, data...)
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	_, err := w.file.Append(data)
	return err
}

func (w *runWriter) flush() error {
	_, err := w.file.Append(w.buffer)
	w.buffer = w.buffer[:0]
	return err
}

// finish ends the run in progress, which has a block at least.
func (w *runWriter) finish() (spillRun, error) {
	run := w.run
	w.run, w.buffer = spillRun{}, append(w.buffer, make([]byte, blockHeaderBytes)...)
	return run, w.flush()
}

// close frees every run.
func (w *runWriter) close() {
	for file := range w.unread {
		_ = file.Close() // nothing in it is needed any more
	}
	clear(w.unread)
	w.file = nil
}

func (r *spillRun) isEmpty() bool { return r.header[0] == 0 }

// next reads a block into memory. The header of the block after it comes with the same read.
func (r *spillRun) next(memory *mem.Buffer) (spilledBlock, error) {
	h := r.header
	data := memory.Sized(int(h[4]) + int(h[5]) + int(h[6]) + int(h[7]) + blockHeaderBytes)
	if _, err := r.file.ReadAt(data, r.offset); err != nil {
		return spilledBlock{}, fmt.Errorf("%s cannot read its spill file: %w", r.writer.name, err)
	}
	r.offset += int64(len(data))
	b := spilledBlock{entries: int(h[0]), count: int(h[1]), rows: int(h[2]), longest: int(h[3])}
	for i, part := range [...]*[]byte{&b.data, &b.offsets, &b.rep, &b.def} {
		if n := h[4+i]; n > 0 {
			*part, data = data[:n], data[n:]
		}
	}
	copy(mem.ViewAs[byte](r.header[:]), data)
	if r.isEmpty() {
		r.close()
	}
	return b, nil
}

// close drops the blocks that are left.
func (r *spillRun) close() {
	w, file := r.writer, r.file
	*r = spillRun{}
	if w == nil {
		return
	}
	w.unread[file]--
	if w.unread[file] > 0 {
		return
	}
	delete(w.unread, file)
	_ = file.Close() // nothing in it is needed any more
	if w.file == file {
		w.file = nil
	}
}
