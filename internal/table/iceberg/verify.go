package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/memlimit"
)

// Verify reads the manifest list of every snapshot, on any branch, and each of their manifests once.
func (v *version) Verify(
	ctx context.Context, _ blob.Store, pool *memlimit.Pool, visit func(string, *table.Commit, error) error,
) error {
	d, snapshots := v.definition, v.head.Snapshots
	var seen sync.Map
	return parallel.Each(ctx, pool.Workers(), len(snapshots), func(ctx context.Context, _, i int) error {
		s := snapshots[i]
		report := func(logged string, err error) error {
			if errors.Is(err, fs.ErrNotExist) && d.log.hasExpired(ctx, s) {
				return nil
			}
			if name, outside := d.log.Resolve(logged); outside == nil {
				logged = name
			}
			return visit(logged, nil, err)
		}
		refs, err := manifestsOf(ctx, d, s)
		if err != nil {
			return report(s.ManifestList, err)
		}
		for _, ref := range refs {
			if _, read := seen.LoadOrStore(ref.Path, true); read {
				continue
			}
			if err := eachLiveEntry(ctx, d, ref, func(*table.File) {}); err != nil {
				if err := report(ref.Path, err); err != nil {
					return err
				}
			}
		}
		return visit(s.ManifestList, v.head.commitOf(s, s.summary()), nil)
	})
}

// hasExpired reports whether the table is known to have a snapshot no longer.
func (l *Log) hasExpired(ctx context.Context, s *snapshot) bool {
	latest, err := l.refresh(ctx)
	return err == nil && !slices.ContainsFunc(latest.Snapshots, func(kept *snapshot) bool { return kept.ID == s.ID })
}
