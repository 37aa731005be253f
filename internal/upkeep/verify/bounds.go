package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
)

// boundsCheck holds the rows of a file against the statistics that pruning trusts: those of the log, of each row
// group and of each page. It reports a field once.
type boundsCheck struct {
	checker *checker
	file    *table.DataFile
	fields  []*fieldBounds
}

type fieldBounds struct {
	path          []string
	column        int
	logged, group value.Bounds
	// pages are those of the row group that the check has not passed yet.
	pages    []parquet.Page
	reported bool
}

func newBoundsCheck(c *checker, file *table.DataFile) *boundsCheck {
	b := &boundsCheck{checker: c, file: file}
	t := c.table
	logged := t.Bounds(file.Entry)
	for _, field := range t.Schema.Fields() {
		column := t.Schema.Arrow().FieldIndices(field.Path[0])[0]
		id := field.Type.ID()
		if !arrow.IsNested(id) && id != arrow.NULL && !slices.Contains(t.PartitionColumns(), column) {
			b.fields = append(b.fields, &fieldBounds{path: field.Path, column: column, logged: logged(field.Path)})
		}
	}
	return b
}

func (b *boundsCheck) startGroup(group int) (err error) {
	bounds := b.file.GroupBounds(group)
	for _, field := range b.fields {
		field.group = bounds(field.path)
		field.pages, err = b.file.FieldPages(group, field.path)
		if err != nil {
			return err
		}
	}
	return nil
}

// check takes a batch that starts at a row of the file, and its live rows.
func (b *boundsCheck) check(rows arrow.RecordBatch, start int64, live []int32) {
	for _, field := range b.fields {
		if field.reported {
			continue
		}
		values := table.FieldValues(rows.Column(field.column), field.path[1:])
		if problem := cmp.Or(field.check(values, start, live), field.misplaced(values, live)); problem != "" {
			field.reported = true
			b.checker.problemf(b.file.Name(), "column %q: %s", strings.Join(field.path, "."), problem)
		}
	}
}

func (f *fieldBounds) check(values arrow.Array, start int64, live []int32) string {
	allLive := len(live) == values.Len()
	for from, to := 0, 0; from < values.Len(); from = to {
		for len(f.pages) > 0 && f.pages[0].Start+f.pages[0].Rows <= start+int64(from) {
			f.pages = f.pages[1:]
		}
		var page value.Bounds
		to = values.Len()
		if len(f.pages) > 0 {
			page, to = f.pages[0].Bounds, min(to, int(f.pages[0].Start+f.pages[0].Rows-start))
		}
		found := survey(values, from, to)
		problem := cmp.Or(found.outside(page, "the page index"), found.outside(f.group, "the footer"))
		if allLive {
			problem = cmp.Or(found.outside(f.logged, "the log"), problem)
		}
		if problem != "" {
			return problem
		}
	}
	if allLive {
		return ""
	}
	// The log may describe only the rows that a deletion vector leaves.
	return survey(batch.Take(values, live), 0, len(live)).outside(f.logged, "the log")
}

// misplaced names a live row that hashes to another bucket than that of its file.
func (f *fieldBounds) misplaced(values arrow.Array, live []int32) string {
	if f.logged.Bucket == nil {
		return ""
	}
	for _, row := range live {
		if v := value.At(values, int(row)); v != nil && !f.logged.Bucket.MayHold(v) {
			return fmt.Sprintf("it holds %s, which is not in its bucket, %d", show(values, int(row)),
				f.logged.Bucket.Number)
		}
	}
	return ""
}

// extremes is a row that holds each notable value of an array, or -1.
type extremes struct {
	values                 arrow.Array
	least, most, null, nan int
}

func survey(values arrow.Array, from, to int) extremes {
	switch values := values.(type) {
	case *array.Boolean:
		return surveyBy(values, from, to, func(a, b bool) bool { return !a && b })
	case *array.Int8:
		return surveyOrdered(values, from, to)
	case *array.Int16:
		return surveyOrdered(values, from, to)
	case *array.Int32:
		return surveyOrdered(values, from, to)
	case *array.Int64:
		return surveyOrdered(values, from, to)
	case *array.Float32:
		return surveyOrdered(values, from, to)
	case *array.Float64:
		return surveyOrdered(values, from, to)
	case *array.Date32:
		return surveyOrdered(values, from, to)
	case *array.Timestamp:
		return surveyOrdered(values, from, to)
	case *array.String:
		return surveyOrdered(values, from, to)
	case *array.Binary:
		return surveyOrdered(binaryAsText{values}, from, to)
	case *array.Decimal128:
		return surveyBy(values, from, to, decimal128.Num.Less)
	}
	panic(fmt.Sprintf("%s is not a primitive stored type", values.DataType()))
}

type typedArray[T any] interface {
	arrow.Array
	Value(row int) T
}

type binaryAsText struct{ *array.Binary }

func (b binaryAsText) Value(row int) string { return b.ValueString(row) }

func surveyOrdered[T cmp.Ordered](values typedArray[T], from, to int) extremes {
	return surveyBy(values, from, to, func(a, b T) bool { return a < b })
}

func surveyBy[T comparable](values typedArray[T], from, to int, less func(a, b T) bool) extremes {
	e := extremes{array.MakeFromData(values.Data()), -1, -1, -1, -1}
	hasNulls := values.NullN() > 0
	var least, most T
	for row := from; row < to; row++ {
		if hasNulls && values.IsNull(row) {
			e.null = row
			continue
		}
		switch v := values.Value(row); {
		case isNaN(v, v):
			e.nan = row
		case e.least < 0:
			least, most, e.least, e.most = v, v, row, row
		case less(most, v):
			most, e.most = v, row
		case less(v, least):
			least, e.least = v, row
		}
	}
	return e
}

// isNaN takes one value twice: only NaN differs from itself.
func isNaN[T comparable](v, same T) bool { return v != same }

// outside says how the values break the bounds that something gives, or returns "".
func (e extremes) outside(bounds value.Bounds, giver string) string {
	row, claim := -1, ""
	switch {
	case bounds.NoNulls && e.null >= 0:
		row, claim = e.null, "that there are no nulls"
	case bounds.AllNulls && max(e.least, e.nan) >= 0:
		row, claim = max(e.least, e.nan), "that there are only nulls"
	case bounds.NoNaN && e.nan >= 0:
		row, claim = e.nan, "that there is no NaN"
	case e.least < 0:
	case bounds.Min != nil && value.Compare(e.at(e.least), bounds.Min) < 0:
		row, claim = e.least, "that the minimum is "+show(batch.Repeat(e.values.DataType(), bounds.Min, 1), 0)
	case bounds.Max != nil && value.Compare(e.at(e.most), bounds.Max) > 0:
		row, claim = e.most, "that the maximum is "+show(batch.Repeat(e.values.DataType(), bounds.Max, 1), 0)
	}
	if row < 0 {
		return ""
	}
	return fmt.Sprintf("it holds %s, but %s says %s", show(e.values, row), giver, claim)
}

// at is value.At without its copy of text, which may be large.
func (e extremes) at(row int) value.Value {
	switch values := e.values.(type) {
	case *array.String:
		return values.Value(row)
	case *array.Binary:
		return values.ValueString(row)
	}
	return value.At(e.values, row)
}

// show returns a value for a message.
func show(values arrow.Array, row int) string {
	if values.DataType().ID() == arrow.STRING && values.IsValid(row) {
		return fmt.Sprintf("%.80q", batch.Format(values, row))
	}
	return fmt.Sprintf("%.80s", batch.Format(values, row))
}
