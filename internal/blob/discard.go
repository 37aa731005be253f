package blob

import (
	"context"
	"io"
)

// Discarding returns a store that reads as another does, but on which no write or delete has any effect.
func Discarding(store Store) Store { return discardingStore{store} }

type discardingStore struct{ Store }

func (s discardingStore) Traits() Traits {
	traits := s.Store.Traits()
	traits.Discards = true
	return traits
}

func (discardingStore) Create(context.Context, string) (Writer, error) {
	return discardingWriter{}, nil
}

func (discardingStore) CreateVolatile(context.Context, string) (Writer, error) {
	return discardingWriter{}, nil
}

func (discardingStore) Sync(context.Context) error                               { return nil }
func (discardingStore) PutIfAbsent(context.Context, string, io.ReadSeeker) error { return nil }
func (discardingStore) Put(context.Context, string, io.ReadSeeker) error         { return nil }
func (discardingStore) Delete(context.Context, string) error                     { return nil }

type discardingWriter struct{}

func (discardingWriter) Write(p []byte) (int, error)  { return len(p), nil }
func (discardingWriter) CopyFrom(Reader, Range) error { return nil }
func (discardingWriter) Close() error                 { return nil }
func (discardingWriter) Abort()                       {}
