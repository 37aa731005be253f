package cast

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
)

// Logical returns the logical type of an Arrow type. That is its stored type, except where the stored type does not
// say what a value means or which values there are: for a time of day, a duration, bytes of a fixed width (16 for a
// UUID), a list of a fixed length, and a decimal that is too wide to store. Its error is that of StoredType.
func Logical(declared arrow.DataType) (arrow.DataType, error) {
	return mapTypes(declared, true, func(primitive arrow.DataType) arrow.DataType {
		stored := storedPrimitive(primitive)
		switch family := familyOf(primitive); {
		case family == familyTime:
			return arrow.FixedWidthTypes.Time64ns
		case family == familyDuration, family == familyInterval:
			return arrow.FixedWidthTypes.Duration_us
		case primitive.ID() == arrow.FIXED_SIZE_BINARY, family == familyDecimal && stored == nil:
			return primitive
		}
		return stored
	})
}

// LogicalOfNamed is Logical for a type from parse.DeclaredType. Whoever names nanoseconds wants them kept.
func LogicalOfNamed(named arrow.DataType) arrow.DataType {
	if IsPlain(named) {
		return named
	}
	logical, _ := Logical(named) // every type that has a name has one
	return logical
}

// Carrier returns the stored type in which the engine carries values of a type that has a logical type. What no
// stored type holds in full, an interval or a wide decimal, is carried as text. Nanoseconds stay.
func Carrier(declared arrow.DataType) arrow.DataType {
	carrier, _ := mapTypes(declared, false, func(primitive arrow.DataType) arrow.DataType {
		if value.TicksPerMicro(primitive) > 1 {
			return value.TimestampOf(value.IsZoned(primitive), true)
		}
		if stored := storedPrimitive(primitive); stored != nil {
			return stored
		}
		return arrow.BinaryTypes.String
	})
	return carrier
}

// IsPlain reports whether a logical type says no more than its stored type.
func IsPlain(logical arrow.DataType) bool { return arrow.TypeEqual(logical, Carrier(logical)) }

// IsWideDecimal reports whether a type is a decimal with more digits than can be stored.
func IsWideDecimal(logical arrow.DataType) bool {
	return logical != nil && familyOf(logical) == familyDecimal && storedPrimitive(logical) == nil
}

// FieldOf returns the type of the field at a path in a struct type, or nil if there is none.
func FieldOf(dataType arrow.DataType, path ...string) arrow.DataType {
	for _, name := range path {
		record, ok := dataType.(*arrow.StructType)
		if !ok || familyOf(record) == familyVariant {
			return nil
		}
		i, ok := record.FieldIdx(name)
		if !ok {
			i = names.Find(names.Of(record.Fields()), name)
		}
		if i < 0 {
			return nil
		}
		dataType = record.Field(i).Type
	}
	return dataType
}

// ElementOf returns the type of the elements of a list, or of the entries of a map, or else nil.
func ElementOf(dataType arrow.DataType) arrow.DataType {
	if list, ok := dataType.(arrow.ListLikeType); ok {
		return list.Elem()
	}
	return nil
}

// withElement returns a list or a map like another, with other elements or entries.
func withElement(list, element arrow.DataType) arrow.DataType {
	switch list := list.(type) {
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOf(list.Len(), element)
	case *arrow.MapType:
		return arrow.MapOf(FieldOf(element, "key"), FieldOf(element, "value"))
	}
	return arrow.ListOf(element)
}

// Narrowed returns a logical type of a table in which each struct has the fields of the source's struct: first those
// that the table has too, and then the others.
func Narrowed(table, own arrow.DataType) arrow.DataType {
	switch family := familyOf(table); {
	case family != familyOf(own):
	case family == familyList, family == familyMap:
		return withElement(table, Narrowed(ElementOf(table), ElementOf(own)))
	case family == familyStruct:
		return joinStructs(table.(*arrow.StructType), own.(*arrow.StructType), false, Narrowed)
	}
	return table
}

// Completed returns a type with what it leaves open taken from another: struct fields that it lacks, and parts that
// have the null type.
func Completed(base, more arrow.DataType) arrow.DataType {
	switch family := familyOf(base); {
	case base.ID() == arrow.NULL:
		return more
	case family != familyOf(more):
	case family == familyList, family == familyMap:
		return withElement(base, Completed(ElementOf(base), ElementOf(more)))
	case family == familyStruct:
		return joinStructs(base.(*arrow.StructType), more.(*arrow.StructType), true, Completed)
	}
	return base
}

// joinStructs returns the fields of a, without those that b lacks unless all is set, and then the others of b. join
// gives the type of a field that both have; if that is nil, so is the result.
func joinStructs(a, b *arrow.StructType, all bool, join func(a, b arrow.DataType) arrow.DataType) arrow.DataType {
	var fields []arrow.Field
	sources := matchFields(b, a)
	for i, field := range a.Fields() {
		if sources[i] >= 0 {
			field.Type = join(field.Type, b.Field(sources[i]).Type)
		}
		if field.Type == nil {
			return nil
		}
		if all || sources[i] >= 0 {
			fields = append(fields, field)
		}
	}
	for i, field := range b.Fields() {
		if !slices.Contains(sources, i) {
			fields = append(fields, field)
		}
	}
	return arrow.StructOf(fields...)
}

// Occupied returns the logical type of a column with the null type for each part of it that has only nulls.
func Occupied(column arrow.Array, logical arrow.DataType) arrow.DataType {
	if column.NullN() == column.Len() {
		return arrow.Null
	}
	if familyOf(logical) == familyVariant {
		return logical
	}
	switch column := column.(type) {
	case *array.Map:
		entries := logical.(*arrow.MapType)
		return arrow.MapOf(entries.KeyType(), Occupied(column.Items(), entries.ItemType()))
	case *array.List:
		return withElement(logical, Occupied(column.ListValues(), ElementOf(logical)))
	case *array.Struct:
		fields := logical.(*arrow.StructType).Fields()
		for i := range fields {
			fields[i].Type = Occupied(column.Field(i), fields[i].Type)
		}
		return arrow.StructOf(fields...)
	}
	return logical
}
