package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

// nameByTable gives the columns of files without a header the names of the table's, in order. Those that folders or
// --derive fill are passed over if the files are short of them.
func (r *Rows) nameByTable(binding Binding) error {
	if !r.source.options.text.NoHeader || binding.Table == nil {
		return nil
	}
	all := names.Of(binding.Table.Fields())
	rest := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return r.source.HasColumn(name) && !isNumbered(name) || names.Find(binding.Loose, name) >= 0
	})
	for _, in := range r.source.inputs {
		content, ok := in.content.(textContent)
		if !ok || content.file.FirstRow == nil {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(in.layout.fields), func(f field) bool { return !f.isStored() })
		given := all
		if len(own) != len(all) {
			given = rest
		}
		switch {
		case len(own) != len(given):
			return errs.Data.Errorf(
				"%s has %d fields in a row, but the dataset has %d columns; name them with --header",
				in.name, len(own), len(all))
		case slices.EqualFunc(content.file.FirstRow, given, strings.EqualFold):
			return errs.Data.Errorf("%s starts with the names of the columns; leave out --no-header", in.name)
		}
		for column, at := range in.layout.fieldOf {
			if at >= 0 && at < len(given) {
				r.columns[column].name = given[at]
			}
		}
	}
	now := r.names()
	for i, name := range now {
		if slices.Contains(now[:i], name) {
			return errs.Data.Errorf("--no-header and another file or folder both give a column %q; use --header", name)
		}
	}
	return nil
}

// isNumbered reports whether a name is one that a column gets by its place.
func isNumbered(name string) bool { return strings.TrimRight(name, "0123456789") == "column" }

// schemaColumns returns the columns of --schema that some input has, so that they come first and in that order.
func (s *Source) schemaColumns() (columns []*column) {
	for _, declared := range s.options.schema {
		has := func(in *input) bool { return names.Find(namesOf(in.layout.fields), declared.Name) >= 0 }
		if slices.ContainsFunc(s.inputs, has) {
			columns = append(columns, &column{name: declared.Name})
		}
	}
	return columns
}

// applySchema gives the columns the types of --schema, by their names after or before renaming. One that neither
// the source nor the table has is null.
func (r *Rows) applySchema(ctx context.Context, original []string, binding Binding) error {
	var absent []string
	for _, declared := range r.source.options.schema {
		i := names.Find(r.names(), declared.Name)
		if i < 0 {
			i = names.Find(original, declared.Name)
		}
		switch {
		case i >= 0:
		case binding.tableHas(declared.Name) || names.Find(binding.Loose, declared.Name) >= 0:
			continue
		case !declared.Nullable:
			return errs.Data.Errorf("--schema: the source has no column %q, which is NOT NULL; %s",
				declared.Name, names.Hint(r.names(), declared.Name))
		default:
			i, absent = len(r.columns), append(absent, declared.Name)
			r.columns = append(r.columns, boundColumn{column: &column{name: declared.Name}, name: declared.Name})
		}
		column := &r.columns[i]
		column.notNull = !declared.Nullable
		if stored, ok := binding.tableType(column.name); ok && !slices.Contains(binding.Excluded, column.name) {
			if cast.TypeName(stored) != cast.TypeName(declared.Type) {
				r.source.warnOnce(ctx, fmt.Sprintf("--schema is not used for %q, which the dataset has as %s",
					column.name, cast.TypeName(stored)))
			}
			continue
		}
		column.force(declared.Type)
	}
	if len(absent) > 0 {
		r.source.warnOnce(ctx,
			fmt.Sprintf("the source lacks %s of --schema, which is read as null", names.List(absent)))
	}
	return nil
}

func (b Binding) tableType(name string) (arrow.DataType, bool) {
	if !b.tableHas(name) || names.Find(b.Loose, name) >= 0 {
		return nil, false
	}
	return b.Table.Field(names.Find(names.Of(b.Table.Fields()), name)).Type, true
}

// checkNotNull returns a *cast.RowError for the first null in a column that --schema says has none.
func (c *boundColumn) checkNotNull(values arrow.Array) error {
	for row := 0; c.notNull && values.NullN() > 0 && row < values.Len(); row++ {
		if batch.IsNull(values, row) {
			return &cast.RowError{Row: row, Value: "null", Reason: "breaks the NOT NULL of --schema"}
		}
	}
	return nil
}
