package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/internal/format/parquet/thrift"
)

// Pages are small, so that a change or a lookup touches few bytes.
const (
	targetPageRows  = 8192
	targetPageBytes = 64 << 10
	// zstdPageBytes is larger, since zstd learns the words of a text afresh in each page.
	zstdPageBytes = 384 << 10
	// maxEncodedPageBytes leaves room in 31 bits for a codec that expands the page.
	maxEncodedPageBytes = 3 << 29
	// minDeltaValues is the fewest integers for which the delta encoding is tried: one of its blocks.
	minDeltaValues = 128
)

// pageEncoder holds the buffers in which pages are encoded. The columns of a writer share one.
type pageEncoder struct {
	header, body, part, compressed, indices, distinct []byte
}

// encodeLevels starts the body of a page.
func (e *pageEncoder) encodeLevels(leaf *leafLayout, page *pageValues) error {
	e.body = e.body[:0]
	if err := e.appendLevels(page.rep, page.levels, leaf.maxRep); err != nil {
		return err
	}
	return e.appendLevels(page.def, page.levels, leaf.maxDef)
}

// appendLevels appends n levels. If they are not given, all are the highest.
func (e *pageEncoder) appendLevels(levels []byte, n int, highest uint8) (err error) {
	switch {
	case highest == 0:
		return nil
	case len(levels) == 0:
		e.part = append(binary.AppendUvarint(e.part[:0], uint64(n)<<1), highest)
	default:
		e.part, err = (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(e.part, levels)
	}
	e.body = append(binary.LittleEndian.AppendUint32(e.body, uint32(len(e.part))), e.part...)
	return err
}

// appendIndices packs indices. A thorough codec does better on short runs if they are spelt out in whole bytes.
func (e *pageEncoder) appendIndices(indices []byte, entries int, thorough bool) (err error) {
	width := encoding.IndexBits(entries)
	if values := mem.ViewAs[uint32](indices); thorough && width > 2 && 2*encoding.CountRuns(values) < len(values) {
		e.body = encoding.AppendRuns(append(e.body, byte(width)), values, width)
		return nil
	}
	e.part, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(e.part, mem.ViewAs[int32](indices))
	e.body = append(append(e.body, byte(width)), e.part...)
	return err
}

// appendValues appends values without a dictionary. Integers that lie close together are stored as differences,
// which is both smaller and quicker than compressing them.
func (e *pageEncoder) appendValues(
	leaf *leafLayout, page *pageValues, stats valueStats, codec format.CompressionCodec, worth *compress.Backoff,
) (format.Encoding, error) {
	if leaf.physical == format.Boolean {
		e.part = encoding.PackAtLeast(e.part, page.data, 1)
		e.body = append(e.body, e.part...)
		return format.Plain, nil
	}
	if leaf.allowsDelta() && page.count >= minDeltaValues && differencesFit(stats) && worth.Due() {
		var enc delta.BinaryPackedEncoding
		var err error
		if leaf.physical == format.Int32 {
			e.part, err = enc.EncodeInt32(e.part, mem.ViewAs[int32](page.data))
		} else {
			e.part, err = enc.EncodeInt64(e.part, mem.ViewAs[int64](page.data))
		}
		shrank := len(e.part) < len(page.data)*3/4
		if shrank && compress.IsThorough(codec) { // which stores a run of one value in about its size
			shrank = len(e.part) < runsOf(page.data, leaf.width)*leaf.width
		}
		worth.Record(shrank)
		if shrank || err != nil {
			e.body = append(e.body, e.part...)
			return format.DeltaBinaryPacked, err
		}
	}
	e.body = append(e.body, page.data...)
	return format.Plain, nil
}

func runsOf(integers []byte, width int) int {
	if width == 4 {
		return encoding.CountRuns(mem.ViewAs[uint32](integers))
	}
	return encoding.CountRuns(mem.ViewAs[uint64](integers))
}

// differencesFit reports whether the delta encoding of integers cannot overflow, where readers differ.
func differencesFit(stats valueStats) bool {
	switch len(stats.max) {
	case 4:
		return binary.LittleEndian.Uint32(stats.max)-binary.LittleEndian.Uint32(stats.min) < math.MaxInt32/2
	case 8:
		return binary.LittleEndian.Uint64(stats.max)-binary.LittleEndian.Uint64(stats.min) < math.MaxInt64/2
	}
	return false
}

// pageHeader is what the header of a dictionary page or a version 1 data page says.
type pageHeader struct {
	kind     format.PageType
	encoding format.Encoding
	// values counts levels or entries, and size the bytes before compression.
	values, size int
	// crc is the checksum of a page that is copied, if it had one.
	crc    uint32
	hasCRC bool
}

// encodeHeader returns the header of a page, in Thrift's compact protocol. The library's encoder would add
// statistics that claim no nulls.
func (e *pageEncoder) encodeHeader(page pageHeader, compressed []byte) []byte {
	if !page.hasCRC {
		page.crc = crc32.ChecksumIEEE(compressed)
	}
	return e.encodeSizedHeader(page, len(compressed))
}

// encodeSizedHeader is encodeHeader for a page whose checksum is known.
func (e *pageEncoder) encodeSizedHeader(page pageHeader, compressedBytes int) []byte {
	header := thrift.Struct{Data: e.header[:0]}
	header.Int32s(int32(page.kind), int32(page.size), int32(compressedBytes), int32(page.crc))
	id, fields := 5, []int32{int32(page.values), int32(page.encoding), int32(format.RLE), int32(format.RLE)}
	if page.kind == format.DictionaryPage {
		id, fields = 7, fields[:2]
	}
	header.Field(id, thrift.KindStruct)
	inner := thrift.Struct{Data: header.Data}
	inner.Int32s(fields...)
	header.Data = inner.End()
	e.header = header.End()
	return e.header
}
