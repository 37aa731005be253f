package verify

import (
	"context"
	"errors"
	"io/fs"

	"mergeinsert/internal/table"
)

// checkLog reads all of the log that is still there, with its change files.
func (c *checker) checkLog(ctx context.Context) error {
	c.checkPaths()
	t := c.table
	return t.Snapshot.Verify(ctx, t.Store, t.Pool, func(name string, commit *table.Commit, err error) error {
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
