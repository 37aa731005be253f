package source

import "github.com/apache/arrow-go/v18/arrow"

// withDurations returns the type that a Parquet column is read as, with the durations of the type that its writer
// declared. Parquet has no such type, so they are read as integers, in a unit that only the declared type names.
func withDurations(read, declared arrow.DataType) arrow.DataType {
	switch declared := declared.(type) {
	case *arrow.DurationType:
		return declared
	case *arrow.DictionaryType:
		return withDurations(read, declared.ValueType)
	case *arrow.RunEndEncodedType:
		return withDurations(read, declared.Encoded())
	case arrow.ExtensionType:
		return withDurations(read, declared.StorageType())
	case *arrow.MapType:
		read := read.(*arrow.MapType)
		key, item := read.KeyField(), read.ItemField()
		key.Type, item.Type = withDurations(key.Type, declared.KeyType()), withDurations(item.Type, declared.ItemType())
		return arrow.MapOfFields(key, item)
	case arrow.ListLikeType:
		element := read.(arrow.ListLikeType).ElemField()
		element.Type = withDurations(element.Type, declared.Elem())
		return arrow.ListOfField(element)
	case *arrow.StructType:
		fields := read.(*arrow.StructType).Fields()
		for i := range fields {
			fields[i].Type = withDurations(fields[i].Type, declared.Field(i).Type)
		}
		return arrow.StructOf(fields...)
	}
	return read
}
