package delta

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/memlimit"
)

// Retired passes visit each file that the log up to this version removes, or has as a change file, with the time
// at which that happened. A file may come more than once, and may be live again. visit must not keep it.
func (s *Snapshot) Retired(ctx context.Context, store blob.Store, visit func(file *table.File, at time.Time)) error {
	found, err := listLog(ctx, store, blob.ListOptions{})
	if err != nil {
		return err
	}
	// Checkpoints drop old tombstones, which the commits before them still have.
	commits, err := found.commitsUpTo(s.Version)
	if err != nil {
		return err
	}
	committed := time.Now()
	take := func(a action, _ bool) error {
		if stamp, ok := integerOf(lookup(a.info, "inCommitTimestamp")); ok {
			committed = time.UnixMilli(stamp)
		}
		if a.kind == actionRemove && a.file.removedAt != 0 {
			visit(&a.file.File, time.UnixMilli(a.file.removedAt))
		} else if a.kind == actionRemove || a.kind == actionChangeFile {
			visit(&a.file.File, committed)
		}
		return nil
	}
	checkpointOnly := segment{checkpoint: s.segment.checkpoint}
	if _, err := checkpointOnly.walk(ctx, store, []string{actionRemove}, take, func() {}); err != nil {
		return err
	}
	return fetchEach(ctx, store, commits, func(i int, reader blob.Reader) error {
		committed = commits[i].modified
		if committed.IsZero() {
			committed = time.Now()
		}
		return readJSON(ctx, reader, commits[i].name, func(a action) error { return take(a, false) })
	})
}

// ExpireLog returns the files of the log that no version needs within the table's log retention, nor since the
// cutoff. Deleting them is all that it takes.
func (s *Snapshot) ExpireLog(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, cutoff time.Time, _ bool,
) ([]blob.Info, error) {
	if strings.EqualFold(s.Metadata.Configuration["delta.enableExpiredLogCleanup"], "false") {
		return nil, nil
	}
	var versioned []blob.Info
	found := &listing{}
	err := store.List(ctx, Folder, blob.ListOptions{}, func(info blob.Info) error {
		if _, _, ok := splitLogName(info.Name); ok && !blob.IsTemporary(info.Name) {
			versioned = append(versioned, info)
			found.add(info)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if own := time.Now().Add(-s.Metadata.logRetention()); own.Before(cutoff) {
		cutoff = own
	}
	lastOld := int64(-1)
	for _, commit := range found.commits {
		if commit.modified.After(cutoff) {
			break
		}
		lastOld = commit.version
	}
	kept := found.checkpointFor(lastOld).version
	before := func(version int64) []blob.Info {
		return slices.DeleteFunc(slices.Clone(versioned), func(info blob.Info) bool {
			own, _, _ := splitLogName(info.Name)
			return own >= version
		})
	}
	if len(before(kept)) == 0 {
		return nil, nil
	}
	// A checkpoint is about to be the only record of all before it, so it must be one that can be read.
	proof, err := Load(ctx, store, pool, table.At{Version: &kept})
	if err != nil {
		return nil, err
	}
	proof.Close()
	kept = proof.segment.checkpoint.version
	if kept < s.protectedBefore() {
		return nil, nil
	}
	sidecars, err := found.unusedSidecars(ctx, store, kept)
	return append(s.protectedLast(before(kept)), sidecars...), err
}

// unusedSidecars returns those that no checkpoint from a version on names, unless one may be in the making.
func (l *listing) unusedSidecars(ctx context.Context, store blob.Store, from int64) ([]blob.Info, error) {
	var old []blob.Info
	err := store.List(ctx, sidecarsFolder, blob.ListOptions{}, func(info blob.Info) error {
		if time.Since(info.Modified) > 2*day && path.Ext(info.Name) == ".parquet" {
			old = append(old, info)
		}
		return nil
	})
	if err != nil || old == nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, kept := range l.checkpoints {
		if kept.version < from {
			continue
		}
		_, err := segment{checkpoint: kept}.walk(ctx, store, nil, func(a action, _ bool) error {
			if a.sidecar != nil {
				used[a.sidecar.name] = true
			}
			return nil
		}, func() {})
		if isCheckpointDamage(err) { // it may name any of them
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
	var unused []blob.Info
	for _, info := range old {
		if !used[info.Name] {
			unused = append(unused, info)
		}
	}
	return unused, nil
}
