// Package keyindex maps keys to the rows that hold them, in immutable segments under _mergeinsert/. An index can be
// incomplete but never wrong, and the table is whole without it.
//
// A segment states facts that stay true: this data file has these keys in these rows. So writers need no lock, and
// the worst that a race can do is to index a file twice or not at all. docs/key-index.md has the format.
package keyindex

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

// Folder holds every file of every index. Other tools leave it alone, since its name starts with an underscore.
const Folder = reserved.Private

const (
	indexFolder   = Folder + "/index/"
	markerSuffix  = ".key"
	segmentSuffix = ".seg"
)

// Owns reports whether a name in the store is in the folder that Sweep clears.
func Owns(name string) bool { return strings.HasPrefix(name, indexFolder) }

// Catalog is the indexes of a table, as one listing found them.
type Catalog struct {
	table   *table.Table
	listing listing
	// listErr is why the listing is empty, if it failed.
	listErr error
	// damaged has the names of the segments that were found damaged, and warned of.
	damaged sync.Map
}

// Load finds the indexes of a table. Trouble is a warning, and gives fewer indexes.
func Load(ctx context.Context, t *table.Table) *Catalog {
	c := &Catalog{table: t}
	if t.Snapshot == nil {
		return c
	}
	c.listing, c.listErr = list(ctx, t.Store)
	if len(c.listing.definitions(t)) > 0 {
		if err := t.HoldFiles(); err != nil {
			c.listing, c.listErr = nil, fmt.Errorf("the key indexes cannot be used: %w", err)
		}
	}
	if c.listErr != nil && ctx.Err() == nil {
		progress.Warnf(ctx, "%v", c.listErr)
	}
	return c
}

// Open returns the index on these columns, in any order, or nil. A damaged or missing segment is a warning, and
// covers nothing.
func (c *Catalog) Open(ctx context.Context, columns []int) *Index {
	if key := c.find(columns); key != nil {
		return c.open(ctx, key, c.listing)
	}
	return nil
}

func (c *Catalog) find(columns []int) *definition {
	for _, key := range c.listing.definitions(c.table) {
		if key.isOn(columns) {
			return key
		}
	}
	return nil
}

// report warns of a segment that cannot be read, and remembers a damaged one.
func (c *Catalog) report(ctx context.Context, name string, err error) {
	switch {
	case ctx.Err() != nil, errors.Is(err, fs.ErrNotExist): // a rival merged it into another
	case !errors.Is(err, errDamaged):
		progress.Warnf(ctx, "index segment %s is not used: %v", name, err)
	default:
		if _, known := c.damaged.LoadOrStore(name, true); !known {
			progress.Warnf(ctx, "index segment %s is damaged and is not used; `mergeinsert index update` replaces it",
				name)
		}
	}
}

// listing is the files in the index folder, sorted by name.
type listing []blob.Info

func list(ctx context.Context, store blob.Store) (listing, error) {
	var files listing
	err := store.List(ctx, indexFolder, blob.ListOptions{}, func(file blob.Info) error {
		files = append(files, file)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("the key indexes cannot be listed: %w", err)
	}
	return files, nil
}

func (l listing) definitions(t *table.Table) []*definition {
	var found []*definition
	for _, file := range l {
		if strings.HasSuffix(file.Name, markerSuffix) {
			if key := defineMarked(t, file.Name); key != nil {
				found = append(found, key)
			}
		}
	}
	return found
}

// segments returns the segments of an index, newest first. Where two hold the same file, every process thus takes
// the same one for the spare, and a merged segment is never the spare of its own inputs.
func (l listing) segments(key *definition) []blob.Info {
	var found []blob.Info
	for _, file := range slices.Backward(l) {
		if id, _, ok := parseSegmentName(file.Name); ok && id == key.id {
			found = append(found, file)
		}
	}
	return found
}

func segmentName(id string, sequence uint64) string {
	return fmt.Sprintf("%s%s-%012d-%016x%s", indexFolder, id, sequence, rand.Uint64(), segmentSuffix)
}

func parseSegmentName(name string) (id string, sequence uint64, ok bool) {
	stem, ok := strings.CutSuffix(strings.TrimPrefix(name, indexFolder), segmentSuffix)
	parts := strings.Split(stem, "-")
	if !ok || len(parts) != 3 {
		return "", 0, false
	}
	sequence, err := strconv.ParseUint(parts[1], 10, 63)
	return parts[0], sequence, err == nil
}
