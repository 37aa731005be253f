// Package deltalog reads and writes the _delta_log of a table, by the Delta protocol.
package deltalog

import (
	"context"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/parquetio"
	"mergeinsert/internal/schema"
	"mergeinsert/internal/value"
	"mergeinsert/pkg/memlimit"
)

// ErrNoTable is wrapped by the error for a place that has no log.
var ErrNoTable = errors.New("no dataset")

// At chooses a version: by number, by time, or the latest if both are nil.
type At struct {
	Version *int64
	Time    *time.Time
}

// Protocol is the protocol action.
type Protocol struct {
	MinReaderVersion, MinWriterVersion int
	ReaderFeatures, WriterFeatures     []string
}

// Has reports whether the protocol supports a feature, by name or through its legacy version.
func (p Protocol) Has(feature string) bool { panic("todo") }

// With returns the lowest protocol that has these features too. The zero Protocol stands for no table yet.
func (p Protocol) With(features ...string) Protocol { panic("todo") }

// Metadata is the metaData action. It keeps the fields that it does not know.
type Metadata struct {
	ID               string
	SchemaString     string
	PartitionColumns []string
	Configuration    map[string]string
}

// NewMetadata returns the metadata of a new table, with a fresh id.
func NewMetadata(columns *schema.Schema, partitionBy []string, configuration map[string]string) Metadata {
	panic("todo")
}

// NeededFeatures returns the features that a table with this metadata must have.
func NeededFeatures(metadata Metadata) ([]string, error) { panic("todo") }

// File is a data file, as an add action names it.
type File struct {
	// Path is as logged: URI-encoded.
	Path           string
	Size           int64
	Modified       int64 // milliseconds
	DeletionVector *DeletionVector
}

// NewFile describes a file that was written under a name in the store. partition has, by physical column name, the
// text of FormatPartitionValue, nil for null. The summary has physical paths.
func NewFile(name string, partition map[string]*string, summary parquetio.Summary, columns *schema.Schema, metadata Metadata) *File {
	panic("todo")
}

// Name returns the name of the file in the store. A path outside the dataset is errs.Unsupported.
func (f *File) Name(store blob.Store) (string, error) { panic("todo") }

// ID returns the identity of the file: its path with the id of its deletion vector.
func (f *File) ID() string { panic("todo") }

// Rows returns the physical rows, deleted ones too, or -1 if the log does not say.
func (f *File) Rows() int64 { panic("todo") }

// PartitionValues returns the logged values by physical column name. The caller must not change them.
func (f *File) PartitionValues() map[string]*string { panic("todo") }

// Stats is the logged statistics of a file, parsed on demand.
type Stats struct{}

// Stats returns the statistics; absent or unreadable ones know nothing.
func (f *File) Stats() *Stats { panic("todo") }

// Bounds returns true bounds of a field, widened for all that writers cut or round.
func (s *Stats) Bounds(field schema.Field) value.Bounds { panic("todo") }

// WithDeletionVector returns the add action for the same file of so many physical rows, with another vector.
func (f *File) WithDeletionVector(vector *DeletionVector, rows int64) *File { panic("todo") }

// ParsePartitionValue reads a logged partition value.
func ParsePartitionValue(text *string, dataType arrow.DataType) (value.Value, error) { panic("todo") }

// FormatPartitionValue returns a partition value as the log holds it. A value that the log would read back as
// another one is errs.Data.
func FormatPartitionValue(v value.Value, dataType arrow.DataType) (*string, error) { panic("todo") }

// PartitionFolder returns the Hive-style folder, with a slash at its end, for values of these columns.
func PartitionFolder(columns []string, values []*string) string { panic("todo") }

// DeletionVector says where the deleted rows of a file are.
type DeletionVector struct {
	StorageType    string
	PathOrInlineDv string
	Offset         *int32
	SizeInBytes    int32
	Cardinality    int64
}

// Read returns the deleted rows.
func (v *DeletionVector) Read(ctx context.Context, store blob.Store) (*roaring64.Bitmap, error) {
	panic("todo")
}

// VectorWriter stores the deletion vectors of one commit: small ones inline, the others in files under _dv/. It is
// safe for concurrent use.
type VectorWriter struct{}

// NewVectorWriter returns a writer that makes its files with create.
func NewVectorWriter(create func(name string) (blob.Writer, error)) *VectorWriter { panic("todo") }

// Write stores one vector.
func (w *VectorWriter) Write(deleted *roaring64.Bitmap) (*DeletionVector, error) { panic("todo") }

// Close finishes the open file, if any.
func (w *VectorWriter) Close() error { panic("todo") }

// Snapshot is one version of a table. It is immutable and safe for concurrent use.
type Snapshot struct {
	Version  int64
	Protocol Protocol
	Metadata Metadata
	Schema   *schema.Schema
	// Files are the live files, oldest first.
	Files []*File
	// Txns has the last version that each application committed.
	Txns map[string]int64
}

// Load reads a version. It refuses a reader feature that we lack with errs.Unsupported, and damage or a gap with
// errs.Data and the file's name.
func Load(ctx context.Context, store blob.Store, pool *memlimit.Pool, at At) (*Snapshot, error) {
	panic("todo")
}

// Close frees what the snapshot, and those advanced from it, hold of the pool.
func (s *Snapshot) Close() { panic("todo") }

// CheckWritable refuses, with errs.Unsupported and its name, a writer feature that we lack.
func (s *Snapshot) CheckWritable() error { panic("todo") }

// Commit is the actions of one version.
type Commit struct {
	// Version and Timestamp are set on a commit that was read or has landed.
	Version   int64
	Timestamp time.Time

	Operation  string
	Parameters map[string]string
	Metrics    map[string]int64

	Protocol *Protocol
	Metadata *Metadata
	Txns     map[string]int64
	Adds     []Change
	Removes  []Change
	// ChangeFiles are the cdc actions.
	ChangeFiles []*File
}

// Change is a file that a commit adds or removes.
type Change struct {
	*File
	DataChange bool
}

// ReadCommit reads one version; a missing one wraps fs.ErrNotExist.
func ReadCommit(ctx context.Context, store blob.Store, version int64) (*Commit, error) { panic("todo") }

// ErrConflict is wrapped, as errs.Conflict, by the error of a commit whose work must be done again.
var ErrConflict = errors.New("another writer changed the dataset")

// Publish syncs the store and commits on top of base, which is nil for a new table. If others have committed since,
// it reads their commits, and goes on top of them unless one changed the metadata, the protocol or one of our txns,
// removed a file that we remove, or makes clashes (which may be nil) true. It returns the new snapshot.
//
// After a failed write it finds out whether the commit landed. Only errs.UnknownOutcome leaves that open: after any
// other error the caller may delete its files. A checkpoint is written when one is due; its failure is a warning.
func Publish(ctx context.Context, store blob.Store, pool *memlimit.Pool, base *Snapshot, commit *Commit,
	clashes func(winner *Commit) (bool, error),
) (*Snapshot, error) {
	panic("todo")
}
