package cast

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

// family groups the Arrow types that are cast alike.
type family uint8

const (
	familyOther family = iota
	familyBool
	familyInteger
	familyFloat
	familyDecimal
	familyText
	familyBinary
	familyDate
	familyTimestamp
	familyTime
	familyDuration
	familyInterval
	familyList
	familyMap
	familyStruct
	familyVariant
)

func familyOf(dataType arrow.DataType) family {
	switch id := dataType.ID(); id {
	case arrow.BOOL:
		return familyBool
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.UINT8, arrow.UINT16, arrow.UINT32, arrow.UINT64:
		return familyInteger
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64:
		return familyFloat
	case arrow.DECIMAL32, arrow.DECIMAL64, arrow.DECIMAL128, arrow.DECIMAL256:
		return familyDecimal
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW:
		return familyText
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return familyBinary
	case arrow.DATE32, arrow.DATE64:
		return familyDate
	case arrow.TIMESTAMP:
		return familyTimestamp
	case arrow.TIME32, arrow.TIME64:
		return familyTime
	case arrow.DURATION:
		return familyDuration
	case arrow.INTERVAL_MONTH_DAY_NANO, arrow.INTERVAL_DAY_TIME:
		return familyInterval
	case arrow.LIST, arrow.LARGE_LIST, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW, arrow.FIXED_SIZE_LIST:
		return familyList
	case arrow.MAP:
		return familyMap
	case arrow.STRUCT:
		if value.IsVariant(dataType) {
			return familyVariant
		}
		return familyStruct
	}
	return familyOther
}

func (f family) isNumber() bool { return f == familyInteger || f == familyFloat || f == familyDecimal }

func (f family) isCalendar() bool { return f == familyDate || f == familyTimestamp }

// castsTo reports whether some values of the family have a like in a stored type, its children aside.
func (f family) castsTo(to arrow.DataType) bool {
	switch target := familyOf(to); {
	case f == familyOther || target == familyOther:
		return false
	case f == target, f == familyText, target == familyVariant, f == familyVariant && target == familyText:
		return true
	case f == familyDuration, f == familyInterval:
		return familyInteger.castsTo(to) || f == familyInterval && target == familyBinary
	case f == familyTime && to.ID() == arrow.INT64: // as a duration
		return true
	case f == familyList && target == familyMap, f == familyMap && target == familyList:
		return true
	case target == familyText:
		return f < familyList
	case f == familyBool, target == familyBool:
		return f == familyInteger || target == familyInteger
	default:
		return f.isNumber() && target.isNumber() || f.isCalendar() && target.isCalendar()
	}
}

// unwrap returns the type of the values of a dictionary, a run-end encoding or an extension.
func unwrap(dataType arrow.DataType) arrow.DataType {
	switch wrapper := dataType.(type) {
	case arrow.ExtensionType:
		return unwrap(wrapper.StorageType())
	case *arrow.DictionaryType:
		return unwrap(wrapper.ValueType)
	case *arrow.RunEndEncodedType:
		return unwrap(wrapper.Encoded())
	}
	return dataType
}

// Unencoded is the type of the values of a dictionary, a run-end encoding or an extension, but a UUID stays one.
func Unencoded(dataType arrow.DataType) arrow.DataType {
	switch wrapper := dataType.(type) {
	case *arrow.DictionaryType:
		return Unencoded(wrapper.ValueType)
	case *arrow.RunEndEncodedType:
		return Unencoded(wrapper.Encoded())
	}
	if value.IsUUID(dataType) {
		return dataType
	}
	return unwrap(dataType)
}

// StoredType returns the stored type (see package batch) that holds any value of an Arrow type, or an errs.Data
// error if there is none. The null type stays, also inside nested types. A time of day is stored as text, and a
// duration as microseconds.
func StoredType(declared arrow.DataType) (arrow.DataType, error) {
	return mapTypes(declared, false, storedPrimitive)
}

// mapTypes returns a type in the engine's plain layout, with each primitive replaced; nil stands for one that has no
// replacement. Lists keep their fixed lengths only if asked to.
func mapTypes(
	declared arrow.DataType, keepLengths bool, replace func(arrow.DataType) arrow.DataType,
) (arrow.DataType, error) {
	declared = unwrap(declared)
	if value.IsVariant(declared) {
		return value.Variant(), nil
	}
	nested, ok := declared.(arrow.NestedType)
	if !ok {
		if replaced := replace(declared); replaced != nil {
			return replaced, nil
		}
		return nil, errs.Data.Errorf("a Delta table cannot store the type %s", TypeName(declared))
	}
	fields := childFields(nested)
	for i, field := range fields {
		stored, err := mapTypes(field.Type, keepLengths, replace)
		if err != nil {
			return nil, err
		}
		fields[i] = arrow.Field{Name: field.Name, Type: stored, Nullable: true}
	}
	switch familyOf(declared) {
	case familyList:
		if keepLengths {
			return withElement(declared, fields[0].Type), nil
		}
		return arrow.ListOf(fields[0].Type), nil
	case familyMap:
		return arrow.MapOf(fields[0].Type, fields[1].Type), nil
	case familyStruct:
		return arrow.StructOf(fields...), nil
	}
	common := arrow.Null
	for _, member := range fields {
		common, ok = Common(common, Carrier(member.Type))
		if !ok {
			return nil, errs.Data.Errorf("a Delta table cannot store the type %s: no one type holds all its members",
				TypeName(declared))
		}
	}
	return common, nil
}

// childFields returns a copy of the fields of a nested type; those of a map are its key and its value.
func childFields(nested arrow.NestedType) []arrow.Field {
	if mapType, ok := nested.(*arrow.MapType); ok {
		return []arrow.Field{mapType.KeyField(), mapType.ItemField()}
	}
	return slices.Clone(nested.Fields())
}

func storedPrimitive(declared arrow.DataType) arrow.DataType {
	switch declared.ID() {
	case arrow.NULL, arrow.BOOL, arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.FLOAT32, arrow.FLOAT64:
		return declared
	case arrow.UINT8:
		return arrow.PrimitiveTypes.Int16
	case arrow.UINT16:
		return arrow.PrimitiveTypes.Int32
	case arrow.UINT32, arrow.DURATION:
		return arrow.PrimitiveTypes.Int64
	case arrow.UINT64:
		return decimalOf(20, 0)
	case arrow.FLOAT16:
		return arrow.PrimitiveTypes.Float32
	}
	switch familyOf(declared) {
	case familyDecimal:
		return decimalOf(digitsOf(declared))
	case familyText, familyTime:
		return arrow.BinaryTypes.String
	case familyBinary:
		return arrow.BinaryTypes.Binary
	case familyDate:
		return arrow.FixedWidthTypes.Date32
	case familyTimestamp:
		if value.IsZoned(declared) {
			return value.Timestamp
		}
		return value.TimestampNTZ
	}
	return nil
}

// digitsOf returns how many digits a decimal or a signed integer has before and after the point.
func digitsOf(dataType arrow.DataType) (whole, scale int64) {
	switch dataType.ID() {
	case arrow.INT8:
		return 3, 0
	case arrow.INT16:
		return 5, 0
	case arrow.INT32:
		return 10, 0
	case arrow.INT64:
		return 19, 0
	}
	decimal := dataType.(arrow.DecimalType)
	return max(int64(decimal.GetPrecision())-int64(decimal.GetScale()), 0), max(int64(decimal.GetScale()), 0)
}

// decimalOf returns nil if Delta has no such decimal.
func decimalOf(whole, scale int64) arrow.DataType {
	if whole+scale < 1 || whole+scale > value.MaxDigits {
		return nil
	}
	return &arrow.Decimal128Type{Precision: int32(whole + scale), Scale: int32(scale)}
}

// Check returns an errs.Data error if no value of one type could be cast to the other, a stored type.
func Check(from, to arrow.DataType) error {
	if castable(from, to) {
		return nil
	}
	return errs.Data.Errorf("%s cannot be cast to %s", TypeName(from), TypeName(to))
}

func castable(from, to arrow.DataType) bool {
	from = unwrap(from)
	if union, ok := from.(arrow.UnionType); ok {
		return slices.ContainsFunc(union.Fields(), func(member arrow.Field) bool { return castable(member.Type, to) })
	}
	if from.ID() == arrow.NULL {
		return true
	}
	if !familyOf(from).castsTo(to) {
		return false
	}
	nested, ok := from.(arrow.NestedType)
	if !ok || value.IsVariant(from) || value.IsVariant(to) {
		return true
	}
	if element := ElementOf(nested); element != nil {
		return entriesMatch(from, to) && castable(element, ElementOf(to))
	}
	record, wanted := from.(*arrow.StructType), to.(*arrow.StructType)
	for i, source := range matchFields(record, wanted) {
		if source >= 0 && !castable(record.Field(source).Type, wanted.Field(i).Type) {
			return false
		}
	}
	return true
}

// TypeName returns the name of a type in messages and listings. parse.Type reads those of stored types.
func TypeName(dataType arrow.DataType) string {
	if value.IsVariant(dataType) {
		return "variant"
	}
	if value.IsUUID(dataType) {
		return "uuid"
	}
	switch t := dataType.(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case *arrow.ListType:
		return "array<" + TypeName(t.Elem()) + ">"
	case *arrow.FixedSizeListType:
		return fmt.Sprintf("fixed_size_list<%s,%d>", TypeName(t.Elem()), t.Len())
	case *arrow.MapType:
		return "map<" + TypeName(t.KeyType()) + "," + TypeName(t.ItemType()) + ">"
	case *arrow.DictionaryType:
		return "dictionary<" + TypeName(t.IndexType) + "," + TypeName(t.ValueType) + ">"
	case *arrow.RunEndEncodedType:
		return "run_end_encoded<" + TypeName(t.Encoded()) + ">"
	case arrow.ExtensionType:
		return t.ExtensionName()
	case arrow.ListLikeType:
		return t.Name() + "<" + TypeName(t.Elem()) + ">"
	case arrow.NestedType:
		fields := make([]string, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = parse.QuoteName(field.Name) + ":" + TypeName(field.Type)
		}
		return t.Name() + "<" + strings.Join(fields, ",") + ">"
	}
	return parse.PrimitiveName(dataType)
}

// Holds reports whether a type, or one at any depth inside it, has this ID. The entries of a map are no struct,
// and nor is a variant.
func Holds(dataType arrow.DataType, id arrow.Type) bool {
	if value.IsVariant(dataType) {
		return false
	}
	nested, ok := dataType.(arrow.NestedType)
	return dataType.ID() == id ||
		ok && slices.ContainsFunc(childFields(nested), func(field arrow.Field) bool { return Holds(field.Type, id) })
}

// entriesMatch reports whether, between a list and a map, the elements of the list are a key and a value.
func entriesMatch(from, to arrow.DataType) bool {
	if familyOf(from) == familyOf(to) || ElementOf(from) == nil {
		return true
	}
	element := ElementOf(from)
	if from.ID() == arrow.MAP {
		element = ElementOf(to)
	}
	return element.ID() == arrow.NULL || parse.IsEntry(element)
}
