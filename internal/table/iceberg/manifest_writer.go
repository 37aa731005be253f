package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table/iceberg/manifest"
)

// manifestWriter writes entries of one kind to manifests of about the target size. It loads them as it goes, so that
// they need not be read back.
type manifestWriter struct {
	*snapshotWriter
	header    manifest.Header
	partition *partitionType
	finished  []*listedManifest

	// These are of the open manifest, if writer is not nil.
	writer    *manifest.Writer
	out       blob.Writer
	keeper    *keeper
	inherited manifestRef
}

func (w *snapshotWriter) newManifestWriter(kind manifestKind) (*manifestWriter, error) {
	partition, err := w.partitionType(kind.specID)
	if err != nil {
		return nil, err
	}
	spec, err := json.Marshal(append([]partitionField{}, partition.spec.Fields...))
	return &manifestWriter{snapshotWriter: w, partition: partition, header: manifest.Header{
		FormatVersion: w.meta.FormatVersion, Schema: string(w.meta.schemaJSON()), SchemaID: w.meta.CurrentSchemaID,
		Spec: string(spec), SpecID: kind.specID, Partition: partition.fields, HoldsDeletes: kind.holdsDeletes,
	}}, err
}

// copy reads a manifest again, as only some of each entry was kept.
func (w *manifestWriter) copy(ctx context.Context, old *listedManifest) error {
	at := -1
	return w.readLive(ctx, &old.manifestRef, func(e *manifest.Entry, _ *partitionType) error {
		at++
		if old.HoldsDeletes && at >= len(old.deletes) {
			return manifest.Damaged(old.Path, errors.New("it has changed since it was read"))
		}
		e.Status = manifest.Existing
		if old.HoldsDeletes && w.changes.dropped[old.deletes[at]] || !old.HoldsDeletes && w.changes.removed[e.Path] {
			e.Status, e.SnapshotID = manifest.Deleted, w.snapshot.ID
			w.removed.countEntry(e)
			if w.forgets {
				return nil
			}
		}
		if err := w.add(ctx, e); err != nil {
			return err
		}
		switch {
		case e.Status == manifest.Deleted:
		case old.HoldsDeletes:
			w.keeper.deletes = append(w.keeper.deletes, old.deletes[at])
		default:
			return w.keep(e)
		}
		return nil
	})
}

func (w *manifestWriter) addNew(ctx context.Context, file addedFile) error {
	e, err := file.entry(w.partition)
	if err != nil {
		return err
	}
	e.SnapshotID = w.snapshot.ID
	w.added.countEntry(&e)
	if err := w.add(ctx, &e); err != nil {
		return err
	}
	return w.keep(&e)
}

// keep loads an entry that was just written, as a reader will see it.
func (w *manifestWriter) keep(e *manifest.Entry) error {
	e.Inherit(&w.inherited, &w.nextRowID)
	return w.keeper.add(e, w.partition)
}

func (w *manifestWriter) add(ctx context.Context, e *manifest.Entry) error {
	if w.writer != nil && w.writer.Bytes() >= w.policy.targetBytes {
		if err := w.finish(); err != nil {
			return err
		}
	}
	if w.writer == nil {
		if err := w.start(ctx); err != nil {
			return err
		}
	}
	return w.writer.Add(e)
}

func (w *manifestWriter) start(ctx context.Context) (err error) {
	name := fmt.Sprintf("%s/%s-m%d%s", Folder, w.id, len(w.created), manifestSuffix)
	w.out, err = w.create(ctx, name)
	if err != nil {
		return err
	}
	w.keeper = w.base.memory.newKeeper()
	w.inherited = manifestRef{Sequence: w.snapshot.Sequence, FirstRowID: w.nextRowID}
	if w.header.HoldsDeletes {
		w.inherited.FirstRowID = manifest.Absent
	}
	w.writer, err = manifest.NewWriter(w.out, w.header, w.uriOf(name), w.snapshot.ID, w.snapshot.Sequence)
	return err
}

func (w *manifestWriter) finish() error {
	if w.writer == nil {
		return nil
	}
	ref, err := w.writer.Finish()
	if err != nil {
		return err
	}
	ref.FirstRowID = w.inherited.FirstRowID
	listed := &listedManifest{manifestRef: ref}
	w.finished, w.writer = append(w.finished, listed), nil
	w.closing.Go(w.out.Close)
	return w.keeper.finish(listed)
}

func (w *manifestWriter) close() {
	if w.keeper != nil {
		w.keeper.close()
	}
}
