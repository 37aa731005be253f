package spark

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"mergeinsert/internal/merge/spark/connect"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Prepare applies the settings to a session.
func (s *Script) Prepare(ctx context.Context, session *connect.Session) error {
	return classify(session.Set(ctx, s.Settings))
}

// Commit is a version that Spark wrote for us.
type Commit struct {
	Version                    int64
	Inserted, Updated, Deleted int64
	// BySource counts those of the updates and deletes that no source row made.
	BySource                 int64
	FilesAdded, FilesRemoved int
}

// Commit runs the MERGE on a table that had this version, and returns what it committed, or nil. The log decides,
// not Spark's answer: that may be lost, or be an error from after the commit.
func (t *Translation) Commit(ctx context.Context, session *connect.Session, s *Script, base int64) (*Commit, error) {
	const patience = time.Minute
	runErr := session.RunOnce(ctx, s.Merge)
	searching, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	commit, err := t.findCommit(searching, base)
	_, failed := errors.AsType[*connect.Failure](runErr)
	ended := failed || errors.Is(runErr, connect.ErrStopped) || errors.Is(runErr, connect.ErrNotRun)
	switch {
	case commit != nil:
		return commit, nil
	case err == nil && ended:
		return nil, classify(runErr)
	case err == nil && runErr == nil && session.DetectsRestarts():
		return nil, nil
	case err == nil && runErr == nil: // a restart would have lost the mark, so any new version may be ours
		err = errors.New("the MERGE finished, but the dataset has no new version with its mark")
	case failed:
		err = classify(runErr)
	case runErr != nil:
		err = runErr
	}
	return nil, errs.UnknownOutcome.Errorf("%v; Spark may or may not commit the merge, so look for it in "+
		"\"mergeinsert history\", or rerun with --txn", err)
}

// findCommit looks for our mark in the later versions.
func (t *Translation) findCommit(ctx context.Context, base int64) (*Commit, error) {
	for found, err := range t.Table.CommitsAfter(ctx, base) {
		if err != nil {
			return nil, err
		}
		// An auto compaction has the mark too.
		if !strings.HasPrefix(found.Message, t.mark()) || found.Operation != "MERGE" {
			continue
		}
		metrics := found.Metrics
		return &Commit{
			Version: found.Version, Inserted: metrics["numTargetRowsInserted"],
			Updated: metrics["numTargetRowsUpdated"], Deleted: metrics["numTargetRowsDeleted"],
			BySource: metrics["numTargetRowsNotMatchedBySourceUpdated"] +
				metrics["numTargetRowsNotMatchedBySourceDeleted"],
			FilesAdded: int(metrics["numTargetFilesAdded"]), FilesRemoved: int(metrics["numTargetFilesRemoved"]),
		}, nil
	}
	return nil, nil
}

// CheckLatest returns a conflict if the table has moved on from a version, so that what was counted is stale.
func (t *Translation) CheckLatest(ctx context.Context, version int64) error {
	_, err := t.Table.Log.ReadCommit(ctx, version+1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, table.ErrConflict)
}
