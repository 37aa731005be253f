package iceberg

import (
	"cmp"
	"context"
	"slices"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/pkg/memlimit"
)

// fileSet is the live files of one snapshot. It is immutable. The sets that are derived from it share its memory, and
// the manifests that they have in common with it.
type fileSet struct {
	// Files are the data files with their deletes, oldest first.
	Files []*table.File

	// manifests are in the order of the list.
	manifests []*loadedManifest
	// marked finds, for a data file of a manifest, its copy with deletes if it has any.
	marked map[*table.File]*table.File
	memory *fileMemory
}

// loadedManifest has the live entries of a manifest, in order. One of its lists is empty.
type loadedManifest struct {
	manifestRef
	data    []dataFile
	deletes []*deleteFile
}

// dataFile is a data file without its deletes.
type dataFile struct {
	*table.File
	sequence int64
}

// readFiles reads the manifests of a snapshot, which may be nil.
func readFiles(ctx context.Context, d definition, pool *memlimit.Pool, s *snapshot) (*fileSet, error) {
	empty := &fileSet{memory: newFileMemory(pool)}
	set, err := empty.read(ctx, d, s)
	if err != nil {
		empty.Close()
	}
	return set, err
}

// Close frees what the set, and those derived from it, hold of the pool.
func (f *fileSet) Close() { f.memory.close() }

// read derives the set of another snapshot. It reads only the manifests that this one lacks.
func (f *fileSet) read(ctx context.Context, d definition, s *snapshot) (*fileSet, error) {
	refs, err := manifestsOf(ctx, d, s)
	if err != nil {
		return nil, err
	}
	known := make(map[string]*loadedManifest, len(f.manifests))
	for _, m := range f.manifests {
		known[m.Path] = m
	}
	manifests := make([]*loadedManifest, len(refs))
	var unread []*loadedManifest
	for i, ref := range refs {
		m := known[ref.Path]
		if m == nil || m.FirstRowID != ref.FirstRowID || m.Sequence != ref.Sequence {
			m = &loadedManifest{manifestRef: ref}
			unread = append(unread, m)
		}
		manifests[i] = m
	}
	err = parallel.Each(ctx, f.memory.readers(d), len(unread), func(ctx context.Context, _, i int) error {
		keeper := f.memory.keeperOf(unread[i])
		if err := d.readLive(ctx, &unread[i].manifestRef, keeper.add); err != nil {
			return err
		}
		return keeper.flush()
	})
	if err != nil {
		return nil, err
	}
	return f.derive(d, manifests)
}

// derive returns the set of these manifests.
func (f *fileSet) derive(d definition, manifests []*loadedManifest) (*fileSet, error) {
	if err := f.memory.seal(); err != nil {
		return nil, err
	}
	index := newDeleteIndex(d, f.memory, manifests)
	var files []dataFile
	for _, m := range slices.Backward(manifests) {
		files = append(files, m.data...)
	}
	slices.SortStableFunc(files, func(a, b dataFile) int { return cmp.Compare(a.sequence, b.sequence) })
	set := &fileSet{
		Files: make([]*table.File, len(files)), manifests: manifests, marked: map[*table.File]*table.File{},
		memory: f.memory,
	}
	for i, file := range files {
		set.Files[i] = file.File
		deletes, err := index.deletesOf(file)
		if err != nil {
			return nil, err
		}
		if deletes != nil {
			set.Files[i] = new(*file.File)
			set.Files[i].Deletes, set.marked[file.File] = deletes, set.Files[i]
		}
	}
	return set, f.memory.chargeMarked(len(set.marked))
}

func (f *fileSet) withDeletes(file dataFile) *table.File {
	return cmp.Or(f.marked[file.File], file.File)
}

// changesTo derives the set of any other snapshot, and compares the two. A file whose deletes differ is both added
// and removed.
func (f *fileSet) changesTo(
	ctx context.Context, d definition, next *snapshot,
) (after *fileSet, adds, removes []*table.File, err error) {
	after, err = f.read(ctx, d, next)
	if err != nil {
		return nil, nil, nil, err
	}
	return after, after.without(f), f.without(after), nil
}

// without returns the files that the other set does not have with the same deletes.
func (f *fileSet) without(other *fileSet) (files []*table.File) {
	isShared := make(map[*loadedManifest]bool, len(f.manifests))
	for _, m := range f.manifests {
		isShared[m] = false
	}
	elsewhere := map[string]*table.File{}
	for _, m := range other.manifests {
		if _, ours := isShared[m]; ours {
			isShared[m] = true
			continue
		}
		for _, file := range m.data {
			elsewhere[file.Path] = other.withDeletes(file)
		}
	}
	for _, m := range slices.Backward(f.manifests) {
		for _, file := range m.data {
			ours, theirs := f.withDeletes(file), elsewhere[file.Path]
			if isShared[m] {
				theirs = other.withDeletes(file)
			}
			if theirs == nil || ours != theirs && ours.ID() != theirs.ID() {
				files = append(files, ours)
			}
		}
	}
	return files
}

// totals counts the live files.
func (f *fileSet) totals() (t tally) {
	for _, m := range f.manifests {
		for _, file := range m.data {
			t.count(manifest.Data, false, file.Rows(), file.Size)
		}
		for _, file := range m.deletes {
			t.count(file.content, file.isVector, file.Rows(), file.bytes())
		}
	}
	return t
}
