package parquetio

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/value"
)

// WriteOptions shapes a file.
type WriteOptions struct {
	// Compression is snappy (the default), zstd, gzip, lz4 or none.
	Compression string
	// GroupBytes bounds the memory that a row group in progress takes. Zero is 16 MiB.
	GroupBytes int
	// Like, if set, is a file that will be spliced: columns keep its physical layout where that stores the same type.
	Like *File
	// Metadata goes into the footer.
	Metadata map[string]string
}

// Writer writes one file, with statistics, a page index and page checksums. It belongs to one goroutine.
type Writer struct{}

// NewWriter starts a file. The schema has stored types; its names, nullability and field ids, at every depth, are
// those of the file. Arrays match it by position, whatever their own field names. The caller closes or aborts out.
func NewWriter(out blob.Writer, schema *arrow.Schema, options WriteOptions) (*Writer, error) {
	panic("todo")
}

// Write appends rows, one array for each column, and keeps no reference to them.
func (w *Writer) Write(columns []arrow.Array) error { panic("todo") }

// Bytes returns about how large the file would be if it were finished now.
func (w *Writer) Bytes() int64 { panic("todo") }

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

// Summary describes a finished file.
type Summary struct {
	Rows, Bytes int64
	// Columns has an entry for each primitive column and struct field outside lists and maps, in schema order.
	Columns []ColumnSummary
}

// ColumnSummary is the statistics of one column of a file.
type ColumnSummary struct {
	Path   []string
	Bounds value.Bounds
	Nulls  int64 // -1 if unknown
}

// Finish writes the footer.
func (w *Writer) Finish() (Summary, error) { panic("todo") }

// Summarize returns the statistics that the footer of a file holds.
func (f *File) Summarize() Summary { panic("todo") }
