package iceberg

import (
	"context"
	"fmt"
	"slices"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
)

// manifestChanges is what a commit does to the entries of the manifests.
type manifestChanges struct {
	// removed has the paths of the data files that go, and marked of those that get new deletes.
	removed, marked map[string]bool
	// dropped has the delete files that go, and touched the manifests that lose a file.
	dropped map[*deleteFile]bool
	touched map[*listedManifest]bool
	// added has the new entries of each kind of manifest.
	added map[manifestKind][]addedFile
	kinds []manifestKind
}

// manifestKind is what the files in one manifest have in common.
type manifestKind struct {
	specID       int
	holdsDeletes bool
}

func kindOf(ref *manifestRef) manifestKind { return manifestKind{ref.SpecID, ref.HoldsDeletes} }

// addedFile is a data file, or a delete file if deleting is set.
type addedFile struct {
	*table.File
	deleting *deleteFile
}

func (c *manifestChanges) add(file addedFile) {
	kind := manifestKind{int(file.Spec), file.deleting != nil}
	if c.added[kind] == nil {
		c.kinds = append(c.kinds, kind)
	}
	c.added[kind] = append(c.added[kind], file)
}

func (w *snapshotWriter) changesOf(ctx context.Context, commit *table.Commit) (*manifestChanges, error) {
	c := &manifestChanges{
		removed: map[string]bool{}, marked: map[string]bool{}, dropped: map[*deleteFile]bool{},
		touched: map[*listedManifest]bool{}, added: map[manifestKind][]addedFile{},
	}
	for _, change := range commit.Removes {
		c.removed[change.Path] = true
	}
	restorer := &deleteWriter{definition: w.definition, create: func(name string) (blob.Writer, error) {
		return w.create(ctx, name)
	}}
	for _, change := range commit.Adds {
		file := change.File
		if deleting := uncommittedDeletes(file); deleting != nil && c.removed[file.Path] {
			delete(c.removed, file.Path)
			c.marked[file.Path] = true
			c.add(addedFile{deleting.File, deleting})
			continue
		}
		file, err := w.asNew(ctx, file, restorer)
		if err != nil {
			return nil, err
		}
		c.add(addedFile{File: file})
		if deleting := uncommittedDeletes(file); deleting != nil {
			c.add(addedFile{deleting.File, deleting})
		}
	}
	foundAll, err := c.findChanged(ctx, w.base)
	if err != nil {
		return nil, err
	} else if !foundAll {
		return nil, table.Conflict(w.snapshot.Sequence-1, "lacks a file that this commit changes")
	}
	if err := c.dropDeletes(ctx, w.base); err != nil {
		return nil, err
	}
	return c, restorer.Close()
}

// asNew copies a file that a restore brings back. Under its old name, the deletes of other files could apply to it,
// and another engine would delete it when it expires the snapshot that removed it.
func (w *snapshotWriter) asNew(ctx context.Context, file *table.File, restorer *deleteWriter) (*table.File, error) {
	details, err := file.Details()
	if err != nil || details.Rest == "" {
		return file, err
	}
	name := w.inDataFolder(table.NewDataFileName())
	err = w.log.withFile(ctx, file.Path, file.Size, func(old blob.Reader) error {
		out, err := w.create(ctx, name)
		if err != nil {
			return err
		}
		if err := out.CopyFrom(old, blob.Range{Length: file.Size}); err != nil {
			return fmt.Errorf("copying %s: %w", file.Path, err)
		}
		return out.Close()
	})
	copied := new(*file)
	copied.Path, copied.Deletes = w.uriOf(name), nil
	if err != nil || file.Deletes == nil {
		return copied, err
	}
	deleted, err := file.Deletes.Read(ctx, w.log.Store)
	if err != nil || deleted.IsEmpty() {
		return copied, err
	}
	return restorer.Mark(copied, file.Rows(), deleted)
}

// findChanged notes the manifests that lose a data file, and reports whether the set has every file that is removed or
// marked. Those come from manifests that were read, unless the commit was made for another snapshot.
func (c *manifestChanges) findChanged(ctx context.Context, base *fileSet) (foundAll bool, _ error) {
	missing := len(c.removed) + len(c.marked)
	unread := slices.DeleteFunc(slices.Clone(base.groups), (*manifestGroup).isLoaded)
	read := slices.DeleteFunc(slices.Clone(base.groups), func(group *manifestGroup) bool { return !group.isLoaded() })
	for _, group := range append(read, unread...) {
		if missing <= 0 {
			break
		}
		if _, err := group.read(ctx); err != nil {
			return false, err
		}
		err := group.files.Each(func(file *table.File) error {
			if c.removed[file.Path] {
				c.touched[group.listedManifest] = true
			}
			if c.removed[file.Path] || c.marked[file.Path] {
				missing--
			}
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	return missing <= 0, nil
}

// dropDeletes finds the delete files that no data file needs after the commit. A marked file needs only its new one.
// What a manifest that was not read may need is kept.
func (c *manifestChanges) dropDeletes(ctx context.Context, base *fileSet) error {
	needed, unread, err := c.neededDeletes(ctx, base)
	if err != nil {
		return err
	}
	isUnread := map[scope]bool{}
	mayBeNeeded := func(file *deleteFile) bool {
		if file.dataFile != "" {
			return len(unread) > 0 && !c.removed[file.dataFile] && !c.marked[file.dataFile]
		}
		in := file.scope()
		if _, known := isUnread[in]; !known {
			isUnread[in] = slices.ContainsFunc(unread, func(group *manifestGroup) bool { return group.mayHold(in) })
		}
		return isUnread[in]
	}
	for _, m := range base.manifests {
		for _, file := range m.deletes {
			if !needed[file] && !mayBeNeeded(file) {
				c.dropped[file], c.touched[m] = true, true
			}
		}
	}
	return nil
}

// neededDeletes returns the delete files of the data files that stay as they are, but for the groups not yet read.
func (c *manifestChanges) neededDeletes(
	ctx context.Context, base *fileSet,
) (needed map[*deleteFile]bool, unread []*manifestGroup, _ error) {
	needed, firstNeeded := map[*deleteFile]bool{}, map[*deleteList]int{}
	for _, group := range base.groups {
		if !group.isLoaded() {
			unread = append(unread, group)
			continue
		}
		if _, err := group.read(ctx); err != nil {
			return nil, nil, err
		}
		for path, file := range group.marked {
			if c.removed[path] || c.marked[path] {
				continue
			}
			kept := file.Deletes.(*deletes)
			for _, deleting := range kept.own {
				needed[deleting] = true
			}
			for _, tail := range kept.shared {
				if first, ok := firstNeeded[tail.list]; !ok || tail.from < first {
					firstNeeded[tail.list] = tail.from
				}
			}
		}
	}
	for list, first := range firstNeeded {
		for _, deleting := range list.files[first:] {
			needed[deleting] = true
		}
	}
	return needed, unread, nil
}

func (f addedFile) entry(partition *partitionType) (e manifest.Entry, err error) {
	e = manifest.NewEntry()
	e.Path, e.Format, e.Rows, e.Size = f.Path, manifest.Parquet, f.Rows(), f.Size
	e.Partition, err = partition.valuesOf(f.File)
	if err != nil {
		return e, err
	}
	if f.deleting == nil {
		details, err := f.Details()
		e.Metrics = manifest.UnpackMetrics(details.Stats)
		if fresh := unpackFreshRows(details.Rest); fresh.FirstID != table.NoRowIDs { // restored rows keep their ids
			e.FirstRowID = fresh.FirstID
		}
		return e, err
	}
	e.Content, e.DataFile = manifest.PositionDeletes, f.deleting.dataFile
	if f.deleting.isVector {
		e.Format, e.Offset, e.Length = manifest.Puffin, f.deleting.frame.Offset, f.deleting.frame.Length
	} else { // older readers find the data file by these
		e.Lower = e.Lower.With(filePathField, []byte(e.DataFile))
		e.Upper = e.Lower
	}
	return e, nil
}
