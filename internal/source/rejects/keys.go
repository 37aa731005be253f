package rejects

import (
	"hash/maphash"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/keys"
	"mergeinsert/pkg/memlimit"
)

// Keys is the keys of rejected rows, whose target rows must stay. It holds only their hashes: a collision spares a row
// too many, and never one too few.
type Keys struct {
	seed   maphash.Seed
	hashes []uint64
	memory *memlimit.Reservation
	share  int64
}

// NewKeys returns an empty set, which must be closed.
func NewKeys(pool *memlimit.Pool) *Keys {
	return &Keys{seed: maphash.MakeSeed(), memory: pool.Reserve(holder), share: budget.RejectedKeys.Of(pool)}
}

func (k *Keys) eachHash(key []arrow.Array, visit func(row int32, hash uint64)) {
	var encoded keys.Encoded
	encoded.Encode(key)
	for row := range encoded.Len() {
		visit(int32(row), maphash.Bytes(k.seed, encoded.Key(row)))
	}
}

// Add adds a batch of keys, and reports whether there was room for them.
func (k *Keys) Add(key []arrow.Array) bool {
	const bytesEach = 10 // with the slack of a growing slice
	size := bytesEach * int64(key[0].Len())
	if k.memory.Size()+size > k.share || !k.memory.TryGrow(size) {
		return false
	}
	k.eachHash(key, func(_ int32, hash uint64) { k.hashes = append(k.hashes, hash) })
	return true
}

// Seal must come between Add and Find.
func (k *Keys) Seal() { slices.Sort(k.hashes) }

// Find returns the rows of a batch whose keys are in the set, which may be nil. It is safe for concurrent use.
func (k *Keys) Find(key []arrow.Array) (rows []int32) {
	if k == nil || len(k.hashes) == 0 {
		return nil
	}
	k.eachHash(key, func(row int32, hash uint64) {
		if _, found := slices.BinarySearch(k.hashes, hash); found {
			rows = append(rows, row)
		}
	})
	return rows
}

// Close frees the memory.
func (k *Keys) Close() { k.memory.Release() }
