// Package keyindex maps keys to the rows that hold them, in immutable segments under _mergeinsert/. An index can be
// incomplete but never wrong, and the table is whole without it.
package keyindex

import (
	"context"

	"mergeinsert/internal/deltalog"
	"mergeinsert/internal/table"
)

// Catalog is the indexes of a table, as one listing found them.
type Catalog struct{}

// Load finds the indexes of a table. Trouble is a warning, and gives fewer indexes.
func Load(ctx context.Context, t *table.Table) *Catalog { panic("todo") }

// Index is the segments for one key, bound to the live files of one version. It is safe for concurrent use.
type Index struct {
	// Columns is the key, in the order in which it is encoded.
	Columns []int
}

// Open returns the index on these columns, in any order, or nil. A damaged or missing segment is a warning, and
// covers nothing.
func (c *Catalog) Open(ctx context.Context, columns []int) *Index { panic("todo") }

// Close closes the segments.
func (x *Index) Close() { panic("todo") }

// Covers reports whether the index knows the keys of a file, given by its position in Table.Files.
func (x *Index) Covers(file int) bool { panic("todo") }

// LookupCost estimates, in nanoseconds of one core, a lookup of so many keys.
func (x *Index) LookupCost(keys int64) float64 { panic("todo") }

// Lookup passes found each row of a covered file that holds one of the keys, which are distinct, in any order, and
// encoded by package keys. Rows that deletion vectors remove are found too. It uses the calling goroutine, and
// memory in proportion to count. A damaged block gives a *DamagedError, and the index then no longer covers the
// files of that segment.
func (x *Index) Lookup(ctx context.Context, count int, key func(i int) []byte, found func(i, file int, row int64) error) error {
	panic("todo")
}

// DamagedError means that a lookup was incomplete: plan again.
type DamagedError struct{ Segment string }

func (e *DamagedError) Error() string { return "index segment " + e.Segment + " is damaged" }

// Successor is a rewritten file that has every row of the old one, in the same place.
type Successor struct {
	Old, New *deltalog.File
	// Changed are the columns whose values may differ.
	Changed []int
}

// Extend brings every index up to a table that a commit just produced, by indexing the files that the commit added;
// a successor inherits the entries of its old file where the key did not change. It then merges segments in tiers.
// With no index it costs nothing.
func (c *Catalog) Extend(ctx context.Context, after *table.Table, added []*deltalog.File, successors []Successor) error {
	panic("todo")
}
