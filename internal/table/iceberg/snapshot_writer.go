package iceberg

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
)

// written is the manifests of a snapshot that is ready to be committed.
type written struct {
	After        *fileSet
	ManifestList string
	// AddedRows counts the row ids that were given out.
	AddedRows int64
	// Counts are the numbers of the snapshot's summary.
	Counts map[string]string
	// Created has the names of the new files in the store. It is set after an error too.
	Created []string
}

// snapshotWriter writes the manifests and the manifest list of one attempt to commit.
type snapshotWriter struct {
	definition
	base     *fileSet
	snapshot *snapshot
	policy   mergePolicy
	changes  *manifestChanges
	id       string
	// forgets is set if no manifest may tell of a removed file, since its bounds quote rows.
	forgets bool
	// nextRowID is manifest.Absent for a table without row lineage.
	nextRowID      int64
	added, removed tally

	created []string
	writers []blob.Writer
	// closing lets the uploads to an object store overlap.
	closing errgroup.Group
}

// write applies a commit to the set. It rewrites only the manifests that lose an entry, or that are merged. Of the
// snapshot it needs the id, the parent, the sequence number and the first row id.
func (f *fileSet) write(ctx context.Context, d definition, c *table.Commit, s *snapshot) (written, error) {
	const concurrentUploads = 4
	w := &snapshotWriter{
		definition: d, base: f, snapshot: s, policy: mergePolicyOf(d.meta.Properties), id: uuid.NewString(),
		nextRowID: orAbsent(s.FirstRowID), forgets: c.Fence && c.Operation == "PURGE",
	}
	w.closing.SetLimit(concurrentUploads)
	result, err := w.write(ctx, c)
	if closeErr := w.closing.Wait(); err == nil {
		err = closeErr
	}
	for _, out := range w.writers {
		out.Abort()
	}
	result.Created = w.created
	return result, err
}

func orAbsent(n *int64) int64 {
	if n == nil {
		return manifest.Absent
	}
	return *n
}

func (w *snapshotWriter) write(ctx context.Context, c *table.Commit) (result written, err error) {
	w.changes, err = w.changesOf(ctx, c)
	if err != nil {
		return result, err
	}
	manifests, err := w.writeManifests(ctx)
	if err != nil {
		return result, err
	}
	result.ManifestList, err = w.writeList(ctx, manifests)
	if err != nil {
		return result, err
	}
	size := int64(-1)
	if w.base.bytes >= 0 {
		size = w.base.bytes + w.added.bytes - w.removed.bytes
	}
	result.After, err = w.base.derive(ctx, w.definition, manifests, size)
	if err != nil {
		return result, err
	}
	result.AddedRows = w.nextRowID - orAbsent(w.snapshot.FirstRowID)
	result.Counts = summaryCounts(w.added, w.removed, result.After.totals())
	return result, nil
}

// writeManifests returns those of the new snapshot, the newest first.
func (w *snapshotWriter) writeManifests(ctx context.Context) (manifests []*listedManifest, _ error) {
	old := slices.DeleteFunc(slices.Clone(w.base.manifests), func(m *listedManifest) bool { return m.IsEmpty() })
	kinds, byKind := w.changes.kinds, map[manifestKind][]*listedManifest{}
	for _, m := range old {
		kind := kindOf(&m.manifestRef)
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
		byKind[kind] = append(byKind[kind], m)
	}
	isMerged := map[*listedManifest]bool{}
	for _, kind := range kinds {
		for _, m := range w.policy.pick(byKind[kind], len(w.changes.added[kind])) {
			isMerged[m] = true
		}
		merged := slices.DeleteFunc(byKind[kind], func(m *listedManifest) bool { return !isMerged[m] })
		fresh, err := w.writeKind(ctx, kind, merged, w.changes.added[kind])
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, fresh...)
	}
	for _, m := range old {
		lacksRowIDs := w.nextRowID != manifest.Absent && !m.HoldsDeletes && m.FirstRowID == manifest.Absent
		switch {
		case isMerged[m]:
		case w.changes.touched[m] || !m.HasCounts() || lacksRowIDs || w.forgets && m.Files[manifest.Deleted] > 0:
			fresh, err := w.writeKind(ctx, kindOf(&m.manifestRef), []*listedManifest{m}, nil)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, fresh...)
		default:
			manifests = append(manifests, m)
		}
	}
	return manifests, nil
}

// writeKind writes the entries of some manifests and then new ones. Both those and its result are the newest first.
func (w *snapshotWriter) writeKind(
	ctx context.Context, kind manifestKind, old []*listedManifest, added []addedFile,
) ([]*listedManifest, error) {
	if len(old)+len(added) == 0 {
		return nil, nil
	}
	out, err := w.newManifestWriter(kind)
	if err != nil {
		return nil, err
	}
	defer out.close()
	for _, m := range slices.Backward(old) {
		if err := out.copy(ctx, m); err != nil {
			return nil, err
		}
	}
	for _, file := range added {
		if err := out.addNew(ctx, file); err != nil {
			return nil, err
		}
	}
	err = out.finish()
	slices.Reverse(out.finished)
	return out.finished, err
}

func (w *snapshotWriter) writeList(ctx context.Context, manifests []*listedManifest) (path string, _ error) {
	s := w.snapshot
	name := fmt.Sprintf("%s/snap-%d-1-%s%s", Folder, s.ID, w.id, manifestSuffix)
	out, err := w.create(ctx, name)
	if err != nil {
		return "", err
	}
	refs := make([]manifestRef, len(manifests))
	for i, m := range manifests {
		refs[i] = m.manifestRef
	}
	header := manifest.ListHeader{
		FormatVersion: w.meta.FormatVersion, SnapshotID: s.ID, ParentID: orAbsent(s.ParentID), Sequence: s.Sequence,
		FirstRowID: orAbsent(s.FirstRowID),
	}
	if err := manifest.WriteList(out, header, refs); err != nil {
		return "", err
	}
	w.closing.Go(out.Close)
	return w.uriOf(name), nil
}

func (w *snapshotWriter) create(ctx context.Context, name string) (blob.Writer, error) {
	w.created = append(w.created, name) // a failure may leave its folders behind
	out, err := w.log.Store.Create(ctx, name)
	if err == nil {
		w.writers = append(w.writers, out)
	}
	return out, err
}
