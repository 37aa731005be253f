package tombstones

import (
	"encoding/binary"
	"iter"
)

// The details of a record are a column list, which is what it says of single columns: their names, since the table
// may gain others, each with an order.

// AppendColumn adds to a column list.
func AppendColumn(list []byte, name string, order []byte) []byte {
	return AppendPart(AppendPart(list, []byte(name)), order)
}

// Columns returns the names in a column list, with their orders.
func Columns(list []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, order []byte) bool) {
		for rest := list; len(rest) > 0; {
			var name, order []byte
			name, rest = CutPart(rest)
			order, rest = CutPart(rest)
			if !yield(name, order) {
				return
			}
		}
	}
}

// AppendPart appends some bytes, with their length before them.
func AppendPart(dst, part []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

// CutPart reverses AppendPart. Damaged data has no parts.
func CutPart(data []byte) (part, rest []byte) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil
	}
	return data[n : n+int(size)], data[n+int(size):]
}
