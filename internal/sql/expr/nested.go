package expr

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/syntax"
)

// size counts the items of a list or map.
func (c *checker) size(arg *node) *node {
	return c.apply("size", intType, func(args []vector) (vector, error) {
		lists := args[0].values.(array.ListLike)
		return perRow(args, func(i int) (int64, string) {
			from, to := lists.ValueOffsets(i)
			return to - from, ""
		})
	}, c.collection(arg))
}

func (c *checker) collection(n *node) *node {
	return c.want(n, "a list or map", func(t arrow.DataType) bool { return cast.ElementOf(t) != nil },
		arrow.ListOf(intType))
}

// subscript is a[i], which counts from 0.
func (c *checker) subscript(whole, index *node) *node {
	record, ok := whole.typ.(*arrow.StructType)
	if !ok || value.IsVariant(record) {
		return c.element(OpSubscript, whole, index)
	}
	known, name := names.Of(record.Fields()), c.constantText(index)
	i := names.Find(known, name)
	if i < 0 {
		c.fail(index.at, "%s has no field %q; %s", whole.text, syntax.Shorten(name), names.Hint(known, name))
	}
	k := func(args []vector) (vector, error) {
		return load(batch.Hide(args[0].values.(*array.Struct).Field(i), args[0].isNull), nil), nil
	}
	field := c.apply(OpSubscript, record.Field(i).Type, k, whole, c.literal(textType, known[i]))
	return field.withLogical(cast.FieldOf(whole.logical, name))
}

// element picks from a list or a map. A key that a map lacks gives null, and so does an index that a list lacks for
// try_element_at; for the others that is an error.
func (c *checker) element(op string, whole, index *node) *node {
	if isUnknown(whole.typ) { // a source in which the list is null in every row
		return whole
	}
	whole = c.collection(whole)
	logical, find := cast.ElementOf(whole.logicalType()), listPosition(op)
	if whole.typ.ID() == arrow.MAP {
		key := cast.FieldOf(logical, "key")
		if arrow.IsNested(key.ID()) {
			c.fail(whole.at, "a key of the type %s cannot be looked up", cast.TypeName(key))
		}
		logical, index, find = cast.FieldOf(logical, "value"), c.assign(index, key), mapPosition
	} else {
		index = c.convert(c.integer(index), intType)
	}
	k := func(args []vector) (vector, error) {
		lists := args[0].values.(array.ListLike)
		elements, keys := lists.ListValues(), arrow.Array(nil)
		if entries, ok := lists.(*array.Map); ok {
			elements, keys = entries.Items(), entries.Keys()
		}
		rows, nulls := filled[int32](int32(-1), lists.Len()), anyNull(args)
		for row := range rows {
			if nulls != nil && nulls[row] {
				continue
			}
			start, end := lists.ValueOffsets(row)
			at, reason := find(keys, start, end, args[1].at(row))
			if reason != "" {
				return vector{}, &fault{row, reason}
			}
			rows[row] = int32(at)
		}
		return load(batch.Take(elements, rows), nil), nil
	}
	return c.apply(op, cast.Carrier(logical), k, whole, index).withLogical(logical)
}

func listPosition(op string) func(_ arrow.Array, start, end int64, index value.Value) (int64, string) {
	return func(_ arrow.Array, start, end int64, index value.Value) (int64, string) {
		i := index.(int64)
		at := start + i
		switch {
		case op == OpSubscript:
		case i == 0:
			return 0, "has the index 0, but " + op + " counts from 1"
		case i > 0:
			at--
		default:
			at = end + i
		}
		if at < start || at >= end {
			return -1, unless(op == "try_element_at",
				"has an index outside the list; try_element_at gives null for that")
		}
		return at, ""
	}
}

func mapPosition(keys arrow.Array, start, end int64, key value.Value) (int64, string) {
	for at := start; at < end; at++ {
		if value.Compare(value.At(keys, int(at)), key) == 0 {
			return at, ""
		}
	}
	return -1, ""
}
