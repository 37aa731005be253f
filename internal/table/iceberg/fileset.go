package iceberg

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/memlimit"
)

// fileSet is the live files of one snapshot. The sets that are derived from it share its memory, and the manifests
// that they have in common with it. It has read all its delete manifests, but a large one reads a data manifest only
// when its files are wanted.
type fileSet struct {
	// Files are the data files with their deletes, oldest first. A large set has them in Listed instead.
	Files  []*table.File
	Listed *table.FileList

	// manifests are in the order of the list, and groups are the data manifests among them, oldest first.
	manifests []*listedManifest
	groups    []*manifestGroup
	// bytes is the size of all the files, or -1 if that is not known.
	bytes  int64
	memory *fileMemory
}

// readFiles reads the files of a snapshot, which may be nil. The context must last as long as the set.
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

// read derives the set of another snapshot. It reads no manifest again that this one has read.
func (f *fileSet) read(ctx context.Context, d definition, s *snapshot) (*fileSet, error) {
	refs, err := manifestsOf(ctx, d, s)
	if err != nil {
		return nil, err
	}
	known := make(map[string]*listedManifest, len(f.manifests))
	for _, m := range f.manifests {
		known[m.Path] = m
	}
	manifests := make([]*listedManifest, len(refs))
	for i, ref := range refs {
		m := known[ref.Path]
		if m == nil || m.FirstRowID != ref.FirstRowID || m.Sequence != ref.Sequence {
			m = &listedManifest{manifestRef: ref}
		}
		manifests[i] = m
	}
	size, err := strconv.ParseInt(s.summary()[totalSizeKey], 10, 64)
	if err != nil {
		size = -1
	}
	return f.derive(ctx, d, manifests, size)
}

// isSmall reports whether reading every manifest costs too little to avoid, or cannot be avoided.
func isSmall(manifests []*listedManifest) bool {
	const mostManifests, mostFiles = 16, 4096
	var count, files int64
	for _, m := range manifests {
		if !m.HasCounts() {
			return true
		}
		if !m.HoldsDeletes {
			count, files = count+1, files+m.LiveFiles()
		}
	}
	return count <= mostManifests && files <= mostFiles
}

// derive returns the set of these manifests, whose files have a size that may be -1.
func (f *fileSet) derive(ctx context.Context, d definition, manifests []*listedManifest, size int64) (*fileSet, error) {
	set, small := &fileSet{manifests: manifests, bytes: size, memory: f.memory}, isSmall(manifests)
	needed := slices.DeleteFunc(slices.Clone(manifests), func(m *listedManifest) bool {
		return m.isLoaded() || !m.HoldsDeletes && !small
	})
	err := parallel.Each(ctx, f.memory.readers(d), len(needed), func(ctx context.Context, _, i int) error {
		return needed[i].load(ctx, d, f.memory)
	})
	if err != nil {
		return nil, err
	}
	index := newDeleteIndex(d, f.memory, manifests)
	var described []*table.FileGroup
	for _, m := range slices.Backward(manifests) {
		if m.HoldsDeletes || m.IsEmpty() {
			continue
		}
		group, err := newManifestGroup(m, index)
		if err != nil {
			return nil, err
		}
		set.groups, described = append(set.groups, group), append(described, group.describe(ctx))
	}
	if !small {
		set.Listed = table.Grouped(described)
		return set, nil
	}
	return set, set.holdFiles(ctx)
}

// holdFiles fills Files, and counts the bytes.
func (f *fileSet) holdFiles(ctx context.Context) error {
	var files []dataFile
	f.bytes = f.deleteTotals().bytes
	for _, group := range f.groups {
		if _, err := group.read(ctx); err != nil {
			return err
		}
		bare, err := group.files.All(ctx)
		if err != nil {
			return err
		}
		for _, file := range bare {
			numbered, err := withSequence(cmp.Or(group.marked[file.Path], file))
			if err != nil {
				return err
			}
			files, f.bytes = append(files, numbered), f.bytes+file.Size
		}
	}
	slices.SortStableFunc(files, func(a, b dataFile) int { return cmp.Compare(a.sequence, b.sequence) })
	for _, file := range files {
		f.Files = append(f.Files, file.File)
	}
	return nil
}

func (f *fileSet) eachDeleteFile(visit func(*deleteFile)) {
	for _, m := range f.manifests {
		for _, file := range m.deletes {
			visit(file)
		}
	}
}

func (f *fileSet) deleteTotals() (t tally) {
	f.eachDeleteFile(func(file *deleteFile) { t.count(file.content, file.isVector, file.Rows(), file.bytes()) })
	return t
}
