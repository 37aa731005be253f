package source

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/cast"
	"mergeinsert/internal/names"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// Binding says which types the columns get.
type Binding struct {
	// Table is the table's columns; nil for a new table.
	Table  *arrow.Schema
	Rename []plan.Rename
	// Loose names columns, after renaming, that keep their own type even if the table has one of that name.
	Loose []string
}

// boundColumn is a column of the source with the name and type that a merge sees.
type boundColumn struct {
	*column
	name string
	// wanted is the type of the table's column or, if forced, that of --column-type; it may be nil.
	wanted arrow.DataType
	forced bool

	dataType, declared arrow.DataType
	refusal            error
}

// Bind renames and types the columns. A column that the table has, exactly or else ignoring case, takes the table's
// spelling and type; a struct, at any depth, has the table's fields that the source has too, then its own others.
// Other columns get their stored type (cast.StoredType), which for text is inferred from the whole source. Bind may
// be called again, for another table.
func (s *Source) Bind(ctx context.Context, binding Binding) (*Rows, error) {
	r := &Rows{source: s, columns: make([]boundColumn, len(s.columns))}
	for i, column := range s.columns {
		r.columns[i] = boundColumn{column: column, name: column.name}
	}
	for _, in := range s.inputs {
		for index, rows := range in.content.parts() {
			r.parts, r.rows = append(r.parts, part{in, index}), append(r.rows, rows)
		}
	}
	if len(s.columns) > 0 {
		if err := r.bindColumns(ctx, binding); err != nil {
			return nil, err
		}
	}
	fields := make([]arrow.Field, len(r.columns))
	for i, column := range r.columns {
		fields[i] = arrow.Field{Name: column.name, Type: column.dataType, Nullable: true}
	}
	r.schema = arrow.NewSchema(fields, nil)
	return r, nil
}

func (r *Rows) bindColumns(_ context.Context, binding Binding) error {
	original := r.names()
	if err := r.rename(binding.Rename); err != nil {
		return err
	}
	if err := r.forceTypes(original); err != nil {
		return err
	}
	if binding.Table != nil {
		r.followTable(binding.Table.Fields(), binding.Loose)
	}
	for i := range r.columns {
		column := &r.columns[i]
		if column.dataType, column.refusal = column.resolveType(); column.refusal != nil {
			column.dataType = arrow.Null
		}
		column.declared = column.declaredType()
	}
	return nil
}

func (r *Rows) names() []string {
	list := make([]string, len(r.columns))
	for i, column := range r.columns {
		list[i] = column.name
	}
	return list
}

// rename applies all renames at once, so that two columns can swap their names.
func (r *Rows) rename(renames []plan.Rename) error {
	original, renamed := r.names(), map[int]bool{}
	for _, rename := range renames {
		i := names.Find(original, rename.Old)
		switch {
		case i < 0:
			return errs.Usage.Errorf("--rename: the source has no column %q; %s", rename.Old, names.Hint(original, rename.Old))
		case renamed[i]:
			return errs.Usage.Errorf("--rename names column %q twice", rename.Old)
		case rename.New == "":
			return errs.Usage.Errorf("--rename gives column %q an empty name", rename.Old)
		}
		r.columns[i].name, renamed[i] = rename.New, true
	}
	now := r.names()
	for _, rename := range renames {
		if slices.Contains(now[slices.Index(now, rename.New)+1:], rename.New) {
			return errs.Usage.Errorf("--rename gives two columns the name %q; rename the other one too", rename.New)
		}
	}
	return nil
}

// forceTypes applies --column-type, which may name a column as it is called after or before renaming.
func (r *Rows) forceTypes(original []string) error {
	now := r.names()
	for _, forced := range r.source.options.columnTypes {
		i := names.Find(now, forced.Name)
		if i < 0 {
			i = names.Find(original, forced.Name)
		}
		if i < 0 {
			return errs.Usage.Errorf("--column-type: the source has no column %q; %s", forced.Name, names.Hint(now, forced.Name))
		}
		r.columns[i].wanted, r.columns[i].forced = forced.Type, true
	}
	return nil
}

func (r *Rows) followTable(table []arrow.Field, loose []string) {
	for i, at := range matchNames(names.Of(table), r.names()) {
		column := &r.columns[i]
		if at >= 0 && !slices.ContainsFunc(loose, func(name string) bool { return strings.EqualFold(name, column.name) }) {
			column.name, column.wanted, column.forced = table[at].Name, table[at].Type, false
		}
	}
}

func (c *boundColumn) resolveType() (arrow.DataType, error) {
	for _, from := range c.origins {
		if from.refusal != nil {
			return nil, from.refusal
		}
	}
	if c.wanted == nil {
		return c.ownType()
	}
	dataType := c.wanted
	if !c.forced && hasStruct(c.wanted) {
		own, err := c.ownType()
		if err != nil {
			return nil, err
		}
		dataType = narrowed(c.wanted, own)
	}
	for _, from := range c.origins {
		if from.declared != nil {
			if err := cast.Check(from.read, dataType); err != nil {
				return nil, columnError(from.layout.first.name, c.name, err)
			}
		}
	}
	return dataType, nil
}

// ownType returns the narrowest stored type that holds the column's values in every input.
func (c *boundColumn) ownType() (arrow.DataType, error) {
	var own arrow.DataType = arrow.Null
	var ownFrom string
	for _, from := range c.origins {
		stored, err := cast.StoredType(from.read)
		if err != nil {
			return nil, columnError(from.layout.first.name, c.name, err)
		}
		common, ok := cast.Common(own, stored)
		if !ok {
			return nil, errs.Data.Errorf("column %q is %s in %s but %s in %s; choose one type with --column-type",
				c.name, cast.TypeName(own), ownFrom, cast.TypeName(stored), from.layout.first.name)
		}
		if !arrow.TypeEqual(common, own) {
			own, ownFrom = common, from.layout.first.name
		}
	}
	return own, nil
}

// declaredType returns the type that all inputs gave the column, if they agree and no flag overrides it.
func (c *boundColumn) declaredType() arrow.DataType {
	declared := c.origins[0].declared
	differs := func(from origin) bool { return from.declared == nil || !arrow.TypeEqual(from.declared, declared) }
	if c.forced || slices.ContainsFunc(c.origins, differs) {
		return nil
	}
	return declared
}

func hasStruct(dataType arrow.DataType) bool {
	switch dataType := dataType.(type) {
	case *arrow.StructType:
		return true
	case *arrow.MapType:
		return hasStruct(dataType.KeyType()) || hasStruct(dataType.ItemType())
	case *arrow.ListType:
		return hasStruct(dataType.Elem())
	}
	return false
}

// narrowed returns a type of the table in which each struct has the fields of the source's struct.
func narrowed(table, own arrow.DataType) arrow.DataType {
	if table.ID() != own.ID() {
		return table
	}
	switch table := table.(type) {
	case *arrow.ListType:
		return arrow.ListOf(narrowed(table.Elem(), own.(*arrow.ListType).Elem()))
	case *arrow.MapType:
		own := own.(*arrow.MapType)
		return arrow.MapOf(narrowed(table.KeyType(), own.KeyType()), narrowed(table.ItemType(), own.ItemType()))
	case *arrow.StructType:
		return narrowedStruct(table.Fields(), own.(*arrow.StructType).Fields())
	}
	return table
}

func narrowedStruct(table, own []arrow.Field) arrow.DataType {
	var fields []arrow.Field
	matches := matchNames(names.Of(table), names.Of(own))
	for at, field := range table {
		if i := slices.Index(matches, at); i >= 0 {
			fields = append(fields, arrow.Field{Name: field.Name, Type: narrowed(field.Type, own[i].Type), Nullable: true})
		}
	}
	for i, at := range matches {
		if at < 0 {
			fields = append(fields, own[i])
		}
	}
	return arrow.StructOf(fields...)
}

func columnError(input, column string, err error) error {
	return errs.Data.Errorf("%s: column %q: %w", input, column, err)
}

// valueError adds the place and the column to the error of a cast.
func valueError(column string, err error, locate func(row int) string) error {
	bad, ok := errors.AsType[*cast.RowError](err)
	if !ok {
		return columnError(locate(0), column, err)
	}
	return errs.Data.Errorf("%s: column %q: %w", locate(bad.Row), column, bad)
}
