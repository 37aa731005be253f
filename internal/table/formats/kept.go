package formats

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
)

// keptStore is the store of a table that a catalog keeps. The catalog chooses where the files are, and for a new table
// does so only once the columns are known, so this store stands for whichever site that turns out to be.
type keptStore struct {
	*entry
	meters []*blob.Meter
	// own is the site of one command. Without one, the store follows the entry.
	own atomic.Pointer[meteredSite]
}

type meteredSite struct {
	*site
	metered blob.Store
}

// keeperOf returns the kept store that a store is or wraps, or nil.
func keeperOf(store blob.Store) *keptStore {
	kept, _ := store.Traits().Keeper.(*keptStore)
	return kept
}

func (s *keptStore) site() *site {
	if own := s.own.Load(); own != nil {
		return own.site
	}
	return s.latest.Load()
}

func (s *keptStore) files() blob.Store {
	if own := s.own.Load(); own != nil {
		return own.metered
	}
	return s.latest.Load().Store
}

// locate asks the catalog where the table is now.
func (s *keptStore) locate(ctx context.Context) error {
	m, err := s.rest.Peek(ctx)
	if err != nil {
		return err
	}
	found, err := s.siteOf(ctx, m)
	if err != nil {
		return err
	}
	s.latest.Store(found)
	if s.own.Load() != nil {
		s.moveTo(found)
	}
	return nil
}

func (s *keptStore) moveTo(to *site) {
	store := to.Store
	for _, meter := range s.meters {
		store = blob.Metered(store, meter)
	}
	s.own.Store(&meteredSite{to, store})
}

// pin returns a store at the same site that moves only when it is told to. The meter may be nil.
func (s *keptStore) pin(meter *blob.Meter) *keptStore {
	pinned := &keptStore{entry: s.entry, meters: append(slices.Clip(s.meters), meter)}
	if own := s.own.Load(); own != nil && meter == nil {
		pinned.own.Store(own)
	} else {
		pinned.moveTo(s.site())
	}
	return pinned
}

func (s *keptStore) WithMeter(meter *blob.Meter) blob.Store { return s.pin(meter) }

// OpenerFor implements stores.Vendor.
func (s *keptStore) OpenerFor(url string) (stores.Opener, error) {
	if storage := s.site().storage; storage != nil {
		return storage.OpenerFor(url)
	}
	return s.opener, nil
}

func (s *keptStore) Location() string { return s.name }

// URLs begins with the catalog's own spelling, which a new table's files are logged under.
func (s *keptStore) URLs() []string {
	if at := s.site(); at.root != "" {
		return append([]string{at.root}, at.URLs()...)
	}
	return []string{s.name}
}

func (s *keptStore) Traits() blob.Traits {
	traits := s.files().Traits()
	traits.Keeper = s
	return traits
}

func (s *keptStore) Parent() blob.Store             { return s.files().Parent() }
func (s *keptStore) Sync(ctx context.Context) error { return s.files().Sync(ctx) }

func (s *keptStore) Open(ctx context.Context, name string, size int64) (blob.Reader, error) {
	return s.files().Open(ctx, name, size)
}

func (s *keptStore) Create(ctx context.Context, name string) (blob.Writer, error) {
	return s.files().Create(ctx, name)
}

func (s *keptStore) CreateVolatile(ctx context.Context, name string) (blob.Writer, error) {
	return s.files().CreateVolatile(ctx, name)
}

func (s *keptStore) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	return s.files().PutIfAbsent(ctx, name, data)
}

func (s *keptStore) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	return s.files().Put(ctx, name, data)
}

func (s *keptStore) Stat(ctx context.Context, name string) (blob.Info, error) {
	return s.files().Stat(ctx, name)
}

func (s *keptStore) List(
	ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error,
) error {
	return s.files().List(ctx, folder, options, visit)
}

func (s *keptStore) Delete(ctx context.Context, name string) error {
	return s.files().Delete(ctx, name)
}

// nowhere is the store of a table that has no place yet. It is empty, and takes no files.
type nowhere struct{ name string }

func (n nowhere) Location() string { return n.name }
func (n nowhere) URLs() []string   { return []string{n.name} }
func (nowhere) Parent() blob.Store { return nil }

// Traits expects an object store, so that a command sets aside what uploads need.
func (nowhere) Traits() blob.Traits { return blob.Traits{Latency: time.Millisecond} }

func (nowhere) Open(context.Context, string, int64) (blob.Reader, error) { return nil, fs.ErrNotExist }
func (nowhere) Create(context.Context, string) (blob.Writer, error)      { return nil, fs.ErrNotExist }
func (nowhere) CreateVolatile(context.Context, string) (blob.Writer, error) {
	return nil, fs.ErrNotExist
}
func (nowhere) PutIfAbsent(context.Context, string, io.ReadSeeker) error { return fs.ErrNotExist }
func (nowhere) Put(context.Context, string, io.ReadSeeker) error         { return fs.ErrNotExist }
func (nowhere) Stat(context.Context, string) (blob.Info, error)          { return blob.Info{}, fs.ErrNotExist }
func (nowhere) Sync(context.Context) error                               { return nil }
func (nowhere) Delete(context.Context, string) error                     { return nil }

func (nowhere) List(context.Context, string, blob.ListOptions, func(blob.Info) error) error {
	return nil
}
