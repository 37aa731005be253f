package text

import (
	"context"
	"errors"
	"io"
	"sync"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/base/parallel"
)

// ChunkWorker is one of the workers that read an input. They take turns to cut a chunk, and parse side by side.
type ChunkWorker[Block any] interface {
	// Cut takes the next chunk into the buffer and returns its number, which it does with an error too. It returns
	// io.EOF after the last.
	Cut(buffer *[]byte) (number int, err error)
	// Parse makes blocks of the chunk that Cut has just taken.
	Parse(ctx context.Context) ([]Block, error)
	// Close is called when the worker is done, one worker at a time.
	Close()
}

var chunkBuffers = sync.Pool{New: func() any { return new([]byte) }}

// ReadChunks returns the blocks of all chunks, in order. The error is that of the earliest chunk, so that it does
// not depend on the number of workers.
func ReadChunks[Block any](ctx context.Context, workers int, newWorker func() ChunkWorker[Block]) ([]Block, error) {
	var r chunkReader[Block]
	err := parallel.Each(ctx, workers, workers, func(ctx context.Context, _, _ int) error {
		return r.work(ctx, newWorker())
	})
	if err == nil {
		err = r.failure
	}
	var all []Block
	for _, blocks := range r.blocks {
		all = append(all, blocks...)
	}
	return all, err
}

type chunkReader[Block any] struct {
	cutting sync.Mutex

	mu          sync.Mutex
	blocks      [][]Block // by chunk
	failure     error
	failedChunk int
}

func (r *chunkReader[Block]) work(ctx context.Context, worker ChunkWorker[Block]) error {
	buffer := chunkBuffers.Get().(*[]byte)
	defer func() {
		chunkBuffers.Put(buffer)
		r.mu.Lock()
		defer r.mu.Unlock()
		worker.Close()
	}()
	for ctx.Err() == nil {
		number, blocks, err := r.readChunk(ctx, worker, buffer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if !r.collect(number, blocks, err) {
			return nil
		}
	}
	return ctx.Err()
}

// readChunk cuts a chunk and parses it. While it has a large record, the other workers wait, and so hold no other.
func (r *chunkReader[Block]) readChunk(
	ctx context.Context, worker ChunkWorker[Block], buffer *[]byte,
) (number int, blocks []Block, err error) {
	r.cutting.Lock()
	unlock := sync.OnceFunc(r.cutting.Unlock)
	defer unlock()
	number, err = worker.Cut(buffer)
	if len(*buffer) < large.Bytes {
		unlock()
	}
	if err == nil {
		blocks, err = worker.Parse(ctx)
	}
	*buffer = large.Reuse(*buffer)
	return number, blocks, err
}

// collect takes the blocks of a chunk, and reports whether the work goes on.
func (r *chunkReader[Block]) collect(chunk int, blocks []Block, err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && (r.failure == nil || chunk < r.failedChunk) {
		r.failure, r.failedChunk = err, chunk
	}
	r.blocks = grown(r.blocks, chunk+1)
	r.blocks[chunk] = blocks
	return r.failure == nil
}
