package delta

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Forget writes a checkpoint of this version that names no removed file, and deletes the log before it.
func (s *Snapshot) Forget(ctx context.Context, store blob.Store, pool *memlimit.Pool) ([]blob.Info, error) {
	if s.Version < s.protectedBefore() {
		return nil, errs.Unsupported.Errorf("the log before version %d cannot be deleted in parts (%s)",
			s.protectedBefore(), featureCheckpointProtection)
	}
	_, err := s.writeCheckpoint(ctx, store, pool, false)
	if errors.Is(err, fs.ErrExist) {
		return nil, table.Conflict(s.Version, "got its checkpoint from another writer")
	} else if err != nil {
		return nil, err
	}
	earlier, err := s.earlierLog(ctx, store)
	if err != nil {
		return nil, err
	}
	// The checkpoint is about to be the only record of the table, so it must be one that can be read.
	proof, err := Load(ctx, store, pool, table.At{Version: &s.Version})
	if err != nil && (segment{checkpoint: checkpoint{version: s.Version}}).isSuperseded(ctx, store) {
		return nil, table.Conflict(s.Version, "has been deleted from the log")
	} else if err != nil {
		return nil, err
	}
	proof.Close()
	if proof.segment.checkpoint.version != s.Version {
		return nil, errs.Data.Errorf("the new checkpoint %s cannot be read back", checkpointName(s.Version))
	}
	if store.Traits().Slow() {
		// A writer that has just read an earlier version does not look whether that is still there.
		progress.From(ctx).Phase("waiting for other writers", 0)
		if err := turns.Pause(ctx, 2*trustedFor); err != nil {
			return nil, err
		}
	}
	for _, file := range s.protectedLast(earlier) {
		if err := store.Delete(ctx, file.Name); err != nil {
			return nil, err
		}
	}
	return earlier, nil
}

// earlierLog lists, oldest first, all in the log's folder that does not belong to this version or a later one.
func (s *Snapshot) earlierLog(ctx context.Context, store blob.Store) (earlier []blob.Info, _ error) {
	found := &listing{}
	err := store.List(ctx, Folder, blob.ListOptions{Recursive: true}, func(file blob.Info) error {
		found.add(file)
		// Hadoop names the checksum of a file with a dot before it.
		version, _, numbered := splitLogName(strings.Replace(file.Name, Folder+"/.", Folder+"/", 1))
		if file.Name != hintName && (!numbered || version < s.Version) {
			earlier = append(earlier, file)
		}
		return nil
	})
	if newest := found.checkpointFor(found.latest()).version; err == nil && newest > s.Version {
		return nil, table.Conflict(newest, "has a checkpoint that may name removed files")
	}
	return earlier, err
}

// checkFollowsBase makes sure that a commit which was just put did not take a name that Forget had freed. Forget
// deletes the oldest first, so that cannot be while the base is there.
func (p *publisher) checkFollowsBase(ctx context.Context) error {
	version := p.commit.Version
	if version == 0 || p.trustsBase() {
		return nil
	}
	if _, err := p.store.Stat(ctx, p.base.segment.newest().name); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	found, err := listLog(ctx, p.store, blob.ListOptions{})
	if err == nil {
		ours, next := found.commitOf(version), found.commitOf(version+1)
		switch {
		case ours == nil || found.latest() == version: // it landed, and Forget came after it
			return nil
		case next == nil || next.modified.Before(ours.modified):
			_ = p.store.Delete(ctx, ours.name) // no reader looks at a commit before the first checkpoint
			return table.Conflict(p.base.Version, "has been deleted from the log")
		}
	}
	return errs.UnknownOutcome.Errorf("version %d may or may not have been committed, as the log before it was "+
		"being deleted; look at the rows, or run again with --txn", version)
}

// commitOf returns the commit of a version, or nil.
func (l *listing) commitOf(version int64) *logFile {
	if i := slices.IndexFunc(l.commits, func(f logFile) bool { return f.version == version }); i >= 0 {
		return &l.commits[i]
	}
	return nil
}

// isSuperseded reports whether the log now has a later checkpoint. Forget may then have deleted the files of this
// segment since they were listed.
func (s segment) isSuperseded(ctx context.Context, store blob.Store) bool {
	latest, err := findLatest(ctx, store)
	return err == nil && latest.checkpoint.version > s.checkpoint.version
}
