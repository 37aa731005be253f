package iceberg

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/pkg/errs"
)

// manifestRef is a manifest as its snapshot lists it.
type manifestRef = manifest.Manifest

// withFile opens a file that the metadata names. A missing one is errs.Data, and wraps fs.ErrNotExist.
func (l *Log) withFile(ctx context.Context, path string, size int64, use func(blob.Reader) error) error {
	store, name, err := l.Locate(ctx, path)
	if err != nil {
		return err
	}
	if !store.Traits().Slow() {
		size = blob.UnknownSize // asking is cheap here
	}
	file, err := store.Open(ctx, name, size)
	if err == nil {
		err = use(file)
		_ = file.Close() // it was only read
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errs.Data.Errorf("the metadata of %s names %s, but that %w", l.Store.Location(), path, fs.ErrNotExist)
	}
	return err
}

func fromStart(file blob.Reader) io.Reader {
	if slow, ok := file.(blob.Prefetcher); ok {
		slow.Prefetch([]blob.Range{{Length: file.Size()}})
	}
	return io.NewSectionReader(file, 0, file.Size())
}

// manifestsOf returns the manifests of a snapshot, which may be nil. Writers put the newest first.
func manifestsOf(ctx context.Context, d definition, s *snapshot) (refs []manifestRef, err error) {
	switch {
	case s == nil:
		return nil, nil
	case s.KeyID != "":
		return nil, refuseEncrypted(s.ManifestList)
	case s.ManifestList != "":
		err = d.log.withFile(ctx, s.ManifestList, blob.UnknownSize, func(file blob.Reader) error {
			refs, err = manifest.ReadList(fromStart(file), s.ManifestList)
			return err
		})
		return refs, err
	}
	for _, path := range s.Manifests {
		ref := manifest.Unlisted(path)
		err = d.log.withFile(ctx, path, blob.UnknownSize, func(file blob.Reader) error {
			ref.Size = file.Size()
			ref.SpecID, err = manifest.ReadSpecID(fromStart(file), path)
			return err
		})
		if err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

func refuseEncrypted(path string) error {
	return errs.Unsupported.Errorf("%s is encrypted, and mergeinsert does not read encrypted Iceberg tables", path)
}

// readLive passes visit the entries of a manifest that are not deleted. It must not keep them.
func (d definition) readLive(
	ctx context.Context, ref *manifestRef, visit func(*manifest.Entry, *partitionType) error,
) error {
	if ref.IsEmpty() {
		return nil
	}
	if len(ref.KeyMetadata) > 0 {
		return refuseEncrypted(ref.Path)
	}
	partition, err := d.partitionType(ref.SpecID)
	if err != nil {
		return err
	}
	return d.log.withFile(ctx, ref.Path, ref.Size, func(file blob.Reader) error {
		return manifest.Read(fromStart(file), ref, partition.fields, func(e *manifest.Entry) error {
			if e.Status == manifest.Deleted {
				return nil
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(e, partition)
		})
	})
}

// eachLiveEntry passes visit the data files or the delete files of a manifest, without their details and deletes.
func eachLiveEntry(ctx context.Context, d definition, ref manifestRef, visit func(*table.File)) error {
	return d.readLive(ctx, &ref, func(e *manifest.Entry, partition *partitionType) error {
		visit(new(partition.fileOf(e)))
		return nil
	})
}

func (p *partitionType) fileOf(e *manifest.Entry) table.File {
	file := table.File{Path: e.Path, Size: e.Size, Partition: p.encode(e.Partition), Spec: int32(p.spec.ID)}
	file.SetRows(e.Rows)
	return file
}
