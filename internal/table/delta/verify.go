package delta

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Verify reads every commit that is still there: opening the table needs only those after the last checkpoint, but
// history, time travel and the change feed need the others.
func (s *Snapshot) Verify(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, visit func(string, *table.Commit, error) error,
) error {
	if err := s.checkTombstones(ctx, store); err != nil {
		if err := visit(Folder, nil, err); err != nil {
			return err
		}
	}
	first, err := firstCommit(ctx, store)
	if err != nil || first < 0 {
		return err
	}
	return parallel.Each(ctx, pool.Workers(), int(s.Version-first+1), func(ctx context.Context, _, i int) error {
		version := first + int64(i)
		commit, err := Log{store}.ReadCommit(ctx, version)
		if !errors.Is(err, fs.ErrNotExist) {
			return visit(commitName(version), commit, err)
		}
		// A vacuum that is running removes commits from the oldest on, which leaves no gap.
		if oldest, err := firstCommit(ctx, store); err != nil || oldest >= version {
			return err
		}
		return visit(commitName(version), nil, errs.Data.Errorf("the log has a gap: version %d is missing", version))
	})
}

// firstCommit returns the oldest version that has a commit, or -1.
func firstCommit(ctx context.Context, store blob.Store) (int64, error) {
	first := int64(-1)
	err := store.List(ctx, Folder, blob.ListOptions{NamesOnly: true}, func(file blob.Info) error {
		if version, rest, ok := splitLogName(file.Name); ok && rest == "json" {
			first = version
			return fs.SkipAll
		}
		return nil
	})
	return first, err
}

// checkTombstones reads the removes of the checkpoint, which loading skips but vacuum and the next checkpoint need.
// It also reports a damaged checkpoint that loading passed over, unless that is empty: Spark passes over those too.
func (s *Snapshot) checkTombstones(ctx context.Context, store blob.Store) error {
	found, err := listLog(ctx, store, blob.ListOptions{After: versionPrefix(max(s.segment.checkpoint.version, 0))})
	if err != nil {
		return err
	}
	for _, each := range found.checkpoints {
		if each.version > s.Version ||
			slices.ContainsFunc(each.parts, func(part logFile) bool { return part.size == 0 }) {
			continue
		}
		kinds := []string{actionRemove}
		if !each.is(s.segment.checkpoint) {
			kinds = append(kinds, actionAdd, actionMetadata, actionProtocol, actionTxn, actionDomain)
		}
		_, err := segment{checkpoint: each}.walk(ctx, store, kinds, func(action, bool) error { return nil }, nil)
		if err != nil {
			return err
		}
	}
	return nil
}
