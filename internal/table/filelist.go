package table

import (
	"context"
	"slices"
	"sync/atomic"

	"mergeinsert/internal/base/parallel"
)

// FileList is files in order, most of which may lie in the spill file of an arena. It is immutable and safe for
// concurrent use. A nil list is empty.
type FileList struct {
	// groups come before the pages.
	groups []*FileGroup
	pages  []*filePage
	// gone are the tests for the files of the pages that later commits took away.
	gone []func(*File) bool
	// newest follow the pages.
	newest []*File
}

// Then returns the list with these files at its end.
func (l *FileList) Then(files []*File) *FileList {
	if l == nil {
		return &FileList{newest: files}
	}
	return &FileList{l.groups, l.pages, l.gone, slices.Concat(l.newest, files)}
}

// Without returns the list less the files that meet a test, which is kept and called concurrently.
func (l *FileList) Without(isGone func(*File) bool) *FileList {
	if l == nil {
		return nil
	}
	newest := slices.DeleteFunc(slices.Clone(l.newest), isGone)
	return &FileList{l.groups, l.pages, append(slices.Clip(l.gone), isGone), newest}
}

func (l *FileList) has(file *File) bool {
	return !slices.ContainsFunc(l.gone, func(isGone func(*File) bool) bool { return isGone(file) })
}

// Each visits the files in order. One that visit keeps holds some of its neighbours in memory, at no charge to the
// pool; and the next call may give another copy of it.
func (l *FileList) Each(visit func(*File) error) error {
	lists, err := l.readGroups()
	if err != nil {
		return err
	}
	for _, list := range lists {
		if err := list.Each(visit); err != nil {
			return err
		}
	}
	for _, page := range l.pages {
		files, err := page.read()
		if err != nil {
			return err
		}
		for _, file := range files {
			if !l.has(file) {
				continue
			}
			if err := visit(file); err != nil {
				return err
			}
		}
	}
	for _, file := range l.newest {
		if err := visit(file); err != nil {
			return err
		}
	}
	return nil
}

// All returns every file; see Select.
func (l *FileList) All(ctx context.Context) ([]*File, error) {
	if len(l.groups)+len(l.pages) == 0 {
		return l.newest, nil
	}
	lists, err := l.readGroups()
	if err != nil {
		return nil, err
	}
	pages := slices.Clip(l.pages)
	for _, list := range lists {
		pages = append(pages, list.pages...)
	}
	// A list that does not fit is refused before it has filled the pool.
	if err := checkRoom(pages); err != nil {
		return nil, err
	}
	return l.Select(ctx, 1, func(*File) bool { return true })
}

// Select returns, in order, the files that keep accepts, which it calls on so many workers. They then stay in memory,
// at the pool's charge, and every later call gives the same copies of them.
func (l *FileList) Select(ctx context.Context, workers int, keep func(*File) bool) ([]*File, error) {
	return l.SelectNewest(ctx, workers, -1, keep)
}

// SelectNewest is Select, but looks no further back into the spill file once it has so many, unless that is negative.
// It then also passes over the groups that would be dear to read.
func (l *FileList) SelectNewest(ctx context.Context, workers, most int, keep func(*File) bool) ([]*File, error) {
	if most >= 0 {
		l = l.amongCheap()
	}
	lists, err := l.readGroups()
	if err != nil {
		return nil, err
	}
	var pages []*filePage
	var owners []*FileList // of each page, or nil if none of its files is gone
	for _, list := range append(lists, l) {
		for _, page := range list.pages {
			pages, owners = append(pages, page), append(owners, list)
		}
		for files := range slices.Chunk(list.newest, filesPerPage) {
			pages, owners = append(pages, &filePage{held: files}), append(owners, nil)
		}
	}
	chosen := make([][]*File, len(pages))
	var count atomic.Int64
	err = parallel.Each(ctx, workers, len(pages), func(_ context.Context, _, task int) (err error) {
		at := len(pages) - 1 - task
		if most >= 0 && count.Load() >= int64(most) && pages[at].isSpilled {
			return nil
		}
		chosen[at], err = pages[at].hold(func(file *File) bool {
			return (owners[at] == nil || owners[at].has(file)) && keep(file)
		})
		count.Add(int64(len(chosen[at])))
		return err
	})
	return slices.Concat(chosen...), err
}
