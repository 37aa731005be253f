package schema

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

// PrimitiveOf returns the primitive that data files hold in a type: a stored type, the null type, a time of day in
// microseconds, bytes of a fixed width, value.UUID, or a timestamp in nanoseconds.
func PrimitiveOf(inFile arrow.DataType) *Type {
	switch inFile.ID() {
	case arrow.TIME64:
		return &Type{Stored: arrow.BinaryTypes.String, InFile: inFile}
	case arrow.FIXED_SIZE_BINARY, arrow.EXTENSION:
		return &Type{Stored: arrow.BinaryTypes.Binary, InFile: inFile}
	}
	return &Type{Stored: inFile}
}

// FileType returns the type in which data files hold a primitive.
func (t *Type) FileType() arrow.DataType {
	if t.InFile != nil {
		return t.InFile
	}
	return t.Stored
}

// StoredValue returns a value of the type in the files as one of its stored type; nil for a time that no day has.
func StoredValue(v value.Value, inFile arrow.DataType) value.Value {
	micros, ok := v.(int64)
	switch {
	case !ok || inFile.ID() != arrow.TIME64:
		return v
	case micros < 0 || micros >= value.MicrosPerDay:
		return nil
	}
	return cast.SpellTime(micros)
}

// FileValue returns a stored value in the type of the files, or nil if that has no such value.
func FileValue(v value.Value, inFile arrow.DataType) value.Value {
	text, ok := v.(string)
	if !ok || inFile.ID() != arrow.TIME64 {
		return v
	}
	if nanos, ok := parse.TimeOfDay(text); ok && nanos%1000 == 0 {
		return nanos / 1000
	}
	return nil
}

// Converted returns the type that data files hold in place of the stored one, with the names and nullability of
// that, or nil if they hold the stored one.
func (t *Type) Converted() (converted arrow.DataType) {
	if !t.holds(func(primitive *Type) bool { return primitive.InFile != nil }) {
		return nil
	}
	return t.withPrimitives((*Type).FileType)
}

// WithUUIDText returns the stored type with text in the place of each UUID, or nil if there is none.
func (t *Type) WithUUIDText() arrow.DataType {
	if !t.holds(func(primitive *Type) bool { return value.IsUUID(primitive.InFile) }) {
		return nil
	}
	return t.withPrimitives(func(primitive *Type) arrow.DataType {
		if value.IsUUID(primitive.InFile) {
			return arrow.BinaryTypes.String
		}
		return primitive.Stored
	})
}

func (t *Type) holds(is func(primitive *Type) bool) (found bool) {
	t.Walk(func(n *Type) { found = found || n.Kind == Primitive && is(n) })
	return found
}

// hasOwnType reports whether a primitive is of a type that only tables of MappingFieldID have.
func (t *Type) hasOwnType() bool { return t.InFile != nil || t.hasNanos() }

func (t *Type) hasNanos() bool { return value.TicksPerMicro(t.Stored) > 1 }

func (t *Type) logicalType() arrow.DataType {
	if t.InFile == nil {
		return t.Stored
	}
	logical, _ := cast.Logical(t.InFile) // what is stored has one
	return logical
}

func (t *Type) withPrimitives(typeOf func(primitive *Type) arrow.DataType) arrow.DataType {
	switch t.Kind {
	case Struct:
		fields := make([]arrow.Field, len(t.Members))
		for i, member := range t.Members {
			fields[i] = arrow.Field{Name: member.Name, Type: member.Type.withPrimitives(typeOf), Nullable: true}
		}
		return arrow.StructOf(fields...)
	case List:
		return arrow.ListOf(t.Element.withPrimitives(typeOf))
	case Map:
		return arrow.MapOf(t.Key.withPrimitives(typeOf), t.Element.withPrimitives(typeOf))
	}
	return typeOf(t)
}
