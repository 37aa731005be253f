package join

import (
	"math/bits"

	"mergeinsert/internal/column/keys"
)

// rowSet has a bit for each row of a batch. A loop that only collects such bits has no branch that depends on the
// data, and so never waits for one load before it starts the next.
type rowSet []uint64

const wordRows = 64

// of returns the set of some of n rows, in the same memory. Nil rows are all.
func (s rowSet) of(rows []int32, n int) rowSet {
	s = keys.Resize(s, (n+wordRows-1)/wordRows)
	clear(s)
	for i := 0; rows == nil && i < len(s); i++ {
		s[i] = 1<<min(n-i*wordRows, wordRows) - 1
	}
	for _, row := range rows {
		s[uint32(row)/wordRows] |= 1 << (uint32(row) % wordRows)
	}
	return s
}

// appendRows appends the rows of one word of a set, whose first row is given.
func appendRows(dst []int32, first int, word uint64) []int32 {
	for ; word != 0; word &= word - 1 {
		dst = append(dst, int32(first+bits.TrailingZeros64(word)))
	}
	return dst
}
