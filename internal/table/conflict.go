package table

import (
	"context"
	"errors"
	"io/fs"

	"mergeinsert/internal/table/delta"
	"mergeinsert/pkg/errs"
)

// AsConflict turns the loss of a file into a conflict if the table has moved on: a rival may have replaced the file,
// and a vacuum with a short retention then deleted it. It returns any other error as it is.
func (t *Table) AsConflict(ctx context.Context, err error) error {
	if !errors.Is(err, fs.ErrNotExist) || errs.KindOf(err) == errs.UnknownOutcome {
		return err
	}
	if _, unread := delta.ReadCommit(ctx, t.Store, t.Snapshot.Version+1); unread != nil {
		return err
	}
	return errs.Conflict.Errorf("%w, and a file is gone: %w", ErrConflict, err)
}
