package storage

import (
	"context"
	"time"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
)

// At chooses a version of a dataset: by number, or the last one committed by a time. The zero At is the latest.
type At struct {
	Version *int64
	Time    *time.Time
}

// open starts a command that reads one version, and returns its context. The caller closes the table.
func (d *Dataset) open(ctx context.Context, at At) (context.Context, *table.Table, error) {
	ctx, pool, err := d.place.Begin(ctx)
	if err != nil {
		return nil, nil, err
	}
	t, err := formats.Open(ctx, d.place.Store, pool, table.At(at))
	return ctx, t, err
}

// openLazily is open for a command that needs no slice of all the files; see table.OpenLazily.
func (d *Dataset) openLazily(ctx context.Context, at At) (context.Context, *table.Table, error) {
	ctx, pool, err := d.place.Begin(ctx)
	if err != nil {
		return nil, nil, err
	}
	t, err := formats.OpenLazily(ctx, d.place.Store, pool, table.At(at))
	return ctx, t, err
}

// onLatest runs a command on the latest version, and again on a newer one whenever it loses a race.
func onLatest[T any](ctx context.Context, d *Dataset, work func(context.Context, *table.Table) (T, error)) (T, error) {
	return table.Retry(ctx, func() (none T, _ error) {
		ctx, t, err := d.open(ctx, At{})
		if err != nil {
			return none, err
		}
		defer t.Close()
		result, err := work(ctx, t)
		return result, t.AsConflict(ctx, err)
	})
}
