package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
)

// ErrConflict is wrapped, as errs.Conflict, by the error of a commit whose work must be done again.
var ErrConflict = errors.New("another writer changed the dataset")

// Conflict returns the error of a commit that cannot follow a version; what says why, with the version as its subject.
func Conflict(version int64, what string) error {
	return errs.Conflict.Errorf("%w: version %d %s", ErrConflict, version, what)
}

// Clashes reports whether a commit that won a race changed what the loser had read. A nil Clashes never does.
type Clashes func(winner *Commit) (bool, error)

// CheckRival returns a conflict if this commit cannot go on top of one that came first.
func (c *Commit) CheckRival(winner *Commit, clashes Clashes) error {
	if winner.Redefine != nil {
		return Conflict(winner.Version, "changed the schema, the settings or the protocol")
	}
	if winner.Fence && len(c.Adds)+len(c.ChangeFiles)+len(c.States) > 0 {
		return Conflict(winner.Version, "is a vacuum that deletes uncommitted files")
	}
	for app := range c.Txns {
		if _, ok := winner.Txns[app]; ok {
			return Conflict(winner.Version, fmt.Sprintf("has a transaction of %q too", app))
		}
	}
	for name := range c.States {
		if _, ok := winner.States[name]; ok {
			return Conflict(winner.Version, fmt.Sprintf("changed the state %q too", name))
		}
	}
	gone := make(map[string]bool, len(winner.Removes))
	for _, change := range winner.Removes {
		gone[change.Path] = true
	}
	if slices.ContainsFunc(c.Removes, func(change Change) bool { return gone[change.Path] }) {
		return Conflict(winner.Version, "changed the same file")
	}
	if clashes == nil {
		return nil
	}
	clash, err := clashes(winner)
	if err == nil && clash {
		return Conflict(winner.Version, "may have changed the same rows")
	}
	return err
}

// Retry runs work again, a few times, while it fails with ErrConflict.
func Retry[T any](ctx context.Context, work func() (T, error)) (T, error) {
	const mostAttempts = 20
	for attempt := 1; ; attempt++ {
		result, err := work()
		if !errors.Is(err, ErrConflict) || attempt == mostAttempts {
			return result, err
		}
		turns.Backoff(ctx, attempt)
	}
}

// AsConflict turns the loss of a file into a conflict if the table has moved on: a rival may have replaced the file,
// and a purge or a short vacuum then deleted it. It returns any other error as it is.
func (t *Table) AsConflict(ctx context.Context, err error) error {
	if !errors.Is(err, fs.ErrNotExist) || errs.KindOf(err) == errs.UnknownOutcome {
		return err
	}
	if latest, unread := t.Log.History(ctx, 1); unread != nil || len(latest) == 0 ||
		latest[0].Version <= t.Snapshot.Version {
		return err
	}
	return errs.Conflict.Errorf("%w, and a file is gone: %w", ErrConflict, err)
}
