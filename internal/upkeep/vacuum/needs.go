package vacuum

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/delta"
)

// needs is what the log says of the names in a store. It holds only their hashes.
type needs struct {
	store blob.Store
	// logged tells, for each name that the log has, whether a retained version needs it.
	logged map[xxh3.Uint128]bool
	// lastParts has the needed names without their folders. A link, or a path that we cannot resolve, may lead to
	// such a file under another name. A collision here only keeps a file.
	lastParts map[uint64]struct{}
	// version is the last one that was taken in.
	version int64
}

func readNeeds(ctx context.Context, t *table.Table, cutoff time.Time) (*needs, error) {
	n := &needs{store: t.Store, logged: map[xxh3.Uint128]bool{}, lastParts: map[uint64]struct{}{}, version: t.Snapshot.Version}
	for _, file := range t.Files() {
		n.add(file, true)
	}
	return n, t.Snapshot.Retired(ctx, t.Store, func(file *table.File, at time.Time) { n.add(file, at.After(cutoff)) })
}

func (n *needs) add(file *table.File, needed bool) {
	name, err := file.Name(n.store)
	n.addName(name, err, file.Path, needed)
	if vector := file.DeletionVector; vector != nil {
		name, err := vector.Name(n.store)
		n.addName(name, err, vector.PathOrInlineDv, needed)
	}
}

func (n *needs) addName(name string, unresolved error, logged string, needed bool) {
	if unresolved != nil {
		name = logged
	} else {
		key := xxh3.HashString128(name)
		n.logged[key] = n.logged[key] || needed
	}
	if needed {
		n.lastParts[xxh3.HashString(path.Base(name))] = struct{}{}
	}
}

func (n *needs) of(name string) (logged, needed bool) {
	needed, logged = n.logged[xxh3.HashString128(name)]
	return logged, needed
}

// dooms returns the name of the data file or the vector file of an entry, if no retained version needs it.
func (n *needs) dooms(file *table.File) (name string, doomed bool) {
	// A name that cannot be resolved, as that of an inline vector, is not in the store to be deleted.
	unneeded := func(name string, unresolved error) (string, bool) {
		_, needed := n.of(name)
		return name, unresolved == nil && name != "" && !needed
	}
	if name, doomed = unneeded(file.Name(n.store)); doomed || file.DeletionVector == nil {
		return name, doomed
	}
	return unneeded(file.DeletionVector.Name(n.store))
}

func (n *needs) mayBeAlias(name string) bool {
	_, found := n.lastParts[xxh3.HashString(path.Base(name))]
	return found
}

// catchUp takes in the commits that have landed since, all of whose files are needed.
func (n *needs) catchUp(ctx context.Context) error {
	for {
		commit, err := delta.ReadCommit(ctx, n.store, n.version+1)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		for _, change := range commit.Adds {
			n.add(change.File, true)
		}
		for _, file := range commit.ChangeFiles {
			n.add(file, true)
		}
		n.version++
	}
}
