package text

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
)

// AsJSON gives the strings among the values of a slot their quotes back, for a variant, in which "1" is not 1. shapes
// has the ShapeSlot of the same rows.
func (f *File) AsJSON(values, shapes *array.String, slot int) *array.String {
	var column textBuilder
	for row := range values.Len() {
		switch {
		case values.IsNull(row):
			column.endNull()
			continue
		case f.hasBit(shapes.Value(row), slot, quotedBit):
			column.data = batch.AppendJSONString(column.data, values.Value(row))
		default:
			column.data = append(column.data, values.Value(row)...)
		}
		column.end()
	}
	return column.array()
}
