package parquet

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/thrift"
	"mergeinsert/pkg/errs"
)

// createdBy has the form that parquet-mr must be able to parse before it trusts the statistics of strings. The
// version is that of the way in which files are written.
const createdBy = writerName + " version 1.0.0 (build 1)"

const writerName = "mergeinsert"

// writtenChunk is the encoded metadata and page index of a finished column chunk.
type writtenChunk struct {
	meta, columnIndex, offsetIndex []byte
	compressed, uncompressed       int64
}

// describeChunk completes the metadata of a chunk. Either part of the page index may be nil.
func (l *leafLayout) describeChunk(
	meta format.ColumnMetaData, stats valueStats, pages []valueStats, locations []format.PageLocation,
) (chunk writtenChunk, err error) {
	meta.Type, meta.PathInSchema = l.physical, l.path
	meta.Statistics = format.Statistics{MinValue: stats.min, MaxValue: stats.max, NullCount: stats.nulls}
	chunk.compressed, chunk.uncompressed = meta.TotalCompressedSize, meta.TotalUncompressedSize
	chunk.meta, err = thrift.Marshal(&meta)
	if err != nil {
		return chunk, err
	}
	if pages != nil && !stats.unbounded {
		chunk.columnIndex, err = thrift.Marshal(l.columnIndexOf(pages))
		if err != nil {
			return chunk, err
		}
	}
	if locations != nil {
		chunk.offsetIndex, err = thrift.Marshal(&format.OffsetIndex{PageLocations: locations})
	}
	return chunk, err
}

// fileFooter gathers the end of a file. A wide table has very many chunks, so it keeps them encoded: as structs they
// would take several times the memory.
type fileFooter struct {
	// head and tail are the fields of a format.FileMetaData before and after the row groups.
	head struct {
		Version int32                  `thrift:"1,required"`
		Schema  []format.SchemaElement `thrift:"2,required"`
		NumRows int64                  `thrift:"3,required"`
	}
	tail struct {
		KeyValues    []format.KeyValue    `thrift:"5,optional"`
		CreatedBy    string               `thrift:"6,required"`
		ColumnOrders []format.ColumnOrder `thrift:"7,required"`
	}
	groups                        []writtenGroup
	chunks, metaBytes, indexBytes int
	// unindexed is true once a chunk has no offset index.
	unindexed bool
	// fileBytes is the size of the file, once the footer is written.
	fileBytes int64
}

// writtenGroup is a finished row group. Each kind of encoding of its chunks lies end to end.
type writtenGroup struct {
	offset, rows, compressed, uncompressed int64
	metas, columnIndexes, offsetIndexes    []byte
	lengths                                []chunkLengths
}

type chunkLengths struct{ meta, columnIndex, offsetIndex int32 }

func newFileFooter(layout *layoutBuilder, metadata map[string]string) (f fileFooter) {
	f.head.Version, f.head.Schema, f.tail.CreatedBy = 1, layout.elements, createdBy
	f.tail.ColumnOrders = slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(layout.leaves))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		f.tail.KeyValues = append(f.tail.KeyValues, format.KeyValue{Key: key, Value: metadata[key]})
	}
	// Spark 3 refuses old dates and times unless the footer names a version, from which it takes the calendar.
	if slices.ContainsFunc(layout.leaves, func(leaf leafLayout) bool { return dependsOnCalendar(leaf.stored) }) {
		f.tail.KeyValues = append(f.tail.KeyValues, format.KeyValue{Key: sparkVersionKey, Value: gregorianInt96Since})
	}
	return f
}

// size returns about how many bytes the footer will take.
func (f *fileFooter) size() int {
	const perElement, perChunk = 24, 96
	return f.indexBytes + perElement*len(f.head.Schema) + perChunk*f.chunks
}

func (f *fileFooter) addGroup(offset, rows int64, chunks []writtenChunk) {
	group := writtenGroup{offset: offset, rows: rows, lengths: make([]chunkLengths, len(chunks))}
	var metas, columnIndexes, offsetIndexes [][]byte
	for i, c := range chunks {
		metas = append(metas, c.meta)
		columnIndexes, offsetIndexes = append(columnIndexes, c.columnIndex), append(offsetIndexes, c.offsetIndex)
		f.unindexed = f.unindexed || c.offsetIndex == nil
		group.lengths[i] = chunkLengths{int32(len(c.meta)), int32(len(c.columnIndex)), int32(len(c.offsetIndex))}
		group.compressed, group.uncompressed = group.compressed+c.compressed, group.uncompressed+c.uncompressed
	}
	group.metas = slices.Concat(metas...)
	group.columnIndexes, group.offsetIndexes = slices.Concat(columnIndexes...), slices.Concat(offsetIndexes...)
	f.groups, f.head.NumRows, f.chunks = append(f.groups, group), f.head.NumRows+rows, f.chunks+len(chunks)
	f.metaBytes += len(group.metas)
	f.indexBytes += len(group.columnIndexes) + len(group.offsetIndexes)
}

func (g *writtenGroup) dropPageIndex() {
	g.columnIndexes, g.offsetIndexes = nil, nil
	for i := range g.lengths {
		g.lengths[i].columnIndex, g.lengths[i].offsetIndex = 0, 0
	}
}

// indexOffsets is where in the file the next chunk has its page index.
type indexOffsets struct{ columnIndex, offsetIndex int64 }

// appendTo appends the group as a format.RowGroup.
func (g *writtenGroup) appendTo(dst []byte, ordinal int, at *indexOffsets) []byte {
	group, metas := thrift.Struct{Data: dst}, g.metas
	group.Structs(1, len(g.lengths))
	for _, lengths := range g.lengths {
		chunk := thrift.Struct{Data: group.Data}
		chunk.Integer(2, thrift.KindInt64, 0) // file_offset is deprecated, but required
		chunk.Field(3, thrift.KindStruct)
		chunk.Data, metas = append(chunk.Data, metas[:lengths.meta]...), metas[lengths.meta:]
		if n := int64(lengths.offsetIndex); n > 0 {
			chunk.Integer(4, thrift.KindInt64, at.offsetIndex)
			chunk.Integer(5, thrift.KindInt32, n)
			at.offsetIndex += n
		}
		if n := int64(lengths.columnIndex); n > 0 {
			chunk.Integer(6, thrift.KindInt64, at.columnIndex)
			chunk.Integer(7, thrift.KindInt32, n)
			at.columnIndex += n
		}
		group.Data = chunk.End()
	}
	group.Integer(2, thrift.KindInt64, g.uncompressed)
	group.Integer(3, thrift.KindInt64, g.rows)
	group.Integer(5, thrift.KindInt64, g.offset)
	group.Integer(6, thrift.KindInt64, g.compressed)
	group.Integer(7, thrift.KindInt16, int64(min(ordinal, math.MaxInt16)))
	return group.End()
}

// encode returns the format.FileMetaData, and lets go of the groups.
func (f *fileFooter) encode(at indexOffsets) ([]byte, error) {
	const perGroup, perChunk = 48, 24
	head, headErr := thrift.Marshal(&f.head)
	tail, tailErr := thrift.Marshal(&f.tail)
	if err := cmp.Or(headErr, tailErr); err != nil {
		return nil, err
	}
	size := len(head) + len(tail) + f.metaBytes + perChunk*f.chunks + perGroup*(len(f.groups)+1)
	footer := thrift.Struct{Data: make([]byte, 0, size)}
	footer.FieldsOf(head, 3)
	footer.Structs(4, len(f.groups))
	for i := range f.groups {
		footer.Data = f.groups[i].appendTo(footer.Data, i, &at)
	}
	footer.FieldsOf(tail, 7)
	f.groups = nil
	return footer.End(), nil
}

// writeTo ends the file, and returns it as a reader would find it, without the means to read its pages.
func (f *fileFooter) writeTo(sink *fileSink) (*File, error) {
	at := indexOffsets{columnIndex: sink.offset}
	for i := range f.groups {
		if f.unindexed { // some readers fail on a file in which only some chunks have an offset index
			f.groups[i].dropPageIndex()
		}
		sink.write(f.groups[i].columnIndexes)
		f.groups[i].columnIndexes = nil
	}
	at.offsetIndex = sink.offset
	for i := range f.groups {
		sink.write(f.groups[i].offsetIndexes)
		f.groups[i].offsetIndexes = nil
	}
	footer, err := f.encode(at)
	if err != nil {
		return nil, err
	}
	file := &File{footer: footer, dataEnd: sink.offset}
	if err := file.parseFooter(); err != nil || len(footer) > maxFooterBytes {
		return nil, errs.Data.Errorf("the Parquet file has too many columns or row groups to be read again")
	}
	sink.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), fileMagic...))
	sink.flush()
	f.fileBytes = sink.offset
	return file, sink.err
}
