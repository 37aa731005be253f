package iceberg

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/spill"
	"mergeinsert/pkg/memlimit"
)

// resolver turns the delete files that several data files share into the positions of each. It works when a file's
// deletes are first asked for, and keeps what it finds, so that no delete file is read once for each data file.
type resolver struct {
	definition
	// memory and pool are nil for deletes that are not committed yet.
	memory *fileMemory
	pool   *memlimit.Pool

	mu sync.Mutex
	// affected are the files that have such deletes, among those of the manifests that were read so far.
	affected []*deletes
	byPath   map[string]*deletes
	// found has a bucket of positions for each affected file, and unflushed those that are still to go there.
	found          *spill.Buckets
	unflushed      map[int][]byte
	unflushedBytes int
	// probed has the lists whose deletes were found for a file.
	probed map[probe]bool
	keys   keyCache
}

type probe struct {
	list *deleteList
	file int
}

func (r *resolver) add(d *deletes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byPath == nil {
		r.byPath = map[string]*deletes{}
	}
	d.number = len(r.affected)
	r.affected, r.byPath[d.file.Path] = append(r.affected, d), d
}

func (r *resolver) start() {
	r.found = spill.NewBuckets(r.pool, "the positions of deleted rows", budget.DeletedPositions.Of(r.pool))
	r.unflushed, r.probed = map[int][]byte{}, map[probe]bool{}
	r.keys.memory = r.pool.Reserve("the keys of equality deletes")
	r.memory.track(r)
}

func (r *resolver) close() {
	r.found.Close()
	r.keys.clear()
}

// addShared adds the rows that shared delete files take from a data file.
func (r *resolver) addShared(ctx context.Context, d *deletes, into *roaring64.Bitmap) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.found == nil {
		r.start()
	}
	for _, tail := range d.shared {
		if err := r.resolve(ctx, d, tail); err != nil {
			return err
		}
	}
	if err := r.flush(); err != nil {
		return err
	}
	return r.found.Each(d.number, func(chunk []byte) error {
		for ; len(chunk) > 0; chunk = chunk[8:] {
			into.Add(binary.LittleEndian.Uint64(chunk))
		}
		return nil
	})
}

// resolve may be repeated after a failure, since a position that is found twice does no harm.
func (r *resolver) resolve(ctx context.Context, d *deletes, tail deleteTail) error {
	switch list := tail.list; {
	case r.probed[probe{list, d.number}]:
		return nil
	case list.equalityIDs != nil:
		return r.resolveEquality(ctx, d, tail)
	}
	for _, file := range tail.list.files {
		err := r.readPositions(ctx, file, func(path string, positions []uint64) error {
			target := r.byPath[path]
			if target == nil || target.file.sequence > file.reaches() || target.tailOf(tail.list) == nil ||
				r.probed[probe{tail.list, target.number}] {
				return nil
			}
			return r.note(target.number, positions...)
		})
		if err != nil {
			return err
		}
	}
	r.noteAllProbed(tail.list)
	return nil
}

func (r *resolver) noteAllProbed(list *deleteList) {
	for _, d := range r.affected {
		if d.tailOf(list) != nil {
			r.probed[probe{list, d.number}] = true
		}
	}
}

// tailOf returns the files of a list that apply.
func (d *deletes) tailOf(list *deleteList) []*deleteFile {
	for _, tail := range d.shared {
		if tail.list == list {
			return tail.files()
		}
	}
	return nil
}

func (r *resolver) note(file int, positions ...uint64) error {
	const flushBytes = 512 << 10
	chunk := r.unflushed[file]
	for _, position := range positions {
		chunk = binary.LittleEndian.AppendUint64(chunk, position)
	}
	r.unflushed[file], r.unflushedBytes = chunk, r.unflushedBytes+8*len(positions)
	if r.unflushedBytes < flushBytes {
		return nil
	}
	return r.flush()
}

func (r *resolver) flush() error {
	for file, chunk := range r.unflushed {
		if err := r.found.Add(file, chunk); err != nil {
			return err
		}
		delete(r.unflushed, file)
	}
	r.unflushedBytes = 0
	return nil
}
