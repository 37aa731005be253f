package parquetio

import (
	"mergeinsert/internal/batch"
	"mergeinsert/internal/value"
)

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
	// ValidateText refuses text that is not UTF-8.
	ValidateText bool
	// ExactTimestamps refuses an INT96 timestamp with digits below a microsecond, which are otherwise dropped.
	ExactTimestamps bool
	// Keep, if set, chooses the fields of structs outside lists and maps.
	Keep func(path []string) bool
}

// Cursor reads these top-level columns.
func (f *File) Cursor(columns []int, options ReadOptions) (batch.Cursor, error) { panic("todo") }
