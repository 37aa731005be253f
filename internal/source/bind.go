package source

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/names"
	"mergeinsert/internal/source/text"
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
	// text is how the inputs that have the column as text are read; nil if none has.
	text *text.Reading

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

func (r *Rows) bindColumns(ctx context.Context, binding Binding) error {
	original := r.names()
	if err := r.rename(binding.Rename); err != nil {
		return err
	}
	if err := r.forceTypes(original); err != nil {
		return err
	}
	if binding.Table != nil {
		if err := r.followTable(binding.Table.Fields(), binding.Loose); err != nil {
			return err
		}
	}
	if err := r.settleText(ctx); err != nil {
		return err
	}
	for i := range r.columns {
		column := &r.columns[i]
		if column.refusal == nil {
			column.dataType, column.refusal = column.resolveType()
		}
		if column.refusal != nil {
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

func (r *Rows) followTable(table []arrow.Field, loose []string) error {
	known, own := names.Of(table), r.names()
	matches, isLoose := matchNames(known, own), matchNames(loose, own)
	for i, at := range matches {
		switch {
		case isLoose[i] >= 0:
		case at >= 0:
			r.columns[i].name, r.columns[i].wanted, r.columns[i].forced = table[at].Name, table[at].Type, false
		default:
			if twin := names.Find(known, own[i]); twin >= 0 {
				return errs.Data.Errorf("source columns %q and %q both match column %q of the table; --rename one of them",
					own[slices.Index(matches, twin)], own[i], known[twin])
			}
		}
	}
	return nil
}
