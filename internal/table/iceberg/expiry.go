package iceberg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/catalog"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/memlimit"
)

// manifestSuffix tells our manifests and manifest lists from those of other engines, which may reuse theirs.
const manifestSuffix = "-mi.avro"

// ExpireLog commits metadata without the snapshots that were replaced by the cutoff.
func (v *version) ExpireLog(
	ctx context.Context, _ blob.Store, _ *memlimit.Pool, cutoff time.Time, dryRun bool,
) ([]blob.Info, error) {
	isDue := func(m *metadata) func(*snapshot) bool {
		until := m.neededUntil(time.Now())
		return func(s *snapshot) bool { return !until[s.ID].After(cutoff) }
	}
	e, err := v.expire(ctx, isDue, dryRun, false)
	if err != nil {
		return nil, err
	}
	return e.unneededFiles(ctx, func(file blob.Info) bool {
		return strings.HasSuffix(file.Name, manifestSuffix) && !file.Modified.After(cutoff)
	})
}

// Forget expires every snapshot before this one. Old metadata files go too, as summaries may quote the rows.
func (v *version) Forget(ctx context.Context, store blob.Store, _ *memlimit.Pool) ([]blob.Info, error) {
	isEarlier := func(m *metadata) func(*snapshot) bool {
		until := m.neededUntil(time.Now())
		return func(s *snapshot) bool { return s.Sequence < v.snapshot.Sequence && until[s.ID].Before(forEver) }
	}
	if err := v.definition.checkOnlyMain(); err != nil {
		return nil, err
	}
	e, err := v.expire(ctx, isEarlier, false, true)
	if err != nil {
		return nil, err
	}
	if err := (definition{meta: e.after.metadata}).checkOnlyMain(); err != nil {
		return nil, err
	}
	earlier, err := e.unneededFiles(ctx, func(file blob.Info) bool { return file.Name != catalog.HintName })
	if err != nil {
		return nil, err
	}
	dropped, err := e.droppedDeleteFiles(ctx)
	if err != nil {
		return nil, err
	}
	earlier = append(dropped, earlier...)
	if directory, ok := v.definition.log.Catalog.(*catalog.Directory); ok {
		if err := directory.AwaitWriters(ctx, e.before.recorded); err != nil {
			return nil, err
		}
	}
	for _, file := range earlier {
		if err := store.Delete(ctx, file.Name); err != nil {
			return nil, err
		}
	}
	return earlier, nil
}

// expiry is a change of metadata that took snapshots out.
type expiry struct {
	definition    definition
	before, after *head
	expired       []*snapshot
	// forgets is set if the earlier metadata files are not needed either.
	forgets bool
}

// expire takes out those of this version's snapshots that a rule names. If a rival has meanwhile made one of them
// needed again, as by a tag or a rollback, that is a conflict.
func (v *version) expire(
	ctx context.Context, rule func(*metadata) func(*snapshot) bool, dryRun, forgets bool,
) (*expiry, error) {
	log, due := v.definition.log, map[int64]bool{}
	isDue := rule(v.head.metadata)
	for _, s := range v.head.Snapshots {
		if isDue(s) {
			due[s.ID] = true
		}
	}
	for race := range mostRaces {
		latest, err := log.refresh(ctx)
		if err != nil {
			return nil, err
		}
		e := &expiry{definition: v.definition, before: latest, after: latest, forgets: forgets}
		e.expired = slices.DeleteFunc(slices.Clone(latest.Snapshots), func(s *snapshot) bool { return !due[s.ID] })
		isDue := rule(latest.metadata)
		if latest.UUID != v.head.UUID || slices.ContainsFunc(e.expired, func(s *snapshot) bool { return !isDue(s) }) {
			return nil, table.Conflict(latest.versionOf(latest.current()), "needs a snapshot that was to expire")
		}
		if len(e.expired) == 0 && !forgets {
			return e, nil
		}
		next := latest.successor()
		next.removeSnapshots(due)
		if forgets {
			next.MetadataLog = nil
		}
		if dryRun {
			e.after = &head{metadata: next, recorded: latest.recorded}
			return e, nil
		}
		e.after, err = log.swap(ctx, latest, next)
		if !errors.Is(err, catalog.ErrLost) {
			return e, err
		}
		turns.Backoff(ctx, race)
	}
	return nil, table.Conflict(v.number(), "was followed by too many others for its snapshots to expire")
}

// trimSnapshots keeps the metadata of a table from growing for ever if nobody vacuums it. It takes out only what a
// vacuum would, and leaves the files to the next one.
func (m *metadata) trimSnapshots() {
	const alwaysKept, leastTrimmed = 100, 10
	now := time.Now()
	cutoff := now.Add(-m.retention())
	if m.Properties[trimProperty] != "true" || strings.EqualFold(m.Properties[gcProperty], "false") ||
		len(m.Snapshots) < alwaysKept+leastTrimmed || m.Snapshots[leastTrimmed].time().After(cutoff) {
		return
	}
	until, due := m.neededUntil(now), map[int64]bool{}
	for _, s := range m.Snapshots[:len(m.Snapshots)-alwaysKept] {
		due[s.ID] = until[s.ID].Before(cutoff)
	}
	m.removeSnapshots(due)
}

func (m *metadata) removeSnapshots(ids map[int64]bool) {
	m.Snapshots = slices.DeleteFunc(slices.Clone(m.Snapshots), func(s *snapshot) bool { return ids[s.ID] })
	for i, event := range slices.Backward(m.SnapshotLog) {
		if ids[event.snapshotID] { // with a gap in the log, time travel would find the wrong snapshot
			m.SnapshotLog = m.SnapshotLog[i+1:]
			break
		}
	}
	isOfRemoved := func(entry statistics) bool { return ids[entry.SnapshotID] }
	m.Statistics = slices.DeleteFunc(slices.Clone(m.Statistics), isOfRemoved)
	m.PartitionStatistics = slices.DeleteFunc(slices.Clone(m.PartitionStatistics), isOfRemoved)
}

// unneededFiles returns the files in the log's folder that only the expired snapshots named, and those that nothing
// names if they are strays. They are in the order of their writing.
//
// A file that was written before the current manifest list is of no commit that can still land, since we write new
// manifests after each lost race.
func (e *expiry) unneededFiles(ctx context.Context, isStray func(blob.Info) bool) ([]blob.Info, error) {
	needed, err := e.filesOf(ctx, e.after, e.after.Snapshots)
	if err != nil {
		return nil, err
	}
	expired, err := e.filesOf(ctx, e.before, e.expired)
	if err != nil {
		return nil, err
	}
	needed[path.Base(e.after.recorded.Location)] = true
	if e.forgets {
		expired[path.Base(e.before.recorded.Location)] = true
		for _, event := range e.before.MetadataLog {
			expired[path.Base(event.file)] = true
		}
	}
	var files []blob.Info
	var settled time.Time
	current := e.after.current()
	err = e.definition.log.Store.List(ctx, Folder, blob.ListOptions{AnyOrder: true}, func(file blob.Info) error {
		if current != nil && path.Base(file.Name) == path.Base(current.ManifestList) {
			settled = file.Modified
		}
		if !needed[checkedName(file.Name)] && !file.Link {
			files = append(files, file)
		}
		return nil
	})
	files = slices.DeleteFunc(files, func(file blob.Info) bool {
		return !expired[checkedName(file.Name)] && (!file.Modified.Before(settled) || !isStray(file))
	})
	slices.SortFunc(files, func(a, b blob.Info) int { // v9 comes before v10
		return cmp.Or(a.Modified.Compare(b.Modified), len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name))
	})
	return files, err
}

// droppedDeleteFiles returns the delete files in the store that only the expired snapshots named. One that applied to
// no data file was live until a purge's own commits, and equality deletes quote rows.
func (e *expiry) droppedDeleteFiles(ctx context.Context) (files []blob.Info, _ error) {
	kept, err := e.deleteFilesOf(ctx, e.after, e.after.Snapshots)
	if err != nil {
		return nil, err
	}
	expired, err := e.deleteFilesOf(ctx, e.before, e.expired)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(expired, func(name string, _ bool) bool { return kept[name] })
	if len(expired) == 0 {
		return nil, nil
	}
	everything := blob.ListOptions{Recursive: true, AnyOrder: true}
	err = e.definition.log.Store.List(ctx, "", everything, func(file blob.Info) error {
		if expired[file.Name] && !file.Link {
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

// deleteFilesOf returns the names of the delete files that some snapshots have in the store.
func (e *expiry) deleteFilesOf(ctx context.Context, h *head, snapshots []*snapshot) (map[string]bool, error) {
	manifests, err := e.definition.usedManifests(ctx, snapshots, h.neededUntil(time.Now()))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(manifests, func(_ string, m usedManifest) bool { return !m.ref.HoldsDeletes })
	names := map[string]bool{}
	return names, e.definition.eachFileIn(ctx, manifests, func(file *table.File, _ time.Time) {
		if name, err := e.definition.log.Resolve(file.Path); err == nil {
			names[name] = true
		}
	})
}

// checkedName returns the last part of a name or, for one of Hadoop's checksums, that of the file which it checks.
func checkedName(name string) string {
	base := path.Base(name)
	if checked, isChecksum := strings.CutSuffix(base, ".crc"); isChecksum {
		return strings.TrimPrefix(checked, ".")
	}
	return base
}

// filesOf returns the manifest lists and manifests of some snapshots, and the statistics files of the metadata. It
// gives their names without folders, so that no other spelling of a path hides that a file is needed.
func (e *expiry) filesOf(ctx context.Context, h *head, snapshots []*snapshot) (map[string]bool, error) {
	manifests, err := e.definition.usedManifests(ctx, snapshots, h.neededUntil(time.Now()))
	names := map[string]bool{}
	for logged := range manifests {
		names[path.Base(logged)] = true
	}
	for _, s := range snapshots {
		names[path.Base(s.ManifestList)] = true
	}
	for _, entry := range slices.Concat(h.Statistics, h.PartitionStatistics) {
		names[path.Base(entry.Path)] = true
	}
	return names, err
}
