package parquet

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

// leafBatch collects the levels and values of one leaf for a batch.
type leafBatch struct {
	leaf    *leafColumn
	entries int
	// def is empty while every entry is a value.
	def, rep []byte
	values   encoding.ValueBuffer
	// converted holds the values in Arrow's form, where that is not Parquet's.
	converted []byte
}

// entryBytes returns what an entry takes in a batch, apart from the content of a byte array.
func (l *leafColumn) entryBytes() int {
	size := max(l.width, l.arrowWidth())
	if l.width == 0 {
		size += 4
	}
	if l.maxRep > 0 {
		size++
	}
	return size
}

// arrowWidth returns the size of a value in an array, which is 1 for a boolean and 0 for text and binary.
func (l *leafColumn) arrowWidth() int {
	if fixed, ok := l.dataType.(arrow.FixedWidthDataType); ok {
		return (fixed.BitWidth() + 7) / 8
	}
	return 0
}

// reset empties the batch. Unless reuse is set, it leaves the memory of the values to the arrays made of them.
func (b *leafBatch) reset(reuse bool) {
	if !reuse {
		if b.converted == nil {
			b.values = encoding.ValueBuffer{}
		}
		b.converted = nil
	}
	b.values.Reset(b.leaf.width)
	b.entries, b.def, b.rep = 0, b.def[:0], b.rep[:0]
}

func (b *leafBatch) bytes() int {
	size := b.entries * b.leaf.entryBytes()
	if b.leaf.width == 0 {
		size += len(b.values.Data)
	}
	return size
}

// moreDef adds n entries, and returns room for their levels, or nil if they are all values.
func (b *leafBatch) moreDef(n int, allValues bool) []byte {
	known, first := len(b.def), b.entries
	b.entries += n
	if allValues && known == 0 {
		return nil
	}
	b.def = mem.Grow(b.def, b.entries-known, 0, b.values.Growth)
	if allValues {
		mem.Fill(b.def[known:], b.leaf.maxDef)
		return nil
	}
	mem.Fill(b.def[known:first], b.leaf.maxDef)
	return b.def[first:]
}

func (b *leafBatch) appendLevels(block *entryBlock, first, end int) error {
	if (b.entries+end-first)*b.leaf.width > math.MaxInt32 {
		return encoding.ErrTooLarge
	}
	if def := b.moreDef(end-first, block.def == nil); def != nil {
		copy(def, block.def[first:end])
	}
	if block.rep != nil {
		b.rep = append(b.rep, block.rep[first:end]...)
	}
	return nil
}

// appendPickedLevels is for leaves outside lists.
func (b *leafBatch) appendPickedLevels(block *entryBlock, entries []int32) {
	if def := b.moreDef(len(entries), block.def == nil); def != nil {
		mem.Pick(def, block.def, entries)
	}
}

// rowOf returns the row of the batch that holds a value.
func (b *leafBatch) rowOf(value int) int {
	entry := value
	for i, level := range b.def {
		if level == b.leaf.maxDef {
			entry, value = i, value-1
			if value < 0 {
				break
			}
		}
	}
	if b.leaf.maxRep == 0 {
		return entry
	}
	return countLevel(b.rep[:entry+1], 0) - 1
}
