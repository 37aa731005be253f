package plan

import "time"

// ChangeLog says that the source of a request is a database's change log, and how to read it. Such a request has no
// clauses: each event says what happens to its row. With no Format, OpColumn or SequenceBy, the source is a dataset to
// follow.
type ChangeLog struct {
	Format LogFormat
	// OpColumn and SequenceBy name the columns that have the operation and the order of the events.
	OpColumn   string
	SequenceBy []string
	// Table picks one table from a log of many.
	Table string
	// BeforePrefix begins the names of the columns in which a log of DMS has the old key of an update.
	BeforePrefix string
	// Restart makes a dataset that follows another take its snapshot again.
	Restart bool
	// SoftDelete names a column that marks deleted rows, which then stay in the table.
	SoftDelete string
	// KeepTombstones is how long a deleted key remembers its sequence. It is nil for DefaultKeepTombstones.
	KeepTombstones *time.Duration
}

// DefaultKeepTombstones is the default of ChangeLog.KeepTombstones.
const DefaultKeepTombstones = 30 * 24 * time.Hour

// LogFormat is how a change log is written. The default is LogRows.
type LogFormat string

// The formats of a change log.
const (
	LogRows     LogFormat = "rows"
	LogDebezium LogFormat = "debezium"
	LogWal2JSON LogFormat = "wal2json"
	LogDMS      LogFormat = "dms"
)
