package delta

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// checkpointError is damage in a checkpoint or in one of its sidecars, such as a writer leaves if it dies.
type checkpointError struct{ error }

func (e checkpointError) Unwrap() error { return e.error }

func isCheckpointDamage(err error) bool {
	_, found := errors.AsType[checkpointError](err)
	return found
}

// loadAround reads the version of a segment whose checkpoint is damaged, from another checkpoint or from the commits
// alone. If the log no longer has those, the error is that damage.
func loadAround(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, files segment, damage error,
) (*Snapshot, error) {
	found, err := listLog(ctx, store, blob.ListOptions{NamesOnly: true})
	if err != nil {
		return nil, err
	}
	for {
		found.checkpoints = slices.DeleteFunc(found.checkpoints, files.checkpoint.is)
		files, err = found.segmentFor(files.version())
		if err != nil {
			return nil, damage
		}
		s, err := loadSegment(ctx, store, pool, files)
		switch {
		case isCheckpointDamage(err):
		case err != nil && errs.KindOf(err) == errs.Data:
			return nil, damage
		default:
			return s, err
		}
	}
}

func (c checkpoint) is(other checkpoint) bool {
	return slices.EqualFunc(c.parts, other.parts, func(a, b logFile) bool { return a.name == b.name })
}

// isJSON reports whether the checkpoint is lines of JSON, which have no end mark to show that all are there.
func (c checkpoint) isJSON() bool {
	return len(c.parts) == 1 && strings.HasSuffix(c.parts[0].name, ".json")
}

// mayBeUnfinished reports whether a JSON checkpoint is newer than _last_checkpoint, which its writer sets last.
func (c checkpoint) mayBeUnfinished(ctx context.Context, store blob.Store) bool {
	return c.isJSON() && readHint(ctx, store).version < c.version
}

// checkSize refuses a JSON checkpoint that is shorter than _last_checkpoint says.
func (c checkpoint) checkSize(ctx context.Context, store blob.Store) error {
	if !c.isJSON() {
		return nil
	}
	hint := readHint(ctx, store)
	if !hint.is(c) {
		return nil
	}
	info, err := store.Stat(ctx, c.parts[0].name)
	if err == nil && info.Size < hint.parts[0].size {
		return checkpointError{damaged(c.parts[0].name, errors.New("it is shorter than "+path.Base(hintName)+" says"))}
	}
	return err
}
