package parquetio

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"
)

// Splice is some rows of another file, with changes. Rows count from the start of that file, and rise strictly.
type Splice struct {
	From *File
	// Start and End enclose the rows, which lie in one row group.
	Start, End int64
	// Drop are rows to leave out.
	Drop []int64
	// Columns has an entry for each column of the writer.
	Columns []SpliceColumn
	// Validate decodes every page that is copied, and takes statistics from the values: for files from users.
	Validate bool
}

// SpliceColumn says where one column of a splice comes from.
type SpliceColumn struct {
	// From is the top-level column of the other file, or -1 for nulls.
	From int
	// Convert turns what a cursor reads of it into the writer's type. It is used where the layouts differ, and may be
	// nil if the types are the same.
	Convert func(arrow.Array) (arrow.Array, error)
	// Values replace the values at Rows, none of which is dropped.
	Rows   []int64
	Values arrow.Array
}

// Splice ends any row group in progress, and appends the rows as one of their own, column by column, holding only
// a few pages. Column chunks and pages that do not change are copied as bytes.
func (w *Writer) Splice(ctx context.Context, splice Splice) error { panic("todo") }

// Summarize returns the statistics that the footer of a file holds.
func (f *File) Summarize() Summary { panic("todo") }

// CanCopy tells, from the footer alone, whether a validating splice of a row group would pay.
func (w *Writer) CanCopy(from *File, group int, columns []int) bool { return false }

func decimalLayouts(*File) map[string]format.SchemaElement { return nil }
