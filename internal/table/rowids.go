package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet"
)

// RowTracking names the two hidden columns of a table whose rows keep an id, and the version that last changed them.
// A row that has null there takes the value from its place in its file; see FileFormat.FreshRows. So a row that is
// written again must store its id and, unless it changed, its version.
type RowTracking struct{ ID, Version arrow.Field }

// FreshRows is what the rows of a file have unless they store something else: ids that count up, and one version.
type FreshRows struct{ FirstID, Version int64 }

// NoRowIDs is the FirstID of a file from before the table tracked rows. Its rows get ids with the next commit.
const NoRowIDs = -1

// TracksRows reports whether rows that are updated or copied must keep their ids.
func (t *Table) TracksRows() bool { return t.RowTracking != nil }

// RowIDColumn returns the position of the hidden id in a table that tracks rows. The version follows it.
func (t *Table) RowIDColumn() int { return t.layout.logical.NumFields() }

// StoredColumns returns the columns to read and to append when rows are only moved: AllColumns, then the hidden ones.
func (t *Table) StoredColumns() []int { return upTo(t.stored.logical.NumFields()) }

// StoredTypes returns the types of StoredColumns.
func (t *Table) StoredTypes() (types []arrow.DataType) {
	for _, field := range t.stored.logical.Fields() {
		types = append(types, field.Type)
	}
	return types
}

// AsUpdated adds the hidden columns to so many updated rows, whose version will be that of the commit. ids may be
// nil for rows that keep their place.
func (t *Table) AsUpdated(columns []arrow.Array, ids arrow.Array, rows int) []arrow.Array {
	if !t.TracksRows() {
		return columns
	}
	return append(slices.Clip(columns), ids, batch.Nulls(arrow.PrimitiveTypes.Int64, rows))
}

// withHidden returns the layout of data files.
func (l *layout) withHidden(tracking *RowTracking) *layout {
	if tracking == nil {
		return l
	}
	stored := l.with(tracking.ID, tracking.Version)
	stored.hidden = 2
	return stored
}

// visible counts the columns that are not hidden.
func (l *layout) visible() int { return l.logical.NumFields() - l.hidden }

// padHidden gives new rows nulls for their hidden columns.
func (l *layout) padHidden(columns []arrow.Array) []arrow.Array {
	if l.hidden == 0 || len(columns) > l.visible() {
		return columns
	}
	nulls := batch.Nulls(arrow.PrimitiveTypes.Int64, columns[l.inFiles[0]].Len())
	return append(slices.Clip(columns), nulls, nulls)
}

// freshValues gives the value of a hidden column for a row of a file that stores none.
type freshValues func(row int64) int64

// freshValues returns nil for a column that is not hidden, or that has no such values.
func (f *DataFile) freshValues(column int) (freshValues, error) {
	if column < f.layout.visible() {
		return nil, nil
	}
	fresh, err := f.table.FreshRows(f.Entry)
	if column == f.layout.visible() && fresh.FirstID == NoRowIDs {
		return nil, err
	} else if column == f.layout.visible() {
		return func(row int64) int64 { return fresh.FirstID + row }, err
	}
	return func(int64) int64 { return fresh.Version }, err
}

// fill replaces the nulls among the stored values of some rows. rowAt says where in the file each is.
func (fresh freshValues) fill(stored arrow.Array, rowAt func(i int) int64) arrow.Array {
	if stored.NullN() == 0 {
		return stored
	}
	values, isAbsent := make([]int64, stored.Len()), stored.NullN() == stored.Len()
	if !isAbsent {
		copy(values, arrow.GetValues[int64](stored.Data(), 1))
	}
	for i := range values {
		if isAbsent || stored.IsNull(i) {
			values[i] = fresh(rowAt(i))
		}
	}
	return batch.Parts{Values: arrow.GetBytes(values)}.Array(arrow.PrimitiveTypes.Int64, len(values))
}

// fillHidden has a splice of the row group that holds a row store the ids and versions that the group does not store
// yet. A hidden column that has them all is copied like any other.
func (f *DataFile) fillHidden(columns []parquet.SpliceColumn, row int64) error {
	for column := f.layout.visible(); column < len(f.from); column++ {
		splice := &columns[slices.Index(f.layout.inFiles, column)]
		splice.Fill = nil
		if f.storesAll(column, row) {
			continue
		}
		fresh, err := f.freshValues(column)
		if err != nil {
			return err
		}
		if fresh == nil {
			continue
		}
		splice.Fill = func(stored arrow.Array, first int64) arrow.Array {
			return fresh.fill(stored, func(i int) int64 { return first + int64(i) })
		}
	}
	return nil
}

func (f *DataFile) storesAll(column int, row int64) bool {
	group := slices.IndexFunc(f.Groups(), func(g parquet.Group) bool { return row < g.Start+g.Rows })
	at := f.from[column]
	return at >= 0 && group >= 0 && f.parquet.GroupBounds(group, []string{f.fields[at].Name}).NoNulls
}
