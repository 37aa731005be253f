package iceberg

import (
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/table"
)

// changesTo derives the set of any other snapshot, and compares the two. A file whose deletes differ is both added
// and removed. Of the manifests that both have, it reads only those to which changed deletes may apply.
func (f *fileSet) changesTo(
	ctx context.Context, d definition, next *snapshot,
) (after *fileSet, adds, removes []*table.File, err error) {
	after, err = f.read(ctx, d, next)
	if err != nil {
		return nil, nil, nil, err
	}
	changed := changedScopes(f, after)
	older, newer := f.groupsDiffering(after, changed), after.groupsDiffering(f, changed)
	both := slices.Concat(older, newer)
	err = parallel.Each(ctx, f.memory.readers(d), len(both), func(ctx context.Context, _, i int) error {
		_, err := both[i].read(ctx)
		return err
	})
	if err != nil {
		return nil, nil, nil, err
	}
	adds, err = filesOnlyIn(ctx, newer, older)
	if err != nil {
		return nil, nil, nil, err
	}
	removes, err = filesOnlyIn(ctx, older, newer)
	return after, adds, removes, err
}

// changedScopes returns the scopes of the delete files that only one of two sets has.
func changedScopes(a, b *fileSet) map[scope]bool {
	changed := map[scope]bool{}
	for _, pair := range [][2]*fileSet{{a, b}, {b, a}} {
		known := map[uint64]bool{}
		pair[0].eachDeleteFile(func(file *deleteFile) { known[file.hash()] = true })
		pair[1].eachDeleteFile(func(file *deleteFile) {
			if !known[file.hash()] {
				changed[file.scope()] = true
			}
		})
	}
	return changed
}

// groupsDiffering returns the groups that the other set lacks, or in which it may have other deletes.
func (f *fileSet) groupsDiffering(other *fileSet, changed map[scope]bool) []*manifestGroup {
	theirs := make(map[*listedManifest]bool, len(other.groups))
	for _, group := range other.groups {
		theirs[group.listedManifest] = true
	}
	return slices.DeleteFunc(slices.Clone(f.groups), func(group *manifestGroup) bool {
		for in := range changed {
			if group.isLoaded() || group.mayHold(in) {
				return false
			}
		}
		return theirs[group.listedManifest]
	})
}

// filesOnlyIn returns the files of some groups that the others do not have with the same deletes. All were read.
func filesOnlyIn(ctx context.Context, groups, others []*manifestGroup) (files []*table.File, _ error) {
	twins := map[*listedManifest]*manifestGroup{}
	for _, group := range groups {
		twins[group.listedManifest] = nil
	}
	elsewhere := map[xxh3.Uint128]bool{}
	for _, other := range others {
		if _, isShared := twins[other.listedManifest]; isShared {
			twins[other.listedManifest] = other
			continue
		}
		err := other.withDeletes.Each(func(file *table.File) error {
			elsewhere[xxh3.HashString128(file.ID())] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, group := range groups {
		twin := twins[group.listedManifest]
		only, err := group.withDeletes.Select(ctx, 1, func(file *table.File) bool {
			if twin == nil {
				return !elsewhere[xxh3.HashString128(file.ID())]
			}
			theirs := twin.marked[file.Path]
			return theirs == nil && file.Deletes != nil || theirs != nil && theirs.ID() != file.ID()
		})
		if err != nil {
			return nil, err
		}
		files = append(files, only...)
	}
	return files, nil
}
