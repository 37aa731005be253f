package keyindex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/table"
)

const (
	// indexesAtOnce lets one index sort on all workers while another is in its last merge, which uses one.
	indexesAtOnce = 2
	// catchUpBytes is how much of other writers' data files even the smallest commit indexes along with its own.
	catchUpBytes = 2 << 20
)

// Successor is a rewritten file that has every row of the old one, in the same place.
type Successor struct {
	Old, New *table.File
	// Changed are the columns whose values may differ.
	Changed []int
}

// Extend brings every index up to a table that a commit just produced, by indexing the files that the commit added;
// a successor inherits the entries of its old file where the key did not change. Other files that are not covered
// are indexed too, as far as that does not much more than double the work. It then merges segments in tiers.
// With no index it costs nothing.
func (c *Catalog) Extend(ctx context.Context, after *table.Table, added []*table.File, successors []Successor) error {
	return c.ExtendWithin(ctx, Effort{Rows: math.MaxInt64}, after, added, successors)
}

// ExtendWithin is Extend, but leaves uncovered the files that would take more than an effort.
func (c *Catalog) ExtendWithin(
	ctx context.Context, effort Effort, after *table.Table, added []*table.File, successors []Successor,
) error {
	if len(c.listing) == 0 {
		return nil
	}
	files, err := list(ctx, after.Store) // rivals may have written segments, or dropped an index
	if err != nil {
		return err
	}
	indexes := files.definitions(after)
	if len(indexes) == 0 {
		return nil
	}
	if err := after.HoldFiles(); err != nil {
		return err
	}
	failures := make([]error, len(indexes))
	workers := min(indexesAtOnce, after.Pool.Workers())
	err = parallel.Each(ctx, workers, len(indexes), func(ctx context.Context, _, i int) error {
		x := c.open(ctx, indexes[i], files)
		defer x.Close()
		err := x.extend(ctx, effort.shareOf(x.key, len(indexes)), added, successors)
		failures[i] = x.key.explain(err) // one failure need not stop the others
		return nil
	})
	return cmp.Or(append(failures, err)...)
}

// explain names the index in an error.
func (d *definition) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", d, err)
}

func (d *definition) String() string { return "index on " + strings.Join(d.columnNames(), ", ") }

func (x *Index) extend(ctx context.Context, may allowance, added []*table.File, successors []Successor) error {
	aliases := x.inheritances(successors)
	ours := map[identity]bool{}
	for _, file := range added {
		ours[x.key.identify(file)] = true
	}
	for _, successor := range successors {
		ours[x.key.identify(successor.New)] = true
	}
	var rows atomic.Int64
	if err := x.build(ctx, x.due(ours, aliases, may), aliases, func(n int64) { rows.Add(n) }); err != nil {
		return err
	}
	_, err := x.mergeTier(ctx, mergeBudget(rows.Load(), len(x.segments)))
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	return x.removeDead(ctx)
}

// inheritances returns an alias for each successor that can use the entries of its old file.
func (x *Index) inheritances(successors []Successor) []alias {
	if len(successors) == 0 {
		return nil
	}
	// An alias names the file of the slot itself, so that no chain grows however often a file is rewritten.
	origins := map[identity]slot{}
	for _, s := range x.segments {
		for _, each := range s.slots {
			origins[each.file] = each
		}
	}
	for _, s := range x.segments {
		for _, each := range s.aliases {
			if _, own := origins[each.file]; !own && origins[each.origin].file == each.origin {
				origins[each.file] = origins[each.origin]
			}
		}
	}
	var aliases []alias
	for _, successor := range successors {
		origin, known := origins[x.key.identify(successor.Old)]
		keyChanged := slices.ContainsFunc(successor.Changed, func(column int) bool {
			return slices.Contains(x.Columns, column)
		})
		if known && !keyChanged && successor.New.Rows() == origin.rows {
			aliases = append(aliases, alias{slot{x.key.identify(successor.New), origin.rows}, origin.file})
		}
	}
	return aliases
}

// due returns the live files to index now: of ours that inherit nothing, and then of the others, as many as we
// can afford.
func (x *Index) due(ours map[identity]bool, aliases []alias, may allowance) []int {
	heirs := map[identity]bool{}
	for _, each := range aliases {
		heirs[each.file] = true
	}
	files := x.key.table.Files()
	var due, others []int
	budget := int64(catchUpBytes)
	for _, file := range x.uncovered() {
		switch id := x.key.identify(files[file]); {
		case heirs[id]:
		case !ours[id]:
			others = append(others, file)
		case may.take(files[file].LikelyRows()):
			due, budget = append(due, file), budget+id.size
		}
	}
	const openingBytes, openingRows = 32 << 10, 1000 // opening a file takes as long as indexing this much of one
	for _, file := range others {
		switch rows, cost := files[file].LikelyRows(), files[file].Size+openingBytes; {
		case cost <= budget && may.take(rows):
			due, budget = append(due, file), budget-cost
		case may.takeSpare(rows + openingRows):
			due = append(due, file)
		}
	}
	return due
}
