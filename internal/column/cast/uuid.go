package cast

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"mergeinsert/internal/column/value"
)

// WithUUIDs returns the type of a field that was read from Arrow's format, with value.UUID wherever the metadata
// names that extension.
func WithUUIDs(field arrow.Field) arrow.DataType {
	marked := func(part arrow.Field) arrow.Field {
		part.Type = WithUUIDs(part)
		if value.IsUUID(part.Type) {
			part.Metadata = arrow.Metadata{} // the type says it now
		}
		return part
	}
	switch t := field.Type.(type) {
	case *arrow.FixedSizeBinaryType:
		if name, _ := field.Metadata.GetValue(ipc.ExtensionTypeKeyName); name == value.UUIDName && t.ByteWidth == 16 {
			return value.UUID
		}
	case *arrow.StructType:
		fields := t.Fields()
		for i := range fields {
			fields[i] = marked(fields[i])
		}
		return arrow.StructOf(fields...)
	case *arrow.MapType:
		entries := arrow.MapOfFields(marked(t.KeyField()), marked(t.ItemField()))
		entries.KeysSorted = t.KeysSorted
		return entries
	case arrow.ListLikeType:
		return listLike(t, marked(t.ElemField()))
	}
	return field.Type
}
