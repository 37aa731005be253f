// Package purge follows the delete of delete --purge, and erases what is left of the deleted rows.
//
// Each step works out from the dataset alone what remains to be done, so a purge that was stopped can be run again.
// The log goes last, as it is what names the old files.
package purge

import (
	"context"
	"slices"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/upkeep/compact"
	"mergeinsert/internal/upkeep/vacuum"
)

// Operation is what the history calls the commits of a purge.
const Operation = "PURGE"

// Report is what a purge did after its delete. It adds up over the attempts.
type Report struct {
	// Version is the last one that was committed.
	Version                      int64
	FilesRewritten, FilesDeleted int
	BytesDeleted                 int64
	// Unknown are the files that are no part of the table, and were left alone.
	Unknown []string
}

// Run erases the rows that a merge, bound to the latest version, has deleted in the version deletedIn. about is for
// the commit with which the log will then start. After an error that wraps table.ErrConflict, the delete must run again
// too.
func Run(ctx context.Context, m *planner.Merge, deletedIn int64, about table.Commit, report *Report) error {
	if err := m.Table.Refuses.Upkeep; err != nil {
		return err
	}
	t, err := cleanLiveFiles(ctx, m, report)
	if err != nil {
		return m.Table.AsConflict(ctx, err)
	}
	if err := keyindex.Load(ctx, t).Scrub(ctx); err != nil {
		return t.AsConflict(ctx, err)
	}
	if err := warnOfOutsideFiles(ctx, t); err != nil {
		return t.AsConflict(ctx, err)
	}
	swept, err := vacuum.Erase(ctx, t)
	if err != nil {
		return t.AsConflict(ctx, err)
	}
	report.FilesDeleted, report.BytesDeleted = report.FilesDeleted+len(swept.Deleted), report.BytesDeleted+swept.Bytes
	report.Unknown = swept.Unknown
	return forgetHistory(ctx, t, deletedIn, about, report)
}

// cleanLiveFiles replaces the files of the latest version that hold something of the rows, and returns the table as
// it then is.
func cleanLiveFiles(ctx context.Context, m *planner.Merge, report *Report) (*table.Table, error) {
	t := m.Table
	traces, err := findTraces(ctx, m)
	if err != nil {
		return nil, err
	}
	files, err := filesToRewrite(ctx, t, traces)
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		outcome, err := compact.EncodeAfresh(ctx, t, files)
		if err != nil {
			return nil, err
		}
		t, report.FilesRewritten = outcome.Table, report.FilesRewritten+len(files)
	}
	return cleanStates(ctx, t, traces.states)
}

// filesToRewrite returns the files that hide one of the rows, and those with a value in a dictionary that no row
// uses. Nothing tells whose such a value was, so it counts as one of these rows'.
func filesToRewrite(ctx context.Context, t *table.Table, found *traces) ([]*table.File, error) {
	files := slices.Clone(t.Files())
	progress.From(ctx).Phase("checking dictionaries", int64(len(files)))
	err := parallel.Each(ctx, t.Pool.Workers(), len(files), func(ctx context.Context, _, i int) error {
		defer progress.From(ctx).Advance(1)
		if found.hiding[files[i]] {
			return nil
		}
		data, err := t.OpenFile(ctx, files[i])
		if err != nil {
			return err
		}
		defer data.Close()
		unused, err := data.HasUnusedValues(ctx)
		if !unused {
			files[i] = nil
		}
		return err
	})
	return slices.DeleteFunc(files, func(file *table.File) bool { return file == nil }), err
}

// forgetHistory commits a version that says nothing of the rows, and makes it the first.
func forgetHistory(ctx context.Context, t *table.Table, deletedIn int64, about table.Commit, report *Report) error {
	txns := about.Txns
	about.Operation, about.Fence, about.Txns = Operation, true, nil
	first, err := commitEmpty(ctx, t, about)
	if err != nil {
		return err
	}
	for commit, err := range t.CommitsAfter(ctx, deletedIn) {
		if err != nil {
			return err
		}
		if commit.Operation == "RESTORE" || commit.Expired {
			return table.Conflict(commit.Version, "may have brought the rows back")
		}
	}
	progress.From(ctx).Phase("deleting the log", 0)
	deleted, err := first.Snapshot.Forget(ctx, t.Store, t.Pool)
	if err != nil {
		return first.AsConflict(ctx, err)
	}
	for _, file := range deleted {
		report.FilesDeleted, report.BytesDeleted = report.FilesDeleted+1, report.BytesDeleted+file.Size
	}
	last := first
	if len(txns) > 0 { // only now, or it would skip the run that finishes a purge
		last, err = commitEmpty(ctx, first, table.Commit{Operation: Operation, Txns: txns})
		if err != nil {
			return err
		}
	}
	report.Version = last.Snapshot.Version
	return nil
}

func commitEmpty(ctx context.Context, t *table.Table, about table.Commit) (*table.Table, error) {
	txn := t.Begin(ctx, false)
	defer txn.Abort()
	return txn.Commit(about, nil)
}
