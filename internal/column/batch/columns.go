package batch

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// TakeColumns returns some rows of the columns that are not nil.
func TakeColumns(columns []arrow.Array, rows []int32) []arrow.Array {
	taken := slices.Clone(columns)
	for i, column := range columns {
		if column != nil {
			taken[i] = Take(column, rows)
		}
	}
	return taken
}

// SliceColumns returns the rows from low up to high of the columns that are not nil.
func SliceColumns(columns []arrow.Array, low, high int) []arrow.Array {
	sliced := make([]arrow.Array, len(columns))
	for i, column := range columns {
		sliced[i] = column
		if column != nil && high-low < column.Len() {
			sliced[i] = array.NewSlice(column, int64(low), int64(high))
		}
	}
	return sliced
}

// Interleave merges rising lists that share no value, and says where each value came from.
func Interleave[T int32 | int64](lists [][]T) (merged []T, refs []Ref) {
	total := 0
	for _, list := range lists {
		total += len(list)
	}
	merged, refs = make([]T, total), make([]Ref, total)
	next := make([]int32, len(lists))
	for i := range merged {
		least := -1
		for j, list := range lists {
			if int(next[j]) < len(list) && (least < 0 || list[next[j]] < merged[i]) {
				least, merged[i] = j, list[next[j]]
			}
		}
		refs[i] = Ref{Array: int32(least), Row: next[least]}
		next[least]++
	}
	return merged, refs
}
