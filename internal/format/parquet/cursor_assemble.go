package parquet

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

var errLevelsDisagree = errors.New("its levels do not describe whole lists and structs")

// fieldBuilder turns the batches of a field's leaves into an array.
type fieldBuilder struct {
	shape    *fieldShape
	children []*fieldBuilder
	// batch is that of the field's first leaf, whose levels describe the field too.
	batch *leafBatch

	slotLevels, validity, bits []byte
	offsets                    []int32
}

// assembly is what builders need to know of a batch.
type assembly struct {
	file    *File
	options *ReadOptions
	chosen  rowChoice
}

func (b *fieldBuilder) build(a *assembly) (arrow.ArrayData, error) {
	if !a.options.Reuse {
		b.validity, b.bits, b.offsets = nil, nil, nil
	}
	if b.shape.leaf != nil {
		return b.buildLeaf(a)
	}
	children := make([]arrow.ArrayData, len(b.children))
	for i, child := range b.children {
		var err error
		children[i], err = child.build(a)
		if err != nil {
			return nil, err
		}
	}
	length, nulls, validity := b.findSlots()
	buffers, childLength := []*memory.Buffer{validity}, length
	if !b.shape.isStruct() {
		if !b.findOffsets(length) {
			return nil, a.file.failure(b.batch.leaf, errLevelsDisagree)
		}
		buffers = append(buffers, memory.NewBufferBytes(mem.ViewAs[byte](b.offsets)))
		childLength = int(b.offsets[length])
	}
	for _, child := range children {
		if child.Len() != childLength {
			return nil, a.file.failure(b.batch.leaf, errLevelsDisagree)
		}
	}
	if b.shape.dataType.ID() == arrow.MAP && children[0].Children()[0].NullN() > 0 {
		return nil, a.file.failure(b.batch.leaf, encoding.Refusal("a map has a null key"))
	}
	return array.NewData(b.shape.dataType, length, buffers, children, nulls, 0), nil
}

// findSlots returns the length of the field's array, and its nulls.
func (b *fieldBuilder) findSlots() (length, nulls int, validity *memory.Buffer) {
	def, rep, shape := b.batch.def, b.batch.rep, b.shape
	if len(def) == 0 {
		length = b.batch.entries
		for level := shape.rep + 1; level <= b.batch.leaf.maxRep; level++ {
			length -= countLevel(rep, level)
		}
		return length, 0, nil
	}
	if len(rep) > 0 {
		b.slotLevels = mem.Grow(b.slotLevels[:0], len(def), 0, 1)
		for i, level := range def {
			b.slotLevels[length] = level
			if rep[i] <= shape.rep && level >= shape.slotDef {
				length++
			}
		}
		def = b.slotLevels[:length]
	}
	b.validity = encoding.PackAtLeast(b.validity, def, shape.def)
	nulls = len(def) - bitutil.CountSetBits(b.validity, 0, len(def))
	if nulls == 0 {
		return len(def), 0, nil
	}
	return len(def), nulls, memory.NewBufferBytes(b.validity)
}

// findOffsets sets the offsets of so many lists, and reports whether the levels make sense.
func (b *fieldBuilder) findOffsets(lists int) bool {
	b.offsets = mem.Grow(b.offsets[:0], lists+1, 0, 1)
	def, rep, offsets := b.batch.def, b.batch.rep, b.offsets
	if len(def) == 0 && b.batch.leaf.maxRep == 1 {
		start := 0
		for i := range lists {
			start += bytes.IndexByte(rep[start:], 0)
			offsets[i], start = int32(start), start+1
		}
		offsets[lists] = int32(len(rep))
		return true
	}
	ownRep, slotDef, elementDef := b.shape.rep+1, b.shape.slotDef, b.shape.def+1
	list, elements, open := 0, int32(0), false
	for i, repetition := range rep {
		level := b.batch.leaf.maxDef
		if len(def) > 0 {
			level = def[i]
		}
		if repetition < ownRep {
			open = level >= elementDef
			if level >= slotDef {
				offsets[list] = elements
				list++
			}
		} else if !open || level < elementDef {
			return false
		}
		if open && repetition <= ownRep {
			elements++
		}
	}
	offsets[lists] = elements
	return true
}

func (b *fieldBuilder) buildLeaf(a *assembly) (arrow.ArrayData, error) {
	leaf, values := b.shape.leaf, &b.batch.values
	length, nulls, validity := b.findSlots()
	if leaf.dataType.ID() == arrow.NULL {
		if values.Count > 0 {
			return nil, a.file.failure(leaf, errors.New("it has the null type, and holds values"))
		}
		return array.NewData(arrow.Null, length, []*memory.Buffer{nil}, nil, length, 0), nil
	}
	var bad *badValue
	data, width := &values.Data, leaf.arrowWidth()
	if leaf.needsConversion() {
		data = &b.batch.converted
		*data = mem.Grow((*data)[:0], length*width, mem.Padding, 1)[:values.Count*width]
		bad = leaf.convert(*data, &values.Values, a.options.ExactTimestamps)
	} else if a.options.ValidateText && leaf.dataType.ID() == arrow.STRING {
		bad = findInvalidText(&values.Values)
	}
	if bad == nil && leaf.hybrid != nil {
		bad = leaf.hybrid.rebase(*data, leaf.dataType)
	}
	if bad != nil {
		row := a.chosen.row(b.batch.rowOf(bad.index))
		return nil, a.file.failure(leaf, encoding.Refusal(fmt.Sprintf("row %d: %s", row+1, bad.reason)))
	}
	buffers := append(make([]*memory.Buffer, 0, 3), validity)
	if width == 0 {
		values.Growth = 1
		values.MoreOffsets(nulls)
		spreadOffsets(values.Offsets, values.Count, b.validity)
		buffers = append(buffers, memory.NewBufferBytes(mem.ViewAs[byte](values.Offsets)))
	} else if nulls > 0 {
		*data = mem.Grow(*data, nulls*width, 0, 1)
		spreadValues(*data, width, values.Count, b.validity)
	}
	if leaf.dataType.ID() == arrow.BOOL {
		b.bits = encoding.PackAtLeast(b.bits, *data, 1)
		data = &b.bits
	}
	return array.NewData(leaf.dataType, length, append(buffers, memory.NewBufferBytes(*data)), nil, nulls, 0), nil
}

// spreadOffsets moves the ends of the first count byte arrays to the valid slots, and makes the others empty.
func spreadOffsets(offsets []int32, count int, validity []byte) {
	for slot := len(offsets) - 2; slot >= count; slot-- {
		offsets[slot+1] = offsets[count]
		count -= int(validity[slot>>3] >> (slot & 7) & 1)
	}
}

// spreadValues moves the first count values to the valid slots, and zeroes the others.
func spreadValues(data []byte, width, count int, validity []byte) {
	switch {
	case count == 0:
		clear(data)
	case width == 1:
		spreadWords(data, count, validity)
	case width == 2:
		spreadWords(mem.ViewAs[uint16](data), count, validity)
	case width == 4:
		spreadWords(mem.ViewAs[uint32](data), count, validity)
	case width == 8:
		spreadWords(mem.ViewAs[uint64](data), count, validity)
	default:
		for slot := len(data)/width - 1; slot >= count; slot-- {
			if to := data[slot*width : (slot+1)*width]; bitutil.BitIsSet(validity, slot) {
				count--
				copy(to, data[count*width:])
			} else {
				clear(to)
			}
		}
	}
}

// spreadWords has no branch on validity, which a processor could not predict.
func spreadWords[T uint8 | uint16 | uint32 | uint64](words []T, count int, validity []byte) {
	for slot := len(words) - 1; slot >= count; slot-- {
		valid := validity[slot>>3] >> (slot & 7) & 1
		count -= int(valid)
		words[slot] = words[count] & -T(valid)
	}
}
