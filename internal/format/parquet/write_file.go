package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

const (
	maxGroupRows      = 128 << 10
	defaultGroupBytes = 16 << 20
)

var errFinished = errors.New("the Parquet file is already finished")

// WriteOptions shapes a file.
type WriteOptions struct {
	// Compression is snappy (the default), zstd, gzip, lz4 or none.
	Compression string
	// GroupBytes bounds the memory that a row group in progress takes. Zero is 16 MiB.
	GroupBytes int
	// Pool, if set, lets the row groups of a wide table grow larger than that, in spill files.
	Pool *memlimit.Pool
	// Like, if set, is a file that will be spliced: columns keep its physical layout where that stores the same type.
	Like *File
	// Metadata goes into the footer.
	Metadata map[string]string
}

// Writer writes one file, with statistics, a page index and page checksums. It belongs to one goroutine. After an
// error, every call returns that error.
type Writer struct {
	schema *arrow.Schema
	// columns has the leaves of each top-level column, and leaves has them all.
	columns    [][]chunkWriter
	leaves     []chunkWriter
	out        *chunkOutput
	footer     fileFooter
	groupBytes int
	groupRows  int
	pool       *memlimit.Pool
	spilled    *spilledGroup // nil unless the table is wide
	err        error
}

// chunkOutputs passes the buffers of finished writers on to new ones.
var chunkOutputs = sync.Pool{New: func() any { return new(chunkOutput) }}

// NewWriter starts a file. The schema has stored types or, for exports, other primitive types that Parquet has. Its
// names, nullability and field ids, at every depth, are those of the file. Arrays match it by position, whatever
// their own field names. The caller closes the writer, and closes or aborts out.
func NewWriter(out blob.Writer, schema *arrow.Schema, options WriteOptions) (*Writer, error) {
	codec, err := compress.CodecNamed(options.Compression)
	if err != nil {
		return nil, err
	}
	layout, starts, err := layOut(schema, options.Like)
	if err != nil {
		return nil, err
	}
	w := &Writer{
		schema:     schema,
		leaves:     make([]chunkWriter, len(layout.leaves)),
		out:        chunkOutputs.Get().(*chunkOutput),
		footer:     newFileFooter(layout, options.Metadata),
		groupBytes: cmp.Or(options.GroupBytes, defaultGroupBytes),
		pool:       options.Pool,
	}
	chunkBytes := w.groupBytes / len(w.leaves)
	if w.pool != nil && chunkBytes < leastChunkBytes {
		w.spilled = &spilledGroup{writer: newRunWriter(w.pool, "row groups"), ratio: 1}
	}
	w.out.pageBytes = targetPageBytes
	if codec == format.Zstd {
		w.out.pageBytes = min(max(chunkBytes/2, targetPageBytes), zstdPageBytes)
	}
	w.out.keptBytes = min(chunkBytes, w.out.pageBytes)
	w.out.keptDictionaryBytes = max(w.out.keptBytes, chunkBytes/2)
	w.out.codec, w.out.sink = codec, fileSink{out: out, buffer: w.out.sink.buffer}
	for i := range w.leaves {
		w.leaves[i].leafLayout, w.leaves[i].out = &layout.leaves[i], w.out
		w.leaves[i].tryCompression.Numbers = layout.leaves[i].physical == format.Double
		if i < len(w.out.spares) {
			w.leaves[i].pending, w.leaves[i].dictionary = w.out.spares[i].pending, w.out.spares[i].dictionary
		}
		w.leaves[i].resetChunk()
	}
	w.out.spares = nil
	for i := range schema.NumFields() {
		w.columns = append(w.columns, w.leaves[starts[i]:starts[i+1]])
	}
	w.out.sink.write([]byte(fileMagic))
	return w, nil
}

// layOut returns the Parquet schema, and the first leaf of each column followed by the number of leaves.
func layOut(schema *arrow.Schema, like *File) (layout *layoutBuilder, starts []int, err error) {
	if schema.NumFields() == 0 {
		return nil, nil, errs.Data.Errorf("a Parquet file needs at least one column")
	}
	layout = &layoutBuilder{
		elements: []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(schema.NumFields()))}},
		decimals: decimalLayouts(like),
	}
	for _, field := range schema.Fields() {
		starts = append(starts, len(layout.leaves))
		if err := layout.addField(field, leafLayout{}); err != nil {
			return nil, nil, err
		}
	}
	return layout, append(starts, len(layout.leaves)), nil
}

// Write appends rows, one array for each column, and keeps no reference to them.
func (w *Writer) Write(columns []arrow.Array) error {
	if w.err == nil {
		w.err = w.write(columns)
	}
	return w.err
}

func (w *Writer) write(columns []arrow.Array) error {
	if len(columns) != len(w.columns) {
		return fmt.Errorf("%d arrays were given for %d columns", len(columns), len(w.columns))
	}
	w.out.chooseEffort(true)
	defer unbindLeaves(w.leaves)
	rows := columns[0].Len()
	for i, column := range columns {
		if column.Len() != rows {
			return fmt.Errorf("column %q has %d rows, not %d", w.schema.Field(i).Name, column.Len(), rows)
		}
		if err := bindLeaves(w.columns[i], column); err != nil {
			return err
		}
	}
	// Rows go in steps of a known size, so that a group can end before it outgrows its bound.
	stepBytes := min(w.groupBytes/8, large.Bytes-1)
	for lo := 0; lo < rows; {
		hi := w.stepEnd(lo, min(rows, lo+maxGroupRows-w.groupRows), stepBytes)
		if hi == lo+1 && w.isLargeRow(lo) {
			if err := w.endGroupWith(lo); err != nil {
				return err
			}
			lo = hi
			continue
		}
		full, err := w.add(lo, hi, stepBytes)
		if err != nil {
			return err
		}
		w.groupRows += hi - lo
		lo = hi
		if w.groupRows == maxGroupRows || full {
			if err := w.endGroup(); err != nil {
				return err
			}
		}
	}
	return nil
}

func bindLeaves(leaves []chunkWriter, column arrow.Array) error {
	for i := range leaves {
		if err := leaves[i].bind(column); err != nil {
			return err
		}
	}
	return nil
}

func unbindLeaves(leaves []chunkWriter) {
	for i := range leaves {
		leaves[i].unbind()
	}
}

// add takes one step of rows, and reports whether the row group has no room for another.
func (w *Writer) add(lo, hi, stepBytes int) (full bool, err error) {
	if w.spilled != nil {
		return w.spilled.add(w.leaves, lo, hi, w.groupBytes/2) // the other half is for the buffers' spare room
	}
	for i := range w.leaves {
		if err := w.leaves[i].writeRows(&w.leaves[i].shredder, lo, hi); err != nil {
			return false, err
		}
	}
	return heldMemory(w.leaves)+stepBytes > w.groupBytes, nil
}

// stepEnd returns an end, up to hi, for rows that take at most so many bytes, or for one row.
func (w *Writer) stepEnd(lo, hi, limit int) int {
	for ; hi-lo > 1; hi = lo + (hi-lo)/2 {
		size := 0
		for i := range w.leaves {
			size += w.leaves[i].size(lo, hi)
		}
		if size <= limit {
			break
		}
	}
	return hi
}

// heldMemory returns the bytes that the chunks in progress take.
func heldMemory(leaves []chunkWriter) int {
	size := leaves[0].out.arena.size
	for i := range leaves {
		size += leaves[i].memory()
	}
	return size
}

// EndGroup ends the row group in progress, if there is one.
func (w *Writer) EndGroup() error {
	if w.err == nil {
		w.err = w.endGroup()
	}
	return w.err
}

func (w *Writer) endGroup() error {
	if w.groupRows == 0 {
		return nil
	}
	offset := w.out.sink.offset
	finish := finishChunks
	if w.spilled != nil {
		finish = w.spilled.finish
	}
	chunks, err := finish(w.leaves)
	if err != nil {
		return err
	}
	w.footer.addGroup(offset, int64(w.groupRows), chunks)
	w.groupRows = 0
	return w.out.sink.err
}

// finishChunks writes the chunks in progress, one after another.
func finishChunks(leaves []chunkWriter) (chunks []writtenChunk, err error) {
	defer leaves[0].out.arena.release()
	chunks = make([]writtenChunk, len(leaves))
	for i := range leaves {
		chunks[i], err = leaves[i].finishChunk()
		if err != nil {
			return nil, err
		}
	}
	return chunks, nil
}

// Bytes returns about how large the file would be if it were finished now.
func (w *Writer) Bytes() int64 {
	if w.out == nil {
		return w.footer.fileBytes
	}
	size := w.out.arena.size + w.footer.size()
	for i := range w.leaves {
		size += len(w.leaves[i].pending.data) + len(w.leaves[i].dictionary.Prefix(w.leaves[i].chunk.entries))
	}
	if w.spilled != nil {
		size += int(float64(w.spilled.bytes) * w.spilled.ratio)
	}
	return w.out.sink.offset + int64(size)
}

// Reached reports whether the file is about as large as a target. Spilled rows are not compressed yet, so if the
// answer depends on them, it ends their row group to find out.
func (w *Writer) Reached(target int64) (bool, error) {
	if reached := w.Bytes() >= target; !reached || w.spilled == nil || w.spilled.bytes == 0 {
		return reached, nil
	}
	err := w.EndGroup()
	return w.Bytes() >= target-target/8, err
}

// Close frees the spill files of a writer that was not finished.
func (w *Writer) Close() {
	if w.spilled != nil {
		w.spilled.writer.close()
	}
}

// Finish writes the footer. The summary has times and timestamps in the units of the file.
func (w *Writer) Finish() (Summary, error) {
	var file *File
	if w.EndGroup() == nil {
		file, w.err = w.footer.writeTo(&w.out.sink)
	}
	if w.err != nil {
		return Summary{}, w.err
	}
	w.out.sink.out = nil
	for i := range w.leaves {
		w.out.spares = append(w.out.spares, leafBuffers{w.leaves[i].pending, w.leaves[i].dictionary})
	}
	chunkOutputs.Put(w.out)
	w.out, w.leaves, w.columns, w.err = nil, nil, nil, errFinished
	for _, leaf := range file.leaves {
		leaf.keepsUnit = true
	}
	return file.Summarize(), nil
}
