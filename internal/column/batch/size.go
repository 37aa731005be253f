package batch

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/large"
)

// Bytes returns the size of the values that a column or a slice of one holds.
func Bytes(column arrow.Array) int { return RangeBytes(column, 0, column.Len()) }

// RangeBytes is Bytes for n rows of a column, from row on.
func RangeBytes(column arrow.Array, row, n int) int { return rangeBytes(column.Data(), row, n) }

// HasLarge reports whether a column is as large as a large value, which a batch is only if it holds one. Columns may
// be nil.
func HasLarge(columns []arrow.Array) bool {
	return slices.ContainsFunc(columns, func(c arrow.Array) bool { return c != nil && Bytes(c) >= large.Bytes })
}

// NullBytes returns about what a row of nulls takes.
func NullBytes(fields ...arrow.Field) (total int) {
	const leafBytes = 4
	for _, field := range fields {
		if nested, ok := field.Type.(arrow.NestedType); ok {
			total += NullBytes(nested.Fields()...)
		} else {
			total += leafBytes
		}
	}
	return total
}

// widthInFile returns the bytes in a time, a UUID or a fixed binary, which only data files hold as such, or else 0.
func widthInFile(dataType arrow.DataType) int {
	switch dataType := dataType.(type) {
	case *arrow.Time64Type:
		return arrow.Time64SizeBytes
	case *arrow.FixedSizeBinaryType:
		return dataType.ByteWidth
	case arrow.ExtensionType:
		return widthInFile(dataType.StorageType())
	}
	return 0
}

func rangeBytes(data arrow.ArrayData, row, n int) int {
	if n == 0 {
		return 0
	}
	if width := widthInFile(data.DataType()); width > 0 {
		return n * width
	}
	const offsetWidth = 4
	v, total := viewOf(data), 0
	if v.valid != nil {
		total = bitmapBytes(n)
	}
	switch v.layout {
	case layoutBits:
		total += bitmapBytes(n)
	case layoutFixed:
		total += n * v.width
	case layoutBytes:
		_, size := v.extent(row, n)
		total += n*offsetWidth + size
	case layoutList:
		start, size := v.extent(row, n)
		total += n*offsetWidth + rangeBytes(v.children[0], start, size)
	case layoutStruct:
		for _, child := range v.children {
			total += rangeBytes(child, v.offset+row, n)
		}
	}
	return total
}
