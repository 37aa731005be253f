package keyindex

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/keys"
	"mergeinsert/pkg/memlimit"
)

const (
	consumer = "the index build"
	// maxRunBytes keeps the sort of a run within the processor's cache.
	maxRunBytes = 8 << 20
	// mergeBytes bounds the buffers of the inputs of one merge.
	mergeBytes = 8 << 20
	// recordBytes is the memory for one entry besides its tail: a record, and its twin in the sort's scratch.
	recordBytes = 32
	// tailHeaderBytes precede a tail in the arena: the entry's position, and the tail's length.
	tailHeaderBytes = 12
	gatherRecords   = 128
)

// sorter is an external sort. Workers turn entries into sorted runs, which stay in memory while the pool allows.
type sorter struct {
	pool   *memlimit.Pool
	memory *memlimit.Reservation

	mu    sync.Mutex
	runs  []run
	spill *memlimit.SpillFile
}

type run struct {
	from io.ReaderAt
	tree tree
}

func newSorter(pool *memlimit.Pool) *sorter {
	return &sorter{pool: pool, memory: pool.Reserve(consumer)}
}

func (s *sorter) close() {
	if s.spill != nil {
		_ = s.spill.Close()
	}
	s.memory.Release()
}

// keep stores a copy of an encoded run.
func (s *sorter) keep(data []byte, about tree) error {
	var from io.ReaderAt
	// Half the pool at most: another index may be building, and a run costs little more on disk.
	if size := int64(len(data)); s.pool.Used()+size <= budget.IndexRuns.Of(s.pool) && s.memory.TryGrow(size) {
		from = bytes.NewReader(bytes.Clone(data))
	} else {
		file, err := s.spillFile()
		if err != nil {
			return err
		}
		offset, err := file.Append(data)
		if err != nil {
			return err
		}
		from = io.NewSectionReader(file, offset, size)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs = append(s.runs, run{from, about})
	return nil
}

func (s *sorter) spillFile() (file *memlimit.SpillFile, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spill == nil {
		s.spill, err = s.pool.CreateSpill(consumer)
	}
	return s.spill, err
}

// drain adds all entries to out in rank order. The workers have flushed their buffers.
func (s *sorter) drain(ctx context.Context, out *treeWriter) error {
	for len(s.runs) > s.fanIn() {
		if err := s.mergePass(ctx); err != nil {
			return err
		}
	}
	return mergeRuns(ctx, s.runs, out)
}

func (s *sorter) fanIn() int {
	const unpackedLeafBytes = 3 * 8 * maxBlockEntries
	buffer := int64(scanBufferBytes)
	for _, r := range s.runs {
		buffer = max(buffer, r.tree.largestBlock)
	}
	return int(max(2, mergeBytes/(buffer+unpackedLeafBytes)))
}

// mergePass replaces the runs with fewer and longer ones, in a new spill file.
func (s *sorter) mergePass(ctx context.Context) error {
	file, err := s.pool.CreateSpill(consumer)
	if err != nil {
		return err
	}
	var longer []run
	defer func() {
		s.close()
		s.runs, s.spill = longer, file
	}()
	var w treeWriter
	for group := range slices.Chunk(s.runs, s.fanIn()) {
		offset := file.Size()
		w.start(spillWriter{file}, runShape, 0)
		if err := mergeRuns(ctx, group, &w); err != nil {
			return err
		}
		about, err := w.finish()
		if err != nil {
			return err
		}
		longer = append(longer, run{io.NewSectionReader(file, offset, about.bytes), about})
	}
	return nil
}

func mergeRuns(ctx context.Context, runs []run, out *treeWriter) error {
	inputs := make([]*input, len(runs))
	for i, r := range runs {
		inputs[i] = &input{scanner: scanner{from: r.from, tree: r.tree}}
	}
	return merge(ctx, inputs, out)
}

type spillWriter struct{ file *memlimit.SpillFile }

func (w spillWriter) Write(p []byte) (int, error) {
	if _, err := w.file.Append(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// runBuffer gathers the entries of one worker. The ref of a record is its position or, with hasTail, a place in
// the arena.
type runBuffer struct {
	sorter           *sorter
	memory           *memlimit.Reservation
	limit            int
	records, scratch []record
	arena            []byte
	writer           treeWriter
	encoded          bytes.Buffer
}

func (s *sorter) newBuffer() *runBuffer {
	// Like any batch of a worker, the smallest buffer comes out of the allowance.
	return &runBuffer{sorter: s, memory: s.pool.Reserve(consumer), limit: s.pool.BatchBytes()}
}

func (b *runBuffer) add(rank, position uint64, tail []byte) error {
	ref := position
	if len(tail) > 0 {
		ref = hasTail | uint64(len(b.arena))
		b.arena = binary.LittleEndian.AppendUint64(b.arena, position)
		b.arena = binary.LittleEndian.AppendUint32(b.arena, uint32(len(tail)))
		b.arena = append(b.arena, tail...)
	}
	b.records = append(b.records, record{rank, ref})
	if b.size() < b.limit {
		return nil
	}
	return b.makeRoom()
}

func (b *runBuffer) size() int { return len(b.records)*recordBytes + len(b.arena) }

// makeRoom doubles the buffer if the pool can spare that, and otherwise empties it.
func (b *runBuffer) makeRoom() error {
	pool := b.sorter.pool
	cost := 2 * int64(b.limit) // the entries, and their encoded copy
	if 2*b.limit > maxRunBytes || b.memory.Size()+cost > budget.IndexBuffers.PerWorker(pool) ||
		!b.memory.TryGrow(cost) {
		return b.flush()
	}
	b.limit *= 2
	b.records, b.arena = slices.Grow(b.records, len(b.records)), slices.Grow(b.arena, len(b.arena))
	return nil
}

// flush turns the entries into a run.
func (b *runBuffer) flush() error {
	if len(b.records) == 0 {
		return nil
	}
	b.scratch = keys.Resize(b.scratch, len(b.records))
	sortRecords(b.records, b.scratch)
	b.encoded.Reset()
	b.encoded.Grow(len(b.arena) + 4*len(b.records))
	b.writer.start(&b.encoded, runShape, 0)
	for records := range slices.Chunk(b.records, gatherRecords) {
		b.write(records)
	}
	about, err := b.writer.finish()
	if err != nil {
		return err
	}
	b.records, b.arena = b.records[:0], b.arena[:0]
	return b.sorter.keep(b.encoded.Bytes(), about)
}

// write reads the headers of all the records before it uses any, so that their cache misses overlap.
func (b *runBuffer) write(records []record) {
	var positions, starts, ends [gatherRecords]uint64
	for i, r := range records {
		positions[i] = r.ref
		if r.ref&hasTail != 0 {
			header := b.arena[r.ref&^hasTail:][:tailHeaderBytes]
			positions[i], starts[i] = binary.LittleEndian.Uint64(header), r.ref&^hasTail+tailHeaderBytes
			ends[i] = starts[i] + uint64(binary.LittleEndian.Uint32(header[8:]))
		}
	}
	for i, r := range records {
		b.writer.add(r.rank, positions[i], b.arena[starts[i]:ends[i]])
	}
}
