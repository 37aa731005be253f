package schema

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
)

// Kind tells the nested types from each other and from the rest.
type Kind int

// The kinds of type.
const (
	Primitive Kind = iota
	Struct
	List
	Map
)

// Type is a type as a table format records it. A tree that was given to New must not change.
type Type struct {
	Kind Kind
	// Stored is the type of a primitive. A variant counts as one.
	Stored arrow.DataType
	// InFile is the type in which data files hold a primitive, if that is another; see PrimitiveOf.
	InFile  arrow.DataType
	Members []Member
	// Key is set for a map, and Element for a list or a map.
	Key, Element *Type
	ContainsNull bool
	// KeyID and ElementID are their field ids, under MappingFieldID.
	KeyID, ElementID int64
	// UserDefined is the format's record of the user-defined type that this one stores, if any.
	UserDefined any
}

// Member is a column, or a field of a struct.
type Member struct {
	Name     string
	Type     *Type
	Nullable bool
	// ID and PhysicalName are what data files call the member, if the table has column mapping.
	ID           int64
	PhysicalName string
	// Aliases are, under MappingFieldID, the names that the member may have in a file without field ids.
	Aliases []string
	// Declared is the Arrow type that a column was created from (see cast.MarshalType), if that is not its stored type.
	Declared string
	Comment  string
	// Was is set only in a draft, to the name that the member had before. A new member has none.
	Was string
	Traits
	// Metadata is all that the format records of the member, kept so that it can be written back.
	Metadata map[string]any
}

// Traits are what a writer or a reader must honour in one field.
type Traits struct {
	// Invariant, Generated and Default are Spark SQL, or empty.
	Invariant, Generated, Default string
	// MaxLength is the limit of a char or varchar, or zero.
	MaxLength int
	Identity  bool
	// InitialDefault is the value in files that lack the field, and WriteDefault that in new rows whose source lacks
	// it. They are values of the type in the files. For a struct, any value stands for the defaults of its fields.
	InitialDefault, WriteDefault value.Value
	// Widened is true if older files may hold the field in a narrower type.
	Widened bool
}

// Walk visits a type and every type inside it.
func (t *Type) Walk(visit func(*Type)) {
	if t == nil {
		return
	}
	visit(t)
	t.Key.Walk(visit)
	t.Element.Walk(visit)
	for _, member := range t.Members {
		member.Type.Walk(visit)
	}
}

// Dotted returns the path of a field, for messages. The parent of a column is empty.
func Dotted(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

func isStoredPrimitive(dataType arrow.DataType) bool {
	switch dataType.ID() {
	case arrow.BOOL, arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.FLOAT32, arrow.FLOAT64, arrow.DECIMAL128,
		arrow.STRING, arrow.BINARY, arrow.DATE32:
		return true
	case arrow.STRUCT:
		return value.IsVariant(dataType)
	}
	timestamp, ok := dataType.(*arrow.TimestampType)
	return ok && timestamp.Unit >= arrow.Microsecond && (timestamp.TimeZone == "" || timestamp.TimeZone == "UTC")
}
