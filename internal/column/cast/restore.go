package cast

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

// Restore converts a stored array back to the type that it was declared with, or returns a *RowError. The array
// has the type that Restorable returns.
func Restore(column arrow.Array, declared arrow.DataType) (arrow.Array, error) {
	return restore(column, Restorable(column.DataType(), declared), nil)
}

// Restorable returns as much of a declared type as still describes a stored one. Since it was declared, a struct may
// have gained fields, an integer may have widened and the null type has become text. A union stays as it is stored,
// which does not say which member a value was.
func Restorable(stored, declared arrow.DataType) arrow.DataType {
	if value.IsVariant(stored) {
		return stored
	}
	if structType, ok := declared.(*arrow.StructType); ok && stored.ID() == arrow.STRUCT {
		fields := childFields(stored.(*arrow.StructType))
		for i, source := range matchFields(structType, stored.(*arrow.StructType)) {
			if source >= 0 {
				name := fields[i].Name
				fields[i] = restorableField(fields[i].Type, structType.Field(source))
				fields[i].Name = name
			}
		}
		return arrow.StructOf(fields...)
	}
	if family := familyOf(declared); family == familyOf(stored) && (family == familyList || family == familyMap) {
		return restorableList(stored, declared)
	}
	if dictionary, ok := declared.(*arrow.DictionaryType); ok && dictionary.Ordered { // its order is not stored
		declared = &arrow.DictionaryType{IndexType: dictionary.IndexType, ValueType: dictionary.ValueType}
	}
	values := unwrap(declared)
	if arrow.IsNested(values.ID()) && values != declared && arrow.TypeEqual(Restorable(stored, values), values) {
		return declared
	}
	if primitive := storedPrimitive(values); primitive != nil && arrow.TypeEqual(primitive, stored) {
		return declared
	}
	return stored
}

func restorableField(stored arrow.DataType, declared arrow.Field) arrow.Field {
	declared.Type = Restorable(stored, declared.Type)
	return declared
}

func restorableList(stored, declared arrow.DataType) arrow.DataType {
	if declared, ok := declared.(*arrow.MapType); ok {
		stored := stored.(*arrow.MapType)
		key := arrow.Field{Type: Restorable(stored.KeyType(), declared.KeyType())}
		return arrow.MapOfFields(key, restorableField(stored.ItemType(), declared.ItemField()))
	}
	list := declared.(arrow.ListLikeType)
	return listLike(list, restorableField(stored.(*arrow.ListType).Elem(), list.ElemField()))
}

// listLike returns a list of the same layout with another element.
func listLike(declared arrow.ListLikeType, element arrow.Field) arrow.DataType {
	switch declared := declared.(type) {
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(declared.Len(), element)
	case *arrow.LargeListType:
		return arrow.LargeListOfField(element)
	case *arrow.ListViewType:
		return arrow.ListViewOfField(element)
	case *arrow.LargeListViewType:
		return arrow.LargeListViewOfField(element)
	}
	return arrow.ListOfField(element)
}

func restore(column arrow.Array, to arrow.DataType, live mask) (arrow.Array, error) {
	if arrow.TypeEqual(column.DataType(), to) {
		return column, nil
	}
	if column.Len() == 0 && to.ID() != arrow.EXTENSION {
		return array.NewBuilder(memory.DefaultAllocator, to).NewArray(), nil
	}
	valid := live.and(batch.Validity(column))
	switch to := to.(type) {
	case arrow.ExtensionType:
		storage, err := restore(column, to.StorageType(), live)
		if err != nil {
			return nil, err
		}
		return array.NewExtensionArrayWithStorage(to, storage), nil
	case *arrow.DictionaryType:
		return restoreDictionary(column, to, valid)
	case *arrow.RunEndEncodedType:
		return restoreRuns(column, to, valid)
	case *arrow.StructType:
		return restoreStruct(column.(*array.Struct), to, valid)
	case arrow.ListLikeType:
		return restoreList(column.(array.ListLike), to, valid)
	}
	return restorePrimitive(column, to, valid)
}

func restorePrimitive(column arrow.Array, to arrow.DataType, valid mask) (arrow.Array, error) {
	switch familyOf(to) {
	case familyText, familyBinary:
		if fixed, ok := to.(*arrow.FixedSizeBinaryType); ok {
			return restoreFixed(column, fixed, valid)
		}
		return restoreBytes(column, to, valid)
	case familyDecimal:
		return restoreDecimal(column, to.(arrow.DecimalType), valid)
	case familyFloat:
		at := floatsOf(column)
		return fill(column, to, valid, func(row int) (uint16, error) { return toHalf(at(row)) })
	case familyInteger:
		if to.ID() != arrow.UINT64 {
			return fillInts(column, to, valid, exactInts(column))
		}
		at := decimalsOf(column)
		return fill(column, to, valid, func(row int) (uint64, error) {
			if at(row).HighBits() != 0 {
				return 0, parse.ErrNoFit
			}
			return at(row).LowBits(), nil
		})
	}
	return fillInts(column, to, valid, restoredTicks(column, to))
}

func toHalf(f float64) (uint16, error) {
	const infinity, notANumber = 0x7c00, 0x7e00
	var half uint16
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return notANumber, nil
	case size > 65504:
		half = infinity
	case size < 0x1p-14:
		half = uint16(size * 0x1p24)
	default:
		fraction, exponent := math.Frexp(size)
		half = uint16(exponent+14)<<10 | uint16(fraction*2048)&0x3ff
	}
	if math.Signbit(f) {
		half |= 1 << 15
	}
	if fromHalf(half) != f {
		return 0, parse.ErrNoFit
	}
	return half, nil
}

// restoreDecimal goes through text, which also covers a negative scale.
func restoreDecimal(column arrow.Array, to arrow.DecimalType, valid mask) (arrow.Array, error) {
	text := spelled(column)
	at := func(row int) (decimal128.Num, error) {
		return parse.Decimal(text(row), to.GetPrecision(), to.GetScale(), '.')
	}
	switch to.ID() {
	case arrow.DECIMAL128:
		return fill(column, to, valid, at)
	case arrow.DECIMAL256:
		return fill(column, to, valid, func(row int) (decimal256.Num, error) {
			v, err := at(row)
			return decimal256.FromDecimal128(v), err
		})
	}
	return fillInts(column, to, valid, func(row int) (int64, error) {
		v, err := at(row)
		return int64(v.LowBits()), err
	})
}

// restoredTicks reads a stored date, time, timestamp or duration in the unit of its declared type.
func restoredTicks(column arrow.Array, to arrow.DataType) func(row int) (int64, error) {
	perSecond := ticksPerSecond(to)
	if familyOf(to) == familyTime {
		at := textsOf(column)
		return func(row int) (int64, error) {
			nanos, ok := parse.TimeOfDay(at(row))
			if !ok || nanos%(1e9/perSecond) != 0 {
				return 0, parse.ErrNoFit
			}
			return nanos / (1e9 / perSecond), nil
		}
	}
	at := intsOf(column)
	return func(row int) (int64, error) {
		switch {
		case to.ID() == arrow.DATE64:
			return at(row) * value.SecondsPerDay * perSecond, nil
		case perSecond >= value.MicrosPerSecond:
			return scaleUp(at(row), perSecond/value.MicrosPerSecond)
		case at(row)%(value.MicrosPerSecond/perSecond) != 0:
			return 0, parse.ErrNoFit
		}
		return at(row) / (value.MicrosPerSecond / perSecond), nil
	}
}

func restoreFixed(column arrow.Array, to *arrow.FixedSizeBinaryType, valid mask) (arrow.Array, error) {
	at, values := textsOf(column), make([]byte, column.Len()*to.ByteWidth)
	for row := range column.Len() {
		if !valid.has(row) {
			continue
		}
		v := at(row)
		if len(v) != to.ByteWidth {
			return nil, rowError(row, batch.Format(column, row), parse.ErrNoFit, to)
		}
		copy(values[row*to.ByteWidth:], v)
	}
	return assemble(to, column.Len(), valid, [][]byte{values}), nil
}

func restoreBytes(column arrow.Array, to arrow.DataType, valid mask) (arrow.Array, error) {
	at, builder := textsOf(column), array.NewBuilder(memory.DefaultAllocator, to)
	builder.Reserve(column.Len())
	var value []byte
	for row := range column.Len() {
		if !valid.has(row) {
			builder.AppendNull()
			continue
		}
		if text, ok := builder.(interface{ Append(string) }); ok {
			text.Append(at(row))
		} else {
			value = append(value[:0], at(row)...)
			builder.(interface{ Append([]byte) }).Append(value)
		}
	}
	return builder.NewArray(), nil
}
