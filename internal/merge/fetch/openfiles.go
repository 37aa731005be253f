// Package fetch reads the rows at given positions, in the source or in the target.
package fetch

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/table"
)

// Files shares the footers and the deletion vectors of the target's files between workers and stages, and keeps
// a bounded number of each. It is safe for concurrent use.
type Files struct {
	ctx     context.Context
	table   *table.Table
	entries []*table.File

	mu   sync.Mutex
	open map[int]*openFile
	// idle are the open files that nobody holds, oldest first.
	idle        []int
	idleChunks  int
	vectors     map[int]func() (*roaring64.Bitmap, error)
	vectorBytes int64
}

type openFile struct {
	load    func() (*table.DataFile, error)
	holders int
}

const (
	mostIdleFiles = 32
	// mostIdleChunks bounds the memory of footers, which grows with row groups times columns.
	mostIdleChunks  = 8192
	mostVectorBytes = 8 << 20
)

// NewFiles returns these files of a table, of which none is open yet. They must be closed.
func NewFiles(ctx context.Context, t *table.Table, entries []*table.File) *Files {
	return &Files{
		ctx: ctx, table: t, entries: entries,
		open: map[int]*openFile{}, vectors: map[int]func() (*roaring64.Bitmap, error){},
	}
}

// Acquire opens a file, which must be released unless there is an error.
func (f *Files) Acquire(item int) (*table.DataFile, error) {
	f.mu.Lock()
	file := f.open[item]
	if file == nil {
		open := func() (*table.DataFile, error) { return f.table.OpenFile(f.ctx, f.entries[item]) }
		file = &openFile{load: sync.OnceValues(open)}
		f.open[item] = file
	} else if file.holders == 0 {
		f.leaveIdle(item)
	}
	file.holders++
	f.mu.Unlock()
	return file.load()
}

// Release says that the caller is done with a file.
func (f *Files) Release(item int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open[item].holders--
	if f.open[item].holders > 0 {
		return
	}
	f.idle, f.idleChunks = append(f.idle, item), f.idleChunks+f.chunks(item)
	for len(f.idle) > 1 && (len(f.idle) > mostIdleFiles || f.idleChunks > mostIdleChunks) {
		oldest := f.idle[0]
		f.leaveIdle(oldest)
		f.closeFile(oldest)
	}
}

func (f *Files) leaveIdle(item int) {
	if i := slices.Index(f.idle, item); i >= 0 {
		f.idle, f.idleChunks = slices.Delete(f.idle, i, i+1), f.idleChunks-f.chunks(item)
	}
}

func (f *Files) chunks(item int) int {
	file, _ := f.open[item].load() // only files that opened are ever idle
	return len(file.Groups()) * len(f.table.Schema.Fields())
}

func (f *Files) closeFile(item int) {
	if file, err := f.open[item].load(); err == nil {
		file.Close()
	}
	delete(f.open, item)
}

// Deleted returns the deletion vector of a file, which the caller must not change.
func (f *Files) Deleted(item int) (*roaring64.Bitmap, error) {
	entry := f.entries[item]
	if entry.DeletedRows() == 0 {
		return roaring64.New(), nil
	}
	f.mu.Lock()
	load := f.vectors[item]
	if load == nil {
		const overhead = 256
		f.vectorBytes += entry.DeletesBytes() + overhead
		if f.vectorBytes > mostVectorBytes {
			clear(f.vectors)
			f.vectorBytes = entry.DeletesBytes()
		}
		load = sync.OnceValues(func() (*roaring64.Bitmap, error) { return f.table.Deleted(f.ctx, entry) })
		f.vectors[item] = load
	}
	f.mu.Unlock()
	return load()
}

// Close closes every file. Nobody may be using one.
func (f *Files) Close() {
	for item := range f.open {
		f.closeFile(item)
	}
	f.idle, f.idleChunks = nil, 0
	clear(f.vectors)
}
