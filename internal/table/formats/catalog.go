package formats

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg"
	"mergeinsert/internal/table/iceberg/catalog"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Catalog is the REST catalog of the tables that are named as iceberg://NAMESPACE.TABLE. It is not looked for until one
// is opened.
type Catalog struct {
	// Name is a URL, a name in pyiceberg's configuration, or empty for the default.
	Name       string
	Properties map[string]string

	mu      sync.Mutex
	service *catalog.Service
}

// Open is a stores.Opener's Catalog. The table need not exist yet.
func (c *Catalog) Open(ctx context.Context, opener stores.Opener, location string) (blob.Store, error) {
	name, err := catalog.ParseName(location)
	if err != nil {
		return nil, err
	}
	service, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	entry := &entry{name: name.String(), rest: service.Table(name), opener: opener}
	entry.latest.Store(&site{Store: nowhere{entry.name}})
	store := &keptStore{entry: entry}
	if err := store.locate(ctx); err != nil && !errors.Is(err, table.ErrNoTable) {
		return nil, err
	}
	return store, nil
}

func (c *Catalog) connect(ctx context.Context) (*catalog.Service, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.service != nil {
		return c.service, nil
	}
	properties, err := catalog.Configure(c.Name, c.Properties)
	if err == nil {
		c.service, err = catalog.Connect(ctx, properties)
	}
	return c.service, err
}

// entry is a name in a catalog.
type entry struct {
	name   string
	rest   *catalog.REST
	opener stores.Opener
	// latest is where its table was last seen.
	latest atomic.Pointer[site]
}

// site is where the files of a table are.
type site struct {
	blob.Store
	// root is the location as the catalog spells it. It is empty, and storage is nil, if there is no table.
	root    string
	storage *catalog.Storage
}

func (e *entry) siteOf(ctx context.Context, m *catalog.Metadata) (*site, error) {
	location := m.Root
	// Iceberg's locations have no escapes, which a file URL of the user's would.
	if strings.HasPrefix(location, "file:") {
		location = stores.LocalPath(strings.ReplaceAll(location, "%", "%25"))
	} else if rest, ok := strings.CutPrefix(location, "s3n://"); ok {
		location = "s3://" + rest
	}
	if !stores.IsURL(location) && !filepath.IsAbs(location) || stores.IsInCatalog(location) {
		return nil, errs.Unsupported.Errorf("the catalog has %s at %q, which is neither an absolute path nor "+
			"the URL of a store", e.name, stores.Redact(m.Root))
	}
	found := &site{root: m.Root, storage: e.rest.Storage(m, e.opener)}
	opener, err := found.storage.OpenerFor(location)
	if err != nil {
		return nil, err
	}
	found.Store, err = opener.Open(ctx, location)
	if err != nil {
		return nil, errs.KindOf(err).Errorf("the catalog has %s at %s: %w", e.name, stores.Redact(m.Root), err)
	}
	return found, nil
}

var errMoved = errs.Conflict.Errorf("%w: the table was moved, or dropped and made anew", table.ErrConflict)

// catalogAt is the catalog of a table for as long as that is at one site.
type catalogAt struct {
	*catalog.REST
	root string
}

func (c *catalogAt) Load(ctx context.Context) (*catalog.Metadata, error) {
	m, err := c.REST.Load(ctx)
	if err == nil && m.Root != c.root {
		return nil, errMoved
	}
	return m, err
}

// withCatalogLog is withLog for a store that is, or wraps, a kept one.
func withCatalogLog[T any](
	ctx context.Context, store blob.Store, kept *keptStore, read func(blob.Store, table.Log) (T, error),
) (found T, err error) {
	readSite := func() (T, error) {
		store, kept := store, kept
		if store == blob.Store(kept) { // which another command may move
			kept = kept.pin(nil)
			store = kept
		}
		return read(store, &iceberg.Log{Store: store, Catalog: &catalogAt{kept.rest, kept.site().root}})
	}
	if kept.site().root != "" {
		found, err = readSite()
		if !errors.Is(err, errMoved) {
			return found, err
		}
	}
	if err := kept.locate(ctx); err != nil {
		return found, err
	}
	return readSite()
}

// draftInCatalog asks the catalog for a place, unless nothing is to be written there.
func (f Format) draftInCatalog(
	ctx context.Context, store blob.Store, kept *keptStore, pool *memlimit.Pool, columns *schema.Schema,
	settings table.Settings,
) (*table.Table, error) {
	placeless, err := table.Draft(store, f.newLog(store, kept.rest), pool, columns, settings)
	if err != nil || store.Traits().Discards {
		return placeless, err
	}
	first, err := iceberg.FirstMetadata(placeless.Definition)
	if err != nil {
		return nil, err
	}
	creating, staged, err := kept.rest.Stage(ctx, first)
	if errors.Is(err, catalog.ErrLost) {
		return nil, errs.Conflict.Errorf("%w: %s was created meanwhile", table.ErrConflict, kept.name)
	} else if err != nil {
		return nil, err
	}
	at, err := kept.siteOf(ctx, staged)
	if err != nil {
		return nil, err
	}
	kept.moveTo(at)
	return table.Draft(store, f.newLog(store, &catalogAt{creating, at.root}), pool, columns, settings)
}
