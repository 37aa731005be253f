package table

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/pkg/memlimit"
)

// The memory of a row group in progress. The allowance covers the least; a large pool pays for more.
const (
	leastGroupBytes  = 8 << 20
	mostGroupBytes   = 64 << 20
	changeGroupBytes = 4 << 20
)

// stream is the files of one kind that a commit writes: data files, or change files.
type stream struct {
	txn            *Txn
	layout         *layout
	folder, prefix string
	// Rows wait in buffer if the table is partitioned, and in sorter if it is clustered.
	buffer *partitionBuffer
	sorter *ClusterSorter

	mu    sync.Mutex
	files map[int]*File // by number
}

func (x *Txn) newStream(layout *layout, folder, prefix string) *stream {
	s := &stream{txn: x, layout: layout, folder: folder, prefix: prefix, files: map[int]*File{}}
	if layout.isPartitioned() {
		s.buffer = newPartitionBuffer(s)
	}
	return s
}

func (s *stream) add(number int, file *File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[number] = file
}

func (s *stream) finished() []*File {
	s.mu.Lock()
	defer s.mu.Unlock()
	files := make([]*File, 0, len(s.files))
	for _, number := range slices.Sorted(maps.Keys(s.files)) {
		files = append(files, s.files[number])
	}
	return files
}

func (s *stream) flush() error {
	if s.sorter != nil {
		return s.flushClustered()
	}
	if s.buffer == nil {
		return nil
	}
	return s.buffer.flush()
}

func (s *stream) release() {
	if s.sorter != nil {
		s.sorter.Close()
	}
	if s.buffer != nil {
		s.buffer.release()
	}
}

// output is a file that is being written.
type output struct {
	stream    *stream
	partition partition
	number    int
	name      string
	file      blob.Writer
	parquet   *parquet.Writer
	memory    *memlimit.Reservation
}

// start opens a file. like is the file that will be spliced into it, or nil.
func (s *stream) start(p partition, like *parquet.File) (_ *output, err error) {
	x, t := s.txn, s.txn.table
	if err := x.ctx.Err(); err != nil {
		return nil, err
	}
	o := &output{stream: s, partition: p, number: x.nextNumber(), memory: t.Pool.Reserve("row groups")}
	o.name = s.folder + p.folder + fileName(s.prefix, o.number, x.id)
	if like != nil {
		// Rewritten files come first in the commit, so that a scan lists old rows before new ones.
		o.number += math.MinInt
	}
	o.file, err = x.create(o.name)
	if err != nil {
		return nil, err
	}
	x.mu.Lock()
	x.outputs[o] = struct{}{}
	x.mu.Unlock()
	options := parquet.WriteOptions{
		Compression: t.Settings.Compression, GroupBytes: leastGroupBytes, Pool: t.Pool, Like: like,
	}
	switch extra := min(budget.RowGroups.PerWorker(t.Pool), mostGroupBytes-leastGroupBytes); {
	case s != x.data:
		options.GroupBytes = changeGroupBytes
	case like == nil && extra >= leastGroupBytes/4 && o.memory.TryGrow(extra):
		options.GroupBytes += int(extra)
	}
	o.parquet, err = parquet.NewWriter(o.file, s.layout.file, options)
	if err != nil {
		return nil, err
	}
	return o, nil
}

// hasSpareWorker reports whether there are two workers for each file that is being written.
func (x *Txn) hasSpareWorker() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return 2*len(x.outputs) <= x.table.Pool.Workers()
}

// finish completes the file and adds it to the commit. A file without rows is dropped, and nil.
func (o *output) finish() (*File, error) {
	defer o.release()
	summary, err := o.parquet.Finish()
	if err == nil && summary.Rows == 0 {
		o.file.Abort()
		return nil, nil
	}
	if err == nil {
		err = o.file.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("writing %s: %w", o.name, err)
	}
	x := o.stream.txn
	if o.stream != x.data {
		summary.Columns = nil // the log keeps no statistics of change files
	}
	file := x.table.NewFile(o.name, o.partition.values, summary)
	file.Spec = o.partition.spec
	o.stream.add(o.number, file)
	return file, nil
}

func (o *output) release() {
	if o.parquet != nil {
		o.parquet.Close()
	}
	o.memory.Release()
	x := o.stream.txn
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.outputs, o)
}

// rollingWriter writes the rows of one partition, in order, to files of about the target size.
type rollingWriter struct {
	stream    *stream
	partition partition
	current   *output
	// closedBytes is the size of the files that are finished.
	closedBytes int64
}

// write takes the columns that files hold.
func (s *rollingWriter) write(columns []arrow.Array) error {
	rows, size := int64(columns[0].Len()), int64(1)
	for _, column := range columns {
		size += int64(batch.Bytes(column))
	}
	target := s.stream.txn.table.Settings.TargetFileSize
	for start := int64(0); start < rows; {
		writer, err := s.writer()
		if err != nil {
			return err
		}
		// A batch is cut only where it could take the file far past its target.
		room := min(max(target-writer.Bytes(), target/16), size)
		end := min(start+max(room*rows/size, 1), rows)
		encoded, err := s.stream.layout.encoded(sliceAll(columns, start, end))
		if err != nil {
			return err
		}
		if err := writer.Write(encoded); err != nil {
			return err
		}
		if err := s.rollIfFull(); err != nil {
			return err
		}
		start = end
	}
	return nil
}

func sliceAll(columns []arrow.Array, start, end int64) []arrow.Array {
	if end-start == int64(columns[0].Len()) {
		return columns
	}
	sliced := make([]arrow.Array, len(columns))
	for i, column := range columns {
		sliced[i] = array.NewSlice(column, start, end)
	}
	return sliced
}

func (s *rollingWriter) writer() (_ *parquet.Writer, err error) {
	if s.current == nil {
		s.current, err = s.stream.start(s.partition, nil)
		if err != nil {
			return nil, err
		}
	}
	return s.current.parquet, s.stream.txn.ctx.Err()
}

func (s *rollingWriter) rollIfFull() error {
	if full, err := s.current.parquet.Reached(s.stream.txn.table.Settings.TargetFileSize); err != nil || !full {
		return err
	}
	return s.close()
}

// close finishes the open file, if any. More rows may follow.
func (s *rollingWriter) close() error {
	current := s.current
	if current == nil {
		return nil
	}
	s.current = nil
	file, err := current.finish()
	if file != nil {
		s.closedBytes += file.Size
	}
	return err
}
