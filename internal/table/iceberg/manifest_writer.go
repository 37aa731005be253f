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
	finished  []*loadedManifest

	// These are of the open manifest, if writer is not nil.
	writer *manifest.Writer
	out    blob.Writer
	keeper *keeper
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
func (w *manifestWriter) copy(ctx context.Context, old *loadedManifest) error {
	at := -1
	return w.readLive(ctx, &old.manifestRef, func(e *manifest.Entry, _ *partitionType) error {
		at++
		if at >= old.length() {
			return manifest.Damaged(old.Path, errors.New("it has changed since it was read"))
		}
		e.Status = manifest.Existing
		if old.HoldsDeletes && w.changes.dropped[old.deletes[at]] || !old.HoldsDeletes && w.changes.removed[e.Path] {
			e.Status, e.SnapshotID = manifest.Deleted, w.snapshot.ID
			w.removed.countEntry(e)
		}
		if err := w.add(ctx, e); err != nil {
			return err
		}
		switch loaded := w.keeper.manifest; {
		case e.Status == manifest.Deleted:
		case old.HoldsDeletes:
			loaded.deletes = append(loaded.deletes, old.deletes[at])
		case e.FirstRowID == manifest.Absent && w.nextRowID != manifest.Absent:
			return w.keep(e)
		default:
			loaded.data = append(loaded.data, old.data[at])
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
	e.Inherit(&w.keeper.manifest.manifestRef, &w.nextRowID)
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
	loaded := &loadedManifest{manifestRef: manifestRef{
		HoldsDeletes: w.header.HoldsDeletes, Sequence: w.snapshot.Sequence, FirstRowID: w.nextRowID,
	}}
	if loaded.HoldsDeletes {
		loaded.FirstRowID = manifest.Absent
	}
	w.keeper = w.base.memory.keeperOf(loaded)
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
	loaded := w.keeper.manifest
	ref.FirstRowID = loaded.FirstRowID
	loaded.manifestRef, w.finished, w.writer = ref, append(w.finished, loaded), nil
	w.closing.Go(w.out.Close)
	return w.keeper.flush()
}
