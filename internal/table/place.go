// Package table reads and writes the rows of a Delta table. It hides partition values, column mapping, widened
// types, deletion vectors and constraints behind columns of the stored types.
package table

import (
	"context"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/pkg/memlimit"
)

// Place is where a table is, with the limits for work on it.
type Place struct {
	Store    blob.Store
	Limits   memlimit.Limits
	Observer progress.Observer // may be nil
}

// PlaceOf returns the place of a *storage.Dataset. Package storage sets it, so that package exec, and tests that
// swap the store, reach the place without its being public API.
var PlaceOf func(dataset any) *Place

// Begin starts one command: it returns a context that reports to the observer, and a fresh pool.
func (p *Place) Begin(ctx context.Context) (context.Context, *memlimit.Pool, error) {
	if p.Observer != nil {
		ctx = progress.With(ctx, p.Observer)
	}
	pool, err := memlimit.NewPool(p.Limits)
	if err == nil && blob.IsRemote(p.Store.Location()) {
		ctx = withTransferBuffers(ctx, pool)
	}
	return ctx, pool, err
}

// withTransferBuffers gives a share of all but a small pool to an object store, for as long as the pool lives.
func withTransferBuffers(ctx context.Context, pool *memlimit.Pool) context.Context {
	const smallPool, mostBytes = 16 << 20, 128 << 20
	extra := min(budget.Transfers.OfBytes(pool.Size()-smallPool), mostBytes)
	if extra > 0 && pool.Reserve("S3 transfers").TryGrow(extra) {
		return blob.WithBuffers(ctx, extra)
	}
	return ctx
}
