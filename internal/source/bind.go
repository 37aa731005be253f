package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// Binding says which types the columns get.
type Binding struct {
	// Table is the table's columns; nil for a new table.
	Table *arrow.Schema
	// Logical, if set, returns the logical type of a column of the table.
	Logical func(column int) arrow.DataType
	Rename  []plan.Rename
	// Loose names columns, after renaming, that keep their own type even if the table has one of that name.
	Loose []string
	// Excluded names columns that stay out of the table. A source that lacks one has it as null.
	Excluded []string
	// Verbatim has the paths of columns and fields that are only used as text. In a text source they stay as
	// they are written, where inference would turn 1.50 into 1.5.
	Verbatim [][]string
	// Destinations are the columns and fields that expressions only pass on to a column of a known type.
	Destinations []Destination
	// Operands names the columns that expressions read, and that give no new column its type.
	Operands []string
	// Locations adds the columns that say where each row is from.
	Locations bool

	isForFilter bool
}

// boundColumn is a column of the source with the name and type that a merge sees.
type boundColumn struct {
	*column
	name string
	// wanted is the type of the table's column or, if forced, that of --column-type; it may be nil.
	wanted arrow.DataType
	forced bool
	// notNull says that --schema allows no null.
	notNull bool
	// isOperand says that the column may have the null type wherever it has only nulls.
	isOperand bool
	// isLocation says that the column has the file or the line of each row.
	isLocation bool
	// given has the logical type of each origin that is not text, and own the one that holds them all, if any does.
	given    []arrow.DataType
	own      arrow.DataType
	conflict error
	// options is how values are cast. Its To is the logical type of wanted, and in the end that of dataType.
	options cast.Options
	// text is how the inputs that have the column as text are read; nil if none has.
	text *textReading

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
		r.columns[i] = boundColumn{column: column, name: column.name, options: s.options.cast}
	}
	for _, in := range s.inputs {
		for index := range in.content.parts() {
			if p := (part{input: in, index: index}); p.count() > 0 {
				r.parts, r.rows = append(r.parts, p), append(r.rows, p.count())
			}
		}
	}
	if len(s.columns) > 0 {
		if err := r.bindColumns(ctx, binding); err != nil {
			return nil, err
		}
		if binding.Locations {
			r.addLocationColumns()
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
	if err := r.nameByTable(binding); err != nil {
		return err
	}
	original := r.names()
	if err := r.rename(binding.Rename); err != nil {
		return err
	}
	if err := r.checkGaps(binding.Excluded); err != nil {
		return err
	}
	r.addAbsentColumns(ctx, original, binding)
	if err := r.applySchema(ctx, original, binding); err != nil {
		return err
	}
	if err := r.forceTypes(original, binding); err != nil {
		return err
	}
	if binding.isForFilter {
		r.uncast(binding)
	}
	if binding.Table != nil {
		if err := r.followTable(ctx, binding); err != nil {
			return err
		}
	}
	r.warnOfOuterFolders(ctx, binding, original)
	for i := range r.columns {
		r.columns[i].isOperand = r.columns[i].wanted == nil && names.Find(binding.Operands, r.columns[i].name) >= 0
		if err := r.settleGiven(ctx, i); err != nil {
			return err
		}
	}
	if err := r.settleText(ctx, binding); err != nil {
		return err
	}
	for i := range r.columns {
		column := &r.columns[i]
		var logical arrow.DataType
		if column.refusal == nil {
			logical, column.refusal = column.resolveType(binding.Destinations)
		}
		if column.refusal != nil {
			// With the table's type, a clause that writes the column has to read it, and so meets the refusal.
			logical = cmp.Or(column.options.To, arrow.Null)
		}
		column.dataType, column.options.To = cast.Carrier(logical), logical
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

func (r *Rows) namesBut(name string) []string {
	return slices.DeleteFunc(r.names(), func(other string) bool { return strings.EqualFold(other, name) })
}

// rename applies all renames at once, so that two columns can swap their names.
func (r *Rows) rename(renames []plan.Rename) error {
	original, renamed := r.names(), map[int]bool{}
	for _, rename := range renames {
		i := names.Find(original, rename.Old)
		switch {
		case i < 0 && names.Find(original, rename.New) >= 0 && !names.IsMistyped(r.namesBut(rename.New), rename.Old):
			continue // today's file has the new name already
		case i < 0:
			return errs.Usage.Errorf("--rename: the source has no column %q; %s", rename.Old,
				names.Hint(original, rename.Old))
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
func (r *Rows) forceTypes(original []string, binding Binding) error {
	now := r.names()
	for _, forced := range r.source.options.columnTypes {
		i := names.Find(now, forced.Name)
		if i < 0 {
			i = names.Find(original, forced.Name)
		}
		if i < 0 && (binding.tableHas(forced.Name) || names.Find(binding.Loose, forced.Name) >= 0) {
			continue // the table has settled its type, or it is derived
		}
		if i < 0 {
			return errs.Usage.Errorf("--column-type: the source has no column %q; %s", forced.Name,
				names.Hint(now, forced.Name))
		}
		r.columns[i].force(forced.Type)
	}
	return nil
}

func (c *boundColumn) force(dataType arrow.DataType) {
	c.wanted, c.forced = dataType, true
	c.options.To, c.options.RoundFloats = cast.LogicalOfNamed(dataType), true
}

func (r *Rows) followTable(ctx context.Context, binding Binding) error {
	table := binding.Table.Fields()
	known, own := names.Of(table), r.names()
	matches, isLoose := names.Match(known, own), names.Match(slices.Concat(binding.Loose, binding.Excluded), own)
	for i, at := range matches {
		if at < 0 { // the names in a CSV header lose their padding, which a table's may have
			padded := slices.IndexFunc(known, func(name string) bool { return strings.TrimSpace(name) == own[i] })
			if !slices.Contains(matches, padded) {
				at = padded
			}
		}
		switch {
		case isLoose[i] >= 0:
		case at >= 0:
			column, stored := &r.columns[i], table[at].Type
			if column.forced && cast.TypeName(cast.Carrier(column.wanted)) != cast.TypeName(stored) {
				column.options.RoundFloats = false
				r.source.warnOnce(ctx, fmt.Sprintf("--column-type is not used for %q, which the dataset has as %s; %s",
					known[at], cast.TypeName(stored), howToRetype))
			}
			column.name, column.wanted, column.forced = known[at], stored, false
			column.options.To = stored
			if binding.Logical != nil {
				column.options.To = binding.Logical(at)
			}
		default:
			if twin := names.Find(known, own[i]); twin >= 0 {
				return errs.Data.Errorf("source columns %q and %q both match column %q of the table; "+
					"--rename one of them",
					own[slices.Index(matches, twin)], own[i], known[twin])
			}
		}
	}
	return nil
}
