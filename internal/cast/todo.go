// Package cast converts Arrow arrays between types without loss, and parses text into them.
package cast

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// Options settles what a cast cannot tell from the values.
type Options struct {
	TruncateTimestamps bool
	// TimeZone is the zone of times without an offset that go into a zoned column; nil is UTC.
	TimeZone *time.Location
	// DecimalMark is '.' or ','; zero accepts only what cannot be read in two ways.
	DecimalMark byte
	// DateOrder is "dmy" or "mdy"; empty accepts only what cannot be read in two ways.
	DateOrder string
}

// RowError is a value that cannot be converted. Callers add the file and the column, and turn Row into a row of
// the file. Its kind is errs.Data.
type RowError struct {
	Row    int    // in the array that was passed
	Field  string // the path inside a nested value, or empty
	Value  string // shortened
	Reason string // such as "does not fit int8", with the flag that settles it if there is one
}

func (e *RowError) Error() string { panic("todo") }

// StoredType returns the stored type (see package batch) that holds any value of an Arrow type, or an errs.Data
// error if there is none. The null type stays, also inside nested types.
func StoredType(declared arrow.DataType) (arrow.DataType, error) { panic("todo") }

// Check returns an errs.Data error if no value of one type could be cast to the other, a stored type.
func Check(from, to arrow.DataType) error { panic("todo") }

// To converts an array of any Arrow type to a stored type, or returns a *RowError. Struct fields match by name,
// exactly or else ignoring case; those that the array lacks are null and those that the type lacks are dropped.
// Text is parsed. An array that already has the type is returned as it is.
func To(column arrow.Array, to arrow.DataType, options Options) (arrow.Array, error) { panic("todo") }

// Restore converts a stored array back to the type that it was declared with, or returns a *RowError.
func Restore(column arrow.Array, declared arrow.DataType) (arrow.Array, error) { panic("todo") }

// MarshalType and UnmarshalType keep any Arrow type as text, in a table's schema.
func MarshalType(declared arrow.DataType) string { panic("todo") }

// UnmarshalType reverses MarshalType.
func UnmarshalType(text string) (arrow.DataType, error) { panic("todo") }

// ParseType reads a stored type as users write it: SQL, Delta and Arrow names, such as bigint, long, int64,
// decimal(6,1), timestamp_ntz or array<string>.
func ParseType(text string) (arrow.DataType, error) { panic("todo") }

// TypeName returns the name of a type in messages and listings. ParseType reads those of stored types.
func TypeName(dataType arrow.DataType) string { panic("todo") }

// Common returns the narrowest stored type that holds the values of two stored types; structs get the fields of
// both.
func Common(a, b arrow.DataType) (arrow.DataType, bool) { panic("todo") }
