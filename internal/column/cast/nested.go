package cast

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
)

func (o Options) fromStruct(column *array.Struct, to *arrow.StructType, valid mask) (arrow.Array, error) {
	sources := matchFields(column.DataType().(*arrow.StructType), to)
	fields := make([]arrow.Array, len(sources))
	for i, source := range sources {
		field := to.Field(i)
		if source < 0 {
			fields[i] = batch.Nulls(field.Type, column.Len())
			continue
		}
		if column.Field(source).Len() != column.Len() {
			return nil, errDamaged("the length of a struct's field")
		}
		var err error
		fields[i], err = o.inField(field.Name).convert(column.Field(source), field.Type, valid)
		if err != nil {
			return nil, inParent(err, field.Name, nil)
		}
	}
	return assemble(to, column.Len(), valid, nil, fields...), nil
}

// matchFields returns the field of from that each field of to takes its values from, or -1.
func matchFields(from, to *arrow.StructType) []int {
	return names.Match(names.Of(from.Fields()), names.Of(to.Fields()))
}

func (o Options) fromList(column array.ListLike, to arrow.ListLikeType, valid mask) (arrow.Array, error) {
	offsets, elements, indices, err := flatten(column, valid)
	if err != nil {
		return nil, err
	}
	if vector, ok := o.To.(*arrow.FixedSizeListType); ok && o.narrows() {
		for row := range column.Len() {
			if n := offsets[row+1] - offsets[row]; valid.has(row) && n != vector.Len() {
				reason := fmt.Errorf("has the length %d, but the column's lists have %d", n, vector.Len())
				return nil, rowError(row, spell(column, row), reason, to)
			}
		}
	}
	if indices != nil {
		elements, err = o.inElement().convertAt(elements, indices, to.Elem())
	} else {
		elements, err = o.inElement().convert(elements, to.Elem(), nil)
	}
	if err == nil && to.ID() == arrow.MAP {
		err = checkKeys(elements.(*array.Struct))
	}
	if err != nil {
		return nil, inParent(err, "", func(element int) int { return listOf(offsets, element) })
	}
	return assemble(to, column.Len(), valid, [][]byte{arrow.GetBytes(offsets)}, elements), nil
}

// listOf returns the list that holds an element.
func listOf(offsets []int32, element int) int {
	next, _ := slices.BinarySearch(offsets, int32(element+1))
	return next - 1
}

// flatten returns the offsets of the valid lists when laid end to end, and the part of the child that holds their
// elements. If they do not lie that way in it, indices says where each is.
func flatten(column array.ListLike, valid mask) (offsets []int32, elements arrow.Array, indices []int32, err error) {
	offsets, elements = make([]int32, column.Len()+1), column.ListValues()
	low, high, total, inOrder := int64(0), int64(0), int64(0), true
	for row := range column.Len() {
		if start, end := column.ValueOffsets(row); valid.has(row) && start != end {
			if start < 0 || end < start || end > int64(elements.Len()) {
				return nil, nil, nil, errDamaged("the offset of a list")
			}
			if total == 0 {
				low, high = start, start
			}
			inOrder = inOrder && start == high
			low, high, total = min(low, start), max(high, end), total+end-start
		}
		if total > math.MaxInt32 || high-low > math.MaxInt32 {
			return nil, nil, nil, errBatchTooLarge()
		}
		offsets[row+1] = int32(total)
	}
	if !inOrder {
		indices = make([]int32, 0, total)
		for row := range column.Len() {
			start, _ := column.ValueOffsets(row)
			for i := range offsets[row+1] - offsets[row] {
				indices = append(indices, int32(start-low)+i)
			}
		}
	}
	return offsets, array.NewSlice(elements, low, high), indices, nil
}

func checkKeys(entries *array.Struct) error {
	keys := entries.Field(0)
	for row := 0; entries.NullN()+keys.NullN() > 0 && row < entries.Len(); row++ {
		if entries.IsNull(row) || batch.IsNull(keys, row) {
			return rowError(row, "null", parse.ErrNullKey, nil)
		}
	}
	return nil
}
