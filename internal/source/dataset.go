package source

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// datasetContent reads the latest version of a dataset in place; a part is the live rows of a row group.
type datasetContent struct {
	source *Source
	table  *table.Table
	open   func(*table.File) (*table.DataFile, error)
	groups []datasetGroup
	rows   []int64
}

type datasetGroup struct {
	parquet.Group
	file *table.File
	live int64
}

// FindDataset returns the store of the dataset that is the whole of a source, or nil if the source is anything else.
func FindDataset(ctx context.Context, opener stores.Opener, spec plan.Source) (blob.Store, error) {
	if len(spec.Paths) != 1 {
		return nil, nil
	}
	inputs, err := discover(ctx, opener, spec, nil)
	if _, isEmpty := errors.AsType[emptyError](err); isEmpty {
		return nil, nil
	}
	if err != nil || len(inputs) != 1 || inputs[0].dataset == "" || len(inputs[0].folders) > 0 {
		return nil, err
	}
	return inputs[0].opener.Metered(opener.Meter).Open(ctx, inputs[0].dataset)
}

// Dataset returns the version that is read of a source which is one dataset, and else nil.
func (s *Source) Dataset() *table.Table {
	if content, ok := s.inputs[0].content.(*datasetContent); ok && len(s.inputs) == 1 {
		return content.table
	}
	return nil
}

func (s *Source) loadDataset(ctx context.Context, in *input) error {
	ctx = stores.WithRole(ctx, stores.Source)
	store, err := in.opener.Metered(s.meter).Open(ctx, in.dataset)
	if err != nil {
		return err
	}
	opened, err := formats.Open(ctx, store, s.pool, in.at)
	if err != nil {
		return err
	}
	d := &datasetContent{source: s, table: opened}
	d.open = func(file *table.File) (*table.DataFile, error) { return opened.OpenFile(ctx, file) }
	in.content = d

	files := opened.Files()
	groups := make([][]datasetGroup, len(files))
	err = parallel.Each(ctx, s.pool.Workers(), len(files), func(ctx context.Context, _, i int) (err error) {
		groups[i], err = d.liveGroups(ctx, files[i])
		return err
	})
	if err != nil {
		return err
	}
	d.groups = slices.Concat(groups...)
	for _, group := range d.groups {
		d.rows = append(d.rows, group.live)
	}
	var fields []field
	for i, column := range opened.Schema.Arrow().Fields() {
		fields = append(fields, field{name: column.Name, read: column.Type, declared: opened.Schema.Declared(i)})
	}
	return s.describe(in, d, &layout{fields: fields})
}

func (d *datasetContent) liveGroups(ctx context.Context, entry *table.File) ([]datasetGroup, error) {
	file, release, err := d.file(entry)
	if err != nil {
		return nil, err
	}
	defer release()
	deleted, err := d.table.Deleted(ctx, entry)
	if err != nil {
		return nil, err
	}
	var groups []datasetGroup
	var before uint64
	for _, group := range file.Groups() {
		through := deleted.Rank(uint64(group.Start + group.Rows - 1))
		if live := group.Rows - int64(through-before); live > 0 {
			groups = append(groups, datasetGroup{group, entry, live})
		}
		before = through
	}
	return groups, nil
}

func (d *datasetContent) file(entry *table.File) (*table.DataFile, func(), error) {
	file, release, err := d.source.handles.use(entry, func() (*handle, error) {
		file, err := d.open(entry)
		if err != nil {
			return nil, err
		}
		chunks := len(file.Groups()) * d.table.Schema.Arrow().NumFields()
		return &handle{value: file, chunks: chunks, close: file.Close}, nil
	})
	if err != nil {
		return nil, nil, err
	}
	return file.(*table.DataFile), release, nil
}

func (d *datasetContent) parts() []int64 { return d.rows }

func (d *datasetContent) cursor(ctx context.Context, part int, fields []int, reuse bool) (batch.Cursor, int64, error) {
	group := d.groups[part]
	var deleted *roaring64.Bitmap
	if group.live < group.Rows {
		var err error
		deleted, err = d.table.Deleted(stores.WithRole(ctx, stores.Source), group.file)
		if err != nil {
			return nil, 0, err
		}
	}
	file, release, err := d.file(group.file)
	if err != nil {
		return nil, 0, err
	}
	rows, err := file.Cursor(fields, reuse)
	if err != nil {
		release()
		return nil, 0, err
	}
	rows = releasingCursor{rows, release}
	if deleted == nil {
		return rows, group.Start, nil
	}
	return &liveCursor{Cursor: rows, deleted: deleted, start: group.Start}, 0, nil
}

func (d *datasetContent) locate(part int, row int64) errs.Location {
	return locateRow(d.rows, part, row)
}

func (d *datasetContent) close() { d.table.Close() }

// liveCursor numbers the rows of a row group as if the deleted ones were not there.
type liveCursor struct {
	batch.Cursor
	deleted *roaring64.Bitmap
	// Live row number passed is the first live row at or after row start of the file.
	start, passed    int64
	row              int64
	wanted, physical []int64
}

func (c *liveCursor) SkipTo(row int64) error {
	c.row = row
	return nil
}

func (c *liveCursor) Next(limit int) (arrow.RecordBatch, error) {
	c.wanted = c.wanted[:0]
	for i := range int64(limit) {
		c.wanted = append(c.wanted, c.row+i)
	}
	return c.Take(c.wanted)
}

func (c *liveCursor) Take(rows []int64) (arrow.RecordBatch, error) {
	dead := c.deleted.Iterator()
	dead.AdvanceIfNeeded(uint64(c.start))
	shift := c.start - c.passed
	c.physical = c.physical[:0]
	for _, row := range rows {
		for ; dead.HasNext() && int64(dead.PeekNext()) <= row+shift; dead.Next() {
			shift++
		}
		c.physical = append(c.physical, row+shift)
	}
	taken, err := c.Cursor.Take(c.physical)
	if err != nil {
		return nil, err
	}
	last := taken.NumRows() - 1
	c.start, c.passed, c.row = c.physical[last]+1, rows[last]+1, rows[last]+1
	return taken, nil
}
