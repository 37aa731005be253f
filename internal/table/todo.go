package table

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/batch"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/deltalog"
	"mergeinsert/internal/expr"
	"mergeinsert/internal/parquetio"
	"mergeinsert/internal/schema"
	"mergeinsert/internal/value"
	"mergeinsert/pkg/memlimit"
)

// Table is one version of a table, or the draft of the next. It is immutable and safe for concurrent use. Columns
// are positions in Schema.Arrow().
type Table struct {
	Store blob.Store
	Pool  *memlimit.Pool
	// Snapshot is the version that was read; nil for a table that does not exist yet.
	Snapshot *deltalog.Snapshot
	// Protocol, Metadata and Schema are those of the snapshot, or of the draft.
	Protocol deltalog.Protocol
	Metadata deltalog.Metadata
	Schema   *schema.Schema
	Settings Settings
}

// Settings is what the table's properties say, with the defaults filled in.
type Settings struct {
	// Key is in logical names; nil if the table has none.
	Key         []string
	PartitionBy []string
	// DeletionVectors is the write mode.
	DeletionVectors bool
	ChangeFeed      bool
	AppendOnly      bool
	Compression     string
	TargetFileSize  int64
}

// Open reads a version. A place without a log wraps deltalog.ErrNoTable.
func Open(ctx context.Context, store blob.Store, pool *memlimit.Pool, at deltalog.At) (*Table, error) {
	panic("todo")
}

// Draft returns a table that the first commit will create, with the lowest protocol that it needs. It refuses a
// place that holds files other than those of a rival creator; for Parquet files the error names init.
func Draft(ctx context.Context, store blob.Store, pool *memlimit.Pool, columns *schema.Schema, settings Settings) (*Table, error) {
	panic("todo")
}

// Extended returns a draft with the columns and fields that the table lacks (see schema.Extend). If they need
// another protocol, the error is errs.Unsupported and names the set command.
func (t *Table) Extended(stored *arrow.Schema, declared []arrow.DataType) (*Table, error) {
	panic("todo")
}

// Close frees what the snapshot holds of the pool.
func (t *Table) Close() { panic("todo") }

// Files returns the live files.
func (t *Table) Files() []*deltalog.File { panic("todo") }

// CheckWritable refuses, with errs.Unsupported and its name, a feature or a rule that we cannot honour.
func (t *Table) CheckWritable() error { panic("todo") }

// AllowsDeletionVectors reports whether the protocol and the properties let a writer add deletion vectors.
func (t *Table) AllowsDeletionVectors() bool { panic("todo") }

// PartitionColumns returns the partition columns.
func (t *Table) PartitionColumns() []int { panic("todo") }

// Bounds returns what the log says of the columns and struct fields of a file, partition values included.
func (t *Table) Bounds(file *deltalog.File) func(path []string) value.Bounds { panic("todo") }

// DataFile is an open data file. It is safe for concurrent use. Rows are physical: deleted ones count.
type DataFile struct {
	Entry *deltalog.File
}

// OpenFile reads the footer of a file. A missing or damaged file is errs.Data.
func (t *Table) OpenFile(ctx context.Context, file *deltalog.File) (*DataFile, error) { panic("todo") }

// Deleted returns the rows that the deletion vector of a file removes: a fresh bitmap, empty if there is none.
func (t *Table) Deleted(ctx context.Context, file *deltalog.File) (*roaring64.Bitmap, error) {
	panic("todo")
}

// Close closes the file.
func (f *DataFile) Close() { panic("todo") }

// Rows returns the number of rows.
func (f *DataFile) Rows() int64 { panic("todo") }

// Groups returns the row groups.
func (f *DataFile) Groups() []parquetio.Group { panic("todo") }

// GroupBounds is Table.Bounds for one row group.
func (f *DataFile) GroupBounds(group int) func(path []string) value.Bounds { panic("todo") }

// Pages returns the pages of a column in a row group, or nil if their bounds are not known.
func (f *DataFile) Pages(group, column int) ([]parquetio.Page, error) { panic("todo") }

// Cursor reads columns in the table's types, deleted rows too. With reuse, each batch may overwrite the one before.
func (f *DataFile) Cursor(columns []int, reuse bool) (batch.Cursor, error) { panic("todo") }

// Rules is what a table demands of the rows that are written: NOT NULL at any depth, invariants, CHECK constraints,
// lengths, and generated columns. It is safe for concurrent use.
type Rules struct{}

// Rules compiles the rules; one that our expressions do not cover is errs.Unsupported.
func (t *Table) Rules() (*Rules, error) { panic("todo") }

// Defaults returns the default of each column, or nil.
func (r *Rules) Defaults() []*expr.Expr { panic("todo") }

// Generated reports whether a column is computed from others.
func (r *Rules) Generated(column int) bool { panic("todo") }

// Needs returns the other columns whose old values Enforce needs for an update that writes these.
func (r *Rules) Needs(written []int) []int { panic("todo") }

// Enforce checks new rows. row has an entry for each column: the new values of those written, the old values of
// those that Needs named, and nil for the rest. An insert passes every column, but nil for a generated one that it
// does not write. Enforce computes the generated columns that are not written and whose inputs are, puts them in
// row, and returns which they are. A broken rule is errs.Data, and wraps a *cast.RowError.
func (r *Rules) Enforce(row []arrow.Array, written []int) (generated []int, err error) { panic("todo") }

// Txn collects the files of one commit. It is safe for concurrent use.
type Txn struct{}

// Begin starts a commit. dataChange is false for one that only rearranges rows. The commit of a draft carries its
// metadata and protocol.
func (t *Table) Begin(ctx context.Context, dataChange bool) *Txn { panic("todo") }

// Appender writes new rows to new files of about the target size. It belongs to one goroutine; a commit may have
// one for each worker. Rows of a partitioned table are gathered, spilling, and written partition by partition when
// the commit is made, so that any number of partitions takes few files and little memory.
type Appender struct{}

// NewAppender returns an appender.
func (x *Txn) NewAppender() *Appender { panic("todo") }

// Append takes rows, with an array for each column of the table, and keeps no reference to them.
func (a *Appender) Append(columns []arrow.Array) error { panic("todo") }

// AppendGroup appends a row group of a user's file by copying its pages, once validated. from gives the file's
// column, or -1, for each column of the table. It returns false, having done nothing, if that would not pay or the
// layout, the rules or the partitioning of the table rule it out.
func (a *Appender) AppendGroup(file *parquetio.File, group int, from []int) (bool, error) {
	panic("todo")
}

// Close finishes the open file.
func (a *Appender) Close() error { panic("todo") }

// Rewriter replaces one file with another in the same partition. It belongs to one goroutine.
type Rewriter struct{}

// Rewrite starts the replacement of a file.
func (x *Txn) Rewrite(file *DataFile) (*Rewriter, error) { panic("todo") }

// Patch gives a column new values at some rows.
type Patch struct {
	Rows   []int64
	Values arrow.Array
}

// Splice appends the rows from start up to end, which lie in one row group, less those in drop. patches has an entry
// for each column, or is nil; those of partition columns are ignored. The caller drops the rows of the old
// deletion vector too.
func (r *Rewriter) Splice(start, end int64, drop []int64, patches []Patch) error { panic("todo") }

// Close removes the old file and adds the new one, which it returns; nil if no row is left.
func (r *Rewriter) Close() (*deltalog.File, error) { panic("todo") }

// Remove removes a whole file.
func (x *Txn) Remove(file *deltalog.File) { panic("todo") }

// SetDeleted gives a file of so many physical rows a new deletion vector, which includes the rows of its old one.
func (x *Txn) SetDeleted(file *deltalog.File, rows int64, deleted *roaring64.Bitmap) error {
	panic("todo")
}

// ChangeType is the _change_type of a row in the change feed.
type ChangeType string

// The types of change.
const (
	ChangeInsert    ChangeType = "insert"
	ChangeDelete    ChangeType = "delete"
	ChangePreimage  ChangeType = "update_preimage"
	ChangePostimage ChangeType = "update_postimage"
)

// RecordChanges writes rows, with an array for each column of the table, to the change feed.
func (x *Txn) RecordChanges(change ChangeType, columns []arrow.Array) error { panic("todo") }

// Flush writes what was gathered, on the pool's workers, and returns how many data files the commit adds and
// removes; one that only gets a deletion vector is neither. Every Appender and Rewriter must be closed first.
func (x *Txn) Flush() (added, removed int, err error) { panic("todo") }

// Commit flushes and publishes (see deltalog.Publish). about gives the operation, parameters, metrics and txns. It
// returns the table at the new version, which shares the pool reservation of the old one.
func (x *Txn) Commit(about deltalog.Commit, clashes func(winner *deltalog.Commit) (bool, error)) (*Table, error) {
	panic("todo")
}

// Abort frees everything, and deletes the files that were written, even if the context is cancelled. It deletes
// nothing after a commit that landed or may have landed, so it can always be deferred.
func (x *Txn) Abort() { panic("todo") }
