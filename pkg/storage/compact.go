package storage

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"mergeinsert/internal/deltalog"
	"mergeinsert/internal/keyindex"
	"mergeinsert/internal/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/upkeep"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// CompactOptions shapes a compaction.
type CompactOptions struct {
	// SortBy, if set, has every partition written again in the order of these columns, nulls first.
	SortBy []string
}

// CompactResult is what a compaction did.
type CompactResult struct {
	// Version is the version that the compaction committed, or else the one that it read.
	Version   int64 `json:"version"`
	Committed bool  `json:"committed"`

	FilesAdded   int   `json:"files_added"`
	FilesRemoved int   `json:"files_removed"`
	BytesAdded   int64 `json:"bytes_added"`
	BytesRemoved int64 `json:"bytes_removed"`
	// Rows were moved to the new files.
	Rows int64 `json:"rows"`

	SpillBytes    int64 `json:"spill_bytes"`
	PeakPoolBytes int64 `json:"peak_pool_bytes"`
	Attempts      int   `json:"attempts"`
}

const compactAttempts = 10

// Compact joins small files and small row groups and folds deletion vectors in, in one commit that changes no row.
// It commits nothing if there is nothing to do. If another writer changes one of its files first, it starts again.
func (d *Dataset) Compact(ctx context.Context, options CompactOptions) (*CompactResult, error) {
	ctx, pool, err := d.place.Begin(ctx)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		result, err := d.compactOnce(ctx, pool, options)
		switch {
		case err == nil:
			result.SpillBytes, result.PeakPoolBytes, result.Attempts = pool.Spilled(), pool.Peak(), attempt
			return result, nil
		case !errors.Is(err, deltalog.ErrConflict):
			return nil, err
		case attempt == compactAttempts:
			return nil, errs.Conflict.Errorf("compaction lost %d races and changed nothing; run it when the dataset is less busy: %w", attempt, err)
		}
		select {
		case <-time.After(rand.N(5 * time.Millisecond << attempt)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (d *Dataset) compactOnce(ctx context.Context, pool *memlimit.Pool, options CompactOptions) (*CompactResult, error) {
	t, err := table.Open(ctx, d.place.Store, pool, deltalog.At{})
	if err != nil {
		return nil, err
	}
	defer t.Close()
	outcome, err := upkeep.Compact(ctx, t, options.SortBy)
	if err != nil {
		return nil, err
	}
	if outcome == nil {
		return &CompactResult{Version: t.Snapshot.Version}, nil
	}
	if err := keyindex.Load(ctx, t).Extend(ctx, outcome.Table, outcome.Added, nil); err != nil {
		progress.Warnf(ctx, "the index was not updated (%v); run: mergeinsert index update %s", err, d.Location())
	}
	result := &CompactResult{
		Version: outcome.Table.Snapshot.Version, Committed: true, FilesAdded: len(outcome.Added), FilesRemoved: len(outcome.Removed),
	}
	for _, file := range outcome.Added {
		result.BytesAdded, result.Rows = result.BytesAdded+file.Size, result.Rows+file.Rows()
	}
	for _, file := range outcome.Removed {
		result.BytesRemoved += file.Size
	}
	return result, nil
}
