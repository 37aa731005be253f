package table

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"time"
)

// Commit is what one version changes.
type Commit struct {
	// Version and Timestamp are set on a commit that was read.
	Version   int64
	Timestamp time.Time

	Operation  string
	Parameters map[string]string
	Metrics    map[string]int64
	// Message is what the user noted on the commit.
	Message string

	Txns map[string]int64
	// States has the number of the new record of each state that the commit sets; see Txn.SetState.
	States map[string]int64
	// A file whose deletes change is removed with the old ones and added with the new.
	Adds, Removes []Change
	// ChangeFiles hold the change feed.
	ChangeFiles []*File
	// BlindAppend marks a commit that adds rows and has read none, which other engines need not take for a conflict.
	BlindAppend bool
	// Fence marks an empty commit that no commit with new files goes on top of. Once it has landed, the files that
	// we wrote before it and have not committed never will be, and may be deleted.
	Fence bool
	// Expired is set on a commit that was read if the log no longer tells what it changed, though it has later ones or
	// this is the latest. Adds then has all the files of the version, or none if the version is gone too.
	Expired bool
	// Redefine is set on a commit that was read if it changes the definition. It takes the one before, which for the
	// first version is the zero Definition.
	Redefine func(before Definition) (Definition, error)
}

// Change is a file that a commit adds or removes.
type Change struct {
	*File
	// DataChange is false if the commit only moves rows between files.
	DataChange bool
}

// Summary is a commit with its files only counted.
type Summary struct {
	*Commit
	Added, Removed int
}

// CommitsAfter reads the commits that follow a version, up to the latest or to the first error.
func (t *Table) CommitsAfter(ctx context.Context, version int64) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		for next := version + 1; ; next++ {
			commit, err := t.Log.ReadCommit(ctx, next)
			if errors.Is(err, fs.ErrNotExist) || !yield(commit, err) || err != nil {
				return
			}
		}
	}
}
