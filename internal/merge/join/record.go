package join

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/keys"
)

// layout is the shape of the records. Each starts with a word and a position, and a source record may end with its
// rank. The word is the key itself if that is one integer. Two integers are paired: the word has both, and the second
// follows. For any other key the word is a hash, and the key's bytes follow.
type layout struct{ paired, keyBytes, ranked bool }

// pairFactor spreads the second integer of a pair over the word. Any odd number without a pattern will do.
const pairFactor = 0xd1342543de82ef95

const (
	headBytes   = 16
	secondBytes = 8
	lengthBytes = 4
	// A target's label rides in the bits of its position from labelShift up.
	labelShift = 48
)

type record struct {
	word, position, second uint64
	key, rank              []byte
}

func (l layout) forTarget() layout { return layout{paired: l.paired, keyBytes: l.keyBytes} }

// headOnly reports whether a record has nothing after its word and its position.
func (l layout) headOnly() bool { return l == layout{} }

// varies reports whether records differ in size.
func (l layout) varies() bool { return l.keyBytes || l.ranked }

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
	if l.paired {
		size += secondBytes
	}
	if l.keyBytes {
		size += lengthBytes
	}
	if l.ranked {
		size += lengthBytes
	}
	to := w.Next(partition, size)
	writeHead(to, r.word, r.position)
	to = to[headBytes:]
	if l.paired {
		binary.LittleEndian.PutUint64(to, r.second)
		to = to[secondBytes:]
	}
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
	if l.paired {
		r.second, chunk = binary.LittleEndian.Uint64(chunk), chunk[secondBytes:]
	}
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
	// seconds has the second integers of paired keys.
	seconds []int64
	// unmatchable marks the keys that can equal nothing; it is empty if there are none.
	unmatchable []bool
	// encoded has the keys that need their bytes, but only those that must be compared or kept.
	encoded keys.Encoded

	hashes keys.Hashes
	ints   [2][]int64
	pairs  []uint64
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
		k.loadInts(columns)
		return
	}
	k.hashes.Hash(columns)
	k.words = k.hashes.Words
	if !j.config.NullsMatch {
		k.unmatchable = k.hashes.HasNull
	}
}

// loadInts is load for a key of one integer or two.
func (k *keyBatch) loadInts(columns []arrow.Array) {
	k.words = arrow.GetData[uint64](arrow.GetBytes(keys.Ints(columns[0], &k.ints[0])))
	if len(columns) == 2 {
		k.seconds, k.pairs = keys.Ints(columns[1], &k.ints[1]), keys.Resize(k.pairs, len(k.words))
		pairs, seconds := k.pairs[:len(k.words)], k.seconds[:len(k.words)]
		for row, first := range k.words {
			pairs[row] = first + uint64(seconds[row])*pairFactor
		}
		k.words = pairs
	}
	for _, column := range columns {
		if column.NullN() == 0 {
			continue
		}
		if k.unmatchable == nil {
			k.nulls = keys.Resize(k.nulls, column.Len())
			clear(k.nulls)
			k.unmatchable = k.nulls
		}
		for row := range k.nulls {
			k.nulls[row] = k.nulls[row] || column.IsNull(row)
		}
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
