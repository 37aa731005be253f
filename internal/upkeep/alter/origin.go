package alter

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// origin is how a column of the altered table gets its values.
type origin struct {
	table.Origin
	dataType arrow.DataType
	// fill is the default that the rows get in a new column which cannot be null.
	fill *expr.Expr
	// retyped is set if a primitive in the column has a new type, and converts if that is not just a wider one.
	retyped, converts bool
}

func (p *Plan) findOrigins(d *draft) (err error) {
	before, after := p.Before.Schema, d.schema()
	known := before.Root().Names()
	p.origins = make([]origin, len(d.columns.Members))
	for column, member := range d.columns.Members {
		o := &p.origins[column]
		o.Column, o.dataType = slices.Index(known, member.Was), after.Arrow().Field(column).Type
		switch {
		case o.Column < 0 && !member.Nullable && member.Default != "":
			o.fill, err = expr.CompileAs(member.Default, expr.Scope{Spark: true, Origin: "--default"}, o.dataType)
		case o.Column >= 0 && d.reshaped[member.Type]:
			err = p.findConversion(o, member, after.Logical(column))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) findConversion(o *origin, member schema.Member, logical arrow.DataType) error {
	before := p.Before.Schema
	old := before.Arrow().Field(o.Column).Type
	from := renamed(member.Type, old)
	for _, change := range schema.Compare(before.Root().Members[o.Column].Type, member.Type).Retyped {
		if err := cast.Check(change.From, cast.Carrier(change.To)); err != nil {
			return errs.Usage.Errorf("--type %q: %v; add a column and fill it with update", member.Name, err)
		}
		o.retyped, o.converts = true, o.converts || !p.Before.Editor.Widens(change.From, change.To)
	}
	var options cast.Options
	if o.converts { // a time of day, say, becomes text as a time and not as the number that stores it
		options.From, options.To = renamed(member.Type, before.Logical(o.Column)), logical
	}
	if !o.retyped && arrow.TypeEqual(old, from) && arrow.TypeEqual(old, o.dataType) {
		return nil
	}
	o.Convert = func(values arrow.Array) (arrow.Array, error) {
		converted, err := cast.To(batch.Retype(values, from), o.dataType, options)
		if err != nil {
			return nil, errs.Location{Column: member.Name}.Wrap(errs.Data.Errorf("%w", err))
		}
		return converted, nil
	}
	return nil
}

// renamed returns a type from before the change with the names of the draft. It has the same memory layout, so an
// array takes it without copying, and a cast by name does the rest.
func renamed(draft *schema.Type, before arrow.DataType) arrow.DataType {
	old, isStruct := before.(*arrow.StructType)
	if !isStruct || draft.Kind != schema.Struct {
		return mapParts(before, draft, renamed)
	}
	fields := old.Fields()
	for i, field := range fields {
		fields[i].Name = fmt.Sprintf("\x00dropped %d", i)
		if member := draft.Successor(field.Name); member != nil {
			fields[i].Name, fields[i].Type = member.Name, renamed(member.Type, field.Type)
		}
	}
	return arrow.StructOf(fields...)
}

// widensInteger reports whether a column goes from one integer type to a wider one, which changes no spelling or
// ordering of its values.
func (p *Plan) widensInteger(column int) bool {
	o := p.origins[column]
	return !o.converts && arrow.IsInteger(o.dataType.ID())
}

// values returns so many rows of the column, given an entry for each column of the table before.
func (o origin) values(before []arrow.Array, rows int) (arrow.Array, error) {
	switch {
	case o.fill != nil:
		return o.fill.Eval(expr.Input{Rows: rows})
	case o.Column < 0:
		return batch.Nulls(o.dataType, rows), nil
	case o.Convert == nil:
		return before[o.Column], nil
	}
	return o.Convert(before[o.Column])
}

func (p *Plan) tableOrigins() []table.Origin {
	origins := make([]table.Origin, len(p.origins))
	for i, origin := range p.origins {
		origins[i] = origin.Origin
	}
	return origins
}
