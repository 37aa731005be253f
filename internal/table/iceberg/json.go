package iceberg

import (
	"slices"
	"strconv"

	"github.com/parquet-go/jsonlite"
)

// fieldIn returns the field of an object if it is of one kind, and else nil.
func fieldIn(object *jsonlite.Value, key string, kind jsonlite.Kind) *jsonlite.Value {
	if object == nil || object.Kind() != jsonlite.Object {
		return nil
	}
	if field := object.Lookup(key); field != nil && field.Kind() == kind {
		return field
	}
	return nil
}

func optionalNumberIn(object *jsonlite.Value, key string) *int64 {
	field := fieldIn(object, key, jsonlite.Number)
	if field == nil {
		return nil
	}
	number, err := strconv.ParseInt(field.JSON(), 10, 64)
	if err != nil {
		return nil
	}
	return &number
}

func numberIn(object *jsonlite.Value, key string) int64 {
	if number := optionalNumberIn(object, key); number != nil {
		return *number
	}
	return 0
}

func textIn(object *jsonlite.Value, key string) string {
	if field := fieldIn(object, key, jsonlite.String); field != nil {
		return field.String()
	}
	return ""
}

// listOf returns nil for what is no array.
func listOf[T any](array *jsonlite.Value, parse func(*jsonlite.Value) T) []T {
	if array == nil || array.Kind() != jsonlite.Array {
		return nil
	}
	list := make([]T, 0, array.Len())
	for element := range array.Array {
		list = append(list, parse(element))
	}
	return list
}

func appendField(to []byte, key, text string) []byte {
	return append(append(jsonlite.AppendQuote(to, key), ':'), text...)
}

// appendList adds a field to an object that has one already.
func appendList[T any](to []byte, key string, list []T, each jsonlite.AppendFunc[T]) []byte {
	return jsonlite.AppendArray(appendField(append(to, ','), key, ""), slices.Values(list), each)
}
