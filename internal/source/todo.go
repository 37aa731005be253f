// Package source reads the rows to merge, from files and streams of every format, as often as a merge needs them.
package source

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/batch"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/cast"
	"mergeinsert/internal/parquetio"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// Source is the inputs of a merge, found and ready to be read again and again. Streams are in a spool that holds at
// most an eighth of the pool and spills the rest.
type Source struct{}

// Open finds the inputs and reads each stream to its end.
func Open(ctx context.Context, pool *memlimit.Pool, meter *blob.Meter, spec plan.Source) (*Source, error) {
	panic("todo")
}

// CastOptions returns the options that the flags gave.
func (s *Source) CastOptions() cast.Options { panic("todo") }

// CheckUnchanged returns an errs.Data error if a file is no longer the one that Open saw.
func (s *Source) CheckUnchanged(ctx context.Context) error { panic("todo") }

// Close frees the spool and the files.
func (s *Source) Close() { panic("todo") }

// Binding says which types the columns get.
type Binding struct {
	// Table is the table's columns; nil for a new table.
	Table  *arrow.Schema
	Rename []plan.Rename
	// Loose names columns, after renaming, that keep their own type even if the table has one of that name.
	Loose []string
}

// Rows is a source with names and types. It is safe for concurrent use.
type Rows struct{}

// Bind renames and types the columns. A column that the table has, exactly or else ignoring case, takes the table's
// spelling and type; a struct, at any depth, has the table's fields that the source has too, then its own others.
// Other columns get their stored type (cast.StoredType), which for text is inferred from the whole source. Bind may
// be called again, for another table.
func (s *Source) Bind(ctx context.Context, binding Binding) (*Rows, error) { panic("todo") }

// Close frees what Bind took.
func (r *Rows) Close() { panic("todo") }

// Schema returns the columns, in stored types. One that cannot be stored has the null type, and see Unstorable.
// A source that has no rows and does not name its columns has none.
func (r *Rows) Schema() *arrow.Schema { panic("todo") }

// Unstorable returns why a column cannot be read, naming it, or nil. It matters only if the column is used.
func (r *Rows) Unstorable(column int) error { panic("todo") }

// Declared returns the Arrow type that the source gave a column, or nil if it gave none.
func (r *Rows) Declared(column int) arrow.DataType { panic("todo") }

// Parts returns the number of rows in each part. Parts are the source in order, cut where it can be read in
// parallel: a row group, or about 128k rows of anything else. None is empty.
func (r *Rows) Parts() []int64 { panic("todo") }

// Cursor reads these columns of a part, in this order; rows count from the start of the part. A value that cannot
// be cast is an errs.Data error with file, column, row and value. With reuse, each batch may overwrite the one before.
func (r *Rows) Cursor(ctx context.Context, part int, columns []int, reuse bool) (batch.Cursor, error) {
	panic("todo")
}

// Locate names a row for a message, as "day1.parquet row 7" or "day1.csv line 8". Rows count from 1 there.
func (r *Rows) Locate(part int, row int64) string { panic("todo") }

// Group is a part that is one whole row group of a Parquet file.
type Group struct {
	File  *parquetio.File
	Group int
	// Columns has, for each column of the source, the file's column if that has the very same type, and else -1.
	Columns []int
	// Close ends the use of File.
	Close func()
}

// Group returns a part as a row group, or nil if it is not one.
func (r *Rows) Group(ctx context.Context, part int) (*Group, error) { panic("todo") }
