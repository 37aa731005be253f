package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

const (
	// mostRaces bounds how often a commit moves on top of others that do not clash with it.
	mostRaces = 200
	// mostPuts is how often a put is tried, and how often its outcome is asked for.
	mostPuts = 3
	// putTimeout bounds a put and the finding out, which cancellation does not interrupt.
	putTimeout = 2 * time.Minute
	// trustedFor is how long a log in an object store is taken to be still there, to spare short merges a round trip.
	trustedFor = 5 * time.Second
)

// Publish is table.Log.Publish for actions. A checkpoint is written when one is due; its failure is a warning.
func Publish(ctx context.Context, store blob.Store, pool *memlimit.Pool, base *Snapshot, commit *Commit,
	clashes table.Clashes,
) (*Snapshot, error) {
	p := publisher{store: store, pool: pool, base: base, commit: commit, adds: commit.Adds, clashes: clashes}
	if base == nil {
		p.base = emptySnapshot()
	} else if err := p.checkBase(ctx); err != nil {
		return nil, err
	}
	if err := store.Sync(ctx); err != nil {
		return nil, err
	}
	if base != nil {
		if err := p.checkStillThere(ctx); err != nil {
			return nil, err
		}
	}
	commit.txnID = uuid.NewString()
	if commit.Metadata != nil && !commit.Metadata.clustersLike(p.base.Metadata) {
		commit.domains = []domain{commit.Metadata.clusteringAction()}
	}
	for race := range mostRaces {
		next, err := p.prepare(ctx)
		if err != nil {
			return nil, err
		}
		winner, err := p.put(ctx)
		if err != nil {
			return nil, err
		}
		if winner == nil {
			return p.conclude(ctx, next)
		}
		if err := p.catchUp(ctx, winner, race); err != nil {
			return nil, err
		}
	}
	return nil, table.Conflict(p.base.Version, "was the last of too many that came first")
}

type publisher struct {
	store   blob.Store
	pool    *memlimit.Pool
	base    *Snapshot
	commit  *Commit
	clashes table.Clashes
	// adds are those of the commit before they got row ids.
	adds []table.Change
}

// conclude follows the put of the commit that makes next.
func (p *publisher) conclude(ctx context.Context, next *Snapshot) (*Snapshot, error) {
	if err := p.checkFollowsBase(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	next.seen = p.commit.Timestamp
	next.serveOtherEngines(ctx, p.store, p.pool, p.base, p.commit)
	if p.commit.Fence { // Forget may want to write this version's checkpoint
		return next, nil
	}
	return next.checkpointIfDue(ctx, p.store, p.pool), nil
}

func (p *publisher) checkBase(ctx context.Context) error {
	if p.commit.Fence { // it changes nothing
		return p.base.checkKnown()
	}
	if err := p.base.checkMaintainable(); err != nil {
		return err
	}
	if p.base.Protocol.Has(FeatureAppendOnly) && p.base.Metadata.Enabled(PropertyAppendOnly) &&
		slices.ContainsFunc(p.commit.Removes, func(change table.Change) bool { return change.DataChange }) {
		return errs.Data.Errorf("the dataset is append-only (%s), so its rows cannot be changed or deleted",
			PropertyAppendOnly)
	}
	return nil
}

// trustsBase reports whether the log was read so recently that no request need be spent on seeing it again.
func (p *publisher) trustsBase() bool {
	patience := min(trustedFor, p.base.Metadata.logRetention()-time.Hour)
	return p.store.Traits().Slow() && time.Since(p.base.seen) < patience
}

// checkStillThere makes sure that the log is the one that was read. The next name is also free once it has expired,
// or the dataset was deleted or made anew, and a commit there would be lost or would damage another table.
func (p *publisher) checkStillThere(ctx context.Context) error {
	if p.trustsBase() {
		return nil
	}
	read := p.base.segment.newest()
	now, err := p.store.Stat(ctx, read.name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !read.is(now) {
		return table.Conflict(p.base.Version, "has expired from the log, or the dataset was replaced")
	}
	return err
}

// prepare gives the commit its version and time, and returns the snapshot that it will make. Nothing may fail once
// the commit has landed, so that is built first.
func (p *publisher) prepare(ctx context.Context) (*Snapshot, error) {
	c := p.commit
	c.Version, c.Timestamp = p.base.Version+1, time.Now().Truncate(time.Millisecond).UTC()
	if err := p.assignRowIDs(); err != nil {
		return nil, err
	}
	next, err := p.base.Advance(c)
	if err == nil && c.Metadata != nil && next.keepsRowIDs() {
		_, err = next.rowTracking() // a new column may have the name of a hidden one
	}
	if err != nil || !next.stampsCommits() {
		return next, err
	}
	previous, err := p.previousTimestamp(ctx)
	if err != nil {
		return nil, err
	}
	c.inCommitTimestamp = max(c.Timestamp.UnixMilli(), previous+1)
	c.Timestamp = time.UnixMilli(c.inCommitTimestamp).UTC()
	if c.Version > 0 && !p.base.stampsCommits() {
		next.Metadata = next.Metadata.WithProperty(propertyTimestampsSince, strconv.FormatInt(c.Version, 10)).
			WithProperty(propertyTimestampsSinceTime, strconv.FormatInt(c.inCommitTimestamp, 10))
		c.Metadata = new(next.Metadata)
	}
	next.inCommitTimestamp = c.inCommitTimestamp
	return next, nil
}

func (p *publisher) previousTimestamp(ctx context.Context) (int64, error) {
	if p.base.Version < 0 || p.base.inCommitTimestamp != 0 {
		return p.base.inCommitTimestamp, nil
	}
	previous, err := ReadCommit(ctx, p.store, p.base.Version)
	if errors.Is(err, fs.ErrNotExist) { // only its checkpoint is left
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return previous.Timestamp.UnixMilli(), nil
}

// put writes the commit. It returns nil if it landed, or the commit that took its version.
func (p *publisher) put(ctx context.Context) (winner *Commit, err error) {
	staged := &stagedFile{pool: p.pool}
	defer staged.Abort()
	if err := p.commit.encode(staged); err != nil {
		return nil, err
	}
	content, err := staged.content()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), putTimeout)
	defer cancel()
	name, late, inFlight := commitName(p.commit.Version), p.store.Traits().LateWrites, false
	for attempt := 1; ; attempt++ {
		putErr := p.store.PutIfAbsent(ctx, name, io.NewSectionReader(content, 0, content.Size()))
		if putErr == nil {
			return nil, nil
		}
		// The name may be taken by our own put, which a client repeated when its reply was lost.
		taken := errors.Is(putErr, fs.ErrExist)
		refused := errors.Is(putErr, fs.ErrPermission) || errs.KindOf(putErr) != errs.IO
		inFlight = inFlight || late && !taken && !refused
		found, err := p.readBack(ctx)
		missing := errors.Is(err, fs.ErrNotExist)
		switch {
		case err == nil && found.txnID != p.commit.txnID:
			return found, nil
		case err == nil:
			if !late {
				progress.Warnf(ctx, "version %d is committed, but may not survive a power failure: %v",
					found.Version, putErr)
			}
			return nil, nil
		case taken && !missing && (!late || errs.KindOf(err) == errs.Data):
			return nil, err
			// a forced vacuum took the temporary file
		case missing && errors.Is(putErr, fs.ErrNotExist) && attempt < mostPuts:
		case (missing || refused) && !inFlight && !taken:
			return nil, fmt.Errorf("committing version %d: %w", p.commit.Version, putErr)
		case !missing || attempt == mostPuts:
			return nil, errs.UnknownOutcome.Errorf("version %d may or may not have been committed: %w; "+
				"look at history, or run again with --txn", p.commit.Version, putErr)
		}
		// A request that seemed to fail can still arrive. Only a put that takes the name settles it.
		turns.Backoff(ctx, attempt+2)
	}
}

// readBack reads the version that we tried to write.
func (p *publisher) readBack(ctx context.Context) (*Commit, error) {
	for attempt := 1; ; attempt++ {
		found, err := p.read(ctx, p.commit.Version)
		if err == nil || errors.Is(err, fs.ErrNotExist) || errs.KindOf(err) != errs.IO || attempt == mostPuts {
			return found, err
		}
		turns.Backoff(ctx, attempt+2)
	}
}

func (p *publisher) read(ctx context.Context, version int64) (*Commit, error) {
	return readCommit(ctx, p.store, logFile{name: commitName(version), version: version, modified: time.Now()})
}

// catchUp moves the base past a winner and the commits after it.
func (p *publisher) catchUp(ctx context.Context, winner *Commit, race int) (err error) {
	for first := true; ; first = false {
		if err := p.checkWinner(winner); err != nil {
			return err
		}
		p.base, err = p.base.Advance(winner)
		if err != nil {
			return err
		}
		if first && race > 0 { // writers that lost together should not come back together
			turns.Backoff(ctx, race)
		}
		winner, err = p.read(ctx, winner.Version+1)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (p *publisher) checkWinner(winner *Commit) error {
	describesTable := func(d domain) bool { return !isRowTrackingDomain(d) }
	if slices.ContainsFunc(winner.domains, describesTable) && p.commit.Metadata != nil {
		return table.Conflict(winner.Version, "changed the schema, the settings or the protocol")
	}
	return p.commit.CheckRival(&winner.Commit, p.clashes)
}
