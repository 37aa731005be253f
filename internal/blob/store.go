// Package blob is the interface to the place that holds a dataset's files. Its subpackages are the stores, and
// package stores finds the one that a URL names.
package blob

import (
	"context"
	"io"
	"strings"
	"time"
)

// Store is a tree of files under one root. Names are relative to the root and use slashes; a name that would leave
// the root is refused. A missing file is fs.ErrNotExist. Every method is safe for concurrent use.
type Store interface {
	// Open opens a file for reading; reads use ctx. A caller that knows the size passes it, to save a request, and
	// UnknownSize otherwise. With a size, a missing file may show only when it is read.
	Open(ctx context.Context, name string, size int64) (Reader, error)
	// Create starts a file under a name that no other writer uses, and makes its folders.
	Create(ctx context.Context, name string) (Writer, error)
	// CreateVolatile is Create for a file that can be rebuilt. The file appears whole when it is closed, but Sync
	// leaves it out, so a crash of the machine may lose or tear it.
	CreateVolatile(ctx context.Context, name string) (Writer, error)
	// Sync returns once every file whose Writer was closed is durable, its name too.
	Sync(ctx context.Context) error
	// PutIfAbsent writes a whole file atomically and durably, or returns fs.ErrExist if the name is taken. After any
	// other error the file may or may not exist.
	PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error
	// Put writes or replaces a whole file atomically: readers see the old bytes or the new ones.
	Put(ctx context.Context, name string, data io.ReadSeeker) error
	// Stat describes a file.
	Stat(ctx context.Context, name string) (Info, error)
	// List passes the files in a folder ("" is the root) to visit, sorted by name unless the options say
	// otherwise. A missing folder is empty. Links are not followed. An error from visit ends the listing; fs.SkipAll
	// ends it without one.
	List(ctx context.Context, folder string, options ListOptions, visit func(Info) error) error
	// Delete removes a file, and the folders that it leaves empty. A missing file is no error. It never follows a
	// link out of the root.
	Delete(ctx context.Context, name string) error
	// Location returns the root as a user would write it, for messages.
	Location() string
	// URLs returns the absolute URLs by which other engines may know the root, unescaped. The first is Hadoop's.
	URLs() []string
	// Parent returns the folder above the root, or nil if there is none.
	Parent() Store
	// Traits says what the store can do, and what that costs.
	Traits() Traits
}

// Traits are the ways in which stores differ. The zero value describes a local disk.
type Traits struct {
	// Latency is about how long a request waits for its first byte.
	Latency time.Duration
	// ListsFromName says that a listing does not pay for the names that ListOptions.After skips.
	ListsFromName bool
	// LateWrites says that a write which reported a failure may still take effect afterwards.
	LateWrites bool
	// Unlisted says that the store only gives the files that are asked for by name, as a web server does.
	Unlisted bool
	// Discards says that writes have no effect, as in a dry run.
	Discards bool
	// Keeper is set if a catalog, and not the user, has chosen the root. It is for the package that has opened the
	// store, and being a trait, it shows through every store that wraps this one.
	Keeper any
}

// Slow reports whether a request takes so long that it pays to make fewer of them, and several at once.
func (t Traits) Slow() bool { return t.Latency >= time.Millisecond }

// UnknownSize tells Open to find the size out.
const UnknownSize = -1

// Info describes a file.
type Info struct {
	Name     string // relative to the root of the store
	Size     int64
	Modified time.Time
	ETag     string // empty on local disk
	// Link marks a symbolic link in a listing. Size and Modified are then the link's own; Stat follows it.
	Link bool
}

// ListOptions narrows a listing.
type ListOptions struct {
	Recursive bool
	// After skips the names up to and including this one.
	After string
	// Prefix skips the names that do not begin with it.
	Prefix string
	// NamesOnly lets the store leave out sizes and times, where they cost a call for each file.
	NamesOnly bool
	// AnyOrder lets the store pass on files as it learns of them. Some servers list in no order, so without it an
	// object store holds the whole listing in memory before the first visit.
	AnyOrder bool
}

// Admits reports whether a file belongs in the listing of a folder, whose name is empty or ends in a slash.
func (o ListOptions) Admits(folder, name string) bool {
	rest, inside := strings.CutPrefix(name, folder)
	inside = inside && (o.Recursive || !strings.Contains(rest, "/"))
	return inside && name > o.After && strings.HasPrefix(name, o.Prefix)
}

// Reader reads one file. It is safe for concurrent use.
type Reader interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Range is a span of bytes in a file.
type Range struct{ Offset, Length int64 }

// End returns the offset after the last byte.
func (r Range) End() int64 { return r.Offset + r.Length }

// Prefetcher is a Reader for which each request is slow. Prefetch announces ranges that will be read soon, each
// from its start on, so that the reader can join and overlap requests within its own memory bound.
type Prefetcher interface {
	Prefetch(ranges []Range)
}

// Streamer is a Store that can read a file from start to end in one request. That is the only way to read one whose
// Info has UnknownSize.
type Streamer interface {
	Stream(ctx context.Context, name string) (io.ReadCloser, error)
}

// Writer writes one new file. It does no buffering of its own for small writes.
type Writer interface {
	io.Writer
	// CopyFrom appends a range of another file, without passing it through memory where the store can.
	CopyFrom(from Reader, span Range) error
	// Close finishes the file. It is durable after the next Store.Sync.
	Close() error
	// Abort removes what was written, also when the context is cancelled. After Close it does nothing.
	Abort()
}
