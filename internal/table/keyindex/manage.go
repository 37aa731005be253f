package keyindex

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/keys"
	"mergeinsert/pkg/errs"
)

// abandonedAfter is how long a temporary file must have been left alone to count as a dead writer's.
const abandonedAfter = time.Hour

// Status describes an index.
type Status struct {
	Columns                   []string
	Segments, DamagedSegments int
	// CoveredFiles of the table's live Files have their keys in the index.
	CoveredFiles, Files int
	Entries, Bytes      int64
}

// Err returns why the indexes could not be listed, for a command that cannot do without them.
func (c *Catalog) Err() error { return c.listErr }

// Describe returns the state of every index, sorted by columns. It reads only the footers of the segments.
func (c *Catalog) Describe(ctx context.Context) []Status {
	var all []Status
	for _, key := range c.listing.definitions(c.table) {
		x := c.open(ctx, key, c.listing)
		all = append(all, x.status())
		x.Close()
	}
	slices.SortFunc(all, func(a, b Status) int { return slices.Compare(a.Columns, b.Columns) })
	return all
}

func (x *Index) status() Status {
	status := Status{
		Columns: x.key.columnNames(), Segments: len(x.segments) + len(x.unusable),
		Files: len(x.cover), CoveredFiles: len(x.cover) - len(x.uncovered()),
	}
	for _, s := range x.segments {
		status.Entries += s.tree.entries
		status.Bytes += s.reader.Size()
	}
	for _, each := range x.unusable {
		status.Bytes += each.Size
		if errors.Is(each.err, errDamaged) {
			status.DamagedSegments++
		}
	}
	return status
}

// Create builds an index on these columns. If there is one already, it is brought up to date.
func (c *Catalog) Create(ctx context.Context, columns []int) (Status, error) {
	if key := c.find(columns); key != nil || c.listErr != nil {
		return c.UpdateOn(ctx, columns)
	}
	if len(columns) > MaxColumns {
		return Status{}, errs.Usage.Errorf("an index has at most %d columns, and %d were given", MaxColumns,
			len(columns))
	}
	for _, column := range columns {
		if err := keys.Check(c.table.Schema.Arrow().Field(column)); err != nil {
			return Status{}, err
		}
	}
	// The marker comes first, so that merges that commit during the build index their own files.
	key := define(c.table, columns)
	err := c.table.Store.Put(ctx, key.marker, strings.NewReader(""))
	var status Status
	if err == nil {
		status, err = c.update(ctx, key)
	}
	if err != nil {
		_ = c.table.Store.Delete(context.WithoutCancel(ctx), key.marker) // vacuum sweeps any segment
	}
	return status, err
}

// Update brings every index up to date: it checks each block, replaces what is damaged, indexes the files that are
// not covered, and does all the merging that is due.
func (c *Catalog) Update(ctx context.Context) error {
	for _, key := range c.listing.definitions(c.table) {
		if _, err := c.update(ctx, key); err != nil {
			return err
		}
	}
	return c.listErr
}

// UpdateOn is Update for the index on these columns.
func (c *Catalog) UpdateOn(ctx context.Context, columns []int) (Status, error) {
	key, err := c.require(columns)
	if err != nil {
		return Status{}, err
	}
	return c.update(ctx, key)
}

func (c *Catalog) require(columns []int) (*definition, error) {
	if key := c.find(columns); key != nil || c.listErr != nil {
		return key, c.listErr
	}
	return nil, errs.Usage.Errorf("there is no %s; `mergeinsert index list` shows the indexes",
		define(c.table, columns))
}

func (c *Catalog) update(ctx context.Context, key *definition) (Status, error) {
	x := c.open(ctx, key, c.listing)
	defer x.Close()
	if err := x.update(ctx); err != nil {
		return Status{}, key.explain(err)
	}
	files, err := list(ctx, c.table.Store)
	if err != nil {
		return Status{}, err
	}
	c.listing = files
	updated := c.open(ctx, key, files)
	defer updated.Close()
	return updated.status(), ctx.Err()
}

func (x *Index) update(ctx context.Context) error {
	for _, s := range slices.Clone(x.segments) {
		err := s.check(ctx, nil)
		if errors.Is(err, errDamaged) {
			err = x.remove(ctx, []*segment{s})
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	due := x.uncovered()
	var rows int64
	for _, file := range due {
		rows += max(x.key.table.Files()[file].Rows(), 0)
	}
	observer := progress.From(ctx)
	observer.Phase("building the "+x.key.String(), rows)
	if err := x.build(ctx, due, nil, observer.Advance); err != nil {
		return err
	}
	for merged := true; merged; {
		var err error
		merged, err = x.mergeTier(ctx, math.MaxInt64)
		if err != nil {
			return err
		}
	}
	return x.removeDead(ctx)
}

// Drop deletes the index on these columns.
func (c *Catalog) Drop(ctx context.Context, columns []int) error {
	if _, err := c.require(columns); err != nil {
		return err
	}
	for _, key := range c.listing.definitions(c.table) {
		if !key.isOn(columns) {
			continue // rivals may each have created it, with the columns in another order
		}
		for _, file := range append([]blob.Info{{Name: key.marker}}, c.listing.segments(key)...) {
			if err := c.table.Store.Delete(ctx, file.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Sweep deletes, unless dryRun is set, and returns the files that no index needs: segments without a live file, what
// is left of indexes that were dropped or whose columns or table are gone, and the temporary files of dead writers.
func (c *Catalog) Sweep(ctx context.Context, dryRun bool) ([]blob.Info, error) {
	current := map[string]bool{}
	var dead []blob.Info
	for _, key := range c.listing.definitions(c.table) {
		current[key.id], current[key.marker] = true, true
		x := c.open(ctx, key, c.listing)
		dead = append(dead, x.dead()...)
		x.Close()
	}
	for _, file := range c.listing {
		id, _, isSegment := parseSegmentName(file.Name)
		if (isSegment && !current[id]) || (strings.HasSuffix(file.Name, markerSuffix) && !current[file.Name]) ||
			(blob.IsTemporary(file.Name) && time.Since(file.Modified) > abandonedAfter) {
			dead = append(dead, file)
		}
	}
	if err := cmp.Or(c.listErr, ctx.Err()); err != nil || dryRun {
		return dead, err
	}
	for i, file := range dead {
		if err := c.table.Store.Delete(ctx, file.Name); err != nil {
			return dead[:i], err
		}
	}
	return dead, nil
}
