package source

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/encoded"
)

// expandedBytes estimates the size of some rows of any array once its dictionaries, runs and views are unwrapped,
// which can be far more than the array holds.
func expandedBytes(column arrow.Array, start, end int) int64 {
	const offsetBytes = 4
	rows := int64(end - start)
	if rows == 0 {
		return 0
	}
	if width, ok := fixedWidth(column.DataType()); ok {
		return rows * width
	}
	switch column := column.(type) {
	case array.ExtensionArray:
		return expandedBytes(column.Storage(), start, end)
	case array.BinaryLike:
		return rows*offsetBytes + column.ValueOffset64(end-1) - column.ValueOffset64(start) +
			int64(column.ValueLen(end-1))
	case *array.Struct:
		bytes := rows
		for i := range column.NumField() {
			bytes += expandedBytes(column.Field(i), start, end)
		}
		return bytes
	case *array.List, *array.LargeList, *array.Map, *array.FixedSizeList:
		list := column.(array.ListLike)
		first, _ := list.ValueOffsets(start)
		_, last := list.ValueOffsets(end - 1)
		return rows*offsetBytes + expandedBytes(list.ListValues(), int(first), int(last))
	}
	bytes := rows * offsetBytes
	for row := start; row < end; row++ {
		bytes += indirectBytes(column, row)
	}
	return bytes
}

func fixedWidth(dataType arrow.DataType) (int64, bool) {
	switch dataType := dataType.(type) {
	case *arrow.NullType:
		return 1, true
	case *arrow.DictionaryType:
		return fixedWidth(dataType.ValueType)
	case *arrow.RunEndEncodedType:
		return fixedWidth(dataType.Encoded())
	case arrow.FixedWidthDataType:
		return int64(max(dataType.BitWidth()/8, 1)), true
	}
	return 0, false
}

// indirectBytes is the size of a value that the row only points to.
func indirectBytes(column arrow.Array, row int) int64 {
	switch column := column.(type) {
	case *array.RunEndEncoded:
		run := encoded.FindPhysicalIndex(column.Data(), column.Data().Offset()+row)
		return expandedBytes(column.Values(), run, run+1)
	case *array.DenseUnion:
		at := int(column.ValueOffset(row))
		return expandedBytes(column.Field(column.ChildID(row)), at, at+1)
	case *array.SparseUnion:
		return expandedBytes(column.Field(column.ChildID(row)), row, row+1)
	}
	if column.IsNull(row) {
		return 0
	}
	switch column := column.(type) {
	case *array.Dictionary:
		at := column.GetValueIndex(row)
		return expandedBytes(column.Dictionary(), at, at+1)
	case array.ViewLike:
		return int64(column.ValueHeader(row).Len())
	case array.ListLike:
		first, last := column.ValueOffsets(row)
		return expandedBytes(column.ListValues(), int(first), int(last))
	}
	return 0
}
