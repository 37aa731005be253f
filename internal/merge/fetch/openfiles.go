package exec

import (
	"context"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/table"
)

// openFiles shares the footers and the deletion vectors of the target's files between workers and stages, and keeps
// a bounded number of each. It is safe for concurrent use.
type openFiles struct {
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

func newOpenFiles(ctx context.Context, t *table.Table, entries []*table.File) *openFiles {
	return &openFiles{ctx: ctx, table: t, entries: entries, open: map[int]*openFile{}, vectors: map[int]func() (*roaring64.Bitmap, error){}}
}

// acquire opens a file, which must be released unless there is an error.
func (o *openFiles) acquire(item int) (*table.DataFile, error) {
	o.mu.Lock()
	file := o.open[item]
	if file == nil {
		file = &openFile{load: sync.OnceValues(func() (*table.DataFile, error) { return o.table.OpenFile(o.ctx, o.entries[item]) })}
		o.open[item] = file
	} else if file.holders == 0 {
		o.leaveIdle(item)
	}
	file.holders++
	o.mu.Unlock()
	return file.load()
}

func (o *openFiles) release(item int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.open[item].holders--; o.open[item].holders > 0 {
		return
	}
	o.idle, o.idleChunks = append(o.idle, item), o.idleChunks+o.chunks(item)
	for len(o.idle) > 1 && (len(o.idle) > mostIdleFiles || o.idleChunks > mostIdleChunks) {
		oldest := o.idle[0]
		o.leaveIdle(oldest)
		o.shut(oldest)
	}
}

func (o *openFiles) leaveIdle(item int) {
	for i := range o.idle {
		if o.idle[i] == item {
			o.idle, o.idleChunks = append(o.idle[:i], o.idle[i+1:]...), o.idleChunks-o.chunks(item)
			return
		}
	}
}

func (o *openFiles) chunks(item int) int {
	file, _ := o.open[item].load() // only files that opened are ever idle
	return len(file.Groups()) * len(o.table.Schema.Fields())
}

func (o *openFiles) shut(item int) {
	if file, err := o.open[item].load(); err == nil {
		file.Close()
	}
	delete(o.open, item)
}

// deleted returns the deletion vector of a file, which the caller must not change.
func (o *openFiles) deleted(item int) (*roaring64.Bitmap, error) {
	entry := o.entries[item]
	if entry.DeletedRows() == 0 {
		return roaring64.New(), nil
	}
	o.mu.Lock()
	load := o.vectors[item]
	if load == nil {
		const overhead = 256
		if o.vectorBytes += entry.DeletesBytes() + overhead; o.vectorBytes > mostVectorBytes {
			clear(o.vectors)
			o.vectorBytes = entry.DeletesBytes()
		}
		load = sync.OnceValues(func() (*roaring64.Bitmap, error) { return o.table.Deleted(o.ctx, entry) })
		o.vectors[item] = load
	}
	o.mu.Unlock()
	return load()
}

// close closes every file. Nobody may be using one.
func (o *openFiles) close() {
	for item := range o.open {
		o.shut(item)
	}
	o.idle, o.idleChunks = nil, 0
	clear(o.vectors)
}
