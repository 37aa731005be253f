package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/delta"
)

// checkLog reads every commit that is still there, with its change files: opening the table needs only those after
// the last checkpoint, but history, time travel and the change feed need the others.
func (c *checker) checkLog(ctx context.Context) error {
	c.checkPaths()
	if err := c.note(delta.Folder, c.table.Snapshot.CheckTombstones(ctx, c.table.Store)); err != nil {
		return err
	}
	first, err := c.firstCommit(ctx)
	if err != nil || first < 0 {
		return err
	}
	t := c.table
	return parallel.Each(ctx, t.Pool.Workers(), int(t.Snapshot.Version-first+1), func(ctx context.Context, _, i int) error {
		version := first + int64(i)
		name := fmt.Sprintf("%s/%020d.json", delta.Folder, version)
		commit, err := delta.ReadCommit(ctx, t.Store, version)
		if errors.Is(err, fs.ErrNotExist) {
			// A vacuum that is running removes commits from the oldest on, which leaves no gap.
			oldest, err := c.firstCommit(ctx)
			if err == nil && oldest < version {
				c.problemf(name, "the log has a gap: version %d is missing", version)
			}
			return err
		}
		if err != nil {
			return c.note(name, err)
		}
		for _, file := range commit.ChangeFiles {
			if err := c.note(c.nameOf(file), c.readChanges(ctx, file)); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkPaths finds files that are live twice, under two deletion vectors.
func (c *checker) checkPaths() {
	seen := make(map[string]bool, len(c.table.Files()))
	for _, file := range c.table.Files() {
		name := c.nameOf(file)
		if seen[name] {
			c.problemf(name, "the log adds the file twice, so its rows are read twice")
		}
		seen[name] = true
	}
}

// firstCommit returns the oldest version that has a commit, or -1.
func (c *checker) firstCommit(ctx context.Context) (int64, error) {
	first := int64(-1)
	err := c.table.Store.List(ctx, delta.Folder, blob.ListOptions{NamesOnly: true}, func(file blob.Info) error {
		digits, isJSON := strings.CutSuffix(path.Base(file.Name), ".json")
		if version, err := strconv.ParseUint(digits, 10, 63); isJSON && len(digits) == 20 && err == nil {
			first = int64(version)
			return fs.SkipAll
		}
		return nil
	})
	return first, err
}

// readChanges decodes a change file as it is, for its columns may be those of an older schema. One that is gone was
// vacuumed.
func (c *checker) readChanges(ctx context.Context, entry *table.File) error {
	file, err := c.table.OpenChangeFile(ctx, entry)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return file.ReadAllPages(ctx)
}
