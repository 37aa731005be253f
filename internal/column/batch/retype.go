package batch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Retype returns the same buffers under a type with the same memory layout.
func Retype(column arrow.Array, to arrow.DataType) arrow.Array {
	return array.MakeFromData(retype(column.Data(), to))
}

func retype(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	var children []arrow.ArrayData
	if nested, ok := to.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			children = append(children, retype(data.Children()[i], field.Type))
		}
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
