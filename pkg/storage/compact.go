package storage

import (
	"context"
	"errors"
	"time"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/table/turns"
	"mergeinsert/internal/upkeep/compact"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// CompactOptions shapes a compaction.
type CompactOptions struct {
	// SortBy, if set, has every partition written again in the order of these columns, nulls first.
	SortBy []string
	// ZOrderBy is like SortBy, with an order that serves filters on any of the columns, not just on the first.
	ZOrderBy []string
	// Where, if set, is a condition on partition columns. Only the partitions that meet it are compacted.
	Where string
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

// longestCompactTurn bounds how long merges are asked to wait for a compaction that keeps losing to them.
const longestCompactTurn = 2 * time.Second

// Compact joins small files and small row groups and folds deletion vectors in, in one commit that changes no row.
// It commits nothing if there is nothing to do. If another writer changes one of its files first, it starts again.
func (d *Dataset) Compact(ctx context.Context, options CompactOptions) (_ *CompactResult, err error) {
	defer audience.WordError(ctx, &err)
	ctx, pool, err := d.place.Begin(ctx)
	if err != nil {
		return nil, err
	}
	ticket := turns.NewTicket(d.place.Store)
	defer ticket.Return(ctx)
	var attempts int
	var took time.Duration
	result, err := table.Retry(ctx, func() (*CompactResult, error) {
		attempts++
		if attempts > 1 && took < longestCompactTurn {
			ticket.Take(ctx, took)
			ticket.Wait(ctx, time.Now().Add(longestCompactTurn))
		}
		defer func(start time.Time) { took = time.Since(start) }(time.Now())
		return d.compactOnce(ctx, pool, options)
	})
	if errors.Is(err, table.ErrConflict) {
		return nil, errs.Conflict.Errorf("compaction lost %d races and changed nothing; "+
			"run it when the dataset is less busy: %w", attempts, err)
	}
	if err != nil {
		return nil, err
	}
	result.SpillBytes, result.PeakPoolBytes, result.Attempts = pool.Spilled(), pool.Peak(), attempts
	return result, nil
}

func (d *Dataset) compactOnce(
	ctx context.Context, pool *memlimit.Pool, options CompactOptions,
) (*CompactResult, error) {
	t, err := formats.Open(ctx, d.place.Store, pool, table.At{})
	if err != nil {
		return nil, err
	}
	defer t.Close()
	outcome, err := compact.Compact(ctx, t, compact.Options(options))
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
		Version: outcome.Table.Snapshot.Version, Committed: true, FilesAdded: len(outcome.Added),
		FilesRemoved: len(outcome.Removed),
	}
	for _, file := range outcome.Added {
		result.BytesAdded, result.Rows = result.BytesAdded+file.Size, result.Rows+file.Rows()
	}
	for _, file := range outcome.Removed {
		result.BytesRemoved += file.Size
	}
	return result, nil
}
