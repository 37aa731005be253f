// Package blobtest has stores for tests, and the suite that every store must pass.
package blobtest

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"mergeinsert/internal/blob"
)

// Memory is a store that knows which of its files a crash could lose.
type Memory struct {
	mu    sync.Mutex
	files map[string]*memoryFile
}

type durability int

const (
	writing  durability = iota // its Writer is open
	unsynced                   // durable after the next Sync
	volatile                   // never durable
	durable
)

type memoryFile struct {
	data     []byte // only ever appended to
	modified time.Time
	state    durability
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{files: map[string]*memoryFile{}} }

// Clone returns an independent copy, in which everything is durable.
func (m *Memory) Clone() *Memory {
	return m.clone(func(data []byte) ([]byte, bool) { return data, true })
}

// CrashClone returns what a crash of the machine might leave. Each file that is not durable is lost, cut short,
// partly zeroed or kept, as random decides; with a nil random all of them are lost.
func (m *Memory) CrashClone(random *rand.Rand) *Memory {
	return m.clone(func(data []byte) ([]byte, bool) {
		if random == nil {
			return nil, false
		}
		at := random.IntN(len(data) + 1)
		switch random.IntN(4) {
		case 0:
			return nil, false
		case 1:
			return data[:at], true
		case 2:
			data = slices.Clone(data)
			clear(data[at : at+random.IntN(len(data)-at+1)])
		}
		return data, true
	})
}

func (m *Memory) clone(survivor func(data []byte) ([]byte, bool)) *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	clone := NewMemory()
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		file := m.files[name]
		data, kept := file.data, true
		if file.state != durable {
			data, kept = survivor(data)
		}
		if kept {
			clone.files[name] = &memoryFile{slices.Clip(data), file.modified, durable}
		}
	}
	return clone
}

// Names returns the names of all files, sorted.
func (m *Memory) Names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.files))
}

// Age makes every file older.
func (m *Memory) Age(by time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, file := range m.files {
		file.modified = file.modified.Add(-by)
	}
}

// Location implements blob.Store.
func (m *Memory) Location() string { return "memory" }

// URLs implements blob.Store.
func (m *Memory) URLs() []string { return []string{"memory://store"} }

// Parent implements blob.Store.
func (m *Memory) Parent() blob.Store { return nil }

// Traits implements blob.Store.
func (m *Memory) Traits() blob.Traits { return blob.Traits{} }

// AsRemote returns a store with the traits of an object store, so that its callers take the ways they do there.
func AsRemote(store blob.Store) blob.Store { return remote{store} }

type remote struct{ blob.Store }

func (remote) Traits() blob.Traits {
	return blob.Traits{Latency: 30 * time.Millisecond, ListsFromName: true, LateWrites: true}
}

func check(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return blob.CheckName(name)
}

func (m *Memory) find(ctx context.Context, name string) (memoryFile, error) {
	if err := check(ctx, name); err != nil {
		return memoryFile{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if file := m.files[name]; file != nil {
		return *file, nil
	}
	return memoryFile{}, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (m *Memory) add(ctx context.Context, name string, file *memoryFile, replace bool) error {
	if err := check(ctx, name); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files[name] != nil && !replace {
		return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	file.modified = time.Now()
	m.files[name] = file
	return nil
}

// Open implements blob.Store.
func (m *Memory) Open(ctx context.Context, name string, _ int64) (blob.Reader, error) {
	file, err := m.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return blob.FromBytes(file.data), nil
}

// Stat implements blob.Store.
func (m *Memory) Stat(ctx context.Context, name string) (blob.Info, error) {
	file, err := m.find(ctx, name)
	return blob.Info{Name: name, Size: int64(len(file.data)), Modified: file.modified}, err
}

// Create implements blob.Store.
func (m *Memory) Create(ctx context.Context, name string) (blob.Writer, error) {
	file := &memoryFile{state: writing}
	if err := m.add(ctx, name, file, false); err != nil {
		return nil, err
	}
	return &memoryWriter{ctx: ctx, store: m, name: name, file: file}, nil
}

// CreateVolatile implements blob.Store.
func (m *Memory) CreateVolatile(ctx context.Context, name string) (blob.Writer, error) {
	if err := check(ctx, name); err != nil {
		return nil, err
	}
	return &memoryWriter{ctx: ctx, store: m, name: name, file: &memoryFile{state: volatile}}, nil
}

// Sync implements blob.Store.
func (m *Memory) Sync(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, file := range m.files {
		if file.state == unsynced {
			file.state = durable
		}
	}
	return nil
}

// PutIfAbsent implements blob.Store.
func (m *Memory) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	return m.put(ctx, name, data, false)
}

// Put implements blob.Store.
func (m *Memory) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	return m.put(ctx, name, data, true)
}

func (m *Memory) put(ctx context.Context, name string, data io.ReadSeeker, replace bool) error {
	if _, err := data.Seek(0, io.SeekStart); err != nil {
		return err
	}
	whole, err := io.ReadAll(data)
	if err != nil {
		return err
	}
	return m.add(ctx, name, &memoryFile{data: whole, state: durable}, replace)
}

// List implements blob.Store.
func (m *Memory) List(ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error) error {
	if folder != "" {
		if err := blob.CheckName(folder); err != nil {
			return err
		}
		folder = strings.TrimSuffix(folder, "/") + "/"
	}
	names := m.Names()
	if options.AnyOrder { // so that tests notice a caller that needs an order
		slices.Reverse(names)
	}
	for _, name := range names {
		if !options.Admits(folder, name) {
			continue
		}
		info, err := m.Stat(ctx, name)
		if err != nil {
			continue // deleted meanwhile, or cancelled
		}
		if err := visit(info); err == fs.SkipAll {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Delete implements blob.Store.
func (m *Memory) Delete(ctx context.Context, name string) error {
	if err := check(ctx, name); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, name)
	return nil
}

type memoryWriter struct {
	ctx    context.Context
	store  *Memory
	name   string
	file   *memoryFile
	closed bool
}

func (w *memoryWriter) Write(p []byte) (int, error) {
	if w.closed {
		return 0, fs.ErrClosed
	}
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	w.file.data = append(w.file.data, p...)
	return len(p), nil
}

func (w *memoryWriter) CopyFrom(from blob.Reader, span blob.Range) error {
	return blob.CopyRange(w, from, span)
}

func (w *memoryWriter) Close() error {
	if w.closed {
		return fs.ErrClosed
	}
	w.closed = true
	if w.file.state == volatile {
		return w.store.add(w.ctx, w.name, w.file, true)
	}
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	w.file.state = unsynced
	return nil
}

func (w *memoryWriter) Abort() {
	if !w.closed {
		w.closed = true
		_ = w.store.Delete(context.WithoutCancel(w.ctx), w.name)
	}
}
