package table

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
)

// cursor gives the batches of a Parquet cursor the columns of the table.
type cursor struct {
	batch.Cursor
	schema  *arrow.Schema
	columns []cursorColumn
	// next is the row at which the next batch starts.
	next int64
}

// cursorColumn is a column that is read, or else one with a single value: of the partition, or a default.
type cursorColumn struct {
	read     int // in the batches of the file, or -1
	convert  converter
	constant constant
	// fresh is set for a hidden column.
	fresh freshValues
}

// Cursor reads columns in the table's types, deleted rows too. With reuse, each batch may overwrite the one before.
func (f *DataFile) Cursor(columns []int, reuse bool) (batch.Cursor, error) {
	pool := f.table.Pool
	c := &cursor{columns: make([]cursorColumn, len(columns))}
	fields := make([]arrow.Field, len(columns))
	var read []int
	constantBytes := 1
	for i, column := range columns {
		fields[i] = f.layout.logical.Field(column)
		var err error
		c.columns[i], err = f.cursorColumn(column, &read)
		if err != nil {
			return nil, err
		}
		c.columns[i].fresh, err = f.freshValues(column)
		if err != nil {
			return nil, err
		}
		if c.columns[i].read < 0 {
			constantBytes += c.columns[i].constant.rowBytes()
		}
	}
	c.schema = arrow.NewSchema(fields, nil)
	rows := budget.BatchRows(pool, constantBytes)
	options := parquet.Within(pool, reuse)
	options.BatchRows = rows
	var err error
	c.Cursor, err = f.parquet.Cursor(read, options)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// cursorColumn adds what the column needs of the file to read.
func (f *DataFile) cursorColumn(column int, read *[]int) (c cursorColumn, err error) {
	if at := f.from[column]; at >= 0 {
		if !slices.Contains(*read, at) {
			*read = append(*read, at)
		}
		c.read = slices.Index(*read, at)
		c.convert, err = f.converter(column)
		return c, err
	}
	c.read = -1
	c.constant, err = f.absentColumn(column)
	return c, err
}

func (c *cursor) SkipTo(row int64) error {
	c.next = row
	return c.Cursor.SkipTo(row)
}

func (c *cursor) Next(limit int) (arrow.RecordBatch, error) {
	read, err := c.Cursor.Next(limit)
	if err != nil {
		return nil, err
	}
	return c.complete(read, func(i int) int64 { return c.next + int64(i) })
}

func (c *cursor) Take(rows []int64) (arrow.RecordBatch, error) {
	read, err := c.Cursor.Take(rows)
	if err != nil {
		return nil, err
	}
	return c.complete(read, func(i int) int64 { return rows[i] })
}

// complete takes a batch, and where in the file each of its rows is.
func (c *cursor) complete(read arrow.RecordBatch, rowAt func(i int) int64) (_ arrow.RecordBatch, err error) {
	arrays := make([]arrow.Array, len(c.columns))
	for i := range c.columns {
		switch column := &c.columns[i]; {
		case column.read < 0:
			arrays[i] = column.constant.rows(int(read.NumRows()))
		case column.convert == nil:
			arrays[i] = read.Column(column.read)
		default:
			arrays[i], err = column.convert(read.Column(column.read))
			if err != nil {
				return nil, err
			}
		}
		if fresh := c.columns[i].fresh; fresh != nil {
			arrays[i] = fresh.fill(arrays[i], rowAt)
		}
	}
	if n := int(read.NumRows()); n > 0 {
		c.next = rowAt(n-1) + 1
	}
	return array.NewRecordBatch(c.schema, arrays, read.NumRows()), nil
}

// constant makes arrays of one repeated value, which share their memory.
type constant struct {
	dataType arrow.DataType
	value    value.Value
	// fields is set in place of value for a struct that is not null.
	fields  []constant
	longest arrow.Array
}

func (c *constant) isNull() bool { return c.value == nil && c.fields == nil }

// repeated returns a new array.
func (c *constant) repeated(n int) arrow.Array {
	if c.fields == nil {
		return batch.Repeat(c.dataType, c.value, n)
	}
	var parts batch.Parts
	for i := range c.fields {
		parts.Children = append(parts.Children, c.fields[i].repeated(n).Data())
	}
	return parts.Array(c.dataType, n)
}

func (c *constant) rows(n int) arrow.Array {
	if c.longest == nil || c.longest.Len() < n {
		c.longest = c.repeated(n)
	}
	if c.longest.Len() == n {
		return c.longest
	}
	return array.NewSlice(c.longest, 0, int64(n))
}

func (c *constant) rowBytes() int {
	text, _ := c.value.(string)
	return len(text) + 8
}

// ReadAllPages decodes every column that the file has, in its own types, to find damage.
func (f *DataFile) ReadAllPages(ctx context.Context) error {
	pool := f.table.Pool
	pages, err := f.parquet.Cursor(upTo(len(f.fields)), parquet.Within(pool, true))
	if err != nil {
		return err
	}
	defer pages.Close()
	for err == nil {
		_, err = pages.Next(pool.BatchRows())
		if err == nil {
			err = ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
