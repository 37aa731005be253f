package cast

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/variant"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
)

// This file follows Parquet's VariantShredding.md. A shredded value is a group with the value encoded in the field
// "value", or else typed in "typed_value". An object may have some of its fields in each.

var errBothForms = errors.New("it has both an encoded and a typed value, but is no object")

// storesVariant reports whether a struct is a variant's group. Spark 4.0 and Arrow's writers do not annotate one.
func storesVariant(dataType arrow.DataType) bool {
	if value.IsVariant(dataType) {
		return true
	}
	group, hasMetadata := dataType.(*arrow.StructType), false
	for _, field := range group.Fields() {
		switch isBytes := familyOf(field.Type) == familyBinary; {
		case field.Name == "metadata" && isBytes:
			hasMetadata = true
		case field.Name == "value" && isBytes, field.Name == "typed_value":
		default:
			return false
		}
	}
	return hasMetadata && group.NumFields() > 1
}

// child returns the first field of a group that has one of these names, or else nulls.
func child(group *array.Struct, names ...string) arrow.Array {
	for _, name := range names {
		if i, ok := group.DataType().(*arrow.StructType).FieldIdx(name); ok {
			return group.Field(i)
		}
	}
	return array.NewNull(group.Len())
}

// bytesOf reads a binary column. A null, or a value of any other type, is no bytes, which no variant is.
func bytesOf(column arrow.Array) func(row int) []byte {
	binary, ok := column.(interface{ Value(int) []byte })
	return func(row int) []byte {
		if !ok || column.IsNull(row) {
			return nil
		}
		return binary.Value(row)
	}
}

// unshredder returns each row of a variant's group whole. One that is not shredded keeps its bytes, if they
// follow the specification to the letter.
func (b *variantBuilder) unshredder(group *array.Struct) func(row int) (variant.Value, error) {
	whole, rebuild := shreddedOf(group), b.each(b.rootEncoder(group))
	metadata := bytesOf(child(group, value.VariantMetadata, "metadata"))
	return func(row int) (variant.Value, error) {
		if !whole.isTyped(row) {
			if v, err := variant.New(metadata(row), whole.bytes(row)); err == nil {
				return v, nil
			}
		}
		return rebuild(row)
	}
}

func (b *variantBuilder) rootEncoder(group *array.Struct) rowEncoder {
	metadata, encode := bytesOf(child(group, value.VariantMetadata, "metadata")), b.shreddedEncoder(group)
	return func(row int) (err error) {
		b.dictionary, err = variant.NewMetadata(metadata(row))
		if err != nil {
			return damagedVariant(err)
		}
		return encode(row)
	}
}

// shredded is the two forms of the values in a group.
type shredded struct {
	group, encoded, typed arrow.Array
	bytes                 func(row int) []byte
}

func shreddedOf(group *array.Struct) shredded {
	encoded := child(group, "value")
	return shredded{group, encoded, child(group, "typed_value"), bytesOf(encoded)}
}

func (s shredded) isEncoded(row int) bool {
	return s.group.IsValid(row) && !batch.IsNull(s.encoded, row)
}
func (s shredded) isTyped(row int) bool { return s.group.IsValid(row) && !batch.IsNull(s.typed, row) }

// shreddedEncoder makes a missing value the variant null.
func (b *variantBuilder) shreddedEncoder(column arrow.Array) rowEncoder {
	group, ok := column.(*array.Struct)
	if !ok {
		return refusingEncoder(column)
	}
	s := shreddedOf(group)
	var typed rowEncoder
	switch values := s.typed.(type) {
	case *array.Struct:
		typed = b.objectEncoder(s, values)
	case array.ListLike:
		typed = b.listEncoder(values, b.shreddedEncoder(values.ListValues()))
	default:
		typed = b.primitiveEncoder(values)
	}
	return func(row int) error {
		switch isTyped, isEncoded := s.isTyped(row), s.isEncoded(row); {
		case isTyped && isEncoded && s.typed.DataType().ID() != arrow.STRUCT:
			return damagedVariant(errBothForms)
		case isTyped:
			return typed(row)
		case !isEncoded:
			return b.AppendNull()
		}
		return b.appendEncoded(s.bytes(row), 0)
	}
}

// objectEncoder joins the shredded fields of an object with its others.
func (b *variantBuilder) objectEncoder(s shredded, object *array.Struct) rowEncoder {
	names := object.DataType().(*arrow.StructType).Fields()
	fields, encoders := make([]shredded, len(names)), make([]rowEncoder, len(names))
	for i := range names {
		group, ok := object.Field(i).(*array.Struct)
		if !ok {
			return refusingEncoder(object)
		}
		fields[i], encoders[i] = shreddedOf(group), b.shreddedEncoder(group)
	}
	return func(row int) (err error) {
		start := b.Offset()
		var entries []variant.FieldEntry
		if s.isEncoded(row) {
			if basicType(s.bytes(row)) != variant.BasicObject {
				return damagedVariant(errBothForms)
			}
			entries, err = b.appendMembers(s.bytes(row), 0)
			if err != nil {
				return err
			}
		}
		for i, field := range fields {
			if !field.isTyped(row) && !field.isEncoded(row) {
				continue // this row's object lacks the field
			}
			entries = append(entries, b.NextField(start, names[i].Name))
			if err := encoders[i](row); err != nil {
				return err
			}
		}
		return b.finishObject(start, entries)
	}
}
