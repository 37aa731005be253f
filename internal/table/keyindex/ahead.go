package keyindex

import (
	"context"
	"sync/atomic"

	"mergeinsert/internal/blob"
)

// ListAhead starts to list the indexes of an object store, so that the round trip overlaps those for the log. Load
// finds the answer in the store that is returned. A listing that is older than the table only covers fewer files.
func ListAhead(ctx context.Context, store blob.Store) blob.Store {
	if !store.Traits().Slow() {
		return store
	}
	ahead := &listedAhead{Store: store, done: make(chan struct{})}
	go func() {
		defer close(ahead.done)
		ahead.files, ahead.err = list(ctx, store)
	}()
	return ahead
}

// listedAhead answers the first listing of the index folder from one that began earlier.
type listedAhead struct {
	blob.Store
	used  atomic.Bool
	done  chan struct{}
	files listing
	err   error
}

func (s *listedAhead) List(
	ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error,
) error {
	if folder != indexFolder || s.used.Swap(true) {
		return s.Store.List(ctx, folder, options, visit)
	}
	<-s.done
	if s.err != nil {
		return s.Store.List(ctx, folder, options, visit)
	}
	for _, file := range s.files {
		if err := visit(file); err != nil {
			return err
		}
	}
	return nil
}
