package cast

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
)

// Common returns the narrowest logical type that holds the values of two; structs get the fields of both. Where no
// type holds every value, as for int64 and float64, or for a UUID and text, it returns the one that holds most, and To
// refuses the rest. That of two stored types is a stored type.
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
	case familyA == familyVariant, familyB == familyVariant:
		return value.Variant()
	case familyA < familyList && !IsPlain(a):
		return commonPrimitive(a, b)
	case familyB < familyList && !IsPlain(b):
		return commonPrimitive(b, a)
	case familyA == familyList && familyB == familyMap && entriesMatch(a, b):
		return commonNested(b, a)
	case familyA == familyMap && familyB == familyList && entriesMatch(a, b):
		return commonNested(a, b)
	case familyA.isNumber() && familyB.isNumber():
		return commonNumber(a, b)
	case familyA.isCalendar() && familyB.isCalendar():
		if value.IsZoned(a) || value.IsZoned(b) {
			return value.Timestamp
		}
		return value.TimestampNTZ
	case arrow.IsBinaryLike(a.ID()) && arrow.IsBinaryLike(b.ID()):
		return arrow.BinaryTypes.Binary
	case familyA != familyB || familyA < familyList:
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
	if record, ok := a.(*arrow.StructType); ok {
		return joinStructs(record, b.(*arrow.StructType), true, commonType)
	}
	element := commonType(ElementOf(a), ElementOf(b))
	switch {
	case element == nil:
		return nil
	case a.ID() == arrow.MAP || arrow.TypeEqual(withElement(a, element), withElement(b, element)):
		return withElement(a, element)
	}
	return arrow.ListOf(element)
}

// commonPrimitive is for two different primitives, of which the first is not plain.
func commonPrimitive(a, b arrow.DataType) arrow.DataType {
	if b.ID() == arrow.STRING || IsWideDecimal(a) && familyOf(b).isNumber() {
		return a
	}
	return commonType(Carrier(a), Carrier(b))
}
