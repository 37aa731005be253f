package value

import (
	"fmt"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// UUIDName is the name of Arrow's canonical extension type for UUIDs.
const UUIDName = "arrow.uuid"

// UUID is that type. Arrow's own package of extensions would register them all, and slow the start of the program.
var UUID arrow.DataType = &uuidType{arrow.ExtensionBase{Storage: &arrow.FixedSizeBinaryType{ByteWidth: 16}}}

// IsUUID reports whether a type is 16 bytes that are known to be a UUID.
func IsUUID(dataType arrow.DataType) bool {
	extension, ok := dataType.(arrow.ExtensionType)
	return ok && extension.ExtensionName() == UUIDName
}

type uuidType struct{ arrow.ExtensionBase }

type uuidArray struct{ array.ExtensionArrayBase }

func (*uuidType) ArrayType() reflect.Type { return reflect.TypeFor[uuidArray]() }

func (*uuidType) ExtensionName() string { return UUIDName }

func (*uuidType) String() string { return "uuid" }

func (*uuidType) Serialize() string { return "" }

func (*uuidType) ExtensionEquals(other arrow.ExtensionType) bool { return IsUUID(other) }

func (t *uuidType) Deserialize(storage arrow.DataType, _ string) (arrow.ExtensionType, error) {
	if !arrow.TypeEqual(storage, t.Storage) {
		return nil, fmt.Errorf("a UUID cannot be stored as %s", storage)
	}
	return t, nil
}
