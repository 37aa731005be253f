package delta

import (
	"context"
	"slices"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

// History returns the commits that the log still has, the newest first; at most limit of them, unless that is 0.
func (l Log) History(ctx context.Context, limit int) ([]table.Summary, error) {
	store := l.Store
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
	slices.Reverse(commits)
	if limit > 0 {
		commits = commits[:min(limit, len(commits))]
	}
	summaries := make([]table.Summary, len(commits))
	return summaries, fetchEach(ctx, store, commits, func(i int, reader blob.Reader) error {
		summary, commit := &summaries[i], commits[i].emptyCommit()
		summary.Commit = &commit.Commit
		err := readJSON(ctx, reader, commits[i].name, func(a action) error {
			switch a.kind {
			case actionAdd:
				summary.Added++
			case actionRemove:
				summary.Removed++
			case actionCommitInfo, actionTxn:
				return commit.take(a, nil)
			}
			return nil
		})
		commit.Txns, commit.States = splitTxns(commit.Txns)
		return err
	})
}

// commitsUpTo returns the commits that a version needs, after those that are left of the earlier ones.
func (l *listing) commitsUpTo(version int64) ([]logFile, error) {
	s, err := l.segmentFor(version)
	earlier := slices.DeleteFunc(slices.Clone(l.commits), func(f logFile) bool {
		return f.version > s.checkpoint.version
	})
	return append(earlier, s.commits...), err
}
