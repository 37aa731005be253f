package exec

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/sql/expr"
)

// evaluate returns the values that a clause writes, and nil for each other column.
func evaluate(c *planner.Clause, in expr.Input) (row []arrow.Array, err error) {
	row = make([]arrow.Array, len(c.Values))
	for _, column := range c.Written {
		if row[column], err = c.Values[column].Eval(in); err != nil {
			return nil, err
		}
	}
	return row, nil
}

// takeRows returns some rows of a batch, which rise strictly.
func takeRows(in expr.Input, rows []int32) expr.Input {
	if len(rows) == in.Rows {
		return in
	}
	return in.Take(rows)
}

// takeColumns returns some rows of the columns that are not nil.
func takeColumns(columns []arrow.Array, rows []int32) []arrow.Array {
	taken := make([]arrow.Array, len(columns))
	for i, column := range columns {
		if column != nil {
			taken[i] = batch.Take(column, rows)
		}
	}
	return taken
}

// sliceColumns returns the rows from low up to high of the columns that are not nil.
func sliceColumns(columns []arrow.Array, low, high int) []arrow.Array {
	sliced := make([]arrow.Array, len(columns))
	for i, column := range columns {
		if sliced[i] = column; column != nil && high-low < column.Len() {
			sliced[i] = array.NewSlice(column, int64(low), int64(high))
		}
	}
	return sliced
}

// interleave merges rising lists that share no value, and says where each value came from.
func interleave[T int32 | int64](lists [][]T) (merged []T, refs []batch.Ref) {
	total := 0
	for _, list := range lists {
		total += len(list)
	}
	merged, refs = make([]T, total), make([]batch.Ref, total)
	next := make([]int32, len(lists))
	for i := range merged {
		least := -1
		for j, list := range lists {
			if int(next[j]) < len(list) && (least < 0 || list[next[j]] < merged[i]) {
				least, merged[i] = j, list[next[j]]
			}
		}
		refs[i] = batch.Ref{Array: int32(least), Row: next[least]}
		next[least]++
	}
	return merged, refs
}

// pick returns some values of a list.
func pick[T any](list []T, indices []int32) []T {
	picked := make([]T, len(indices))
	for i, index := range indices {
		picked[i] = list[index]
	}
	return picked
}
