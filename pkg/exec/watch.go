package exec

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Watch runs a request again and again, with a pause of interval whenever no file is waiting, and passes the result of
// each commit to committed. A request without an Inbox gets the default one.
//
// Watch warns of a failure that may pass, such as an outage of a store, and tries again. It returns any other failure,
// and nil once ctx is done.
func Watch(
	ctx context.Context, dataset *storage.Dataset, request plan.Request, interval time.Duration,
	committed func(*Result),
) (err error) {
	defer audience.WordError(ctx, &err)
	switch {
	case interval <= 0:
		return errs.Usage.Errorf("the interval of a watch must be above zero, such as 30s")
	case request.Txn != nil:
		return errs.Usage.Errorf("--txn would skip every round of a watch but the first; drop it")
	}
	request.Inbox = cmp.Or(request.Inbox, new(plan.Inbox))
	w := &watcher{dataset: dataset, run: newInboxRun(request), committed: committed}
	w.run.isWatched = true
	for ctx.Err() == nil {
		hasMore, err := w.round(ctx)
		if err != nil {
			return err
		}
		if !hasMore {
			_ = parallel.Sleep(ctx, interval) // the loop's condition sees a cancellation
		}
	}
	return nil
}

// watcher is what the rounds of Watch share. Each has a job and a pool of its own, so nothing piles up.
type watcher struct {
	dataset   *storage.Dataset
	run       *inboxRun
	committed func(*Result)
	// hasWorked says that a round has succeeded, and isFailing that the latest has not.
	hasWorked, isFailing bool
}

// round makes at most one commit, and reports whether more files are waiting.
func (w *watcher) round(ctx context.Context) (hasMore bool, _ error) {
	result, err := w.run.next(ctx, w.dataset)
	switch {
	case err == nil:
		w.hasWorked, w.isFailing = true, false
		if !result.Committed {
			return false, nil
		}
		w.committed(result)
		return result.Inbox != nil && result.Inbox.Waiting > 0, nil
	case ctx.Err() != nil:
		return false, nil
	case !w.mayPass(err):
		return false, err
	}
	if observer := table.PlaceOf(w.dataset).Observer; observer != nil && !w.isFailing {
		observer.Warn("a round failed, and will be tried again until it works: " + err.Error())
	}
	w.isFailing = true
	return false, nil
}

// mayPass reports whether a failure could end without anyone changing the request or the data. After an unknown
// outcome, the next round finds out from the table's record.
func (w *watcher) mayPass(err error) bool {
	if _, isFault := errors.AsType[*parallel.Panic](err); isFault {
		return false
	}
	switch errs.KindOf(err) {
	case errs.IO:
		return w.hasWorked || !isMissingOrForbidden(err) // at the start, that is a mistake in a path or a login
	case errs.Conflict, errs.UnknownOutcome:
		return true
	}
	return false
}

func isMissingOrForbidden(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}
