package exec

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/source"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// job is what the attempts of one merge share: above all the source, which can be opened only once.
type job struct {
	request plan.Request
	store   blob.Store
	opener  stores.Opener
	meter   blob.Meter
	pool    *memlimit.Pool
	started time.Time
	source  *source.Source

	// samples is how many changes to keep for showing.
	samples int

	ticket *turns.Ticket
	// yieldFor is how long the next attempt may wait for writers that have lost a race.
	yieldFor time.Duration
}

func newJob(ctx context.Context, dataset *storage.Dataset, request plan.Request) (context.Context, *job, error) {
	j, place := &job{started: time.Now()}, table.PlaceOf(dataset)
	var err error
	if j.request, err = planner.Normalize(request); err != nil {
		return ctx, nil, err
	}
	j.store, j.opener = blob.Metered(place.Store, &j.meter), place.Opener.Metered(&j.meter)
	ctx, j.pool, err = place.Begin(ctx)
	return ctx, j, err
}

func (j *job) close() {
	if j.source != nil {
		j.source.Close()
	}
}

// begin binds the request to the latest version of the table.
func (j *job) begin(ctx context.Context) (_ *attempt, err error) {
	a := &attempt{job: j, result: Result{Version: -1}}
	defer func() {
		if err != nil {
			a.close()
		}
	}()
	// A merge that --txn or --no-create may call off does not need its source yet. Any other reads the log last,
	// since a stream may take long to arrive.
	if j.request.Txn == nil && !j.request.NoCreate {
		if err := j.openSource(ctx); err != nil {
			return nil, err
		}
	}
	if a.current, err = j.openTable(ctx); err != nil {
		return nil, err
	}
	if a.current != nil {
		a.result.Version = a.current.Snapshot.Version
		if a.result.TxnSkipped = j.isReplay(ctx, a.current); a.result.TxnSkipped {
			return a, j.drainStdin()
		}
	}
	if err := j.openSource(ctx); err != nil {
		return nil, err
	}
	a.began = time.Now()
	a.merge, err = planner.Bind(ctx, planner.Inputs{
		Request: j.request, Store: j.store, Pool: j.pool, Current: a.current, Source: j.source, Now: j.started,
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (j *job) openSource(ctx context.Context) (err error) {
	if j.source == nil {
		j.source, err = source.Open(ctx, j.pool, j.opener, j.request.Source, j.store.Location())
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
	current, err := formats.Open(ctx, keyindex.ListAhead(ctx, j.store), j.pool, table.At{})
	switch {
	case <-waited && err == nil:
		current.Close()
		return j.openTable(ctx)
	case !errors.Is(err, table.ErrNoTable):
		return current, err
	case j.request.NoCreate:
		return nil, errs.KindOf(err).Errorf("there is no dataset at %s, and --no-create forbids making one", j.store.Location())
	}
	return nil, nil
}

func (j *job) isReplay(ctx context.Context, current *table.Table) bool {
	txn := j.request.Txn
	if txn == nil {
		return false
	}
	last, found := current.Snapshot.Txns[txn.App]
	if found && last > txn.Version {
		progress.Warnf(ctx, "nothing was merged, because %q has already committed %d, which is above this --txn's %d; "+
			"if these rows are new, give them a higher number", txn.App, last, txn.Version)
	}
	return found && last >= txn.Version
}

// drainStdin lets the program that feeds a skipped merge finish, rather than die of a closed pipe.
func (j *job) drainStdin() (err error) {
	if from := j.request.Source; j.source == nil && from.Stdin != nil && slices.Contains(from.Paths, "-") {
		_, err = io.Copy(io.Discard, from.Stdin)
	}
	return err
}

func (j *job) addTotals(r *Result) {
	r.BytesRead, r.BytesWritten, r.Requests = j.meter.BytesRead.Load(), j.meter.BytesWritten.Load(), j.meter.Requests.Load()
	r.SpillBytes, r.PeakPoolBytes = j.pool.Spilled(), j.pool.Peak()
	r.Seconds = time.Since(j.started).Round(time.Microsecond).Seconds()
}
