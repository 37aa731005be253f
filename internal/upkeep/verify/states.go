package verify

import (
	"context"
	"errors"
	"io/fs"

	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// checkStates reads the record of each state, and looks for the files that it lists.
func (c *checker) checkStates(ctx context.Context) error {
	for name := range c.table.Snapshot.States {
		err := c.table.AsConflict(ctx, c.checkState(ctx, name))
		if err := c.note(table.StateFolder, err); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkState(ctx context.Context, name string) error {
	state, err := c.table.State(ctx, name)
	for _, file := range state.Files {
		switch info, err := c.table.Store.Stat(ctx, file.Name); {
		case errors.Is(err, fs.ErrNotExist):
			return errs.Data.Errorf("the state %q has the file %s, but that %w", name, file.Name, fs.ErrNotExist)
		case err != nil:
			return err
		case info.Size != file.Size:
			c.problemf(file.Name, "it has %d bytes, but was written with %d", info.Size, file.Size)
		}
	}
	return err
}
