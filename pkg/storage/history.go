package storage

import (
	"context"
	"time"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/table"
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
	// Sources and Clauses are those of a merge by mergeinsert. A URL is without its credentials and its query.
	Sources []string `json:"sources"`
	Clauses []string `json:"clauses"`
	// Txns has the number that each application committed in this version.
	Txns    map[string]int64 `json:"txns"`
	Message string           `json:"message"`
}

// History returns the versions that the log still has, the newest first: all of them if limit is 0.
func (d *Dataset) History(ctx context.Context, limit int) (_ []HistoryEntry, err error) {
	defer audience.WordError(ctx, &err)
	if limit < 0 {
		return nil, errs.Usage.Errorf("--limit must not be negative")
	}
	commits, err := formats.History(ctx, d.place.Store, limit)
	if err != nil {
		return nil, err
	}
	entries := make([]HistoryEntry, len(commits))
	for i, c := range commits {
		if c.Parameters == nil {
			c.Parameters, c.Metrics = map[string]string{}, map[string]int64{}
		}
		if c.Txns == nil {
			c.Txns = map[string]int64{}
		}
		from := table.ProvenanceOf(c.Commit)
		entries[i] = HistoryEntry{
			Version: c.Version, Timestamp: c.Timestamp, Operation: c.Operation, Parameters: c.Parameters,
			Metrics: c.Metrics, FilesAdded: c.Added, FilesRemoved: c.Removed, Txns: c.Txns, Message: from.Message,
			Sources: append([]string{}, from.Sources...), Clauses: append([]string{}, from.Clauses...),
		}
	}
	return entries, nil
}
