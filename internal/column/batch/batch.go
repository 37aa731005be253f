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
