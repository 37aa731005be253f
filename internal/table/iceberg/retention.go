package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

const concurrentReads = 8

// forEver is when a snapshot stops being needed that a branch or a tag points at.
var forEver = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)

// neededUntil returns, by id, when each snapshot was replaced. That is now for one which the table's own rules keep
// whatever the vacuum retains: the least number on a branch, and the history of other branches and staged snapshots.
func (m *metadata) neededUntil(now time.Time) map[int64]time.Time {
	line, until := newTimeline(m), map[int64]time.Time{}
	keep := func(s *snapshot, t time.Time) {
		if s != nil && t.After(until[s.ID]) {
			until[s.ID] = t
		}
	}
	tableAge := m.number(snapshotAgeProperty, defaultSnapshotAge.Milliseconds())
	for name, r := range m.Refs {
		keep(line.byID[r.SnapshotID], forEver)
		if r.Type != branchType {
			continue
		}
		least, age := orElse(r.MinSnapshots, m.number(minSnapshotsProperty, 1)), orElse(r.MaxSnapshotAge, tableAge)
		ancestry := line.ancestry(line.byID[r.SnapshotID])
		for i := 1; i < len(ancestry); i++ {
			replaced := ancestry[i-1].time()
			keep(ancestry[i], replaced)
			if int64(i) < least || name != mainBranch && now.Sub(replaced) < milliseconds(age) {
				keep(ancestry[i], now)
			}
		}
	}
	for i := 1; i < len(m.SnapshotLog); i++ {
		keep(line.byID[m.SnapshotLog[i-1].snapshotID], time.UnixMilli(m.SnapshotLog[i].time))
	}
	for _, s := range m.Snapshots {
		if _, placed := until[s.ID]; !placed && now.Sub(s.time()) < milliseconds(tableAge) {
			keep(s, now)
		}
		keep(s, s.time())
	}
	return until
}

func orElse(given *int64, otherwise int64) int64 {
	if given == nil {
		return otherwise
	}
	return *given
}

// usedManifest is a manifest with the time until which a snapshot needs it.
type usedManifest struct {
	ref   manifestRef
	until time.Time
}

// usedManifests returns the manifests of some snapshots by their paths. It passes over a snapshot that has lost its
// list, and so cannot be read by anyone, unless that is needed for ever.
func (d definition) usedManifests(
	ctx context.Context, snapshots []*snapshot, until map[int64]time.Time,
) (map[string]usedManifest, error) {
	var mu sync.Mutex
	used := map[string]usedManifest{}
	return used, parallel.Each(ctx, concurrentReads, len(snapshots), func(ctx context.Context, _, i int) error {
		needed := until[snapshots[i].ID]
		refs, err := manifestsOf(ctx, d, snapshots[i])
		if errors.Is(err, fs.ErrNotExist) && needed.Before(forEver) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		for _, ref := range refs {
			if known, seen := used[ref.Path]; !seen || needed.After(known.until) {
				used[ref.Path] = usedManifest{ref, needed}
			}
		}
		return err
	})
}

// Retired visits the data and delete files of every snapshot, since branches and tags keep files that are not live.
func (v *version) Retired(ctx context.Context, _ blob.Store, visit func(*table.File, time.Time)) error {
	used, err := v.definition.usedManifests(ctx, v.head.Snapshots, v.head.neededUntil(time.Now()))
	if err != nil {
		return err
	}
	return v.definition.eachFileIn(ctx, used, visit)
}

// eachFileIn passes visit, one at a time, the live files of some manifests and the time until which those are needed.
func (d definition) eachFileIn(
	ctx context.Context, used map[string]usedManifest, visit func(*table.File, time.Time),
) error {
	var mu sync.Mutex
	manifests := slices.Collect(maps.Values(used))
	return parallel.Each(ctx, concurrentReads, len(manifests), func(ctx context.Context, _, i int) error {
		err := eachLiveEntry(ctx, d, manifests[i].ref, func(file *table.File) {
			mu.Lock()
			defer mu.Unlock()
			visit(file, manifests[i].until)
		})
		if errors.Is(err, fs.ErrNotExist) && manifests[i].until.Before(forEver) {
			return nil
		}
		return err
	})
}
