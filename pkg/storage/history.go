package storage

import (
	"context"
	"time"

	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
)

// HistoryEntry is one version in the history of a dataset.
type HistoryEntry struct {
	Version int64 `json:"version"`
	// Timestamp is the time that [At] goes by: the in-commit timestamp, or else that of the commit's file.
	Timestamp time.Time `json:"timestamp"`
	// Operation, Parameters and Metrics are as the writer of the version recorded them, and may be empty.
	Operation  string            `json:"operation"`
	Parameters map[string]string `json:"parameters"`
	Metrics    map[string]int64  `json:"metrics"`
	// A file that got a new deletion vector counts as both added and removed.
	FilesAdded   int `json:"files_added"`
	FilesRemoved int `json:"files_removed"`
}

// History returns the versions that the log still has, the newest first: all of them if limit is 0.
func (d *Dataset) History(ctx context.Context, limit int) ([]HistoryEntry, error) {
	if limit < 0 {
		return nil, errs.Usage.Errorf("--limit must not be negative")
	}
	commits, err := formats.LogOf(d.place.Store).History(ctx, limit)
	if err != nil {
		return nil, err
	}
	entries := make([]HistoryEntry, len(commits))
	for i, c := range commits {
		if c.Parameters == nil {
			c.Parameters, c.Metrics = map[string]string{}, map[string]int64{}
		}
		entries[i] = HistoryEntry{c.Version, c.Timestamp, c.Operation, c.Parameters, c.Metrics, c.Added, c.Removed}
	}
	return entries, nil
}
