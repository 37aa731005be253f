package parquet

import (
	"context"
	"errors"
	"fmt"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
)

// Splice is some rows of another file, with changes. Rows count from the start of that file, and rise strictly.
type Splice struct {
	From *File
	// Start and End enclose the rows, which lie in one row group.
	Start, End int64
	// Drop are rows to leave out.
	Drop []int64
	// Columns has an entry for each column of the writer.
	Columns []SpliceColumn
	// Validate decodes every page that is copied, and takes statistics from the values: for files from users.
	// Pages that are so large that they would slow every later merge are cut up instead of copied.
	Validate bool
	// HasSpareCore lets the splice share its columns with a second goroutine.
	HasSpareCore bool
}

// SpliceColumn says where one column of a splice comes from.
type SpliceColumn struct {
	// From is the top-level column of the other file, or -1 for nulls.
	From int
	// Decode uses Convert even where the layouts look alike.
	Decode bool
	// Convert turns what a cursor reads of it into the writer's type. It is used where the layouts differ, and on the
	// nulls of -1. It may be nil if the types are the same.
	Convert func(arrow.Array) (arrow.Array, error)
	// Fill, if set, replaces nulls among the converted values of the rows from first on, so every row is decoded.
	Fill func(values arrow.Array, first int64) arrow.Array
	// Patch, if set, gives the new values when the column's turn comes, so that only one column's need be in memory.
	// With a spare core it may be called twice, and while that of another column is.
	Patch func() (Patch, error)
}

// Patch gives a column new values at some rows, none of which is dropped.
type Patch struct {
	Rows   []int64
	Values arrow.Array
}

// groupSplice is a splice in progress.
type groupSplice struct {
	Splice
	ctx    context.Context
	writer *Writer
	group  int
	chunks []writtenChunk
	patch  Patch // of the column in progress
	// largeRows are those of the patch whose new values are large.
	largeRows []int64
	// helper is set in the helper's own copy of the splice.
	helper *spliceHelper
}

// Splice ends any row group in progress, and appends the rows as one of their own, column by column, holding only
// a few pages. Column chunks and pages that do not change are copied as bytes.
func (w *Writer) Splice(ctx context.Context, splice Splice) error {
	if w.EndGroup() == nil {
		w.err = (&groupSplice{Splice: splice, ctx: ctx, writer: w}).run()
	}
	return w.err
}

func (g *groupSplice) run() error {
	w := g.writer
	if err := g.check(); err != nil {
		return fmt.Errorf("splicing %s: %w", g.From.name, err)
	}
	if g.rows() == 0 {
		return nil
	}
	sources := make([][]*chunkMeta, len(g.Columns))
	for i, column := range g.Columns {
		var err error
		sources[i], err = w.matchingChunks(g.From, g.group, i, column.From)
		if err != nil {
			return err
		}
	}
	g.prefetch(sources)
	w.out.chooseEffort(g.Validate)
	offset := w.out.sink.offset
	helper := g.startHelper(sources)
	defer helper.stop()
	for i := range g.Columns {
		if err := g.writeColumn(i, sources[i], helper); err != nil {
			return err
		}
	}
	w.out.sink.finishCopy() // the other file may be closed after this call
	w.footer.addGroup(offset, g.rows(), g.chunks)
	return w.out.sink.err
}

func (g *groupSplice) writeColumn(column int, sources []*chunkMeta, helper *spliceHelper) error {
	encoded, err := helper.hasEncoded(column)
	if err != nil {
		return err
	}
	if encoded {
		chunk, err := g.writer.columns[column][0].finishChunk()
		g.chunks = append(g.chunks, chunk)
		return err
	}
	if err := g.loadPatch(column); err != nil {
		return err
	}
	return g.spliceColumn(column, sources)
}

// rows returns the number of rows that are written.
func (g *groupSplice) rows() int64 { return g.End - g.Start - int64(len(g.Drop)) }

// check finds the row group, and refuses arguments that would write wrong rows.
func (g *groupSplice) check() error {
	groups := g.From.groups
	g.group = g.From.groupOf(g.Start)
	inGroup := g.group >= 0 && g.Start < g.End && g.End <= groups[g.group].Start+groups[g.group].Rows
	switch {
	case !inGroup && g.Start != g.End:
		return fmt.Errorf("rows %d to %d do not lie in one row group", g.Start, g.End)
	case len(g.Columns) != len(g.writer.columns):
		return fmt.Errorf("%d columns were given for %d", len(g.Columns), len(g.writer.columns))
	case !g.rise(g.Drop, nil):
		return errors.New("the dropped rows are out of order or of range")
	}
	for _, column := range g.Columns {
		if column.From < -1 || column.From >= len(g.From.columns) {
			return fmt.Errorf("it has no column %d", column.From)
		}
	}
	return nil
}

func (g *groupSplice) loadPatch(column int) (err error) {
	g.patch = Patch{}
	if load := g.Columns[column].Patch; load != nil {
		g.patch, err = load()
	}
	switch rows, values := g.patch.Rows, g.patch.Values; {
	case err != nil:
		return err
	case !g.rise(rows, g.Drop):
		err = errors.New("the changed rows are dropped, out of order or out of range")
	case len(rows) > 0 && (values == nil || values.Len() != len(rows)):
		err = errors.New("there is not a value for each changed row")
	default:
		g.largeRows, err = g.patch.largeRows(g.writer.columns[column])
		return err
	}
	return fmt.Errorf("splicing column %d of %s: %w", column, g.From.name, err)
}

// rise reports whether the rows rise strictly inside the splice, and miss the others.
func (g *groupSplice) rise(rows, others []int64) bool {
	next := g.Start
	for _, row := range rows {
		for len(others) > 0 && others[0] < row {
			others = others[1:]
		}
		if row < next || row >= g.End || len(others) > 0 && others[0] == row {
			return false
		}
		next = row + 1
	}
	return true
}

func (g *groupSplice) prefetch(sources [][]*chunkMeta) {
	remote, ok := g.From.reader.(blob.Prefetcher)
	if !ok {
		return
	}
	var indexes, pages []blob.Range
	for _, chunks := range sources {
		for _, c := range chunks {
			indexes = g.From.appendRange(indexes, c.offsetIndexAt, int64(c.offsetIndexLength))
			indexes = g.From.appendRange(indexes, c.columnIndexAt, int64(c.columnIndexLength))
			pages = g.From.appendRange(pages, c.start, c.size)
		}
	}
	remote.Prefetch(append(indexes, pages...))
}

// keepsChunk reports whether the column in progress has the same values as in the source's row group.
func (g *groupSplice) keepsChunk() bool {
	return g.rows() == g.From.groups[g.group].Rows && len(g.patch.Rows) == 0
}

// spliceColumn writes the chunks of one column, each in the cheapest way. sources is nil if the layouts differ.
func (g *groupSplice) spliceColumn(column int, sources []*chunkMeta) error {
	leaves := g.writer.columns[column]
	keeps := g.keepsChunk()
	copies := func(source *chunkMeta) bool { return keeps && !g.Validate && g.From.canCopyUnread(source) }
	for _, source := range sources {
		if !copies(source) && !g.From.canPatch(source) {
			return g.convertColumn(column)
		}
	}
	if sources == nil || g.Columns[column].Fill != nil || g.Columns[column].Decode || len(g.largeRows) > 0 {
		return g.convertColumn(column)
	}
	for i, source := range sources {
		if err := g.ctx.Err(); err != nil {
			return err
		}
		var chunk writtenChunk
		var err error
		if copies(source) {
			chunk, err = leaves[i].copyChunk(g.From, source)
		} else {
			chunk, err = g.patchChunk(&leaves[i], source)
		}
		if err != nil {
			return err
		}
		g.chunks = append(g.chunks, chunk)
	}
	return nil
}

// rowEdits is the changes to one leaf that are still to be made.
type rowEdits struct {
	drops, patches []int64
	// values shreds the new values, of which next is that of patches[0].
	values shredder
	next   int
}

func (g *groupSplice) editsOf(leaf *leafLayout) (edits rowEdits, err error) {
	edits = rowEdits{drops: g.Drop, patches: g.patch.Rows, values: shredder{leafLayout: leaf}}
	if len(g.patch.Rows) > 0 {
		err = edits.values.bind(g.patch.Values)
	}
	return edits, err
}

// before returns the dropped and the patched rows that come before end.
func (e *rowEdits) before(end int64) (drops, patches []int64) {
	return rowsBefore(e.drops, end), rowsBefore(e.patches, end)
}

// pass moves on by so many drops and patches.
func (e *rowEdits) pass(drops, patches int) {
	e.drops, e.patches, e.next = e.drops[drops:], e.patches[patches:], e.next+patches
}

func rowsBefore(rows []int64, end int64) []int64 {
	return rows[:sort.Search(len(rows), func(i int) bool { return rows[i] >= end })]
}

// editRun is consecutive rows that are all dropped or all patched.
type editRun struct {
	row     int64
	rows    int
	patched bool
}

// takeRun removes the first run from one of the lists. It has no rows if both are empty.
func takeRun(drops, patches *[]int64) editRun {
	from := patches
	if len(*patches) == 0 || len(*drops) > 0 && (*drops)[0] < (*patches)[0] {
		from = drops
	}
	rows := *from
	if len(rows) == 0 {
		return editRun{}
	}
	n := 1
	for n < len(rows) && rows[n] == rows[0]+int64(n) {
		n++
	}
	*from = rows[n:]
	return editRun{row: rows[0], rows: n, patched: from == patches}
}
