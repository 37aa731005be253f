package source

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

// resolveType returns the logical type in which a merge sees the column.
func (c *boundColumn) resolveType(destinations []Destination) (arrow.DataType, error) {
	for _, from := range c.origins {
		if from.refusal != nil {
			return nil, from.refusal
		}
	}
	if c.wanted == nil {
		own, err := c.ownType()
		if err != nil || len(c.given) > 0 {
			return own, err
		}
		return c.readFor(destinations, own), nil
	}
	logical := c.options.To
	if !c.forced && cast.Holds(c.wanted, arrow.STRUCT) {
		own, err := c.ownType()
		if err != nil {
			return nil, err
		}
		logical = cast.Narrowed(logical, own)
	}
	for i, from := range c.typedOrigins() {
		if err := cast.Check(c.given[i], cast.Carrier(logical)); err != nil && from.read.ID() != arrow.STRING {
			return nil, columnError(from.layout.first.name, c.name, err)
		}
	}
	return logical, nil
}

func (c *boundColumn) typedOrigins() []origin {
	return slices.DeleteFunc(slices.Clone(c.origins), origin.isText)
}

// ownType returns the narrowest logical type that holds the column's values in every input.
func (c *boundColumn) ownType() (arrow.DataType, error) {
	for _, from := range c.typedOrigins() {
		if isMixedUnion(from.declared) {
			_, err := cast.StoredType(from.declared)
			return nil, columnError(from.layout.first.name, c.name, err)
		}
	}
	if c.conflict != nil {
		return nil, c.conflict
	}
	own := c.own
	if c.text != nil {
		common, ok := cast.Common(cast.Carrier(own), c.text.Type)
		if !ok {
			inText := c.origins[slices.IndexFunc(c.origins, origin.isText)]
			return nil, c.conflictOf(own, c.typedOrigins()[0], c.text.Type, inText)
		}
		own = cast.Restorable(common, own)
	}
	if !c.isOperand { // a part that has only nulls everywhere keeps the type that it was given
		for _, from := range c.typedOrigins() {
			own = cast.Completed(own, from.logical)
		}
	}
	return own, nil
}

func (c *boundColumn) conflictOf(a arrow.DataType, inA origin, b arrow.DataType, inB origin) error {
	return errs.Data.Errorf("column %q is %s in %s but %s in %s; choose one type with --column-type",
		c.name, cast.TypeName(a), inA.layout.first.name, cast.TypeName(b), inB.layout.first.name)
}

// declaredType returns the type that a table should remember for the column: the one that all inputs gave it, or else
// its logical type. It is nil if text decided, or a flag that named a stored type.
func (c *boundColumn) declaredType() arrow.DataType {
	if c.forced && !cast.IsPlain(c.wanted) {
		return c.wanted
	}
	if c.forced || len(c.given) == 0 {
		return nil
	}
	first := c.origins[0].declared
	agree := !slices.ContainsFunc(c.origins, func(from origin) bool { return !arrow.TypeEqual(from.declared, first) })
	if agree {
		if _, err := cast.StoredType(first); err == nil {
			return first
		}
	}
	return c.options.To
}

func (c *boundColumn) optionsFor(from *field) cast.Options {
	options := c.options
	options.From = from.logical
	return options
}

// keeps reports whether the values of a field are those of the column as they are read. Variants must be checked.
func (c *boundColumn) keeps(from *field) bool {
	return c.optionsFor(from).Keeps(from.read, c.dataType) && !value.HoldsVariant(c.dataType)
}

// mayCopy is keeps, or the field has the column's fixed width, which the files of some tables keep.
func (c *boundColumn) mayCopy(from *field) bool {
	return c.keeps(from) || from.read.ID() == arrow.FIXED_SIZE_BINARY && arrow.TypeEqual(from.read, c.options.To)
}

func columnError(input, column string, err error) error {
	return errs.Location{File: input, Column: column}.Wrap(errs.Data.Errorf("%w", err))
}

// valueError adds the place and the column to the error of a cast.
func valueError(column string, err error, locate func(row int) errs.Location) error {
	row := 0
	if bad, ok := errors.AsType[*cast.RowError](err); ok {
		row, err = bad.Row, bad
	}
	at := locate(row)
	at.Column = column
	return at.Wrap(errs.Data.Errorf("%w", err))
}
