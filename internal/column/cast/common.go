package cast

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
)

// Common returns the narrowest stored type that holds the values of two stored types; structs get the fields of
// both. Where no type holds every value, as for int64 and float64, it returns the one that holds most, and To
// refuses the rest.
func Common(a, b arrow.DataType) (arrow.DataType, bool) {
	common := commonType(a, b)
	return common, common != nil
}

func commonType(a, b arrow.DataType) arrow.DataType {
	familyA, familyB := familyOf(a), familyOf(b)
	switch {
	case b.ID() == arrow.NULL, arrow.TypeEqual(a, b):
		return a
	case a.ID() == arrow.NULL:
		return b
	case familyA.isNumber() && familyB.isNumber():
		return commonNumber(a, b)
	case familyA.isCalendar() && familyB.isCalendar():
		if value.IsZoned(a) || value.IsZoned(b) {
			return value.Timestamp
		}
		return value.TimestampNTZ
	case arrow.IsBinaryLike(a.ID()) && arrow.IsBinaryLike(b.ID()):
		return arrow.BinaryTypes.Binary
	case familyA != familyB:
		return nil
	}
	return commonNested(a, b)
}

func commonNumber(a, b arrow.DataType) arrow.DataType {
	if familyOf(a) == familyFloat || familyOf(b) == familyFloat {
		fitsFloat32 := func(t arrow.DataType) bool {
			return t.ID() == arrow.FLOAT32 || t.ID() == arrow.INT8 || t.ID() == arrow.INT16
		}
		if fitsFloat32(a) && fitsFloat32(b) {
			return arrow.PrimitiveTypes.Float32
		}
		return arrow.PrimitiveTypes.Float64
	}
	wholeA, scaleA := digitsOf(a)
	wholeB, scaleB := digitsOf(b)
	if familyOf(a) == familyInteger && familyOf(b) == familyInteger {
		if wholeA > wholeB {
			return a
		}
		return b
	}
	scale := max(scaleA, scaleB)
	return decimalOf(min(max(wholeA, wholeB), value.MaxDigits-scale), scale)
}

func commonNested(a, b arrow.DataType) arrow.DataType {
	switch a := a.(type) {
	case *arrow.ListType:
		if element := commonType(a.Elem(), b.(*arrow.ListType).Elem()); element != nil {
			return arrow.ListOf(element)
		}
	case *arrow.MapType:
		b := b.(*arrow.MapType)
		if key, item := commonType(a.KeyType(), b.KeyType()), commonType(a.ItemType(), b.ItemType()); key != nil && item != nil {
			return arrow.MapOf(key, item)
		}
	case *arrow.StructType:
		return commonStruct(a, b.(*arrow.StructType))
	}
	return nil
}

func commonStruct(a, b *arrow.StructType) arrow.DataType {
	fields, sources := childFields(a), matchFields(b, a)
	for i, source := range sources {
		if source < 0 {
			continue
		}
		if fields[i].Type = commonType(fields[i].Type, b.Field(source).Type); fields[i].Type == nil {
			return nil
		}
	}
	for i, field := range b.Fields() {
		if !slices.Contains(sources, i) {
			fields = append(fields, field)
		}
	}
	return arrow.StructOf(fields...)
}
