// Package batch moves rows between Arrow arrays of the stored types.
//
// The stored types are the ones that Delta has: boolean, int8 to int64, float32, float64, decimal128, utf8, binary,
// date32, timestamp[us, UTC], timestamp[us], and list, map and struct of them; plus the null type, which only
// sources and expressions have. In the engine every field is nullable and has no metadata, lists are
// arrow.ListOf and maps are arrow.MapOf. Arrays live on the Go heap and are never retained or released. Any of
// them may be a slice with an offset.
package batch

import "github.com/apache/arrow-go/v18/arrow"

// Cursor reads the rows of a file or a part of one, forwards only, in batches bounded in rows and bytes. A batch
// holds at least one row, even when it has no columns. A cursor belongs to one goroutine.
type Cursor interface {
	// Next returns the next rows, at most limit of them, or io.EOF.
	Next(limit int) (arrow.RecordBatch, error)
	// SkipTo moves forwards to a row, reading as little as it can.
	SkipTo(row int64) error
	// Take returns the first n of these rows, for some n of at least one, and moves past them. Rows rise strictly.
	Take(rows []int64) (arrow.RecordBatch, error)
	Close()
}

// Take returns the rows at these indices; a negative index gives null.
func Take(column arrow.Array, rows []int32) arrow.Array { panic("todo") }

// TakeRows is Take for every column.
func TakeRows(from arrow.RecordBatch, rows []int32) arrow.RecordBatch { panic("todo") }

// Ref names a row of one of several arrays.
type Ref struct{ Array, Row int32 }

// Gather builds one array from rows of several of the same type.
func Gather(arrays []arrow.Array, refs []Ref) arrow.Array { panic("todo") }

// Concat joins one or more arrays of the same type. A single array is returned as it is.
func Concat(arrays []arrow.Array) arrow.Array { panic("todo") }

// ConcatRows is Concat for every column.
func ConcatRows(batches []arrow.RecordBatch) arrow.RecordBatch { panic("todo") }

// Nulls returns n nulls.
func Nulls(dataType arrow.DataType, n int) arrow.Array { panic("todo") }

// Repeat returns n copies of a value.Value.
func Repeat(dataType arrow.DataType, v any, n int) arrow.Array { panic("todo") }

// Bytes returns the size of the values that a column or a slice of one holds.
func Bytes(column arrow.Array) int { panic("todo") }

// RowsBytes is Bytes for every column.
func RowsBytes(rows arrow.RecordBatch) int { panic("todo") }

// MarkDistinct sets distinct[i] where a[i] is distinct from b[i], and leaves the rest. Null equals null, NaN
// equals NaN, and -0 equals 0.
func MarkDistinct(a, b arrow.Array, distinct []bool) { panic("todo") }

// Encode appends these rows of the columns (nil means all rows) to dst, as one chunk for Decode. It is built for
// routing: small overhead, and no allocation when dst has room.
func Encode(dst []byte, columns []arrow.Array, rows []int32) []byte { panic("todo") }

// Decode returns the rows of the chunks, one after another. The arrays share no memory with the chunks.
func Decode(types []arrow.DataType, chunks [][]byte) []arrow.Array { panic("todo") }

// Format returns a value as users write it, for messages and text output. Null is "null".
func Format(column arrow.Array, row int) string { panic("todo") }
