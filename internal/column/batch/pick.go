package batch

import "github.com/apache/arrow-go/v18/arrow"

// Pick returns the entries of a list at some positions.
func Pick[T any, P int | int32](list []T, positions []P) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = list[position]
	}
	return picked
}

// Spread reverses Pick: it puts arrays at the positions of their columns, in a list of width entries.
func Spread(arrays []arrow.Array, columns []int, width int) []arrow.Array {
	spread := make([]arrow.Array, width)
	for i, column := range columns {
		spread[column] = arrays[i]
	}
	return spread
}

// AllRows returns the number of each of n rows.
func AllRows(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// Hide returns a column with null in the rows that are hidden.
func Hide(column arrow.Array, hidden func(row int) bool) arrow.Array {
	rows := AllRows(column.Len())
	for row := range rows {
		if hidden(row) {
			rows[row] = -1
		}
	}
	return Take(column, rows)
}
