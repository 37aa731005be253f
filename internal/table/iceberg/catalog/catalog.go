// Package catalog says which metadata of an Iceberg table is current, and swaps it atomically for the next. The
// catalog is the table's own directory, or a REST service.
package catalog

import (
	"context"
	"errors"
	"time"

	"mergeinsert/internal/blob"
)

// Catalog keeps the current metadata of one table. It is safe for concurrent use.
type Catalog interface {
	// Load returns the current metadata. If there is no table, the error wraps table.ErrNoTable.
	Load(ctx context.Context) (*Metadata, error)
	// Commit makes next, the whole of a table's metadata, follow base, and returns it as the catalog recorded it. A nil
	// base creates the table. The files that next names must be durable already.
	//
	// If another writer came first, the error is ErrLost. After a failed request it finds out whether the commit
	// landed. Only errs.UnknownOutcome leaves that open: after any other error the caller may delete its files.
	Commit(ctx context.Context, base *Metadata, next []byte) (*Metadata, error)
}

// ErrLost says that the table is no longer as it was read, and that nothing was committed.
var ErrLost = errors.New("another writer committed first")

// Metadata is one state of a table.
type Metadata struct {
	// JSON is the table metadata, uncompressed.
	JSON []byte
	// Location is the URL of the file that holds it.
	Location string
	// ReadOnly, if set, is the error with which Commit refuses this base.
	ReadOnly error
	// Root is the table's location, if the catalog is a service.
	Root string

	// number and file are those of a directory's vN.metadata.json, and seen is when that was the latest.
	number int64
	file   blob.Info
	seen   time.Time
	grant  grant
}

const (
	// mostMetadataBytes is far above what years of snapshots take.
	mostMetadataBytes = 256 << 20
	// mostCommitTries is how often a commit is sent, and how often its outcome is asked for.
	mostCommitTries = 3
	// commitTimeout bounds a commit and the finding out, which cancellation does not interrupt.
	commitTimeout = 2 * time.Minute
)
