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
	if _, err := checkpointOnly.walk(ctx, store, []string{actionRemove}, take, nil); err != nil {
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
	expired, err := s.expiredStart(ctx, store, pool, cutoff, found, versioned)
	if err != nil {
		return nil, err
	}
	first := int64(0)
	for _, info := range expired {
		if version, _, numbered := splitLogName(info.Name); numbered {
			first = max(first, version+1)
		}
	}
	retention := s.Metadata.checkpointRetention()
	spare := found.spareCheckpoints(max(first, s.protectedBefore()), widened(cutoff, retention), retention)
	return append(expired, spare...), nil
}

// widened returns a cutoff, or the start of a retention if that is before it.
func widened(cutoff time.Time, retention time.Duration) time.Time {
	if start := time.Now().Add(-retention); start.Before(cutoff) {
		return start
	}
	return cutoff
}

// checkpointSpacing is how many versions share one checkpoint in the old part of the log.
const checkpointSpacing = 1000

// spareCheckpoints returns the checkpoints from a version on that were replaced before the cutoff, and whose
// versions can be read from an earlier one and the commits. Between them they would soon outweigh those commits. The
// log expires only up to a checkpoint, so those that stay are also no more than about a span of time apart.
func (l *listing) spareCheckpoints(from int64, cutoff time.Time, span time.Duration) (spare []blob.Info) {
	kept := checkpoint{version: -1}
	// The last two stay, so that damage to the latest costs little.
	for i, each := range l.checkpoints[:max(len(l.checkpoints)-2, 0)] {
		file := each.parts[0]
		switch {
		case each.version < from:
		case kept.parts == nil || kept.version/checkpointSpacing != each.version/checkpointSpacing,
			file.modified.Sub(kept.parts[0].modified) >= span,
			file.name != checkpointName(each.version), // others may have parts or sidecars
			l.checkpoints[i+1].parts[0].modified.After(cutoff),
			!l.hasCommits(kept.version+1, each.version):
			kept = each
		default:
			spare = append(spare, blob.Info{Name: file.name, Size: file.size, Modified: file.modified})
		}
	}
	return spare
}

// hasCommits reports whether every commit from first to last is listed.
func (l *listing) hasCommits(first, last int64) bool {
	start, _ := l.findCommit(first)
	end, _ := l.findCommit(last + 1)
	return first <= last && int64(end-start) == last+1-first
}

// expiredStart returns those of the versioned files that come before the checkpoint which the oldest retained version
// needs, and the sidecars that only they name.
func (s *Snapshot) expiredStart(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, cutoff time.Time, found *listing,
	versioned []blob.Info,
) ([]blob.Info, error) {
	cutoff, lastOld := widened(cutoff, s.Metadata.logRetention()), int64(-1)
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
		}, nil)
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
