package exec

import (
	"context"
	"errors"
	"time"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Merge runs a request, within the limits of the dataset, and commits it as one version. After an error nothing was
// committed, unless its kind is errs.UnknownOutcome.
func Merge(ctx context.Context, dataset *storage.Dataset, request plan.Request) (result *Result, err error) {
	defer parallel.Recover(&err)
	ctx, j, err := newJob(ctx, dataset, request)
	if err != nil {
		return nil, err
	}
	defer j.close()
	if j.request.Engine == plan.EngineSpark {
		result, err = j.mergeOnSpark(ctx)
	} else {
		result, err = j.mergeWithRetries(ctx, (*attempt).runAndCommit)
	}
	if err != nil {
		return nil, err
	}
	j.addTotals(result)
	return result, nil
}

// Explain returns the plan that Merge would run. It reads the keys of the source, to prune by them.
func Explain(ctx context.Context, dataset *storage.Dataset, request plan.Request) (p *plan.Plan, err error) {
	defer parallel.Recover(&err)
	ctx, j, err := newJob(ctx, dataset, request)
	if err != nil {
		return nil, err
	}
	defer j.close()
	if j.request.Engine == plan.EngineSpark {
		return j.explainOnSpark(ctx)
	}
	a, err := j.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer a.close()
	if !a.result.TxnSkipped {
		if err := a.readKeys(ctx); err != nil {
			return nil, err
		}
	}
	return a.describe(), nil
}

// Analyze runs a merge without writing, and keeps up to samples of its changes.
func Analyze(ctx context.Context, dataset *storage.Dataset, request plan.Request, samples int) (analysis *Analysis, err error) {
	defer parallel.Recover(&err)
	ctx, j, err := newJob(ctx, dataset, request)
	if err != nil {
		return nil, err
	}
	defer j.close()
	if j.request.Engine == plan.EngineSpark {
		return nil, errs.Usage.Errorf("--analyze runs on the local engine; drop --engine spark")
	}
	// The files are encoded as in any merge, so that their number, their memory and their errors are the same.
	j.store, j.samples = blob.Discarding(j.store), samples
	err = j.withAttempt(ctx, func(a *attempt) error {
		if err := a.run(ctx); err != nil {
			return err
		}
		if err := a.flushFiles(); err != nil {
			return err
		}
		analysis = &Analysis{Plan: a.describe(), Result: a.result, Samples: a.sampler.sorted()}
		analysis.Result.Attempts = 1
		a.addActuals(analysis.Plan)
		j.addTotals(&analysis.Result)
		return nil
	})
	return analysis, err
}

// withAttempt binds the request to the latest version and calls use. If an index turns out to be damaged, it does
// so again without the index.
func (j *job) withAttempt(ctx context.Context, use func(*attempt) error) error {
	a, err := j.begin(ctx)
	if err != nil {
		return err
	}
	defer a.close()
	err = use(a)
	if damaged, ok := errors.AsType[*keyindex.DamagedError](err); ok && j.request.UseIndex != plan.UseIndexNever {
		progress.Warnf(ctx, "%v, so the keys are scanned instead; run \"mergeinsert index update\"", damaged)
		j.request.UseIndex = plan.UseIndexNever
		a.close()
		return j.withAttempt(ctx, use)
	}
	return err
}

func (a *attempt) runAndCommit(ctx context.Context) error {
	if err := a.run(ctx); err != nil {
		return err
	}
	return a.commit(ctx)
}

func (j *job) mergeWithRetries(ctx context.Context, merge func(*attempt, context.Context) error) (result *Result, err error) {
	retry := *j.request.Retry
	j.ticket = turns.NewTicket(j.store)
	defer j.ticket.Return(ctx)
	j.yieldFor = retry.Timeout / 3
	var deadline time.Time
	for attempts := 1; ; attempts++ {
		var took time.Duration
		err = j.withAttempt(ctx, func(a *attempt) error {
			defer func() { took = time.Since(a.began) }()
			result = &a.result
			err := merge(a, ctx)
			if a.current == nil {
				return err
			}
			return a.current.AsConflict(ctx, err)
		})
		if err == nil {
			result.Attempts = attempts
			return result, nil
		}
		if !errors.Is(err, table.ErrConflict) {
			return nil, err
		}
		if attempts == 1 {
			deadline = time.Now().Add(retry.Timeout)
		}
		if attempts > retry.Retries || time.Until(deadline) <= 0 {
			return nil, errs.Conflict.Errorf("%w, and the merge gave up after attempt %d with nothing committed; run it again, or raise --conflict-retries or --retry-timeout", err, attempts)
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
	if j.yieldFor = 0; j.ticket.Wait(ctx, deadline) {
		j.ticket.Take(ctx, work+backoff)
		return ctx.Err()
	}
	return turns.Pause(ctx, min(backoff, time.Until(deadline)))
}
