package catalog

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Directory is the catalog of a table that has no server: the highest metadata/vN.metadata.json is current.
type Directory struct {
	store  blob.Store
	warned sync.Once
}

// NewDirectory returns the catalog of the table that a store holds, or will hold.
func NewDirectory(store blob.Store) *Directory { return &Directory{store: store} }

// listing is the metadata files of a directory.
type listing struct {
	// newest is the highest vN. Its file has no name if there is none.
	newest Metadata
	// ofCatalog has the names that a catalog gave, by their numbers.
	ofCatalog map[int64][]string
}

// Load implements Catalog, with a number of requests that does not grow with the table's history.
func (d *Directory) Load(ctx context.Context) (*Metadata, error) {
	const mostTries = 10
	for try := 1; ; try++ {
		m, err := d.loadNewest(ctx)
		// Once a rival has committed, it may delete the file that was the newest.
		if !errors.Is(err, fs.ErrNotExist) || try == mostTries {
			return m, err
		}
	}
}

func (d *Directory) loadNewest(ctx context.Context) (*Metadata, error) {
	started := time.Now()
	var hinted Metadata
	var found listing
	var requests errgroup.Group
	requests.Go(func() (err error) {
		hinted, err = d.followHint(ctx)
		return err
	})
	requests.Go(func() (err error) { // a catalog may have taken the table over, and left the hint behind
		found, err = d.list(ctx, Folder+"/0")
		return err
	})
	err := requests.Wait()
	if err == nil && (hinted.JSON == nil || len(found.ofCatalog) > 0) {
		found, err = d.list(ctx, "")
	}
	hinted.seen, found.newest.seen = started, started
	switch {
	case err != nil:
		return nil, err
	case len(found.ofCatalog) > 0:
		return d.loadOfCatalog(ctx, found.ofCatalog)
	case hinted.JSON != nil:
		return &hinted, nil
	case found.newest.file.Name == "":
		return nil, errs.Usage.Errorf("%w at %s", table.ErrNoTable, d.store.Location())
	}
	return &found.newest, d.read(ctx, &found.newest)
}

func (d *Directory) read(ctx context.Context, m *Metadata) (err error) {
	m.Location = d.urlOf(m.file.Name)
	m.JSON, err = ReadFile(ctx, d.store, m.file.Name)
	return err
}

func (d *Directory) urlOf(name string) string {
	return strings.TrimSuffix(d.store.URLs()[0], "/") + "/" + name
}

// followHint reads the last of the versions that follow the hinted one. It returns no JSON if the hint is of no use.
func (d *Directory) followHint(ctx context.Context) (Metadata, error) {
	const largestHint, mostProbed = 1 << 10, 20
	text, err := blob.ReadFile(ctx, d.store, HintName, largestHint)
	if err != nil {
		return Metadata{}, nil
	}
	hint, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 62)
	if err != nil {
		return Metadata{}, nil
	}
	for number := int64(hint); number < int64(hint)+mostProbed; number++ {
		files, err := d.stat(ctx, append(spellings(number), spellings(number+1)...))
		if err != nil {
			return Metadata{}, err
		}
		this := slices.IndexFunc(files[:len(suffixes)], exists)
		if this < 0 {
			break
		}
		if !slices.ContainsFunc(files[len(suffixes):], exists) {
			latest := Metadata{number: number, file: files[this]}
			err := d.read(ctx, &latest)
			return latest, err
		}
	}
	return Metadata{}, nil
}

// spellings returns the names that a version may have.
func spellings(number int64) []string {
	names := make([]string, len(suffixes))
	for i, suffix := range suffixes {
		names[i] = versionName(number, suffix)
	}
	return names
}

func exists(file blob.Info) bool { return file.Name != "" }

// stat describes files in one round trip. A missing one has no name.
func (d *Directory) stat(ctx context.Context, names []string) ([]blob.Info, error) {
	files := make([]blob.Info, len(names))
	var requests errgroup.Group
	for i, name := range names {
		requests.Go(func() error {
			file, err := d.store.Stat(ctx, name)
			if err == nil {
				files[i] = file
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		})
	}
	return files, requests.Wait()
}

func (d *Directory) list(ctx context.Context, prefix string) (listing, error) {
	found := listing{ofCatalog: map[int64][]string{}}
	options := blob.ListOptions{Prefix: prefix, NamesOnly: true, AnyOrder: true}
	err := d.store.List(ctx, Folder, options, func(file blob.Info) error {
		switch number, ofCatalog, ok := parseName(file.Name); {
		case ok && ofCatalog:
			found.ofCatalog[number] = append(found.ofCatalog[number], file.Name)
		case ok && number >= found.newest.number:
			found.newest = Metadata{number: number, file: blob.Info{Name: file.Name, ETag: file.ETag}}
		}
		return nil
	})
	return found, err
}

// loadOfCatalog reads the highest version. Only the catalog knows for certain that it was committed.
func (d *Directory) loadOfCatalog(ctx context.Context, names map[int64][]string) (*Metadata, error) {
	const advice = "name it as iceberg://NAMESPACE.TABLE, with --catalog"
	var highest int64
	for number := range names {
		highest = max(highest, number)
	}
	// Two first versions are those of a table that was dropped and made anew.
	for _, rivals := range [][]string{names[highest], names[0]} {
		if len(rivals) > 1 {
			slices.Sort(rivals)
			return nil, errs.Unsupported.Errorf("the Iceberg table at %s belongs to a catalog, and only that knows "+
				"whether %s or %s counts; %s", d.store.Location(), rivals[0], rivals[1], advice)
		}
	}
	m := &Metadata{file: blob.Info{Name: names[highest][0]}}
	m.ReadOnly = errs.Unsupported.Errorf("the Iceberg table at %s belongs to a catalog, so its directory is read "+
		"only; to change it, %s", d.store.Location(), advice)
	d.warned.Do(func() {
		progress.Warnf(ctx, "the Iceberg table at %s belongs to a catalog; reading %s, its newest metadata, "+
			"which the catalog may not have accepted", d.store.Location(), m.file.Name)
	})
	return m, d.read(ctx, m)
}
