package source

import (
	"reflect"
	"runtime"
	"sync"
	"weak"

	"github.com/apache/arrow-go/v18/arrow/array"
)

// readerUses remembers the record readers that have been read, for as long as they live. A reader that is used up
// looks like one with no rows, so a merge after an explanation or a failure would otherwise succeed without them.
var readerUses sync.Map // from weak.Pointer[byte] to *readerUse

// readerUse is what earlier merges took from a reader.
type readerUse struct{ gaveRows, reachedEnd bool }

// useOf returns the record of a reader, which is empty if it is new.
func useOf(reader array.RecordReader) *readerUse {
	address := addressOf(reflect.ValueOf(reader))
	if address == nil {
		return new(readerUse)
	}
	key := weak.Make(address)
	use, known := readerUses.LoadOrStore(key, new(readerUse))
	if !known {
		runtime.AddCleanup(address, readerUses.Delete, any(key))
	}
	return use.(*readerUse)
}

// addressOf returns what tells a reader from all others: its own address, or that of the reader which it wraps.
func addressOf(reader reflect.Value) *byte {
	switch reader.Kind() {
	case reflect.Pointer:
		return (*byte)(reader.UnsafePointer())
	case reflect.Interface:
		return addressOf(reader.Elem())
	case reflect.Struct:
		for _, field := range reader.Fields() {
			if field.Type().Implements(reflect.TypeFor[array.RecordReader]()) {
				return addressOf(field)
			}
		}
	}
	return nil
}
