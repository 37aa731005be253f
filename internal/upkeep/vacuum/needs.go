package vacuum

import (
	"context"
	"path"
	"time"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/table"
)

// needs is what the log says of the names in a store. It holds only their hashes.
type needs struct {
	table *table.Table
	// logged tells, for each name that the log has, whether a retained version needs it.
	logged map[xxh3.Uint128]bool
	// lastParts has the needed names without their folders. A link, or a path that we cannot resolve, may lead to
	// such a file under another name. A collision here only keeps a file.
	lastParts map[uint64]struct{}
	// allStates is set if every file of every state counts as needed.
	allStates bool
	// version is the last one that was taken in.
	version int64
}

func readNeeds(ctx context.Context, t *table.Table, cutoff time.Time) (*needs, error) {
	n := &needs{
		table: t, logged: map[xxh3.Uint128]bool{}, lastParts: map[uint64]struct{}{}, version: t.Snapshot.Version,
	}
	for _, file := range t.Files() {
		n.add(file, true)
	}
	if err := n.addStates(ctx, cutoff); err != nil {
		return nil, err
	}
	return n, t.Snapshot.Retired(ctx, t.Store, func(file *table.File, at time.Time) { n.add(file, at.After(cutoff)) })
}

// pathsOf returns the logged paths of a data file and of its deletes.
func pathsOf(file *table.File) []string {
	if file.Deletes == nil {
		return []string{file.Path}
	}
	return append([]string{file.Path}, file.Deletes.Paths()...)
}

func (n *needs) add(file *table.File, needed bool) {
	for _, name := range pathsOf(file) {
		if resolved, err := n.table.Log.Resolve(name); err == nil {
			name = resolved
			key := xxh3.HashString128(name)
			n.logged[key] = n.logged[key] || needed
		}
		if needed {
			n.lastParts[xxh3.HashString(path.Base(name))] = struct{}{}
		}
	}
}

func (n *needs) of(name string) (logged, needed bool) {
	needed, logged = n.logged[xxh3.HashString128(name)]
	return logged, needed || n.allStates && isOfState(name)
}

func (n *needs) mayBeAlias(name string) bool {
	_, found := n.lastParts[xxh3.HashString(path.Base(name))]
	return found
}

// findUnneeded returns the name of the data file or a delete file of an entry, if no retained version needs it.
func (n *needs) findUnneeded(file *table.File) (name string, unneeded bool) {
	for _, logged := range pathsOf(file) {
		name, err := n.table.Log.Resolve(logged)
		if _, needed := n.of(name); err == nil && !needed { // what lies outside the store is never deleted
			return name, true
		}
	}
	return "", false
}

// catchUp takes in the commits that have landed since, all of whose files are needed.
func (n *needs) catchUp(ctx context.Context) error {
	for commit, err := range n.table.CommitsAfter(ctx, n.version) {
		if err != nil {
			return err
		}
		for _, change := range commit.Adds {
			n.add(change.File, true)
		}
		for _, file := range commit.ChangeFiles {
			n.add(file, true)
		}
		if err := n.addCommittedStates(ctx, commit.States); err != nil {
			return err
		}
		n.version = commit.Version
	}
	return nil
}
