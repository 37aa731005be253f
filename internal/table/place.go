package table

import (
	"context"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/object"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/pkg/memlimit"
)

// Place is where a table is, with the limits for work on it.
type Place struct {
	Store blob.Store
	// Opener opens the other places that a command names, such as the sources of a merge.
	Opener   stores.Opener
	Limits   memlimit.Limits
	Observer progress.Observer // may be nil
}

// Handle is what a public type embeds, so that [PlaceOf] reaches its place and the public API does not.
type Handle struct{ place *Place }

func (h Handle) held() *Place { return h.place }

// Handle returns a handle on the place.
func (p *Place) Handle() Handle { return Handle{p} }

// PlaceOf returns the place of a *storage.Dataset.
func PlaceOf(dataset interface{ held() *Place }) *Place { return dataset.held() }

// Begin starts one command: it returns a context that reports to the observer, and a fresh pool.
func (p *Place) Begin(ctx context.Context) (context.Context, *memlimit.Pool, error) {
	ctx = stores.WithOpener(blob.WithCommand(ctx), p.Opener)
	if p.Observer != nil {
		ctx = progress.With(ctx, audience.Observer(ctx, p.Observer))
	}
	pool, err := memlimit.NewPool(p.Limits)
	if err == nil && p.Store.Traits().Slow() {
		ctx = withTransferBuffers(ctx, pool)
	}
	return ctx, pool, err
}

// withTransferBuffers gives a share of all but a small pool to an object store, for as long as the pool lives. The
// share pays first for the part of an upload that each worker is filling, unless the allowance covers that worker.
func withTransferBuffers(ctx context.Context, pool *memlimit.Pool) context.Context {
	const smallPool, mostBytes, coveredWorkers = 16 << 20, 128 << 20, 2
	openParts := int64(max(pool.Workers()-coveredWorkers, 0)) * object.PartBytes
	extra := min(max(budget.Transfers.OfBytes(pool.Size()-smallPool)-openParts, 0), mostBytes)
	if pool.Reserve("transfers").TryGrow(openParts+extra) && extra > 0 {
		return object.WithBuffers(ctx, extra)
	}
	return ctx
}
