// Package restore commits the rows of an old version of a table as its next one.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/table"
	"mergeinsert/internal/upkeep/vacuum"
	"mergeinsert/pkg/errs"
)

// concurrentChecks is how many files are asked for at once.
const concurrentChecks = 16

// Outcome is what a restore did.
type Outcome struct {
	// Table is the new version, or the latest one itself if nothing differed.
	Table          *table.Table
	Added, Removed int
}

// Version gives the latest version of a table the files, schema and states of an old one. If another writer changes
// any file meanwhile, the error wraps table.ErrConflict.
func Version(ctx context.Context, latest, old *table.Table) (Outcome, error) {
	if err := latest.Refuses.Writes; err != nil {
		return Outcome{}, err
	}
	added, removed := without(old.Files(), latest.Files()), without(latest.Files(), old.Files())
	cannot := func(err error) error {
		return fmt.Errorf("version %d cannot be restored: %w", old.Snapshot.Version, err)
	}
	states, err := differingStates(ctx, latest, old)
	if err != nil {
		return Outcome{}, cannot(err)
	}
	definition, err := latest.Editor.Restored(old.Definition)
	if err != nil || len(added)+len(removed)+len(states) == 0 && latest.Editor.Equal(definition) {
		return Outcome{Table: latest}, err
	}
	draft, err := latest.Redefined(definition)
	if err != nil {
		return Outcome{}, err
	}
	if err := latest.CheckRemovable(); err != nil && len(removed) > 0 {
		return Outcome{}, err
	}
	txn := draft.Begin(ctx, true)
	defer txn.Abort()
	returning := append(stateFiles(states), added...)
	release, err := vacuum.Spare(ctx, latest, returning)
	defer release()
	if err == nil {
		err = checkFiles(ctx, old, returning)
	}
	if err != nil {
		return Outcome{}, cannot(err)
	}
	if latest.Settings.ChangeFeed && sameShape(latest, draft) {
		if err := recordChanges(ctx, latest, txn, added, removed); err != nil {
			return Outcome{}, latest.AsConflict(ctx, err)
		}
	}
	for _, file := range added {
		txn.Add(file)
	}
	for _, file := range removed {
		txn.Remove(file)
	}
	for name, state := range states {
		txn.SetState(name, state)
	}
	about := table.Commit{
		Operation:  "RESTORE",
		Parameters: map[string]string{"version": strconv.FormatInt(old.Snapshot.Version, 10)},
		Metrics:    map[string]int64{"numRestoredFiles": int64(len(added)), "numRemovedFiles": int64(len(removed))},
	}
	after, err := txn.Commit(about, func(winner *table.Commit) (bool, error) {
		return len(winner.Adds)+len(winner.Removes)+len(winner.States) > 0, nil
	})
	return Outcome{after, len(added), len(removed)}, err
}

// without returns the files that are not among the others with the same deletion vector.
func without(files, others []*table.File) []*table.File {
	known := make(map[string]bool, len(others))
	for _, file := range others {
		known[file.ID()] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(file *table.File) bool { return known[file.ID()] })
}

func sameShape(a, b *table.Table) bool {
	return a.Schema.Equal(b.Schema) && slices.Equal(a.Settings.PartitionBy, b.Settings.PartitionBy)
}

func checkFiles(ctx context.Context, t *table.Table, files []*table.File) error {
	return parallel.Each(ctx, concurrentChecks, len(files), func(ctx context.Context, _, i int) error {
		store, name, err := t.Log.Locate(ctx, files[i].Path)
		if err != nil {
			return err
		}
		switch info, err := store.Stat(ctx, name); {
		case errors.Is(err, fs.ErrNotExist):
			return errs.Data.Errorf("its file %s is missing, as after a vacuum", name)
		case err != nil:
			return err
		case info.Size != files[i].Size:
			return errs.Data.Errorf("its file %s is damaged: it has %d bytes, but the log says %d", name, info.Size,
				files[i].Size)
		}
		_, err = t.Deleted(ctx, files[i])
		return err
	})
}
