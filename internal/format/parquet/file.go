// Package parquet reads, writes and splices Parquet files, page by page.
//
// To read, a cursor (cursor*.go) has a reader for each leaf of the schema (leaf_*.go), which walks the pages of one
// column chunk (page_*.go). A Writer (write_*.go) does the reverse. A splice (splice*.go) writes a row group from that
// of another file, and copies the chunks and pages that do not change.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/pkg/errs"
)

// FieldIDKey is the field metadata that holds a Parquet field id, in schemas that are read and written.
const FieldIDKey = "PARQUET:field_id"

const (
	fileMagic      = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8
	maxFooterBytes = 256 << 20
	// The first read usually holds the footer and the page index, and all of a small file.
	localTailBytes = 16 << 10
	// In an object store a second read costs a round trip, so the first grows with the file, as the page index does.
	leastRemoteTail, mostRemoteTail, remoteTailShare = 64 << 10, 384 << 10, 256
)

// File is a Parquet file whose footer was read. It is safe for concurrent use. Damage is an errs.Data error that
// names the file; an error of the reader keeps its kind.
type File struct {
	reader blob.Reader
	name   string
	tail   []byte // the end of the file
	footer []byte // part of tail
	// dataEnd is where the footer starts.
	dataEnd int64

	root    *schemaNode
	leaves  []*leafColumn
	columns []*fieldShape // the top level
	schema  *arrow.Schema

	rows   int64
	groups []Group
	// chunkOffsets holds the place in footer of each column chunk, by group and then by leaf.
	chunkOffsets []int32
	createdBy    string
	metadata     map[string][]byte // the footer's keys and values
}

// Group is a row group. Groups without rows are left out.
type Group struct{ Start, Rows, CompressedBytes, UncompressedBytes int64 }

// Open reads the footer. The name is for errors. The caller closes the reader after its last use of the file.
func Open(reader blob.Reader, name string) (*File, error) {
	f := &File{reader: reader, name: name}
	if err := f.readTail(); err != nil {
		return nil, f.failure(nil, err)
	}
	if err := f.parseFooter(); err != nil {
		return nil, f.failure(nil, err)
	}
	return f, nil
}

// Schema returns the types that cursors return: the plain Arrow type nearest to each Parquet type (unsigned
// integers, timestamps of any unit, fixed-size binary and so on), never a dictionary, large, view or extension
// type. A column that has a stored type (see package batch) comes as exactly that type. INT96 is timestamp[us, UTC].
// What cannot be read is listed as binary, and refused by Cursor.
func (f *File) Schema() *arrow.Schema { return f.schema }

// SchemaWithIDs is Schema with the field ids, at every depth, and the nullability of the file.
func (f *File) SchemaWithIDs() *arrow.Schema {
	return arrow.NewSchema(mapFields(f.columns, (*fieldShape).withIDs), nil)
}

// PandasMetadata returns the JSON in which pandas described the data frame, or nil.
func (f *File) PandasMetadata() []byte { return f.metadata["pandas"] }

// Rows returns the number of rows.
func (f *File) Rows() int64 { return f.rows }

// Groups returns the row groups in order.
func (f *File) Groups() []Group { return f.groups }

func (f *File) readTail() error {
	size := f.reader.Size()
	if size < int64(len(fileMagic)+trailerBytes) {
		return encoding.Refusal(fmt.Sprintf("not a Parquet file: it has only %d bytes", size))
	}
	guess := int64(localTailBytes)
	if _, remote := f.reader.(blob.Prefetcher); remote {
		guess = min(max(size/remoteTailShare, leastRemoteTail), mostRemoteTail)
	}
	if err := f.extendTail(min(guess, size)); err != nil {
		return err
	}
	trailer := f.tail[len(f.tail)-trailerBytes:]
	switch string(trailer[4:]) {
	case fileMagic:
	case encryptedMagic:
		return encoding.Refusal("encrypted Parquet files are not supported")
	default:
		return encoding.Refusal("not a Parquet file, or a truncated one: it does not end in PAR1")
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	f.dataEnd = size - trailerBytes - length
	if f.dataEnd < int64(len(fileMagic)) {
		return fmt.Errorf("the footer claims %d bytes, of a file of %d", length, size)
	}
	if length > maxFooterBytes {
		return encoding.Refusal(fmt.Sprintf("the footer has %d bytes; the limit is %d", length, maxFooterBytes))
	}
	if err := f.extendTail(length + trailerBytes); err != nil {
		return err
	}
	end := len(f.tail) - trailerBytes
	f.footer = f.tail[end-int(length) : end]
	return nil
}

func (f *File) extendTail(n int64) error {
	if n <= int64(len(f.tail)) {
		return nil
	}
	tail := make([]byte, n)
	err := f.readAt(tail, f.reader.Size()-n)
	f.tail = tail
	return err
}

// readAt fills dst from a range that lies inside the file.
func (f *File) readAt(dst []byte, offset int64) error {
	tailStart := f.reader.Size() - int64(len(f.tail))
	if offset+int64(len(dst)) > tailStart {
		before := max(tailStart-offset, 0)
		copy(dst[before:], f.tail[offset+before-tailStart:])
		dst = dst[:before]
	}
	if len(dst) == 0 {
		return nil
	}
	n, err := f.reader.ReadAt(dst, offset)
	switch {
	case n == len(dst):
		return nil
	case err == nil || err == io.EOF:
		return fmt.Errorf("the file ends at byte %d, and should have %d", offset+int64(n), f.reader.Size())
	}
	return readerError{err}
}

// holds reports whether a range lies between the magic number and the footer.
func (f *File) holds(offset, length int64) bool {
	return offset >= int64(len(fileMagic)) && length >= 0 && offset <= f.dataEnd && length <= f.dataEnd-offset
}

// readerError is a failure of the store or of a spill file, which says nothing of the file.
type readerError struct{ error }

func (e readerError) Unwrap() error { return e.error }

// failure gives an error from decoding its kind, and the names of the file and of the leaf, if there is one.
func (f *File) failure(leaf *leafColumn, err error) error {
	where := errs.Location{File: f.name}
	if leaf != nil {
		where.Column = strings.Join(leaf.node.path(), ".")
	}
	if _, ok := errors.AsType[readerError](err); ok {
		return where.Wrap(err)
	}
	if _, ok := errors.AsType[encoding.Refusal](err); ok {
		return where.Wrap(errs.Data.Errorf("%w", err))
	}
	return where.Wrap(errs.Data.Errorf("the file is damaged: %w", err))
}
