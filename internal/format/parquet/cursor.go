package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// ReadOptions shapes the batches of a cursor.
type ReadOptions struct {
	// A batch may pass BatchBytes by one row. Zero is 8,192 rows and 4 MiB.
	BatchRows, BatchBytes int
	// Pool, if set, bounds the pages and dictionaries that are held. Those that do not fit are spilled.
	Pool *memlimit.Pool
	// Reuse lets each batch overwrite the one before.
	Reuse bool
	// ValidateText refuses text that is not UTF-8.
	ValidateText bool
	// ExactTimestamps refuses an INT96 timestamp with digits below a microsecond, which are otherwise dropped.
	ExactTimestamps bool
}

// Within returns the options for batches and pages that suit a pool.
func Within(pool *memlimit.Pool, reuse bool) ReadOptions {
	return ReadOptions{BatchRows: pool.BatchRows(), BatchBytes: pool.BatchBytes(), Pool: pool, Reuse: reuse}
}

const (
	defaultBatchRows  = 8192
	defaultBatchBytes = 4 << 20
	maxBatchBytes     = 256 << 20
	// The leaves of a cursor share these, so that a wide table takes little more than its pages.
	sharedBlockEntries = 1 << 19
	sharedReadAhead    = 2 << 20
	maxBlockEntries    = 4096
)

var errClosed = errors.New("the cursor is closed")

type cursor struct {
	file     *File
	options  ReadOptions
	schema   *arrow.Schema
	builders []*fieldBuilder
	// Every row takes fixedBytes of the fixed leaves. Those of byte arrays and lists are variable.
	leaves, fixed, variable []*cursorLeaf
	fixedBytes              int

	row     int64 // the next
	group   int   // the one that the leaves are in, or -1
	fetches fetchPlan
	budget  *pageBudget // or nil
	err     error
}

type cursorLeaf struct {
	reader leafReader
	batch  leafBatch
}

// rowChoice is count rows of one group: these rows of the file, or, if nil, those from first on.
type rowChoice struct {
	first int64
	count int
	rows  []int64
}

func chooseRows(rows []int64) rowChoice {
	if rows[len(rows)-1]-rows[0] < int64(len(rows)) {
		return rowChoice{first: rows[0], count: len(rows)}
	}
	return rowChoice{rows[0], len(rows), rows}
}

func (c rowChoice) row(i int) int64 {
	if c.rows == nil {
		return c.first + int64(i)
	}
	return c.rows[i]
}

// part returns at least one of the rows.
func (c rowChoice) part(from, to int) rowChoice {
	if c.rows == nil {
		return rowChoice{first: c.row(from), count: to - from}
	}
	return chooseRows(c.rows[from:to])
}

// before returns how many of the rows come before a row.
func (c rowChoice) before(row int64) int {
	if c.rows == nil {
		return int(min(max(row-c.first, 0), int64(c.count)))
	}
	n, _ := slices.BinarySearch(c.rows, row)
	return n
}

// Cursor reads these top-level columns, in this order; there may be none. Rows count from the start of the file,
// and no batch spans two row groups. It reads nothing until asked, and checks the checksums of the pages that it
// reads.
func (f *File) Cursor(columns []int, options ReadOptions) (batch.Cursor, error) {
	options.BatchRows = cmp.Or(max(options.BatchRows, 0), defaultBatchRows)
	options.BatchBytes = min(cmp.Or(max(options.BatchBytes, 0), defaultBatchBytes), maxBatchBytes)
	c := &cursor{file: f, options: options, group: -1}
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		if column < 0 || column >= len(f.columns) {
			return nil, fmt.Errorf("%s has no column number %d", f.name, column)
		}
		shape := f.columns[column]
		builder, err := c.newBuilder(shape)
		if err != nil {
			return nil, errs.Data.Errorf("%s: %w", f.name, err)
		}
		fields[i], c.builders = shape.plain(), append(c.builders, builder)
	}
	c.schema = arrow.NewSchema(fields, nil)
	if options.Pool != nil && len(c.leaves) > 1 {
		c.budget = newPageBudget(options.Pool, len(c.leaves))
	}
	for _, leaf := range c.leaves {
		leaf.reader.budget = c.budget
		leaf.reader.blockEntries = min(max(sharedBlockEntries/len(c.leaves), 64), maxBlockEntries)
		leaf.reader.pages.readAhead = min(max(sharedReadAhead/len(c.leaves), leastReadAhead), defaultReadAhead)
	}
	return c, nil
}

func (c *cursor) newBuilder(shape *fieldShape) (*fieldBuilder, error) {
	if shape.unreadable != nil {
		return nil, shape.unreadable
	}
	builder := &fieldBuilder{shape: shape}
	if shape.leaf != nil {
		builder.batch = c.addLeaf(shape.leaf)
		return builder, nil
	}
	for _, childShape := range shape.children {
		child, err := c.newBuilder(childShape)
		if err != nil {
			return nil, err
		}
		builder.children = append(builder.children, child)
	}
	builder.batch = builder.children[0].batch
	return builder, nil
}

func (c *cursor) addLeaf(column *leafColumn) *leafBatch {
	leaf := &cursorLeaf{leafReader{leaf: column}, leafBatch{leaf: column}}
	c.leaves = append(c.leaves, leaf)
	if column.width > 0 && column.maxRep == 0 {
		c.fixed, c.fixedBytes = append(c.fixed, leaf), c.fixedBytes+column.entryBytes()
	} else {
		c.variable = append(c.variable, leaf)
	}
	return &leaf.batch
}

func (c *cursor) Next(limit int) (arrow.RecordBatch, error) {
	switch {
	case c.err != nil:
		return nil, c.err
	case c.row >= c.file.rows:
		return nil, io.EOF
	}
	return c.read(rowChoice{first: c.row, count: int(min(int64(max(limit, 1)), c.file.rows-c.row))}, false)
}

func (c *cursor) SkipTo(row int64) error {
	if c.err == nil && row < c.row {
		return fmt.Errorf("%s: cannot move back from row %d to row %d", c.file.name, c.row, row)
	}
	c.row = row
	return c.err
}

func (c *cursor) Take(rows []int64) (arrow.RecordBatch, error) {
	switch {
	case c.err != nil:
		return nil, c.err
	case len(rows) > 0 && rows[len(rows)-1] >= c.file.rows:
		return nil, errs.Data.Errorf("%s has %d rows, but row %d is wanted", c.file.name, c.file.rows,
			rows[len(rows)-1]+1)
	case len(rows) == 0 || !riseFrom(c.row, rows[:min(len(rows), c.options.BatchRows)], c.file.rows):
		return nil, fmt.Errorf("%s: the rows to take do not rise from row %d", c.file.name, c.row)
	}
	return c.read(rowChoice{rows[0], len(rows), rows}, true)
}

func riseFrom(least int64, rows []int64, end int64) bool {
	for _, row := range rows {
		if row < least {
			return false
		}
		least = row + 1
	}
	return least <= end
}

func (c *cursor) Close() {
	c.err = errClosed
	for _, leaf := range c.leaves {
		leaf.reader.release()
	}
	if c.budget != nil {
		c.budget.release()
	}
}

func (f *File) groupOf(row int64) int {
	return sort.Search(len(f.groups), func(i int) bool { return f.groups[i].Start > row }) - 1
}

// read returns the first of the wanted rows, which may span groups. Exact says that no others are likely to follow.
func (c *cursor) read(wanted rowChoice, exact bool) (arrow.RecordBatch, error) {
	index := c.file.groupOf(wanted.first)
	group := c.file.groups[index]
	c.err = c.announce(wanted, exact)
	if c.err != nil {
		return nil, c.err
	}
	c.err = c.enterGroup(index)
	if c.err != nil {
		return nil, c.err
	}
	chosen := wanted.part(0, min(wanted.count, c.options.BatchRows, max(c.options.BatchBytes/max(c.fixedBytes, 1), 1)))
	chosen = chosen.part(0, chosen.before(group.Start+group.Rows))
	chosen, c.err = c.collect(chosen, group.Start)
	if c.err != nil {
		return nil, c.err
	}
	c.row = chosen.row(chosen.count-1) + 1
	var rows arrow.RecordBatch
	rows, c.err = c.assemble(chosen)
	return rows, c.err
}

func (c *cursor) enterGroup(group int) error {
	if group == c.group {
		return nil
	}
	c.group = group
	for _, leaf := range c.leaves {
		chunk, err := c.file.chunk(group, leaf.reader.leaf)
		if err != nil {
			return c.file.failure(leaf.reader.leaf, err)
		}
		leaf.reader.start(c.file, chunk, c.fetches.takeLocations(chunk))
	}
	return nil
}

// collect reads as many of the chosen rows as fit a batch, and returns those. Variable leaves move together, in
// steps that surely fit, because a row that was read cannot be put back.
func (c *cursor) collect(chosen rowChoice, groupStart int64) (rowChoice, error) {
	for _, leaf := range c.leaves {
		leaf.batch.reset(c.options.Reuse)
	}
	done, used, budget := 0, 0, c.options.BatchBytes
	for done < chosen.count && (done == 0 || used+used/done <= budget) {
		rest := chosen.part(done, chosen.count)
		end, rowBytes, err := c.peek(rest.first, groupStart)
		if err != nil {
			return chosen, err
		}
		if done > 0 && rowBytes >= large.Bytes && end == rest.first+1 {
			break // alone in a batch, a large value is not copied
		}
		step := max(min(rest.before(end), (budget-used)/rowBytes), 1)
		growth := 1.0
		if step < rest.count {
			growth = 1.1 * min(float64(chosen.count)/float64(done+step), float64(budget)/float64(used+step*rowBytes))
		}
		if err := c.readLeaves(c.variable, rest.part(0, step), groupStart, growth); err != nil {
			return chosen, err
		}
		done += step
		used = done * c.fixedBytes
		for _, leaf := range c.variable {
			used += leaf.batch.bytes()
		}
	}
	chosen = chosen.part(0, done)
	for _, leaf := range c.fixed {
		values := &leaf.batch.values
		values.Data = mem.Grow(values.Data, done*values.Width, mem.Padding, 1)[:0]
	}
	return chosen, c.readLeaves(c.fixed, chosen, groupStart, 1)
}

// peek returns the end of some rows from a row on, and at least the size of each.
func (c *cursor) peek(row, groupStart int64) (end int64, rowBytes int, err error) {
	end, rowBytes = c.file.rows, c.fixedBytes
	for _, leaf := range c.variable {
		leafEnd, err := leaf.reader.peek(row - groupStart)
		if err != nil {
			return 0, 0, c.file.failure(leaf.reader.leaf, err)
		}
		end, rowBytes = min(end, groupStart+leafEnd), rowBytes+leaf.reader.rowBytes
	}
	if len(c.leaves) == 0 {
		rowBytes = 1
	}
	return end, rowBytes, nil
}

func (c *cursor) readLeaves(leaves []*cursorLeaf, chosen rowChoice, groupStart int64, growth float64) error {
	for _, leaf := range leaves {
		leaf.batch.values.Growth = growth
		if err := leaf.reader.read(chosen, groupStart, &leaf.batch); err != nil {
			return c.file.failure(leaf.reader.leaf, err)
		}
	}
	return nil
}

func (c *cursor) assemble(chosen rowChoice) (arrow.RecordBatch, error) {
	state := assembly{c.file, &c.options, chosen}
	columns := make([]arrow.Array, len(c.builders))
	for i, builder := range c.builders {
		data, err := builder.build(&state)
		if err != nil {
			return nil, err
		}
		columns[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(c.schema, columns, int64(chosen.count)), nil
}
