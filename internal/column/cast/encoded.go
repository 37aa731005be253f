package cast

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"mergeinsert/internal/column/batch"
	"mergeinsert/pkg/errs"
)

func errDamaged(what string) error {
	return errs.Data.Errorf("damaged Arrow data: %s is out of range", what)
}

// convertAt converts the values at these indices, and no others. A negative index gives null.
func (o Options) convertAt(values arrow.Array, indices []int32, to arrow.DataType) (arrow.Array, error) {
	parentRow := func(index int) int { return slices.Index(indices, int32(index)) }
	if len(indices) < values.Len() && isMovable(values.DataType()) {
		return o.convert(batch.Take(values, indices), to, nil)
	}
	used := newMask(values.Len())
	for _, index := range indices {
		if index >= 0 {
			bitutil.SetBit(used, int(index))
		}
	}
	converted, err := o.convert(values, to, used)
	if err != nil {
		return nil, inParent(err, "", parentRow)
	}
	return batch.Take(converted, indices), nil
}

// isMovable reports whether a type is one of the common primitives that package batch moves.
func isMovable(dataType arrow.DataType) bool {
	id := dataType.ID()
	return arrow.IsBinaryLike(id) || arrow.IsSignedInteger(id)
}

func (o Options) fromDictionary(column *array.Dictionary, to arrow.DataType, live mask) (arrow.Array, error) {
	valid, values := live.and(batch.Validity(column)), column.Dictionary()
	indices := make([]int32, column.Len())
	for row := range indices {
		index := -1
		if valid.has(row) {
			index = column.GetValueIndex(row)
			if index < 0 || index >= values.Len() {
				return nil, errDamaged("a dictionary index")
			}
		}
		indices[row] = int32(index)
	}
	return o.convertAt(values, indices, to)
}

func (o Options) fromRuns(column *array.RunEndEncoded, to arrow.DataType, live mask) (arrow.Array, error) {
	runs, endOf := min(column.RunEndsArr().Len(), column.Values().Len()), intsOf(column.RunEndsArr())
	first := column.GetPhysicalOffset()
	indices, run := make([]int32, column.Len()), first
	for row := range indices {
		for run < runs && endOf(run) <= int64(column.Offset()+row) {
			run++
		}
		if run >= runs {
			return nil, errDamaged("the end of a run")
		}
		indices[row] = int32(run - first)
		if !live.has(row) {
			indices[row] = -1
		}
	}
	return o.convertAt(array.NewSlice(column.Values(), int64(first), int64(run+1)), indices, to)
}

func (o Options) fromUnion(column array.Union, to arrow.DataType, live mask) (arrow.Array, error) {
	members := make([]arrow.Array, column.NumFields())
	indices, rows := make([][]int32, len(members)), make([][]int, len(members))
	refs := make([]batch.Ref, column.Len())
	dense, _ := column.(*array.DenseUnion)
	for row := range refs {
		if !live.has(row) {
			refs[row].Row = -1
			continue
		}
		if column.TypeCode(row) < 0 || column.Field(column.ChildID(row)) == nil {
			return nil, errDamaged("the type code of a union")
		}
		member, index := column.ChildID(row), int32(row)
		if dense != nil {
			index = dense.ValueOffset(row)
		}
		if index < 0 || int(index) >= column.Field(member).Len() {
			return nil, errDamaged("the offset of a union")
		}
		refs[row] = batch.Ref{Array: int32(member), Row: int32(len(indices[member]))}
		indices[member], rows[member] = append(indices[member], index), append(rows[member], row)
	}
	for i := range members {
		var err error
		members[i], err = o.convertAt(column.Field(i), indices[i], to)
		if err != nil {
			return nil, inParent(err, "", func(memberRow int) int { return rows[i][memberRow] })
		}
	}
	return batch.Gather(members, refs), nil
}
