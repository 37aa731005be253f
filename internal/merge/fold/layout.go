package fold

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table/tombstones"
	"mergeinsert/pkg/errs"
)

// field is one value of an entry. source and target are its column on each side, or -1.
type field struct {
	arrow.Field
	source, target int
	// isOwn says that the stage gives the value, so that no event lacks it.
	isOwn bool
}

// layout is the fields of the entries, and which of them play a part. A part that is not played has -1.
type layout struct {
	fields []field
	// isNarrow says that there are only the key and the sequence.
	isNarrow      bool
	key, sequence []int

	softDelete, from, to, current int
	// flags has false and true, in the type of softDelete or current.
	flags arrow.Array
	// tracked is the fields whose changes open a history row.
	tracked []int

	// remembered is the fields that tombstones have, and records their layout.
	remembered []int
	records    tombstones.Layout
}

func newLayout(m *planner.Merge, partial bool) (*layout, error) {
	f, l := m.Fold, new(layout)
	if f.Kind == planner.KeepMissing {
		l.fields = sourceFields(m)
	} else {
		l.isNarrow = f.Kind == planner.Replay && f.SoftDelete < 0 && !partial && !f.Tombstones.HasPartial() &&
			writesWholeRows(m)
		l.fields = tableFields(m, l.isNarrow)
	}
	l.key, l.sequence, l.tracked = l.fieldsOf(m.TargetKey), l.fieldsOf(f.Sequence), l.fieldsOf(f.Track)
	l.softDelete, l.from = l.fieldOf(f.SoftDelete), l.fieldOf(f.From)
	l.to, l.current = l.fieldOf(f.To), l.fieldOf(f.Current)
	for i, each := range l.fields {
		if f.Kind == planner.ReplayHistory || slices.Contains(l.key, i) || slices.Contains(l.sequence, i) {
			l.remembered, l.records.Fields = append(l.remembered, i), append(l.records.Fields, each.Field)
		}
	}
	for _, i := range l.key {
		l.records.Key = append(l.records.Key, slices.Index(l.remembered, i))
	}
	return l, l.makeFlags()
}

// sourceFields returns the columns of the source, which the clauses of the merge will read.
func sourceFields(m *planner.Merge) []field {
	fields := make([]field, m.Source.Schema.NumFields())
	for column := range fields {
		fields[column] = field{Field: m.Source.Schema.Field(column), source: -1, target: -1}
		if m.Source.IsReadable(column) {
			fields[column].source, fields[column].target = column, slices.Index(m.Feeds, column)
		}
	}
	return fields
}

// tableFields returns the columns of the table, less those that it generates.
func tableFields(m *planner.Merge, narrow bool) (fields []field) {
	f := m.Fold
	for column, from := range m.Feeds {
		isNeeded := slices.Contains(m.TargetKey, column) || slices.Contains(f.Sequence, column)
		if isNeeded || !narrow && !m.Computes(column) {
			fields = append(fields, field{m.Columns.Field(column), from, column, f.Owns(column)})
		}
	}
	return fields
}

// writesWholeRows reports whether the source has every column of the table, and every field of its structs.
func writesWholeRows(m *planner.Merge) bool {
	for column, from := range m.Feeds {
		if from < 0 && !m.Computes(column) ||
			from >= 0 && !arrow.TypeEqual(m.Source.Schema.Field(from).Type, m.Columns.Field(column).Type) {
			return false
		}
	}
	return true
}

func (l *layout) makeFlags() (err error) {
	flag := max(l.softDelete, l.current)
	if flag < 0 {
		return nil
	}
	both := batch.Parts{Values: []byte{0b10}}.Array(arrow.FixedWidthTypes.Boolean, 2)
	l.flags, err = cast.To(both, l.fields[flag].Type, cast.Options{})
	if err != nil {
		return errs.Usage.Errorf("the column %q is %s, and cannot hold true and false",
			l.fields[flag].Name, cast.TypeName(l.fields[flag].Type))
	}
	return nil
}

func (l *layout) flag(set bool) cell {
	if set {
		return cell{values: l.flags, row: 1}
	}
	return cell{values: l.flags}
}

// fieldOf returns the field of a column of the table, or -1.
func (l *layout) fieldOf(column int) int {
	return slices.IndexFunc(l.fields, func(f field) bool { return f.target == column && column >= 0 })
}

func (l *layout) fieldsOf(columns []int) (fields []int) {
	for _, column := range columns {
		if i := l.fieldOf(column); i >= 0 {
			fields = append(fields, i)
		}
	}
	return fields
}

func (l *layout) fieldNamed(name []byte) int {
	return slices.IndexFunc(l.fields, func(f field) bool { return f.Name == string(name) })
}

// TargetColumns returns the columns of the table that AddRows needs.
func (l *layout) TargetColumns() (columns []int) {
	for _, f := range l.fields {
		if f.target >= 0 {
			columns = append(columns, f.target)
		}
	}
	return planner.Union(columns)
}

func (l *layout) types() (types []arrow.DataType) {
	for _, f := range l.fields {
		types = append(types, f.Type)
	}
	return types
}

// convert gives values the type of a field. They differ where a struct has other fields on each side.
func (f *field) convert(values arrow.Array, options cast.Options) (arrow.Array, error) {
	if arrow.TypeEqual(values.DataType(), f.Type) {
		return values, nil
	}
	converted, err := cast.To(values, f.Type, options)
	if err != nil {
		return nil, fmt.Errorf("the column %q: %w", f.Name, err)
	}
	return converted, nil
}
