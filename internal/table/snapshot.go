package table

import (
	"errors"
	"time"

	"mergeinsert/internal/table/schema"
)

// ErrNoTable is wrapped by the error for a place that has no log.
var ErrNoTable = errors.New("no dataset")

// At chooses a version: by number, by time, or the latest if both are nil.
type At struct {
	Version *int64
	Time    *time.Time
}

// Snapshot is one version of a table. It is immutable and safe for concurrent use.
type Snapshot struct {
	Version int64
	// Committed is the zero time if only Log.ReadCommit can tell.
	Committed  time.Time
	Definition Definition
	// Files are the live files, oldest first. If they are too many for memory, those in Spilled come before them.
	Files   []*File
	Spilled *FileList
	// Txns has the last version that each application committed.
	Txns map[string]int64
	// States has the number of the record of each state; see Table.State.
	States map[string]int64

	VersionLog
}

// Definition is all that a version says of a table apart from its files.
type Definition struct {
	// ID tells the table from another that was made at the same place.
	ID       string
	Schema   *schema.Schema
	Settings Settings
	// Partitioning is nil if the partition values are those of the columns in Settings.PartitionBy, which the data
	// files then leave out.
	Partitioning *Partitioning
	// DataFolder is where in the store new data files go. It is empty or ends with a slash.
	DataFolder string
	// Constraints has the SQL condition of each CHECK constraint, by name.
	Constraints map[string]string
	Identities  []Identity
	// RowTracking is nil unless rows keep their ids.
	RowTracking *RowTracking
	// Clustering has the fields by which the rows of new files are ordered.
	Clustering []schema.Field
	// AllowsDeletes is set if a writer may mark rows as deleted, and so need not rewrite their file.
	AllowsDeletes bool
	// Retention is for how long removed files are kept.
	Retention time.Duration
	Refuses   Refusals

	// Properties and Protocol are in the format's own words, and only for showing.
	Properties map[string]string
	Protocol   Protocol
	// ReaderWarning says that some readers cannot open the table, or is empty.
	ReaderWarning string

	Editor Editor
	FileFormat
}

// Refusals has, for each kind of work, why we may not do it to a table, or nil.
type Refusals struct {
	// Vacuum only deletes files that no version needs.
	Vacuum error
	// Upkeep writes no rows. What refuses it refuses Writes too.
	Upkeep error
	Writes error
	// Indexes is building or dropping a key index, which commits nothing.
	Indexes error
	// Removals are updates and deletes.
	Removals error
	// Purge erases rows from every version.
	Purge error
	// Changes is reading what versions changed, and ChangeFeed is recording that for files which are rewritten.
	Changes, ChangeFeed error
}

// Protocol is what a table asks of the programs that read and write it.
type Protocol struct {
	MinReaderVersion, MinWriterVersion int
	ReaderFeatures, WriterFeatures     []string
}
