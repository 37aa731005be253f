package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

// checkGaps refuses files that lack a column which others have, unless it is excluded or --union-columns allows it.
func (r *Rows) checkGaps(excluded []string) error {
	for _, in := range r.source.inputs {
		if l := in.layout; l.first != in || l.open || r.source.options.unionColumns {
			continue
		}
		for i, at := range in.layout.fieldOf {
			if column := r.columns[i]; at < 0 && names.Find(excluded, column.name) < 0 {
				return errs.Location{File: in.name, Column: column.column.name}.Attach(errs.Data.Errorf(
					"%s has a column %q that %s lacks; --union-columns fills such gaps with null",
					column.origins[0].layout.first.name, column.column.name, in.name))
			}
		}
	}
	return nil
}

// FirstWithOtherColumns returns the first input whose columns differ from those before it, if any does, and whether
// the gaps between the two are taken for nulls, as in JSON. Inputs without rows do not count.
func (s *Source) FirstWithOtherColumns() (at errs.Location, fillsGaps bool) {
	var first *layout
	isAlike := func(a, b int) bool { return (a < 0) == (b < 0) }
	for _, in := range s.inputs {
		if !in.hasRows() {
			continue
		}
		first = cmp.Or(first, in.layout)
		if !slices.EqualFunc(first.fieldOf, in.layout.fieldOf, isAlike) {
			return errs.Location{File: in.name}, first.open || in.layout.open
		}
	}
	return errs.Location{}, false
}

// addAbsentColumns adds a column of nulls for each one that --exclude names and the source lacks, so that one
// command serves the full load and the changes of a log. In JSON, where an absent key is null, so does --column-type.
// A likely typing mistake is left to fail if the column that was meant would become a new column of the table.
func (r *Rows) addAbsentColumns(ctx context.Context, original []string, binding Binding) {
	named := binding.Excluded
	if !slices.ContainsFunc(r.source.inputs, func(in *input) bool { return !in.layout.open }) {
		named = slices.Concat(named, names.Of(r.source.options.columnTypes))
	}
	present := slices.Concat(original, r.names(), binding.Loose)
	unnamed := slices.DeleteFunc(r.names(), func(name string) bool { return names.Find(named, name) >= 0 })
	unstored := slices.DeleteFunc(slices.Clone(unnamed), binding.tableHas)
	var absent []string
	hint := ""
	for _, name := range named {
		isPresent := slices.ContainsFunc(present, func(other string) bool { return strings.EqualFold(other, name) })
		if isPresent || names.IsMistyped(unstored, name) && !binding.tableHas(name) {
			continue
		}
		if names.IsMistyped(unnamed, name) && !binding.tableHas(name) {
			hint = "; " + names.Hint(unnamed, name)
		}
		r.columns = append(r.columns, boundColumn{column: &column{name: name}, name: name})
		present, absent = append(present, name), append(absent, name)
	}
	if len(absent) > 0 {
		r.source.warnOnce(ctx,
			fmt.Sprintf("the source lacks %s, so every row has null there%s", names.List(absent), hint))
	}
}

func (b Binding) tableHas(name string) bool {
	return b.Table != nil && names.Find(names.Of(b.Table.Fields()), name) >= 0
}
