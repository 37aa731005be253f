package keyindex

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
)

const (
	remoteCallsAtOnce = 16
	// listAttempts bounds how often we chase segments that rivals merge away between our listing and our opening.
	listAttempts = 3
)

// Index is the segments for one key, bound to the live files of one version. It is safe for concurrent use.
type Index struct {
	// Columns is the key, in the order in which it is encoded.
	Columns []int

	catalog *Catalog
	key     *definition
	// segments are the usable ones, newest first.
	segments []*segment
	unusable []unusable
	// sequence is the highest in the name of any segment.
	sequence uint64
	// live finds a file's position in Table.Files, by which cover has the segment with its keys, or nil.
	live  map[identity]int
	cover []*segment
}

// unusable is a segment that covers nothing, and why.
type unusable struct {
	blob.Info
	err error
}

// errStale marks a sound segment that was built for other column types.
var errStale = errors.New("it was built for another type of key")

func (c *Catalog) open(ctx context.Context, key *definition, files listing) *Index {
	for attempt := 1; ; attempt++ {
		x := &Index{Columns: key.columns, catalog: c, key: key}
		if vanished := x.openSegments(ctx, files.segments(key)); vanished && attempt < listAttempts {
			if fresh, err := list(ctx, key.table.Store); err == nil {
				x.Close()
				files = fresh
				continue
			}
		}
		x.live = make(map[identity]int, len(key.table.Files()))
		for i, file := range key.table.Files() {
			x.live[key.identify(file)] = i
		}
		x.bind()
		return x
	}
}

func (x *Index) remote() bool { return x.key.table.Store.Traits().Slow() }

// forEach overlaps calls to a remote store. A local one answers sooner than a goroutine starts.
func (x *Index) forEach(ctx context.Context, count int, call func(i int) error) error {
	if x.remote() {
		return parallel.Each(ctx, remoteCallsAtOnce, count, func(_ context.Context, _, i int) error { return call(i) })
	}
	for i := range count {
		if err := call(i); err != nil {
			return err
		}
	}
	return nil
}

func (x *Index) openSegments(ctx context.Context, files []blob.Info) (vanished bool) {
	opened, failures := make([]*segment, len(files)), make([]error, len(files))
	// Only cancellation fails it, and the segments that are then left out cover nothing.
	_ = x.forEach(ctx, len(files), func(i int) error {
		opened[i], failures[i] = x.openSegment(ctx, files[i])
		return nil
	})
	for i, file := range files {
		_, sequence, _ := parseSegmentName(file.Name)
		x.sequence = max(x.sequence, sequence)
		switch err := failures[i]; {
		case opened[i] != nil:
			x.segments = append(x.segments, opened[i])
		case errors.Is(err, fs.ErrNotExist):
			vanished = true
		case err != nil:
			x.unusable = append(x.unusable, unusable{file, err})
		}
	}
	return vanished
}

func (x *Index) openSegment(ctx context.Context, file blob.Info) (*segment, error) {
	if _, damaged := x.catalog.damaged.Load(file.Name); damaged {
		return nil, errDamaged
	}
	s, err := openSegment(ctx, x.key.table.Store, file)
	if err != nil {
		x.catalog.report(ctx, file.Name, err)
		return nil, err
	}
	if s.binding != x.key.binding {
		s.close()
		return nil, errStale
	}
	return s, nil
}

// bind decides which slot answers for each live file.
func (x *Index) bind() {
	x.cover = make([]*segment, len(x.key.table.Files()))
	type place struct {
		segment *segment
		slot    int
	}
	spare := map[identity]place{}
	for _, s := range x.segments {
		for i, each := range s.slots {
			s.serves[i] = notServed
			if file, ok := x.live[each.file]; ok && x.cover[file] == nil {
				s.serves[i], x.cover[file] = file, s
			} else if _, seen := spare[each.file]; !seen {
				spare[each.file] = place{s, i}
			}
		}
	}
	for _, s := range x.segments {
		for i, each := range s.aliases {
			file, ok := x.live[each.file]
			origin, held := spare[each.origin]
			s.inherited[i] = ok && held && x.cover[file] == nil
			if s.inherited[i] {
				origin.segment.serves[origin.slot], x.cover[file] = file, origin.segment
				delete(spare, each.origin)
			}
		}
	}
}

// Close closes the segments.
func (x *Index) Close() {
	for _, s := range x.segments {
		s.close()
	}
}

// Covers reports whether the index knows the keys of a file, given by its position in Table.Files.
func (x *Index) Covers(file int) bool { return x.cover[file] != nil && !x.cover[file].lost.Load() }

// answers reports whether a lookup must search the segment.
func (s *segment) answers() bool {
	return s.tree.entries > 0 && !s.lost.Load() &&
		slices.ContainsFunc(s.serves, func(file int) bool { return file != notServed })
}

func (x *Index) uncovered() []int {
	var files []int
	for file := range x.cover {
		if !x.Covers(file) {
			files = append(files, file)
		}
	}
	return files
}
