package source

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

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
	if !c.forced && text.HasStruct(c.wanted) {
		own, err := c.ownType()
		if err != nil {
			return nil, err
		}
		dataType = Narrowed(c.wanted, own)
	}
	for _, from := range c.origins {
		if !from.isText() {
			if err := cast.Check(from.read, dataType); err != nil {
				return nil, columnError(from.layout.first.name, c.name, err)
			}
		}
	}
	return dataType, nil
}

// ownType returns the narrowest stored type that holds the column's values in every input.
func (c *boundColumn) ownType() (arrow.DataType, error) {
	own := arrow.Null
	var ownFrom string
	for _, from := range c.origins {
		stored, err := cast.StoredType(from.read)
		if from.isText() {
			stored = c.text.Type
		} else if isMixedUnion(from.declared) {
			_, err = cast.StoredType(from.declared)
		}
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
	differs := func(from origin) bool { return from.isText() || !arrow.TypeEqual(from.declared, c.origins[0].declared) }
	if c.forced || len(c.origins) == 0 || slices.ContainsFunc(c.origins, differs) {
		return nil
	}
	return c.origins[0].declared
}

// Narrowed returns a type of the table in which each struct has the fields of the source's struct.
func Narrowed(table, own arrow.DataType) arrow.DataType {
	if table.ID() != own.ID() {
		return table
	}
	switch table := table.(type) {
	case *arrow.ListType:
		return arrow.ListOf(Narrowed(table.Elem(), own.(*arrow.ListType).Elem()))
	case *arrow.MapType:
		own := own.(*arrow.MapType)
		return arrow.MapOf(Narrowed(table.KeyType(), own.KeyType()), Narrowed(table.ItemType(), own.ItemType()))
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
			fields = append(fields, arrow.Field{Name: field.Name, Type: Narrowed(field.Type, own[i].Type), Nullable: true})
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
