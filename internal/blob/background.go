package blob

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// Background finishes a store's closed files while their writers go on to the next.
type Background struct {
	slots chan struct{}

	mu sync.Mutex
	// jobs has the files that are not durable yet. One that failed stays until it is deleted.
	jobs map[string]*job
}

type job struct {
	command any
	done    chan struct{}
	err     error
	// cancel, if set, gives the job up.
	cancel func()
}

type commandKey struct{}

// WithCommand starts one of the commands that share a store. Under the context, Store.Sync neither waits for the
// files of other commands nor reports their failures.
func WithCommand(ctx context.Context) context.Context {
	return context.WithValue(ctx, commandKey{}, new(byte))
}

// AbandonAfter is how long a request may go on once its result is not wanted. One that is cut off may take effect
// after the call that should undo it.
const AbandonAfter = time.Second

// NewBackground returns one that finishes so many files at once.
func NewBackground(atOnce int) *Background {
	return &Background{slots: make(chan struct{}, atOnce), jobs: map[string]*job{}}
}

// Run starts to finish a file, once fewer than the limit are under way. cancel may be nil.
func (b *Background) Run(ctx context.Context, name string, finish func() error, cancel func()) {
	b.slots <- struct{}{}
	started := &job{command: ctx.Value(commandKey{}), done: make(chan struct{}), cancel: cancel}
	b.mu.Lock()
	b.jobs[name] = started
	b.mu.Unlock()
	go func() {
		started.err = finish()
		if started.err == nil {
			b.drop(name, started)
		}
		close(started.done)
		<-b.slots
	}()
}

func (b *Background) drop(name string, finished *job) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.jobs[name] == finished {
		delete(b.jobs, name)
	}
}

// Wait returns once the files that were closed so far are finished, but for those known to be another command's.
func (b *Background) Wait(ctx context.Context) error {
	b.mu.Lock()
	jobs := slices.Collect(maps.Values(b.jobs))
	b.mu.Unlock()
	command := ctx.Value(commandKey{})
	for _, each := range jobs {
		if command != nil && each.command != nil && each.command != command {
			continue
		}
		if err := each.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// WaitFor returns once one file is finished.
func (b *Background) WaitFor(ctx context.Context, name string) error {
	if pending := b.find(name); pending != nil {
		return pending.wait(ctx)
	}
	return nil
}

func (b *Background) find(name string) *job {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.jobs[name]
}

// Forget waits for a file that is about to be deleted, and drops its failure.
func (b *Background) Forget(name string) {
	if pending := b.find(name); pending != nil {
		if pending.cancel != nil {
			defer time.AfterFunc(AbandonAfter, pending.cancel).Stop()
		}
		<-pending.done
		b.drop(name, pending)
	}
}

func (j *job) wait(ctx context.Context) error {
	select {
	case <-j.done:
		return j.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
