package join

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/keys"
)

// layout is the shape of the records. Each starts with a word and a position. The word is the key itself if that
// is one integer. Otherwise it is a hash, and the key follows. A source record may end with its rank.
type layout struct{ keyBytes, ranked bool }

const (
	headBytes   = 16
	lengthBytes = 4
	// A target's label rides in the bits of its position from labelShift up.
	labelShift = 48
)

type record struct {
	word, position uint64
	key, rank      []byte
}

func (l layout) forTarget() layout { return layout{keyBytes: l.keyBytes} }

func (l layout) fixed() bool { return !l.keyBytes && !l.ranked }

func writeHead(to []byte, word, position uint64) {
	_ = to[headBytes-1]
	binary.LittleEndian.PutUint64(to, word)
	binary.LittleEndian.PutUint64(to[8:], position)
}

func readHead(from []byte) (word, position uint64) {
	_ = from[headBytes-1]
	return binary.LittleEndian.Uint64(from), binary.LittleEndian.Uint64(from[8:])
}

func (l layout) write(w *spill.Writer, partition int, r *record) {
	size := headBytes + len(r.key) + len(r.rank)
	if l.keyBytes {
		size += lengthBytes
	}
	if l.ranked {
		size += lengthBytes
	}
	to := w.Next(partition, size)
	writeHead(to, r.word, r.position)
	to = to[headBytes:]
	if l.keyBytes {
		to = writeBytes(to, r.key)
	}
	if l.ranked {
		writeBytes(to, r.rank)
	}
}

// read fills r from the start of a chunk, and returns the rest.
func (l layout) read(chunk []byte, r *record) []byte {
	r.word, r.position = readHead(chunk)
	chunk = chunk[headBytes:]
	if l.keyBytes {
		r.key, chunk = readBytes(chunk)
	}
	if l.ranked {
		r.rank, chunk = readBytes(chunk)
	}
	return chunk
}

func writeBytes(to, data []byte) []byte {
	binary.LittleEndian.PutUint32(to, uint32(len(data)))
	return to[lengthBytes+copy(to[lengthBytes:], data):]
}

func readBytes(from []byte) (data, rest []byte) {
	end := lengthBytes + int(binary.LittleEndian.Uint32(from))
	return from[lengthBytes:end], from[end:]
}

// hashOf spreads a word, in another way at each depth. The high bits choose a partition, the low ones a slot.
func hashOf(word uint64, depth int) uint64 {
	high, low := bits.Mul64(word^0xa0761d6478bd642f+uint64(depth)*0x8ebc6af09c88c6e3, 0xe7037ed1a0b428db)
	return (high ^ low) * 0x9e3779b97f4a7c15
}

// keyBatch is the keys of one batch, as the join holds them. It reuses its memory.
type keyBatch struct {
	words []uint64
	// unmatchable marks the keys that can equal nothing; it is empty if there are none.
	unmatchable []bool
	// encoded has the keys that are not one integer, but only those that must be compared or kept.
	encoded keys.Encoded

	hashes keys.Hashes
	ints   []int64
	nulls  []bool
	all    []int32
}

// allRows returns the number of each row.
func (k *keyBatch) allRows() []int32 {
	for len(k.all) < len(k.words) {
		k.all = append(k.all, int32(len(k.all)))
	}
	return k.all[:len(k.words)]
}

func (k *keyBatch) load(j *Join, columns []arrow.Array) {
	k.unmatchable = nil
	if !j.layout.keyBytes {
		column := columns[0]
		k.words = arrow.GetData[uint64](arrow.GetBytes(keys.Ints(column, &k.ints)))
		if column.NullN() > 0 {
			k.nulls = k.nulls[:0]
			for row := range column.Len() {
				k.nulls = append(k.nulls, column.IsNull(row))
			}
			k.unmatchable = k.nulls
		}
		return
	}
	k.hashes.Hash(columns)
	k.words = k.hashes.Words
	if !j.config.NullsMatch {
		k.unmatchable = k.hashes.HasNull
	}
}

// wordsFrom returns the words of as many rows as one word of a rowSet has.
func (k *keyBatch) wordsFrom(first int) []uint64 {
	return k.words[first:min(first+wordRows, len(k.words))]
}

// encode makes key i of encoded that of rows[i]. The rows rise.
func (k *keyBatch) encode(columns []arrow.Array, rows []int32) {
	if len(rows) == len(k.words) {
		k.encoded.Encode(columns)
	} else {
		k.encoded.EncodeRows(columns, rows)
	}
}

func (k *keyBatch) isUnmatchable(row int) bool { return len(k.unmatchable) > 0 && k.unmatchable[row] }
