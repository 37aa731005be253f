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

func rangeBytes(data arrow.ArrayData, row, n int) int {
	if n == 0 {
		return 0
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
