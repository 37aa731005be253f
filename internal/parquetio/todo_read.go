// Package parquetio reads, writes and splices Parquet files, page by page.
package parquetio

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/batch"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/value"
)

// FieldIDKey is the field metadata that holds a Parquet field id, in schemas that are read and written.
const FieldIDKey = "PARQUET:field_id"

// File is a Parquet file whose footer was read. It is safe for concurrent use. Damage is an errs.Data error that
// names the file; an error of the reader keeps its kind.
type File struct{}

// Open reads the footer. The name is for errors. The caller closes the reader after its last use of the file.
func Open(reader blob.Reader, name string) (*File, error) { panic("todo") }

// Schema returns the types that cursors return: the plain Arrow type nearest to each Parquet type (unsigned
// integers, timestamps of any unit, fixed-size binary and so on), never a dictionary, large, view or extension
// type. A column that has a stored type (see package batch) comes as exactly that type. INT96 is timestamp[us, UTC].
func (f *File) Schema() *arrow.Schema { panic("todo") }

// SchemaWithIDs is Schema with the field ids, at every depth, and the nullability of the file.
func (f *File) SchemaWithIDs() *arrow.Schema { panic("todo") }

// DeclaredSchema returns the Arrow types that the writer recorded, if it did and they fit, and else Schema.
func (f *File) DeclaredSchema() *arrow.Schema { panic("todo") }

// Rows returns the number of rows.
func (f *File) Rows() int64 { panic("todo") }

// Group is a row group. Groups without rows are left out.
type Group struct{ Start, Rows, CompressedBytes, UncompressedBytes int64 }

// Groups returns the row groups in order.
func (f *File) Groups() []Group { panic("todo") }

// GroupBounds returns the bounds of a column or struct field in a row group, as values of the column's stored type
// (cast.StoredType). Statistics that cannot be trusted give unknown bounds.
func (f *File) GroupBounds(group int, path []string) value.Bounds { panic("todo") }

// Page is some rows of a column, with their bounds. Start counts from the start of the file.
type Page struct {
	Start, Rows int64
	Bounds      value.Bounds
}

// Pages returns the pages of a column or struct field in a row group, or nil if the file has no page index.
func (f *File) Pages(group int, path []string) ([]Page, error) { panic("todo") }

// ReadOptions shapes the batches of a cursor.
type ReadOptions struct {
	BatchRows, BatchBytes int
	// Reuse lets each batch overwrite the one before.
	Reuse bool
}

// Cursor reads these top-level columns, in this order; there may be none. Rows count from the start of the file,
// and no batch spans two row groups. It reads nothing until asked, holds about a page for each column, and checks
// the checksums of the pages that it reads.
func (f *File) Cursor(columns []int, options ReadOptions) (batch.Cursor, error) { panic("todo") }
