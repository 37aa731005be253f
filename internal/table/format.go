package table

import (
	"context"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/memlimit"
)

// This file is all that a table format implements. Log answers for one location, VersionLog for one version that was
// read, and Editor and FileFormat for one definition. Each is safe for concurrent use.

// Log is the versions of the table at one location. They are numbered from 0. The latest usually has the highest
// number, but a format may let other engines go back to an earlier one. A number is never used twice.
type Log interface {
	// Folder is where in the store the format keeps its own files.
	Folder() string
	// Resolve returns the name in the store of a logged path. One that leads outside is errs.Unsupported.
	Resolve(path string) (string, error)
	// Locate is Resolve for a file that is only read, which may be another table's, as in a shallow clone.
	Locate(ctx context.Context, path string) (store blob.Store, name string, err error)
	// Load reads a version. If there is no table, the error wraps ErrNoTable.
	Load(ctx context.Context, pool *memlimit.Pool, at At) (*Snapshot, error)
	// ReadCommit reads what one version changed. If the log lacks it, the error wraps fs.ErrNotExist.
	ReadCommit(ctx context.Context, version int64) (*Commit, error)
	// History returns the commits that the log still has, the newest first; at most limit, unless that is 0.
	History(ctx context.Context, limit int) ([]Summary, error)
	// Define returns the definition of a new table with the default settings. partitionBy was checked: if the format
	// has a Partitioning, NewPartitionSpec takes it.
	Define(columns *schema.Schema, partitionBy []string) Definition
	// Publish syncs the store and commits on top of base, which is nil for a new table, and gives the table this
	// definition. If others have committed since, it goes on top of them as long as Commit.CheckRival allows.
	//
	// After a failed write it finds out whether the commit landed. Only errs.UnknownOutcome leaves that open: after
	// any other error the caller may delete its files.
	Publish(
		ctx context.Context, pool *memlimit.Pool, base *Snapshot, definition Definition, commit *Commit,
		clashes Clashes,
	) (*Snapshot, error)
}

// VersionLog is the log up to one version, as upkeep needs it.
type VersionLog interface {
	// Retired passes visit each file that was removed, or is a change file, with the time at which that happened.
	// A file may come more than once, and may be live. One that must stay has a time to come. visit must not keep it.
	Retired(ctx context.Context, store blob.Store, visit func(file *File, at time.Time)) error
	// ExpireLog gives up the versions that were replaced by the cutoff, as far as the table's own rules allow. It
	// returns the files of the log that only those need, to be deleted in this order. A dry run commits nothing.
	ExpireLog(
		ctx context.Context, store blob.Store, pool *memlimit.Pool, cutoff time.Time, dryRun bool,
	) ([]blob.Info, error)
	// Forget makes this version, which must be a fence, the first. It deletes, and returns, every file of the log that
	// tells of an earlier version or of a removed file. If a rival gets in its way, the error wraps ErrConflict.
	Forget(ctx context.Context, store blob.Store, pool *memlimit.Pool) ([]blob.Info, error)
	// Verify reads what loading the version did not. It calls visit concurrently, with the name of a part of the log
	// and either the commit in it or the error of reading it, and stops if visit returns an error.
	Verify(
		ctx context.Context, store blob.Store, pool *memlimit.Pool, visit func(name string, c *Commit, err error) error,
	) error
	// Close frees what the version, and those committed on top of it, hold of the pool.
	Close()
}

// Editor derives definitions from one. It keeps whatever else the format records, which Definition does not show.
type Editor interface {
	// WithSettings changes the settings, which were checked, and asks of readers and writers what they need.
	WithSettings(settings Settings) (Definition, error)
	// WithFeatures turns on features of the format, which a user named.
	WithFeatures(written []string) (Definition, error)
	// Extended adds the columns and fields that the table lacks (see schema.Extend). If they would shut out a reader
	// or a writer, the error is errs.Unsupported.
	Extended(stored *arrow.Schema, declared []arrow.DataType) (Definition, error)
	// WithLastIdentity moves the high-water mark of an identity column.
	WithLastIdentity(column int, last int64) Definition
	// WithProperties sets and removes properties that a user named, and checks those that the format knows.
	WithProperties(set map[string]string, unset []string) (Definition, error)
	// Altered changes the columns and the rules, and whatever else names a column. It takes over the alteration's
	// columns. It may ask more of writers; if it would shut out a reader, the error is errs.Unsupported.
	Altered(a Alteration) (Definition, error)
	// Widens reports whether the format can read files of one primitive type as another, given the feature.
	Widens(from, to arrow.DataType) bool
	// Lacks returns the features, for WithFeatures, without which the present files do not fit changed columns.
	Lacks(difference schema.Difference) []string
	// Restored takes from an older definition all that describes its rows.
	Restored(old Definition) (Definition, error)
	// Equal reports whether a commit would have nothing to record between the two.
	Equal(other Definition) bool
	// ShutsOut says which programs that could use the table before no longer can, or is empty. The zero Definition
	// stands for a table that every program can use.
	ShutsOut(before Definition) string
}

// FileFormat is how a format describes the data files of one definition. Its types and values are those of the files
// (see schema.Field.InFile and transform.Transform.Result).
type FileFormat interface {
	// NewFile describes a file that was written under a name in the store. partition has the texts of
	// FormatPartitionValue by physical column name or by PartitionField.Name, and the summary has physical paths. The
	// caller sets File.Spec.
	NewFile(name string, partition map[string]*string, summary parquet.Summary) *File
	// FieldBounds reads the statistics of a file. Those that are absent or unreadable bound nothing.
	FieldBounds(file *File) func(schema.Field) value.Bounds
	// FreshRows returns the ids and the version that Log.Publish gave a file of a table that tracks rows.
	FreshRows(file *File) (FreshRows, error)
	// FormatPartitionValue returns nil for null. A value that would be read back as another is errs.Data.
	FormatPartitionValue(v value.Value, dataType arrow.DataType) (*string, error)
	ParsePartitionValue(text *string, dataType arrow.DataType) (value.Value, error)
	// NewDeleteWriter starts the deletes of one commit, whose files it makes with create.
	NewDeleteWriter(create func(name string) (blob.Writer, error)) DeleteWriter
	// IsOurDeleteFile reports whether a name in the store is one that a DeleteWriter gives.
	IsOurDeleteFile(name string) bool
}

// DeleteWriter stores the positions of deleted rows.
type DeleteWriter interface {
	// Mark returns the entry of a file of so many physical rows, once exactly these are deleted.
	Mark(file *File, rows int64, deleted *roaring64.Bitmap) (*File, error)
	Close() error
}

// Deletes is the deleted rows of one data file.
type Deletes interface {
	// ID tells it from the other deletes that the file has had.
	ID() string
	// Rows counts the deleted rows. It is -1 if only Read can tell, which may then find none.
	Rows() int64
	// Bytes is the size in which they are stored.
	Bytes() int64
	// Paths returns the files that hold it, for Log.Resolve.
	Paths() []string
	// Read returns a fresh bitmap. A missing or damaged file is errs.Data; a missing one wraps fs.ErrNotExist.
	Read(ctx context.Context, store blob.Store) (*roaring64.Bitmap, error)
}
