// Package position numbers the rows of many files or parts with one integer, and routes data by that number.
//
// Each item starts on a block boundary, so a block is a run of rows of one item, and is the unit of parallel work
// and of sorting. Sorting never has to hold more than a block.
package position

import (
	"math/bits"
	"sort"
)

const (
	// BlockBits is the number of bits of a row within its block.
	BlockBits = 17
	// BlockRows is the most rows in a block.
	BlockRows = 1 << BlockBits
	// MaxLabel is the greatest label that a Tag holds.
	MaxLabel = 1<<(32-BlockBits) - 1
)

// Space numbers the rows of a list of items, in order.
type Space struct {
	rows        []int64
	firstBlocks []int // one more than there are items
}

// NewSpace returns the numbering of items with so many rows each.
func NewSpace(rows []int64) *Space {
	s := &Space{rows: rows, firstBlocks: make([]int, len(rows)+1)}
	for item, n := range rows {
		s.firstBlocks[item+1] = s.firstBlocks[item] + int((n+BlockRows-1)>>BlockBits)
	}
	return s
}

// Rows returns the rows of an item.
func (s *Space) Rows(item int) int64 { return s.rows[item] }

// Blocks returns the number of blocks.
func (s *Space) Blocks() int { return s.firstBlocks[len(s.rows)] }

// BlocksOf returns the first block of an item, and the one after its last.
func (s *Space) BlocksOf(item int) (first, end int) {
	return s.firstBlocks[item], s.firstBlocks[item+1]
}

// BlocksWhere returns the blocks for which wanted is true.
func (s *Space) BlocksWhere(wanted func(block int) bool) (blocks []int) {
	for block := range s.Blocks() {
		if wanted(block) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// Of returns the position of a row of an item.
func (s *Space) Of(item int, row int64) uint64 {
	return uint64(s.firstBlocks[item])<<BlockBits + uint64(row)
}

// Span returns the item of a block, and the rows of that item that it holds.
func (s *Space) Span(block int) (item int, start, end int64) {
	item = sort.SearchInts(s.firstBlocks, block+1) - 1
	start = int64(block-s.firstBlocks[item]) << BlockBits
	return item, start, min(start+BlockRows, s.rows[item])
}

// Locate reverses Of.
func (s *Space) Locate(position uint64) (item int, row int64) {
	item, start, _ := s.Span(Block(position))
	return item, start + int64(position%BlockRows)
}

// Block returns the block of a position.
func Block(position uint64) int { return int(position >> BlockBits) }

// Tag is a row within a block, with a label, such as the clause that applies to it.
type Tag uint32

// NewTag returns the tag of a position.
func NewTag(position uint64, label int) Tag { return Tag(position%BlockRows) | Tag(label)<<BlockBits }

// Row returns the row within the block.
func (t Tag) Row() int64 { return int64(t % BlockRows) }

// Position returns the position of the row, given its block.
func (t Tag) Position(block int) uint64 { return uint64(block)<<BlockBits + uint64(t.Row()) }

// Label returns the label.
func (t Tag) Label() int { return int(t >> BlockBits) }

// Sorter orders tags by row. The zero value is ready, and reuses its memory.
type Sorter struct {
	order, scratch []int32
	// indexAt has the index of the tag of each row whose bit is set.
	indexAt *[BlockRows]int32
}

// Order returns the indices of the tags by rising row. The result is valid until the next call.
func (s *Sorter) Order(tags []Tag) []int32 {
	const lowBits = (BlockBits + 1) / 2
	const digits = 1 << lowBits
	if cap(s.order) < len(tags) {
		s.order, s.scratch = make([]int32, len(tags)), make([]int32, len(tags))
	}
	order, byLow := s.order[:len(tags)], s.scratch[:len(tags)]
	if len(tags) >= BlockRows/16 && s.orderDistinct(order, tags) {
		return order
	}
	var low, high [digits + 1]int32
	for _, tag := range tags {
		low[tag%digits+1]++
		high[tag%BlockRows/digits+1]++
	}
	for digit := range digits {
		low[digit+1] += low[digit]
		high[digit+1] += high[digit]
	}
	for i, tag := range tags {
		byLow[low[tag%digits]] = int32(i)
		low[tag%digits]++
	}
	for _, i := range byLow {
		digit := tags[i] % BlockRows / digits
		order[high[digit]] = i
		high[digit]++
	}
	return order
}

// orderDistinct puts each tag straight in the place of its row, and reports false if a row has two.
func (s *Sorter) orderDistinct(order []int32, tags []Tag) bool {
	if s.indexAt == nil {
		s.indexAt = new([BlockRows]int32)
	}
	var present [BlockRows / 64]uint64
	indexAt, n := s.indexAt, 0
	for i, tag := range tags {
		indexAt[tag%BlockRows] = int32(i)
		present[tag%BlockRows/64] |= 1 << (tag % 64)
	}
	for at := range present {
		for word := present[at]; word != 0; word &= word - 1 {
			order[n] = indexAt[(64*at+bits.TrailingZeros64(word))%BlockRows]
			n++
		}
	}
	return n == len(tags)
}
