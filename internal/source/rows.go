package source

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/format/parquet"
	"mergeinsert/pkg/errs"
)

// Rows is a source with names and types. It is safe for concurrent use.
type Rows struct {
	source  *Source
	schema  *arrow.Schema
	columns []boundColumn
	parts   []part
	rows    []int64
}

// part is one of the parts of an input's content.
type part struct {
	*input
	index int
	// rejected, if set, takes the place of the input's omission, whose rows it has too.
	rejected *omission
}

// Schema returns the columns, in stored types. One that is Unstorable has the table's type, or else null.
// A source that has no rows and does not name its columns has none.
func (r *Rows) Schema() *arrow.Schema { return r.schema }

// Unstorable returns why a column cannot be read, naming it, or nil. It matters only if the column is used.
func (r *Rows) Unstorable(column int) error { return r.columns[column].refusal }

// Declared returns the Arrow type that the source gave a column, or nil if it gave none.
func (r *Rows) Declared(column int) arrow.DataType { return r.columns[column].declared }

// Logical returns the logical type of the values that a cursor gives for a column.
func (r *Rows) Logical(column int) arrow.DataType { return r.columns[column].options.To }

// Given returns the logical types that a column has in the inputs that say so. Of text, only JSON does, where a
// number with a point is a float.
func (r *Rows) Given(column int) []arrow.DataType {
	c := &r.columns[column]
	if slices.ContainsFunc(c.origins, func(from origin) bool { return from.traits.HasFloats() }) {
		return append(slices.Clip(c.given), arrow.PrimitiveTypes.Float64)
	}
	return c.given
}

// Parts returns the number of rows in each part. Parts are the source in order, cut where it can be read in
// parallel: a row group, or about 128k rows of anything else. None is empty.
func (r *Rows) Parts() []int64 { return r.rows }

// Locate returns the file of a row, and its line or its number there.
func (r *Rows) Locate(part int, row int64) errs.Location {
	p := r.parts[part]
	at := p.content.locate(p.index, p.inContent(row))
	at.File = cmp.Or(at.File, p.name)
	return at
}

// Group is a part that is one whole row group of a Parquet file.
type Group struct {
	File  *parquet.File
	Group int
	// Columns has, for each column of the source, the file's column if that has the very same type, and else -1.
	Columns []int
	// Close ends the use of File.
	Close func()
}

// Group returns a part as a row group, or nil if it is not one.
func (r *Rows) Group(ctx context.Context, part int) (*Group, error) {
	p := r.parts[part]
	content, ok := p.content.(*parquetContent)
	if !ok || p.omission() != nil {
		return nil, nil
	}
	file, release, err := content.file()
	if err != nil {
		return nil, p.file.explain(ctx, err)
	}
	columns := make([]int, len(r.columns))
	for i, at := range p.layout.fieldOf {
		columns[i] = -1
		if at >= 0 && r.columns[i].refusal == nil && !r.columns[i].notNull && p.layout.fields[at].isStored() &&
			r.columns[i].mayCopy(&p.layout.fields[at]) {
			columns[i] = at
		}
	}
	return &Group{File: file, Group: p.index, Columns: columns, Close: release}, nil
}
