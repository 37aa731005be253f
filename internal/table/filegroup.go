package table

import (
	"context"
	"slices"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/column/value"
)

// FileGroup is files of one partition spec that a format reads only when they are wanted, with what it knows of them
// before that.
type FileGroup struct {
	Files int
	Rows  int64
	Spec  int32
	// Partitions has bounds of the partition values, by PartitionField.Name.
	Partitions map[string]value.Bounds
	// Read gives the same files each time, and IsRead reports whether it needs the store no more. Both are safe for
	// concurrent use.
	Read   func() (*FileList, error)
	IsRead func() bool
}

// Grouped returns the list of the files in some groups.
func Grouped(groups []*FileGroup) *FileList { return &FileList{groups: groups} }

// Among returns the list less the groups that keep does not accept, which are then never read.
func (l *FileList) Among(keep func(*FileGroup) bool) *FileList {
	among := *l
	among.groups = slices.DeleteFunc(slices.Clone(l.groups), func(group *FileGroup) bool { return !keep(group) })
	return &among
}

// readGroups returns the files of each group.
func (l *FileList) readGroups() ([]*FileList, error) {
	const concurrentReads = 8
	if len(l.groups) == 0 {
		return nil, nil
	}
	lists := make([]*FileList, len(l.groups))
	err := parallel.Each(context.Background(), concurrentReads, len(lists), func(_ context.Context, _, i int) error {
		list, err := l.groups[i].Read()
		if err == nil && len(l.gone) > 0 {
			list = list.Without(func(file *File) bool { return !l.has(file) })
		}
		lists[i] = list
		return err
	})
	return lists, err
}

// amongCheap leaves out the groups that were not read, but for the newest few that are small.
func (l *FileList) amongCheap() *FileList {
	const mostGroups, mostFiles = 16, 256
	cheap := map[*FileGroup]bool{}
	for _, group := range slices.Backward(l.groups) {
		if !group.IsRead() && group.Files <= mostFiles && len(cheap) < mostGroups {
			cheap[group] = true
		}
	}
	return l.Among(func(group *FileGroup) bool { return cheap[group] || group.IsRead() })
}

// LikelyRows guesses the physical rows of the files, and reads no group for it.
func (l *FileList) LikelyRows() (rows int64, err error) {
	err = l.Among(func(group *FileGroup) bool {
		rows += group.Rows
		return false
	}).Each(func(file *File) error {
		rows += file.LikelyRows()
		return nil
	})
	return rows, err
}

// BoundsOfGroup is Bounds for all the files of a group.
func (t *Table) BoundsOfGroup(group *FileGroup) func(path []string) value.Bounds {
	return func(path []string) (bounds value.Bounds) {
		for _, d := range t.layout.specs[group.Spec] {
			known, ok := group.Partitions[d.Name]
			if ok && d.result != nil && d.divides() && slices.Equal(d.source.Path, path) {
				bounds = bounds.Intersect(d.sourceBounds(known))
			}
		}
		return bounds
	}
}

// sourceBounds returns what bounds of partition values say of their field.
func (d *derivedValue) sourceBounds(known value.Bounds) value.Bounds {
	bounds := value.Bounds{NoNulls: known.NoNulls, NoNaN: known.NoNaN}
	switch {
	case known.Min == nil || known.Max == nil:
	case d.buckets != nil && known.NoNulls && known.Min == known.Max:
		bounds.Bucket = &value.Bucket{By: d.buckets, Number: known.Min.(int64)}
	default:
		least, _ := d.Transform.Span(known.Min, d.source.InFile)
		leastOfLast, greatest := d.Transform.Span(known.Max, d.source.InFile)
		if leastOfLast != nil { // truncating the least integers wraps them around
			bounds.Min, bounds.Max = least, greatest
		}
	}
	return storedBounds(bounds, d.source.InFile)
}

// FilesNear returns the live files, less the groups that have none in the partition of any of these files.
func (t *Table) FilesNear(files []*File) *FileList {
	type place struct {
		spec      int32
		partition string
	}
	places := map[place]map[string]*string{}
	for _, file := range files {
		if at := (place{file.Spec, file.Partition}); places[at] == nil {
			places[at] = file.PartitionValues()
		}
	}
	return t.FileList().Among(func(group *FileGroup) bool {
		for at, values := range places {
			if at.spec == group.Spec && t.layout.mayHold(group, values) {
				return true
			}
		}
		return false
	})
}

// mayHold reports whether the bounds of a group allow some partition values of its spec.
func (l *layout) mayHold(group *FileGroup, values map[string]*string) bool {
	return !slices.ContainsFunc(l.specs[group.Spec], func(d derivedValue) bool {
		v, known := d.logged(l.format, values)
		return known && group.Partitions[d.Name].IsDisjoint(value.Exactly(v))
	})
}
