// Package keys encodes key columns as bytes that compare as the keys do: column by column, nulls first, NaN equal
// to NaN and greatest, -0 equal to 0. Integers of every width, dates and timestamps encode as 64 bits, so a key
// keeps its bytes when its integer type widens. The encoding is part of the index format.
package keys

import "github.com/apache/arrow-go/v18/arrow"

// Check returns an errs.Usage error if a stored type cannot be a key, as nested types cannot.
func Check(field arrow.Field) error { panic("todo") }

// Encoded is the keys of a batch. The zero value is ready, and Encode reuses its memory.
type Encoded struct {
	Data    []byte
	Offsets []uint32 // one more than there are keys
	// HasNull marks the keys with a null part. It is empty if there are none.
	HasNull []bool
}

// Encode replaces the contents with the keys of these columns, which have primitive stored types or the null type.
func (e *Encoded) Encode(columns []arrow.Array) { panic("todo") }

// Len returns the number of keys.
func (e *Encoded) Len() int { return max(len(e.Offsets)-1, 0) }

// Key returns one key.
func (e *Encoded) Key(i int) []byte { return e.Data[e.Offsets[i]:e.Offsets[i+1]] }

// IsInt reports whether a key of these types is one integer, date or timestamp, and so can use Ints.
func IsInt(types []arrow.DataType) bool { panic("todo") }

// Ints returns the values of such a column, without copying them if they are 64 bits wide, and in *scratch
// otherwise. What it returns for a null is undefined.
func Ints(column arrow.Array, scratch *[]int64) []int64 { panic("todo") }

// AppendInt appends the encoding of a key for which IsInt holds.
func AppendInt(dst []byte, key int64) []byte { panic("todo") }

// AppendValues appends the encoding of one key, given as a value.Value for each column.
func AppendValues(dst []byte, types []arrow.DataType, values []any) []byte { panic("todo") }
