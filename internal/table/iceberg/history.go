package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// The operations of Iceberg's snapshots.
const (
	operationKey = "operation"

	appendOperation    = "append"
	replaceOperation   = "replace"
	overwriteOperation = "overwrite"
	deleteOperation    = "delete"
)

func (l *Log) History(ctx context.Context, limit int) ([]table.Summary, error) {
	h, err := l.refresh(ctx)
	if err != nil {
		return nil, err
	}
	latest := h.versionOf(h.current())
	summaries := []table.Summary{}
	for _, s := range slices.Backward(newTimeline(h.metadata).main) {
		if h.versionOf(s) > latest { // it was rolled back
			continue
		}
		if len(summaries) == limit && limit > 0 {
			break
		}
		summary := s.summary()
		added, _ := strconv.Atoi(summary["added-data-files"]) // a count of 0 is left out
		removed, _ := strconv.Atoi(summary["deleted-data-files"])
		summaries = append(summaries, table.Summary{Commit: h.commitOf(s, summary), Added: added, Removed: removed})
	}
	return summaries, nil
}

// commitOf returns what the summary of a snapshot tells.
func (m *metadata) commitOf(s *snapshot, summary map[string]string) *table.Commit {
	c := &table.Commit{
		Version: m.versionOf(s), Timestamp: s.time(), Operation: strings.ToUpper(summary[operationKey]),
		Parameters: map[string]string{"snapshotId": strconv.FormatInt(s.ID, 10)}, Metrics: map[string]int64{},
	}
	if n := noteIn(summary); n != nil {
		c.Operation, c.Message, c.Txns, c.States, c.Fence = n.Operation, n.Message, n.Txns, n.States, n.Fence
		for name, text := range n.Parameters {
			c.Parameters[name] = text
		}
		for name, count := range n.Metrics {
			c.Metrics[name] = count
		}
		return c
	}
	for name, text := range summary {
		if count, err := strconv.ParseInt(text, 10, 64); err == nil {
			c.Metrics[name] = count
		} else if name != operationKey {
			c.Parameters[name] = text
		}
	}
	return c
}

func (l *Log) ReadCommit(ctx context.Context, version int64) (*table.Commit, error) {
	h := l.seen.Load()
	for fresh := false; ; fresh = true {
		err := fmt.Errorf("version %d of %s: %w", version, l.Store.Location(), fs.ErrNotExist)
		if h != nil && version >= 0 && version <= h.versionOf(h.current()) {
			var commit *table.Commit
			commit, err = l.readCommit(ctx, newTimeline(h.metadata), version)
			if !errors.Is(err, fs.ErrNotExist) {
				return commit, err
			}
			err = damage(err) // a lost manifest must not pass for the end of the log
		}
		latest, unread := l.refresh(ctx)
		if unread != nil {
			return nil, unread
		}
		if h != nil && latest.metadata == h.metadata || fresh && errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		h = latest
	}
}

func (l *Log) readCommit(ctx context.Context, line *timeline, version int64) (*table.Commit, error) {
	s := line.numbered(version)
	redefine := func(table.Definition) (table.Definition, error) {
		d, err := l.define(line.metadataAt(s))
		if err != nil {
			return table.Definition{}, err
		}
		return d.describe(), nil
	}
	switch {
	case s == nil && version == 0 && line.startsEmpty():
		return &table.Commit{Operation: "CREATE TABLE", Redefine: redefine}, nil
	case s == nil:
		return &table.Commit{Version: version, Expired: !line.isElsewhere(version)}, nil
	}
	before, known := line.before(version)
	summary := s.summary()
	c := line.commitOf(s, summary)
	c.Expired = !known
	if before == nil || !sameID(before.SchemaID, s.SchemaID) || noteIn(summary).redefines() {
		c.Redefine = redefine
	}
	// After a rollback even a compaction differs from the version before it.
	movesRows := summary[operationKey] == replaceOperation && before != nil && sameID(s.ParentID, &before.ID)
	return c, l.readChanges(ctx, line.metadata, before, s, c, !movesRows)
}

func sameID(a, b *int64) bool { return a == b || a != nil && b != nil && *a == *b }

// readChanges gives a commit the files in which two snapshots differ.
func (l *Log) readChanges(
	ctx context.Context, m *metadata, from, to *snapshot, c *table.Commit, dataChange bool,
) error {
	d, err := l.define(m)
	if err != nil {
		return err
	}
	files, err := readFiles(ctx, d, l.pool.Load(), from)
	if err != nil {
		return err
	}
	defer files.Close()
	_, adds, removes, err := files.changesTo(ctx, d, to)
	if err != nil {
		return err
	}
	c.Adds, c.Removes = changesOf(adds, dataChange), changesOf(removes, dataChange)
	return cmp.Or(detach(c.Adds), detach(c.Removes))
}

func changesOf(files []*table.File, dataChange bool) []table.Change {
	changes := make([]table.Change, len(files))
	for i, file := range files {
		changes[i] = table.Change{File: file, DataChange: dataChange}
	}
	return changes
}

// detach replaces files with copies that outlast their arena.
func detach(changes []table.Change) error {
	for i, change := range changes {
		details, err := change.Details()
		if err != nil {
			return err
		}
		changes[i].File = new(*change.File)
		changes[i].SetDetails(details)
	}
	return nil
}

// damage returns the error of a missing file as one that does not wrap fs.ErrNotExist.
func damage(missing error) error { return errs.Data.Errorf("the table is damaged: %v", missing) }
