package value

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// VariantMetadata is what the engine calls the field "metadata" of a variant. The name is what tells a variant from
// a struct, so the difference survives all code that only moves rows.
const VariantMetadata = "variant:metadata"

// Variant returns the stored type of a variant: its value and its metadata, in Parquet's variant encoding.
func Variant() *arrow.StructType {
	return arrow.StructOf(
		arrow.Field{Name: "value", Type: arrow.BinaryTypes.Binary, Nullable: true},
		arrow.Field{Name: VariantMetadata, Type: arrow.BinaryTypes.Binary, Nullable: true})
}

// IsVariant reports whether a type is Variant, or a variant as a file has it: in another order, or shredded.
func IsVariant(dataType arrow.DataType) bool {
	group, ok := dataType.(*arrow.StructType)
	if ok {
		_, ok = group.FieldIdx(VariantMetadata)
	}
	return ok
}

// HoldsVariant reports whether a type, or one at any depth inside it, is a variant.
func HoldsVariant(dataType arrow.DataType) bool {
	nested, ok := dataType.(arrow.NestedType)
	return ok && (IsVariant(dataType) ||
		slices.ContainsFunc(nested.Fields(), func(field arrow.Field) bool { return HoldsVariant(field.Type) }))
}
