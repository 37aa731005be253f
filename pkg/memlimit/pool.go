package memlimit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"mergeinsert/pkg/errs"
)

// Pool accounts for the memory and the spill files of one command. It is safe for concurrent use, and never
// blocks: a request that does not fit is refused.
type Pool struct {
	limits Limits
	size   int64
	// threads are those that were asked for, of which limits has only the Workers.
	threads int

	mu         sync.Mutex
	used, peak int64
	holders    map[string]int64

	disk quota
}

// NewPool checks the limits and returns an empty pool.
func NewPool(limits Limits) (*Pool, error) {
	limits, err := limits.resolve()
	if err != nil {
		return nil, err
	}
	threads := limits.Threads
	limits.Threads = int(min(int64(threads), freeWorkers+limits.MemPoolSize/2/workerBytes))
	size := limits.MemPoolSize - int64(max(limits.Threads-freeWorkers, 0))*workerBytes
	return &Pool{limits: limits, size: size, threads: threads, holders: map[string]int64{}}, nil
}

// Limits returns the limits in force, with the defaults filled in.
func (p *Pool) Limits() Limits { return p.limits }

// Size returns the bytes that can be reserved: the pool, less the buffers of its workers.
func (p *Pool) Size() int64 { return p.size }

// Workers returns how many goroutines may work on whole rows at once.
func (p *Pool) Workers() int { return p.limits.Threads }

// WorkersOf is Workers for a step in which each holds at most so many bytes beside the pool. Lighter workers divide
// the same memory, so there may be more of them; the share of one is left to the runtime, for their threads.
func (p *Pool) WorkersOf(bytesEach int64) int {
	if bytesEach <= 0 {
		return p.threads
	}
	return int(min(max(int64(p.Workers()-1)*workerBytes/bytesEach, int64(p.Workers())), int64(p.threads)))
}

// SizeForAllThreads returns the least MemPoolSize with which Workers is all the threads that were asked for.
func (p *Pool) SizeForAllThreads() int64 {
	return max(int64(p.threads-freeWorkers)*2*workerBytes, MinMemPoolSize)
}

// BatchRows returns the most rows that a batch should hold.
func (p *Pool) BatchRows() int { return p.limits.BatchSize }

// BatchBytes returns the size past which a batch of more than one row should not grow.
func (p *Pool) BatchBytes() int { return int(min(max(p.size/16, 256<<10), 2<<20)) }

// Used returns the bytes reserved now.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Peak returns the most bytes that were ever reserved at once.
func (p *Pool) Peak() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peak
}

// Reservation is the share of a pool that one consumer holds. It is safe for concurrent use.
type Reservation struct {
	pool       *Pool
	name       string
	held, peak int64 // guarded by pool.mu
}

// Reserve returns an empty reservation. The name appears in the error of a refusal.
func (p *Pool) Reserve(name string) *Reservation { return &Reservation{pool: p, name: name} }

// TryGrow takes n more bytes if the pool has them. A caller that is refused should spill.
func (r *Reservation) TryGrow(n int64) bool {
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used+n > p.size {
		return false
	}
	r.add(n)
	return true
}

// Grow is TryGrow for a caller that cannot spill. Its error says who holds the pool and which flag to raise.
func (r *Reservation) Grow(n int64) error {
	if r.TryGrow(n) {
		return nil
	}
	return errs.Limit.Errorf("%s needs %s, which is not free in the pool of %s%s; raise --mem-pool-size",
		r.name, formatBytes(n), formatBytes(r.pool.limits.MemPoolSize), r.pool.largestHolders())
}

// Shrink gives n bytes back.
func (r *Reservation) Shrink(n int64) {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.add(-min(n, r.held))
}

// Release gives everything back. The reservation can grow again.
func (r *Reservation) Release() { r.Shrink(r.pool.size) }

// Size returns the bytes held now.
func (r *Reservation) Size() int64 {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.held
}

// Peak returns the most bytes that were ever held.
func (r *Reservation) Peak() int64 {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.peak
}

func (r *Reservation) add(n int64) {
	p := r.pool
	r.held += n
	r.peak = max(r.peak, r.held)
	p.used += n
	p.peak = max(p.peak, p.used)
	p.holders[r.name] += n
	if p.holders[r.name] == 0 {
		delete(p.holders, r.name)
	}
}

func (p *Pool) largestHolders() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	names := slices.SortedFunc(maps.Keys(p.holders), func(a, b string) int {
		return cmp.Or(cmp.Compare(p.holders[b], p.holders[a]), cmp.Compare(a, b))
	})
	if len(names) == 0 {
		return ""
	}
	names = names[:min(len(names), 3)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s holds %s", name, formatBytes(p.holders[name]))
	}
	return " (" + strings.Join(names, ", ") + ")"
}
