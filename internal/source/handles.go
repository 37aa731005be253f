package source

import (
	"slices"
	"sync"
)

const (
	maxIdleHandles = 32
	// maxIdleChunks bounds the memory of idle footers, which grows with their column chunks.
	maxIdleChunks = 16 << 10
)

// handles keeps the latest files open, footers and all, so that a source of few files opens each once and one of
// thousands stays within the limits on open files and memory. It is safe for concurrent use.
type handles struct {
	mu   sync.Mutex
	open []*handle // the least recently used first
}

type handle struct {
	key    any
	value  any
	chunks int
	close  func()
	users  int
}

// use returns the value for a key, opening it if need be, and a function to call after its last use.
func (h *handles) use(key any, open func() (*handle, error)) (value any, release func(), err error) {
	found := h.find(key)
	if found == nil {
		found, err = open()
		if err != nil {
			return nil, nil, err
		}
		found.key, found.users = key, 1
		h.mu.Lock()
		h.open = append(h.open, found)
		h.mu.Unlock()
	}
	return found.value, sync.OnceFunc(func() { h.release(found) }), nil
}

func (h *handles) find(key any) *handle {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.open, func(other *handle) bool { return other.key == key })
	if i < 0 {
		return nil
	}
	found := h.open[i]
	found.users++
	h.open = append(slices.Delete(h.open, i, i+1), found)
	return found
}

func (h *handles) release(released *handle) {
	h.mu.Lock()
	defer h.mu.Unlock()
	released.users--
	idle, chunks := 0, 0
	for i, other := range slices.Backward(h.open) {
		if other.users > 0 {
			continue
		}
		idle, chunks = idle+1, chunks+other.chunks
		if idle > maxIdleHandles || idle > 1 && chunks > maxIdleChunks {
			other.close()
			h.open = slices.Delete(h.open, i, i+1)
		}
	}
}

func (h *handles) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, other := range h.open {
		other.close()
	}
	h.open = nil
}
