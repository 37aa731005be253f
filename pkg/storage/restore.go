package storage

import (
	"context"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/upkeep/restore"
	"mergeinsert/pkg/errs"
)

// RestoreResult is the outcome of [Dataset.Restore].
type RestoreResult struct {
	Version         int64 `json:"version"`
	RestoredVersion int64 `json:"restored_version"`
	// Committed is false if the dataset already had the files and the schema of that version.
	Committed    bool `json:"committed"`
	FilesAdded   int  `json:"files_added"`
	FilesRemoved int  `json:"files_removed"`
}

// Restore commits a new version with the rows, the schema, the constraints and the state of an old one. The settings,
// the protocol and the numbers of applications' transactions stay as they are now.
func (d *Dataset) Restore(ctx context.Context, at At) (_ *RestoreResult, err error) {
	defer audience.WordError(ctx, &err)
	if at == (At{}) {
		return nil, errs.Usage.Errorf("say which version to restore with --version; history lists them")
	}
	ctx, old, err := d.open(ctx, at)
	if err != nil {
		return nil, err
	}
	defer old.Close()
	return table.Retry(ctx, func() (*RestoreResult, error) {
		latest, err := old.Reopen(ctx, table.At{})
		if err != nil {
			return nil, err
		}
		defer latest.Close()
		outcome, err := restore.Version(ctx, latest, old)
		if err != nil {
			return nil, err
		}
		if outcome.Added > 0 {
			if err := keyindex.Load(ctx, outcome.Table).Update(ctx); err != nil {
				progress.Warnf(ctx, "the index was not updated (%v); run: mergeinsert index update %s", err,
					d.Location())
			}
		}
		return &RestoreResult{
			Version: outcome.Table.Snapshot.Version, RestoredVersion: old.Snapshot.Version,
			Committed:  outcome.Table != latest,
			FilesAdded: outcome.Added, FilesRemoved: outcome.Removed,
		}, nil
	})
}
