package cast

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/variant"
	"github.com/google/uuid"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

// toVariant reads text as JSON, checks variants and unshreds them, and encodes any other value as what it is.
func (o Options) toVariant(column arrow.Array, valid mask) (arrow.Array, error) {
	b := &variantBuilder{}
	if group, ok := column.(*array.Struct); ok && storesVariant(group.DataType()) {
		encoded := shreddedOf(group).bytes
		text := func(row int) string { return hex.EncodeToString(encoded(row)) }
		return fillVariants(column.Len(), valid, text, b.unshredder(group))
	}
	if familyOf(column.DataType()) == familyText && !is(o.From, arrow.TIME64) {
		text := textsOf(column)
		return fillVariants(column.Len(), withoutBlanks(column.Len(), valid, text), text,
			b.each(func(row int) error { return parse.Variant(&b.Builder, text(row)) }))
	}
	logical, err := Logical(column.DataType())
	if err != nil {
		return nil, err
	}
	o.To, o.Primitive = nil, nil
	stored, err := o.convert(column, Carrier(logical), valid)
	if err != nil {
		return nil, err
	}
	text := func(row int) string { return batch.Format(stored, row) }
	return fillVariants(column.Len(), valid, text, b.each(b.encoder(stored)))
}

// variantToText gives the JSON of variants.
func (o Options) variantToText(column arrow.Array, valid mask) (arrow.Array, error) {
	whole, err := o.toVariant(column, valid)
	if err != nil {
		return nil, err
	}
	return fillBytes(arrow.BinaryTypes.String, whole.Len(), 0, valid, func(dst []byte, row int) []byte {
		return batch.AppendJSON(dst, whole, row)
	})
}

// fillVariants makes a column from a function of the valid rows, whose result need only last until its next call.
func fillVariants(n int, valid mask, text func(int) string, at func(int) (variant.Value, error)) (arrow.Array, error) {
	values, metadata := batch.Parts{Offsets: make([]int32, n+1)}, batch.Parts{Offsets: make([]int32, n+1)}
	for row := range n {
		if valid.has(row) {
			v, err := at(row)
			if err != nil {
				return nil, rowError(row, text(row), err, value.Variant())
			}
			values.Values = append(values.Values, v.Bytes()...)
			metadata.Values = append(metadata.Values, v.Metadata().Bytes()...)
		}
		if max(len(values.Values), len(metadata.Values)) > math.MaxInt32 {
			return nil, errBatchTooLarge()
		}
		values.Offsets[row+1], metadata.Offsets[row+1] = int32(len(values.Values)), int32(len(metadata.Values))
	}
	binary := arrow.BinaryTypes.Binary
	return assemble(value.Variant(), n, valid, nil, values.Array(binary, n), metadata.Array(binary, n)), nil
}

// variantBuilder builds the variant of one row at a time.
type variantBuilder struct {
	variant.Builder
	// dictionary has the keys of the encoded parts of the row that is being unshredded.
	dictionary variant.Metadata
}

// rowEncoder appends a row of some column to a variantBuilder.
type rowEncoder func(row int) error

// each makes a variant of its own from each row.
func (b *variantBuilder) each(encode rowEncoder) func(row int) (variant.Value, error) {
	return func(row int) (variant.Value, error) {
		b.Reset()
		if err := encode(row); err != nil {
			return variant.Value{}, err
		}
		return b.Build()
	}
}

// encoder takes a column of a stored type.
func (b *variantBuilder) encoder(column arrow.Array) rowEncoder {
	var encode rowEncoder
	switch column := column.(type) {
	case *array.Struct:
		encode = b.structEncoder(column)
	case *array.Map:
		encode = b.mapEncoder(column)
	case *array.List:
		encode = b.listEncoder(column, b.encoder(column.ListValues()))
	default:
		encode = b.primitiveEncoder(column)
	}
	return func(row int) error {
		if batch.IsNull(column, row) {
			return b.AppendNull()
		}
		return encode(row)
	}
}

func (b *variantBuilder) structEncoder(column *array.Struct) rowEncoder {
	if value.IsVariant(column.DataType()) {
		return b.rootEncoder(column)
	}
	fields, encoders := column.DataType().(*arrow.StructType).Fields(), make([]rowEncoder, column.NumField())
	for i := range encoders {
		encoders[i] = b.encoder(column.Field(i))
	}
	return func(row int) error {
		start, entries := b.Offset(), make([]variant.FieldEntry, len(fields))
		for i, field := range fields {
			entries[i] = b.NextField(start, field.Name)
			if err := encoders[i](row); err != nil {
				return err
			}
		}
		return b.finishObject(start, entries)
	}
}

func (b *variantBuilder) mapEncoder(column *array.Map) rowEncoder {
	item := b.encoder(column.Items())
	return func(row int) error {
		start := b.Offset()
		var entries []variant.FieldEntry
		for i, end := column.ValueOffsets(row); i < end; i++ {
			entries = append(entries, b.NextField(start, batch.Format(column.Keys(), int(i))))
			if err := item(int(i)); err != nil {
				return err
			}
		}
		return b.finishObject(start, entries)
	}
}

func (b *variantBuilder) finishObject(start int, entries []variant.FieldEntry) error {
	if b.FinishObject(start, entries) != nil {
		return parse.ErrRepeatedKey
	}
	return nil
}

func (b *variantBuilder) listEncoder(column array.ListLike, element rowEncoder) rowEncoder {
	return func(row int) error {
		start := b.Offset()
		var offsets []int
		for i, end := column.ValueOffsets(row); i < end; i++ {
			offsets = append(offsets, b.NextElement(start))
			if err := element(int(i)); err != nil {
				return err
			}
		}
		return b.FinishArray(start, offsets)
	}
}

// primitiveEncoder takes the stored primitives, and those that Parquet may shred a variant into.
func (b *variantBuilder) primitiveEncoder(column arrow.Array) rowEncoder {
	switch column := column.(type) {
	case *array.Boolean:
		return func(row int) error { return b.AppendBool(column.Value(row)) }
	case *array.Int8, *array.Int16, *array.Int32, *array.Int64:
		at := intsOf(column)
		return func(row int) error { return b.AppendInt(at(row)) }
	case *array.Float32:
		return func(row int) error { return b.AppendFloat32(column.Value(row)) }
	case *array.Float64:
		return func(row int) error { return b.AppendFloat64(column.Value(row)) }
	case *array.Decimal128:
		scale := column.DataType().(*arrow.Decimal128Type).Scale
		return func(row int) error { return parse.AppendVariantDecimal(&b.Builder, column.Value(row), scale) }
	case *array.Date32:
		return func(row int) error { return b.AppendDate(column.Value(row)) }
	case *array.String, *array.LargeString, *array.StringView:
		at := textsOf(column)
		return func(row int) error { return b.AppendString(at(row)) }
	case *array.Binary, *array.LargeBinary, *array.BinaryView:
		at := textsOf(column)
		return func(row int) error { return b.AppendBinary([]byte(at(row))) }
	case *array.Timestamp:
		if t := column.DataType().(*arrow.TimestampType); t.Unit >= arrow.Microsecond {
			isMicros, isZoned := t.Unit == arrow.Microsecond, t.TimeZone != ""
			return func(row int) error { return b.AppendTimestamp(column.Value(row), isMicros, isZoned) }
		}
	case *array.Time64:
		if column.DataType().(*arrow.Time64Type).Unit == arrow.Microsecond {
			return func(row int) error { return b.AppendTimeMicro(column.Value(row)) }
		}
	case *array.FixedSizeBinary:
		if widthOf(column.DataType()) == uuidBytes {
			return func(row int) error { return b.AppendUUID(uuid.UUID(column.Value(row))) }
		}
	}
	return refusingEncoder(column)
}

func refusingEncoder(column arrow.Array) rowEncoder {
	return func(int) error {
		return damagedVariant(errors.New("it cannot be shredded as " + TypeName(column.DataType())))
	}
}

func damagedVariant(reason error) error { return fmt.Errorf("is a damaged variant: %w", reason) }
