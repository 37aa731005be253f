package verify

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
)

// checkFiles reads every live file once, for its pages, its statistics, its deletion vector and its keys.
func (c *checker) checkFiles(ctx context.Context) error {
	t := c.table
	intervals, err := c.newIntervals(ctx)
	if err != nil {
		return err
	}
	unique := c.newUniqueness(intervals)
	defer unique.close()
	var rows int64
	for _, file := range t.Files() {
		rows += max(file.Rows(), 0)
	}
	progress.From(ctx).Phase("verifying", rows)
	err = parallel.Each(ctx, t.Pool.Workers(), len(t.Files()), func(ctx context.Context, _, file int) error {
		entry, err := t.Files()[file], c.checkFile(ctx, file, unique)
		if errors.Is(err, fs.ErrNotExist) && c.isReplaced(ctx, entry) {
			return t.AsConflict(ctx, err)
		}
		return c.note(c.nameOf(entry), err)
	})
	if err != nil {
		return err
	}
	return t.AsConflict(ctx, unique.check(ctx))
}

// isReplaced reports whether a later commit has removed a file, which a vacuum was then free to delete.
func (c *checker) isReplaced(ctx context.Context, entry *table.File) bool {
	isEntry := func(change table.Change) bool { return change.ID() == entry.ID() }
	for commit, err := range c.table.CommitsAfter(ctx, c.table.Snapshot.Version) {
		if err == nil && slices.ContainsFunc(commit.Removes, isEntry) {
			return true
		}
	}
	return false
}

func (c *checker) checkFile(ctx context.Context, number int, unique *uniqueness) error {
	t, entry := c.table, c.table.Files()[number]
	live, err := scan.Open(ctx, t, entry, t.AllColumns())
	if err != nil {
		return err
	}
	file := live.File
	defer file.Close()
	c.checkVector(live)
	bounds := newBoundsCheck(c, file)
	all := &scan.Selection{File: file, Columns: live.Columns, Reuse: true}
	var liveRows int64
	for group, rows := range file.Groups() {
		if err := bounds.startGroup(group); err != nil {
			return err
		}
		start := rows.Start
		err := all.Read(ctx, start, start+rows.Rows, func(read arrow.RecordBatch) error {
			kept := scan.LiveRows(nil, live.Deleted, start, start+read.NumRows())
			bounds.check(read, start, kept)
			err := unique.add(ctx, read, number, start, kept)
			start, liveRows = start+read.NumRows(), liveRows+int64(len(kept))
			progress.From(ctx).Advance(read.NumRows())
			return err
		})
		if err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Rows += liveRows
	return nil
}

func (c *checker) checkVector(live *scan.Selection) {
	file, deleted := live.File, live.Deleted
	if !deleted.IsEmpty() && deleted.Maximum() >= uint64(file.Rows()) {
		c.problemf(file.Name(), "its deletion vector names row %d, but it has only %d rows", deleted.Maximum()+1,
			file.Rows())
	}
}

// keyColumns returns nil if the table has no key that can be checked.
func (c *checker) keyColumns() []int {
	key, err := table.FindFlatColumns(c.table.Schema, c.table.Settings.Key, "the remembered key")
	if err != nil {
		c.problemf(c.table.Log.Folder(), "%v; choose another with: mergeinsert set %s --on COLS", err,
			c.table.Store.Location())
	}
	return key
}
