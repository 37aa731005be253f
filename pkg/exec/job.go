package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/merge/commit"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/source"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// frontEnd is what one kind of command brings to the engine. It lives as long as its job, through all the attempts.
type frontEnd interface {
	// open is called before each attempt reads the log.
	open(ctx context.Context) error
	// prepare returns the request and the source to run against the latest version, which is nil if there is no
	// table yet. If there is nothing to do, its error is a *skip.
	prepare(ctx context.Context, current *table.Table) (plan.Request, *source.Source, error)
	// describe returns what the commit records besides its files and its counts.
	describe(m *planner.Merge) table.Commit
	close()
}

// stateSetter is a front end that keeps states with its commit. If it sets any, there is a commit even without rows.
type stateSetter interface {
	setStates(ctx context.Context, m *planner.Merge, txn *table.Txn) error
}

// countChecker is a front end that may find, from what the stages did, that it needs another request or source.
type countChecker interface {
	// checkCounts then returns errPrepareAgain.
	checkCounts(ctx context.Context, m *planner.Merge, report stage.Report) error
}

var errPrepareAgain = errors.New("the merge must be prepared again")

// checkWritten runs the checks that follow the stages.
func (j *job) checkWritten(ctx context.Context, m *planner.Merge, report stage.Report) error {
	if front, ok := j.front.(countChecker); ok {
		if err := front.checkCounts(ctx, m, report); err != nil {
			return err
		}
	}
	if err := j.inbox.checkRepeats(ctx, m, report); err != nil {
		return err
	}
	return j.settleRejects(ctx, m, report)
}

// frontEndFor returns the front end that the request of a job needs.
func frontEndFor(j *job) frontEnd {
	switch log := j.request.Log; {
	case j.request.Edit != nil:
		return newEdit(j)
	case log == nil:
		return newUpsert(j)
	case planner.Follows(j.request):
		return newFollow(j)
	case log.Format == plan.LogRows:
		return newApply(j)
	}
	return newApplyDecoded(j)
}

// skip calls a merge off, and is no failure.
type skip struct {
	// version is the one that was read.
	version int64
	reason  string
	byTxn   bool
}

func (s *skip) Error() string { return s.reason }

// job is what the attempts of one command share.
type job struct {
	request plan.Request
	front   frontEnd
	store   blob.Store
	opener  stores.Opener
	meter   blob.Meter
	pool    *memlimit.Pool
	started time.Time
	// log is set by a front end whose source is a change log.
	log *changelog.Log
	// inbox is the front end if the request has --once, and else nil.
	inbox   *inboxFront
	rejects rejection

	// attemptStarted is when the latest attempt had its table and its source.
	attemptStarted time.Time
	ticket         *turns.Ticket
	// yieldFor is how long the next attempt may wait for writers that have lost a race.
	yieldFor time.Duration
}

// runJob checks a request, sets up its job with a fresh pool, and calls run.
func runJob[T any](ctx context.Context, dataset *storage.Dataset, request plan.Request,
	newFront func(*job) frontEnd, run func(*job, context.Context) (*T, error),
) (_ *T, err error) {
	defer audience.WordError(ctx, &err)
	defer parallel.Recover(&err)
	j, place := &job{started: time.Now()}, table.PlaceOf(dataset)
	j.request, err = planner.Normalize(request)
	if err != nil {
		return nil, err
	}
	j.store, j.opener = blob.Metered(place.Store, &j.meter), place.Opener.Metered(&j.meter)
	ctx, j.pool, err = place.Begin(ctx)
	if err != nil {
		return nil, err
	}
	j.front = newFront(j)
	defer j.front.close()
	if err := j.locateRejects(ctx); err != nil {
		return nil, err
	}
	return run(j, ctx)
}

// openSource opens the source of the request, or with --once the files of it that were chosen.
func (j *job) openSource(ctx context.Context, spec plan.Source, how source.Reading) (*source.Source, error) {
	how.KeepsMalformed = j.rejects.isAnalysis
	if j.inbox != nil {
		return how.OpenListed(ctx, j.pool, j.opener, spec, j.inbox.files)
	}
	return how.Open(ctx, j.pool, j.opener, spec, j.store.Location())
}

// attempt binds the request to the latest version and calls use. After a failure that --once can avoid by leaving out
// some files, it does so again.
func (j *job) attempt(ctx context.Context, use func(*planner.Merge) error) error {
	for {
		err := j.bindPastDamage(ctx, use)
		if errors.Is(err, errPrepareAgain) {
			continue
		}
		if _, isSkipped := errors.AsType[*skip](err); isSkipped {
			return cmp.Or(j.settleSkipped(ctx), err)
		}
		if err == nil || isRefusal(err) || !j.inbox.narrow(ctx, err) {
			return err
		}
	}
}

// bindPastDamage binds again without an index that turns out to be damaged.
func (j *job) bindPastDamage(ctx context.Context, use func(*planner.Merge) error) error {
	err := j.bind(ctx, use)
	if damaged, ok := errors.AsType[*keyindex.DamagedError](err); ok && j.request.UseIndex != plan.UseIndexNever {
		progress.Warnf(ctx, "%v, so the keys are scanned instead; run \"mergeinsert index update\"", damaged)
		j.request.UseIndex = plan.UseIndexNever
		return j.bind(ctx, use)
	}
	return err
}

func (j *job) bind(ctx context.Context, use func(*planner.Merge) error) error {
	j.rejects.count, j.rejects.listed, j.rejects.written = 0, nil, ""
	if err := j.front.open(ctx); err != nil {
		return err
	}
	current, err := j.openTable(ctx)
	if err != nil {
		return err
	}
	if current != nil {
		defer current.Close()
	}
	if edit := j.request.Edit; current != nil && edit != nil && edit.Purge { // it looks into every file
		if err := current.HoldFiles(); err != nil {
			return err
		}
	}
	request, from, err := j.front.prepare(ctx, current)
	if err != nil {
		return err
	}
	j.attemptStarted = time.Now()
	m, err := planner.Bind(ctx, planner.Inputs{
		Request: request, Store: j.store, Pool: j.pool, Current: current, Source: from, Log: j.log, Now: j.started,
	})
	if err != nil {
		return err
	}
	defer m.Close()
	err = j.usePastBadRows(ctx, m, use)
	if twice, ok := errors.AsType[*stage.RepeatedKeyError](err); ok && planner.Follows(j.request) {
		return explainRepeat(twice)
	}
	return err
}

// openTable returns the latest version, or nil if there is no table and the merge may create one.
func (j *job) openTable(ctx context.Context) (*table.Table, error) {
	// Mostly nobody is waiting, so the log is read while that is found out.
	waited := make(chan bool, 1)
	if patience := j.yieldFor; patience > 0 {
		j.yieldFor = 0
		go func() { waited <- j.ticket.Wait(ctx, time.Now().Add(patience)) }()
	} else {
		waited <- false
	}
	current, err := formats.OpenLazily(ctx, keyindex.ListAhead(ctx, j.store), j.pool, table.At{})
	switch {
	case <-waited && err == nil:
		current.Close()
		return j.openTable(ctx)
	case !errors.Is(err, table.ErrNoTable):
		return current, err
	case j.request.NoCreate:
		return nil, errs.KindOf(err).Errorf("there is no dataset at %s, and --no-create forbids making one",
			j.store.Location())
	}
	return nil, nil
}

// checkTxn returns a *skip if the table has had the request's --txn already.
func (j *job) checkTxn(ctx context.Context, current *table.Table) error {
	txn := j.request.Txn
	if txn == nil || current == nil {
		return nil
	}
	last, found := current.Snapshot.Txns[txn.App]
	if !found || last < txn.Version {
		return nil
	}
	if last > txn.Version {
		progress.Warnf(ctx, "nothing was merged, because %q has already committed %d, which is above this --txn's %d; "+
			"if these rows are new, give them a higher number", txn.App, last, txn.Version)
	}
	reason := fmt.Sprintf("%s has already committed %d", txn.App, last)
	return &skip{version: current.Snapshot.Version, reason: reason, byTxn: true}
}

// result returns what a caller is told. It holds on to nothing of the job.
func (j *job) result(out commit.Output, attempts int) *Result {
	return &Result{
		Version: out.Version, Committed: out.Committed, Created: out.Created, Hints: out.Hints, Attempts: attempts,
		SourceRows: out.SourceRows + j.rejects.count, Rejected: j.rejects.count, RejectsFile: j.rejects.written,
		SkippedDuplicates: out.Duplicates, Ignored: out.Ignored, TooOld: out.TooOld,
		Inserted: out.Inserted, Updated: out.Updated, Deleted: out.Deleted,
		FilesScanned: out.FilesScanned, FilesAdded: out.FilesAdded, FilesRemoved: out.FilesRemoved,
		BytesRead: j.meter.BytesRead.Load(), BytesWritten: j.meter.BytesWritten.Load(),
		Requests: j.meter.Requests.Load(), SpillBytes: j.pool.Spilled(), PeakPoolBytes: j.pool.Peak(),
		Seconds: time.Since(j.started).Round(time.Microsecond).Seconds(), Inbox: j.inbox.counts(),
	}
}
