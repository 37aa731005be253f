package spool

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
)

// Text and binary are most of what is spooled, so they have a chunk that is small, and can be used where it lies: a
// byte of flags, perhaps a validity bitmap, the length of each value in one byte or in four, and the values.
const (
	hasValidity = 1 << iota
	hasLongValues
)

func isText(dataType arrow.DataType) bool {
	return dataType.ID() == arrow.STRING || dataType.ID() == arrow.BINARY
}

// appendTextHead appends what comes before the values of a column that has rows, and returns those too.
func appendTextHead(dst []byte, column arrow.Array) (_, values []byte) {
	offsets, flags := arrow.GetOffsets[int32](column.Data(), 1), len(dst)
	dst = append(dst, 0)
	if valid := batch.Validity(column); valid != nil {
		dst = append(dst, valid...)
		dst[flags] |= hasValidity
	}
	if buffer := column.Data().Buffers()[2]; buffer != nil {
		values = buffer.Bytes()[offsets[0]:offsets[column.Len()]]
	}
	dst = slices.Grow(dst, column.Len())
	lengths, all := dst[len(dst):len(dst)+column.Len()], int32(0)
	for i := range lengths {
		length := offsets[i+1] - offsets[i]
		lengths[i], all = byte(length), all|length
	}
	if all <= math.MaxUint8 {
		return dst[:len(dst)+len(lengths)], values
	}
	dst[flags] |= hasLongValues
	for i := range lengths {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(offsets[i+1]-offsets[i]))
	}
	return dst, values
}

// decodeText returns an array that shares the memory of the chunk, and of offsets, which has one more than its rows.
func decodeText(dataType arrow.DataType, chunk []byte, offsets []int32) arrow.Array {
	rows, flags, chunk := len(offsets)-1, chunk[0], chunk[1:]
	parts := batch.Parts{Offsets: offsets}
	if flags&hasValidity != 0 {
		parts.Valid, chunk = chunk[:(rows+7)/8], chunk[(rows+7)/8:]
	}
	offsets[0] = 0
	ends, end := offsets[1:], int32(0)
	if flags&hasLongValues != 0 {
		for i := range ends {
			end += int32(binary.LittleEndian.Uint32(chunk[4*i:]))
			ends[i] = end
		}
	} else {
		for i, length := range chunk[:len(ends)] {
			end += int32(length)
			ends[i] = end
		}
	}
	parts.Values = slices.Clip(chunk[len(chunk)-int(end):])
	return parts.Array(dataType, rows)
}
