package exec

import (
	"context"
	"errors"
	"time"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/commit"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
)

// engine makes one attempt at a bound merge, and commits it with what about says.
type engine func(ctx context.Context, m *planner.Merge, about table.Commit) (commit.Output, error)

// retry has an engine try against the latest version, until it wins the race to commit or the request gives up.
func (j *job) retry(ctx context.Context, run engine) (*Result, error) {
	allowed := *j.request.Retry
	j.ticket, j.yieldFor = turns.NewTicket(j.store), allowed.Timeout/3
	defer j.ticket.Return(ctx)
	var deadline time.Time
	var out commit.Output
	created := false // perhaps by an attempt on Spark that then lost a race
	for attempts := 1; ; attempts++ {
		var took time.Duration
		err := j.attempt(ctx, func(m *planner.Merge) (err error) {
			out, err = run(ctx, m, j.front.describe(m))
			created, took = created || out.Created, time.Since(j.attemptStarted)
			if m.Current == nil {
				return err
			}
			return m.Current.AsConflict(ctx, err)
		})
		if skipped, ok := errors.AsType[*skip](err); ok || err == nil {
			j.ticket.Return(ctx) // first, so that its request is counted
			if ok {
				out = commit.Output{Version: skipped.version}
			}
			result := j.result(out, attempts)
			result.Created, result.TxnSkipped = created, ok && skipped.byTxn
			return result, nil
		}
		if !errors.Is(err, table.ErrConflict) {
			return nil, err
		}
		if attempts == 1 {
			deadline = time.Now().Add(allowed.Timeout)
		}
		if attempts > allowed.Retries || time.Until(deadline) <= 0 {
			return nil, errs.Conflict.Errorf("%w, and the merge gave up after attempt %d with nothing committed; "+
				"run it again, or raise --conflict-retries or --retry-timeout", err, attempts)
		}
		if err := j.awaitTurn(ctx, attempts, took, deadline); err != nil {
			return nil, err
		}
	}
}

// awaitTurn waits behind the writers that lost before this one, and then for a random time that grows with each
// loss, which is all that helps against writers that know nothing of turns.
func (j *job) awaitTurn(ctx context.Context, losses int, work time.Duration, deadline time.Time) error {
	const firstBackoff, mostDoublings = 4 * time.Millisecond, 8
	backoff := firstBackoff << min(losses-1, mostDoublings)
	progress.From(ctx).Phase("waiting for other writers", 0)
	j.ticket.Take(ctx, work+backoff)
	j.yieldFor = 0
	if j.ticket.Wait(ctx, deadline) {
		j.ticket.Take(ctx, work+backoff)
		return ctx.Err()
	}
	return turns.Pause(ctx, min(backoff, time.Until(deadline)))
}
