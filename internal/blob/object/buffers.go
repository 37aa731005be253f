package object

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// The least buffers fit in the memory that is allowed beside any pool.
const leastCacheBytes, leastUploadBytes = 8 << 20, 2 * PartBytes

// buffers bounds the memory of the downloads and uploads that share it.
type buffers struct {
	cache       *cache
	uploadBytes int64
	uploads     *semaphore.Weighted
}

func newBuffers(extra int64) *buffers {
	uploadBytes := leastUploadBytes + extra/2
	return &buffers{&cache{capacity: leastCacheBytes + extra/2}, uploadBytes, semaphore.NewWeighted(uploadBytes)}
}

type buffersKey struct{}

// WithBuffers gives the transfers under a context so many bytes more than the least, to keep more requests in flight.
func WithBuffers(ctx context.Context, extra int64) context.Context {
	return context.WithValue(ctx, buffersKey{}, newBuffers(extra))
}

var leastBuffers = sync.OnceValue(func() *buffers { return newBuffers(0) })

func buffersOf(ctx context.Context) *buffers {
	if own, ok := ctx.Value(buffersKey{}).(*buffers); ok {
		return own
	}
	return leastBuffers()
}
