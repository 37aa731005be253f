package cast

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/variant"

	"mergeinsert/internal/column/parse"
)

// This file takes apart the objects and arrays of Parquet's VariantEncoding.md. The library refuses an object whose
// fields are not sorted by their bytes, but DuckDB leaves them unsorted, and Spark sorts them as UTF-16.

var errBadContainer = errors.New("an object or array does not have the size that it claims")

func basicType(encoded []byte) variant.BasicType {
	if len(encoded) == 0 {
		return variant.BasicUndefined
	}
	return variant.BasicType(encoded[0] & 3)
}

// appendEncoded checks and copies a value, whose keys get their numbers in the builder's own dictionary.
func (b *variantBuilder) appendEncoded(encoded []byte, depth int) error {
	kind, start := basicType(encoded), b.Offset()
	if kind != variant.BasicObject && kind != variant.BasicArray {
		if _, err := variant.NewWithMetadata(b.dictionary, encoded); err != nil {
			return damagedVariant(err)
		}
		return b.UnsafeAppendEncoded(encoded)
	}
	entries, err := b.appendMembers(encoded, depth)
	if err != nil {
		return err
	}
	if kind == variant.BasicObject {
		return b.finishObject(start, entries)
	}
	offsets := make([]int, len(entries))
	for i, entry := range entries {
		offsets[i] = entry.Offset
	}
	return b.FinishArray(start, offsets)
}

// appendMembers copies the fields of an object or the elements of an array, and leaves it unfinished.
func (b *variantBuilder) appendMembers(encoded []byte, depth int) ([]variant.FieldEntry, error) {
	if depth >= parse.MaxVariantDepth {
		return nil, parse.ErrVariantDepth
	}
	ids, members, ok := splitContainer(encoded)
	if !ok {
		return nil, damagedVariant(errBadContainer)
	}
	start, entries := b.Offset(), make([]variant.FieldEntry, len(members))
	for i, member := range members {
		entries[i].Offset = b.NextElement(start)
		if ids != nil {
			key, err := b.dictionary.KeyAt(uint32(ids[i]))
			if err != nil {
				return nil, damagedVariant(err)
			}
			entries[i] = b.NextField(start, key)
		}
		if err := b.appendEncoded(member, depth+1); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// splitContainer returns the members of an object or array, and for an object the ids of their keys.
func splitContainer(encoded []byte) (ids []uint64, members [][]byte, ok bool) {
	header, rest := int(encoded[0]>>2), encoded[1:]
	offsetBytes, idBytes, isLarge := header&3+1, 0, header>>2&1
	if basicType(encoded) == variant.BasicObject {
		idBytes, isLarge = header>>2&3+1, header>>4&1
	}
	count, rest, ok := cutNumbers(rest, 1, 1+3*isLarge)
	if ok && idBytes > 0 {
		ids, rest, ok = cutNumbers(rest, count[0], idBytes)
	}
	if !ok {
		return nil, nil, false
	}
	offsets, data, ok := cutNumbers(rest, count[0]+1, offsetBytes)
	if !ok {
		return nil, nil, false
	}
	// An object's values may lie in any order, so each ends where the next in the data starts.
	bounds := slices.Compact(slices.Sorted(slices.Values(offsets)))
	if end := uint64(len(data)); len(bounds) != len(offsets) || offsets[count[0]] != end || bounds[count[0]] != end {
		return nil, nil, false
	}
	for _, offset := range offsets[:count[0]] {
		i, _ := slices.BinarySearch(bounds, offset)
		members = append(members, data[offset:bounds[i+1]])
	}
	return ids, members, true
}

// cutNumbers reads n little-endian numbers of a width.
func cutNumbers(encoded []byte, n uint64, width int) (numbers []uint64, rest []byte, ok bool) {
	if n > uint64(len(encoded)/width) {
		return nil, nil, false
	}
	numbers = make([]uint64, n)
	size := len(numbers) * width
	for i, c := range encoded[:size] {
		numbers[i/width] |= uint64(c) << (8 * (i % width))
	}
	return numbers, encoded[size:], true
}
