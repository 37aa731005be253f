package delta

import (
	"context"
	"slices"

	"mergeinsert/internal/blob"
)

// Summary is a commit with its files only counted. One that got a new deletion vector counts as removed and added.
type Summary struct {
	*Commit
	Added, Removed int
}

// History returns the commits that the log still has, the newest first; at most limit of them, unless that is 0.
func History(ctx context.Context, store blob.Store, limit int) ([]Summary, error) {
	found, err := listLog(ctx, store, blob.ListOptions{})
	if err != nil {
		return nil, err
	}
	if found.latest() < 0 {
		return nil, noTable(store)
	}
	commits, err := found.commitsUpTo(found.latest())
	if err != nil {
		return nil, err
	}
	if slices.Reverse(commits); limit > 0 {
		commits = commits[:min(limit, len(commits))]
	}
	summaries := make([]Summary, len(commits))
	return summaries, fetchEach(ctx, store, commits, func(i int, reader blob.Reader) error {
		summary := &summaries[i]
		summary.Commit = commits[i].emptyCommit()
		return readJSON(ctx, reader, commits[i].name, func(a action) error {
			switch a.kind {
			case actionAdd:
				summary.Added++
			case actionRemove:
				summary.Removed++
			case actionCommitInfo:
				summary.takeInfo(a.info)
			}
			return nil
		})
	})
}

// commitsUpTo returns the commits that a version needs, after those that are left of the earlier ones.
func (l *listing) commitsUpTo(version int64) ([]logFile, error) {
	s, err := l.segmentFor(version)
	earlier := slices.DeleteFunc(slices.Clone(l.commits), func(f logFile) bool { return f.version > s.checkpoint.version })
	return append(earlier, s.commits...), err
}
