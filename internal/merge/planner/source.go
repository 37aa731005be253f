package planner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/source"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// Source is the source as the clauses see it: renamed, cast, and with its derived columns.
type Source struct {
	Rows   *source.Rows
	Schema *arrow.Schema
	// Derived is computed in order. Each step adds a column to those of Rows, or replaces one.
	Derived []Derived
	// logical has the logical type of each column, and given those that it had before it was cast for the table.
	logical []arrow.DataType
	given   [][]arrow.DataType
	// Space numbers the rows in source order.
	Space *position.Space
	Count int64
	pool  *memlimit.Pool
}

// Derived is one --derive.
type Derived struct {
	Column int
	Value  *expr.Expr
}

// bindSource types the source for a table, whose schema is nil if it is new.
func bindSource(
	ctx context.Context, from *source.Source, request plan.Request, table *schema.Schema, scope expr.Scope,
) (*Source, error) {
	binding := source.Binding{Rename: request.Rename, Excluded: request.Exclude}
	for _, derive := range request.Derive {
		binding.Loose = append(binding.Loose, derivedName(derive))
	}
	if table != nil {
		binding.Table, binding.Logical = table.Arrow(), table.Logical
	}
	columns := binding.Table
	into := destinations{table: table, forced: request.Source.ColumnTypes, source: from}
	noteUses(&binding, request, into)
	rows, err := from.Bind(ctx, binding)
	if err != nil {
		return nil, err
	}
	s := &Source{Rows: rows, Schema: rows.Schema(), Space: position.NewSpace(rows.Parts())}
	for _, n := range rows.Parts() {
		s.Count += n
	}
	if s.IsShapeless() && columns != nil {
		s.Schema = columns
		return s, nil
	}
	for column := range s.Schema.NumFields() {
		s.logical, s.given = append(s.logical, rows.Logical(column)), append(s.given, rows.Given(column))
	}
	for _, derive := range request.Derive {
		if err := s.derive(derive, into, scope); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// IsShapeless reports whether the source has no rows and names no columns, as an empty JSON Lines file does.
func (s *Source) IsShapeless() bool { return s.Count == 0 && s.Rows.Schema().NumFields() == 0 }

// derivedName returns the name of a --derive, which needs quotes only if it holds "=".
func derivedName(derive plan.Assignment) string {
	if path, err := syntax.ParsePath(derive.Column); err == nil && len(path) == 1 {
		return path[0].Name
	}
	return strings.TrimSpace(derive.Column)
}

func (s *Source) derive(derive plan.Assignment, into destinations, scope expr.Scope) error {
	step, name, fields := Derived{}, derivedName(derive), s.Schema.Fields()
	if name == "" {
		return errs.Usage.Errorf("--derive needs NAME=EXPR, with a name")
	}
	scope.Source, scope.SourceLogical, scope.Readable, scope.Origin = s.Schema, s.Logical, s.readable, "--derive "+name
	step.Column = names.Find(names.Of(fields), name)
	if step.Column < 0 {
		step.Column, fields = len(fields), append(fields, arrow.Field{Name: name, Nullable: true})
		s.logical, s.given = append(s.logical, nil), append(s.given, nil)
	}
	field := &fields[step.Column]
	own, err := expr.Compile(derive.Value, scope)
	if err != nil {
		return err
	}
	step.Value = own
	if to := into.derived(name); to.Type != nil {
		// A struct keeps its own fields, like one that is read, so that --new-columns decides about the new ones.
		if i := findColumn(into.columns(), name); i >= 0 {
			field.Name, to.Type = into.columns().Field(i).Name, cast.Narrowed(to.Type, own.Logical())
		}
		scope.Cast.RoundFloats = to.Forced
		step.Value, err = expr.CompileAs(derive.Value, scope, to.Type)
		if err != nil {
			return err
		}
	}
	field.Type = step.Value.Type()
	s.logical[step.Column], s.given[step.Column] = step.Value.Logical(), []arrow.DataType{own.Logical()}
	s.Schema, s.Derived = arrow.NewSchema(fields, nil), append(s.Derived, step)
	return nil
}

func findColumn(columns *arrow.Schema, name string) int {
	if columns == nil {
		return -1
	}
	return names.Find(names.Of(columns.Fields()), name)
}

// IsDerived reports whether a column is computed rather than read.
func (s *Source) IsDerived(column int) bool {
	return slices.ContainsFunc(s.Derived, func(d Derived) bool { return d.Column == column })
}

func (s *Source) declared(column int) arrow.DataType {
	switch {
	case s.IsShapeless():
		return nil
	case s.IsDerived(column):
		return s.logical[column]
	}
	return s.Rows.Declared(column)
}

// Logical returns the logical type of a column.
func (s *Source) Logical(column int) arrow.DataType {
	if s.IsShapeless() {
		return s.Schema.Field(column).Type
	}
	return s.logical[column]
}

// IsReadable reports whether a column has a type that can be stored.
func (s *Source) IsReadable(column int) bool { return s.readable(column) == nil }

func (s *Source) readable(column int) error { return s.checkReadable([]int{column}) }

// checkReadable refuses columns that have a type which cannot be stored.
func (s *Source) checkReadable(columns []int) error {
	if s.IsShapeless() {
		return nil
	}
	read, _ := s.Resolve(columns)
	for _, column := range read {
		if err := s.Rows.Unstorable(column); err != nil {
			return err
		}
	}
	return nil
}

// Resolve returns the columns to read, and the steps to run, to have these columns.
func (s *Source) Resolve(columns []int) (read []int, steps []Derived) {
	read = Union(columns)
	for _, step := range slices.Backward(s.Derived) {
		if i, needed := slices.BinarySearch(read, step.Column); needed {
			read, steps = Union(slices.Delete(read, i, i+1), step.Value.Columns(expr.Source)), append(steps, step)
		}
	}
	slices.Reverse(steps)
	return read, steps
}

// Union returns the distinct columns of the lists, sorted.
func Union(lists ...[]int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Locate names the row at a position, for a message.
func (s *Source) Locate(at uint64) errs.Location { return s.Rows.Locate(s.Space.Locate(at)) }

// AtRow adds to an error about a row of a batch the place of that row, if the error says which row it was.
func AtRow(err error, place func(row int) errs.Location) error {
	if rowErr, ok := errors.AsType[*cast.RowError](err); ok {
		return place(rowErr.Row).Wrap(err)
	}
	return err
}

// Cursor reads some columns of one part of the source. It belongs to one goroutine.
type Cursor struct {
	source *Source
	part   int
	rows   batch.Cursor
	read   []int
	steps  []Derived
	// mostRows bounds a batch by the literals that the steps repeat.
	mostRows int
	// bad is nil unless the cursor is lenient.
	bad func(row int64, err error) error
}

// Cursor returns a cursor on a part. With reuse, each batch may overwrite the one before.
func (s *Source) Cursor(ctx context.Context, part int, columns []int, reuse bool) (_ *Cursor, err error) {
	c := s.newCursor(part, columns)
	c.rows, err = s.Rows.Cursor(ctx, part, c.read, reuse)
	return c, err
}

// ReadTypes returns the types of the columns that a Cursor reads in order to give these.
func (s *Source) ReadTypes(columns []int) []arrow.DataType {
	read, _ := s.Resolve(columns)
	return Types(s.Schema, read)
}

func (s *Source) newCursor(part int, columns []int) *Cursor {
	c := &Cursor{source: s, part: part}
	c.read, c.steps = s.Resolve(columns)
	literals := 0
	for _, step := range c.steps {
		literals += step.Value.TextBytes()
	}
	c.mostRows = budget.BatchRows(s.pool, literals)
	return c
}

// Range returns the first rows from start up to end.
func (c *Cursor) Range(start, end int64) (expr.Input, error) {
	if err := c.rows.SkipTo(start); err != nil {
		return expr.Input{}, err
	}
	rows, err := c.rows.Next(min(int(end-start), c.mostRows))
	if err != nil {
		return expr.Input{}, err
	}
	return c.complete(rows, func(row int) int64 { return start + int64(row) })
}

// Take returns the first of these rows, which rise strictly.
func (c *Cursor) Take(wanted []int64) (expr.Input, error) {
	rows, err := c.rows.Take(wanted[:min(len(wanted), c.mostRows)])
	if err != nil {
		return expr.Input{}, err
	}
	return c.complete(rows, func(row int) int64 { return wanted[row] })
}

func (c *Cursor) complete(rows arrow.RecordBatch, inPart func(row int) int64) (expr.Input, error) {
	columns := batch.Spread(rows.Columns(), c.read, c.source.Schema.NumFields())
	in := expr.Input{Rows: int(rows.NumRows()), Source: columns}
	for _, step := range c.steps {
		column, err := c.derive(step, in, inPart)
		if err != nil {
			err = errs.Location{Column: c.source.Schema.Field(step.Column).Name}.Attach(err)
			return in, AtRow(err, func(row int) errs.Location { return c.source.Rows.Locate(c.part, inPart(row)) })
		}
		in.Source[step.Column] = column
	}
	return in, nil
}

// Close frees the cursor.
func (c *Cursor) Close() { c.rows.Close() }

// Types returns the types of some columns.
func Types(of *arrow.Schema, columns []int) []arrow.DataType {
	types := make([]arrow.DataType, len(columns))
	for i, column := range columns {
		types[i] = of.Field(column).Type
	}
	return types
}

// Names returns the names of some columns.
func Names(of *arrow.Schema, columns []int) []string {
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = of.Field(column).Name
	}
	return list
}
