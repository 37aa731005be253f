package parquetio

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/pkg/errs"
)

// createdBy has the form that parquet-mr must be able to parse before it trusts the statistics of strings. The
// version is that of the way in which files are written.
const createdBy = writerName + " version 1.0.0 (build 1)"

const writerName = "mergeinsert"

// writtenChunk is a finished column chunk, with its encoded page index.
type writtenChunk struct {
	meta                     format.ColumnMetaData
	columnIndex, offsetIndex []byte
}

// describeChunk completes the metadata of a chunk. Either part of the page index may be nil.
func (l *leafLayout) describeChunk(meta format.ColumnMetaData, stats valueStats, pages []valueStats, locations []format.PageLocation) (chunk writtenChunk, err error) {
	meta.Type, meta.PathInSchema = l.physical, l.path
	meta.Statistics = format.Statistics{MinValue: stats.min, MaxValue: stats.max, NullCount: stats.nulls}
	chunk.meta = meta
	if pages != nil && !stats.unbounded {
		if chunk.columnIndex, err = marshalThrift(l.columnIndexOf(pages)); err != nil {
			return chunk, err
		}
	}
	if locations != nil {
		chunk.offsetIndex, err = marshalThrift(&format.OffsetIndex{PageLocations: locations})
	}
	return chunk, err
}

func marshalThrift(v any) ([]byte, error) { return thrift.Marshal(new(thrift.CompactProtocol), v) }

// fileFooter gathers the end of a file.
type fileFooter struct {
	meta format.FileMetaData
	// The page index. Until the footer is written, chunks have offsets into these.
	columnIndexes, offsetIndexes []byte
	chunks                       int
	// fileBytes is the size of the file, once the footer is written.
	fileBytes int64
}

func newFileFooter(elements []format.SchemaElement, leaves int, metadata map[string]string) fileFooter {
	meta := format.FileMetaData{Version: 1, Schema: elements, CreatedBy: createdBy, RowGroups: []format.RowGroup{}}
	meta.ColumnOrders = slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, leaves)
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		meta.KeyValueMetadata = append(meta.KeyValueMetadata, format.KeyValue{Key: key, Value: metadata[key]})
	}
	return fileFooter{meta: meta}
}

// size returns about how many bytes the footer will take.
func (f *fileFooter) size() int {
	const perElement, perChunk = 24, 96
	return len(f.columnIndexes) + len(f.offsetIndexes) + perElement*len(f.meta.Schema) + perChunk*f.chunks
}

func (f *fileFooter) addGroup(offset, rows int64, chunks []writtenChunk) {
	group := format.RowGroup{
		NumRows: rows, FileOffset: offset, Columns: make([]format.ColumnChunk, len(chunks)),
		Ordinal: int16(min(len(f.meta.RowGroups), math.MaxInt16)),
	}
	for i, chunk := range chunks {
		group.Columns[i] = format.ColumnChunk{
			MetaData:          chunk.meta,
			ColumnIndexOffset: int64(len(f.columnIndexes)), ColumnIndexLength: int32(len(chunk.columnIndex)),
			OffsetIndexOffset: int64(len(f.offsetIndexes)), OffsetIndexLength: int32(len(chunk.offsetIndex)),
		}
		f.columnIndexes = append(f.columnIndexes, chunk.columnIndex...)
		f.offsetIndexes = append(f.offsetIndexes, chunk.offsetIndex...)
		group.TotalByteSize += chunk.meta.TotalUncompressedSize
		group.TotalCompressedSize += chunk.meta.TotalCompressedSize
	}
	f.meta.RowGroups = append(f.meta.RowGroups, group)
	f.meta.NumRows += rows
	f.chunks += len(chunks)
}

// writeTo ends the file, and returns it as a reader would find it, without the means to read its pages.
func (f *fileFooter) writeTo(sink *fileSink) (*File, error) {
	place := func(offset *int64, length int32, base int64) {
		if *offset += base; length == 0 {
			*offset = 0
		}
	}
	for _, group := range f.meta.RowGroups {
		for i := range group.Columns {
			chunk := &group.Columns[i]
			place(&chunk.ColumnIndexOffset, chunk.ColumnIndexLength, sink.offset)
			place(&chunk.OffsetIndexOffset, chunk.OffsetIndexLength, sink.offset+int64(len(f.columnIndexes)))
		}
	}
	footer, err := marshalThrift(&f.meta)
	if err != nil {
		return nil, err
	}
	sink.write(f.columnIndexes)
	sink.write(f.offsetIndexes)
	file := &File{footer: footer, dataEnd: sink.offset}
	if err := file.parseFooter(); err != nil || len(footer) > maxFooterBytes {
		return nil, errs.Data.Errorf("the Parquet file has too many columns or row groups to be read again")
	}
	sink.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), fileMagic...))
	sink.flush()
	f.fileBytes = sink.offset
	return file, sink.err
}
