package delta

import (
	"context"
	"errors"
	"slices"
	"sort"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

func findSegment(ctx context.Context, store blob.Store, pool *memlimit.Pool, at table.At) (segment, error) {
	if at.Version == nil && at.Time == nil {
		return findLatest(ctx, store)
	}
	if at.Version != nil && at.Time != nil {
		return segment{}, errs.Usage.Errorf("give --version or --at, not both")
	}
	found, err := listLog(ctx, store, blob.ListOptions{NamesOnly: at.Time == nil})
	if err != nil {
		return segment{}, err
	}
	earliest, latest := found.earliest(), found.latest()
	if latest < 0 {
		return segment{}, noTable(store)
	}
	if at.Time != nil {
		version, err := found.versionAt(ctx, store, pool, *at.Time)
		if err != nil {
			return segment{}, err
		}
		at.Version = &version
	}
	if *at.Version < earliest || *at.Version > latest {
		return segment{}, errs.Usage.Errorf("the dataset has no version %d; its log has versions %d to %d", *at.Version,
			earliest, latest)
	}
	return found.segmentFor(*at.Version)
}

// versionAt returns the last version that was committed by a time.
func (l *listing) versionAt(ctx context.Context, store blob.Store, pool *memlimit.Pool, t time.Time) (int64, error) {
	latest, err := Load(ctx, store, pool, table.At{})
	if err != nil {
		return 0, err
	}
	latest.Close()
	commits := slices.DeleteFunc(slices.Clone(l.commits), func(f logFile) bool { return f.version < l.earliest() })
	// Commits before stamped go by the times of their files, and the others by the times inside them.
	stamped := len(commits)
	if latest.stampsCommits() {
		since := latest.Metadata.number(propertyTimestampsSince, 0)
		stamped = sort.Search(len(commits), func(i int) bool { return commits[i].version >= since })
	}
	count := sort.Search(len(commits)-stamped, func(i int) bool {
		commit, readErr := readCommitInfo(ctx, store, commits[stamped+i])
		err = errors.Join(err, readErr)
		return readErr != nil || commit.Timestamp.After(t)
	})
	if err != nil {
		return 0, err
	}
	if count > 0 {
		return commits[stamped+count-1].version, nil
	}
	for count < stamped && !commits[count].emptyCommit().Timestamp.After(t) {
		count++
	}
	if count == 0 {
		return 0, errs.Usage.Errorf("the dataset has no version as early as %s; history lists the ones that it has",
			t.UTC().Format(time.RFC3339Nano))
	}
	return commits[count-1].version, nil
}

func (s *Snapshot) stampsCommits() bool {
	return s.Protocol.Has(FeatureInCommitTimestamp) && s.Metadata.Enabled(PropertyInCommitTimestamps)
}

// readCommitInfo returns a commit with only what its commitInfo says.
func readCommitInfo(ctx context.Context, store blob.Store, file logFile) (commit *Commit, err error) {
	err = fetchEach(ctx, store, []logFile{file}, func(_ int, reader blob.Reader) error {
		commit = file.emptyCommit()
		return readJSON(ctx, reader, file.name, func(a action) error {
			if a.info == nil {
				return nil
			}
			commit.takeInfo(a.info)
			return errStop
		})
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return commit, err
}
