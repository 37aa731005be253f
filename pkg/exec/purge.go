package exec

import (
	"context"
	"errors"
	"fmt"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/commit"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/purge"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
)

// purge runs a delete, and then erases what is left of its rows.
func (j *job) purge(ctx context.Context) (*Result, error) {
	if !j.request.Edit.Force {
		return nil, errs.Usage.Errorf("--purge deletes every earlier version of the dataset, so that time travel, " +
			"restore and the change feed cannot go back before it, and it cannot be undone; add --force to go ahead")
	}
	deleted, err := j.retry(ctx, j.mergeLocally)
	if err != nil || deleted.TxnSkipped {
		return deleted, err
	}
	about := table.Commit{Message: j.request.Message}
	if txn := j.request.Txn; txn != nil {
		about.Txns, j.request.Txn = map[string]int64{txn.App: txn.Version}, nil
	}
	var erased purge.Report
	done := stage.Report{SourceRows: deleted.SourceRows, Duplicates: deleted.SkippedDuplicates}
	attempts := 0
	for err == nil {
		attempts += deleted.Attempts
		done.Add(stage.Report{
			Deleted: deleted.Deleted, FilesScanned: deleted.FilesScanned,
			FilesAdded: deleted.FilesAdded, FilesRemoved: deleted.FilesRemoved,
		})
		about.Metrics = map[string]int64{"numDeletedRows": done.Deleted}
		err = j.attempt(ctx, func(m *planner.Merge) error { return purge.Run(ctx, m, deleted.Version, about, &erased) })
		if !errors.Is(err, table.ErrConflict) || attempts > j.request.Retry.Retries {
			break
		}
		turns.Backoff(ctx, attempts)
		deleted, err = j.retry(ctx, j.mergeLocally)
	}
	if err != nil {
		return nil, fmt.Errorf("the rows are deleted, but not yet erased, so run the purge again: %w", err)
	}
	if len(erased.Unknown) > 0 {
		progress.Warnf(ctx, "files that are no part of the dataset were neither searched nor deleted: %s",
			names.List(erased.Unknown))
	}
	result := j.result(commit.Output{Report: done, Version: erased.Version, Committed: true}, attempts)
	result.Purge = &Purge{erased.FilesRewritten, erased.FilesDeleted, erased.BytesDeleted, erased.Unknown}
	return result, nil
}
