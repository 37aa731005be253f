package delta

import (
	"math/bits"

	"github.com/zeebo/xxh3"
)

const hashBytes = 16

// hashSet is a set of texts that holds only their hashes, at a length where no two collide. It may have an entry for
// each of a million files, for which a map would take twice the memory. The zero value is empty.
type hashSet struct {
	// shards are open tables that grow one at a time. An empty slot is zero, which no stored hash is.
	shards []hashShard
	count  int
	bytes  int64
}

type hashShard struct {
	slots []xxh3.Uint128
	count int
}

const shardCount = 16

func (s *hashSet) has(text string) bool {
	if s.count == 0 {
		return false
	}
	hash := xxh3.HashString128(text)
	shard := &s.shards[hash.Lo%shardCount]
	return shard.count > 0 && *shard.find(hash) != xxh3.Uint128{}
}

// add reports whether the text is new.
func (s *hashSet) add(text string) bool { return s.addHash(xxh3.HashString128(text)) }

func (s *hashSet) addHash(hash xxh3.Uint128) bool {
	if s.shards == nil {
		s.shards = make([]hashShard, shardCount)
	}
	shard := &s.shards[hash.Lo%shardCount]
	if 8*shard.count >= 7*len(shard.slots) {
		s.bytes += shard.grow()
	}
	slot := shard.find(hash)
	if *slot != (xxh3.Uint128{}) {
		return false
	}
	*slot = hash
	shard.count++
	s.count++
	return true
}

// find returns the slot of a hash, or else the empty one where it belongs.
func (s *hashShard) find(hash xxh3.Uint128) *xxh3.Uint128 {
	at, _ := bits.Mul64(hash.Hi, uint64(len(s.slots)))
	for s.slots[at] != hash && s.slots[at] != (xxh3.Uint128{}) {
		at++
		if at == uint64(len(s.slots)) {
			at = 0
		}
	}
	return &s.slots[at]
}

// grow returns the bytes that it adds.
func (s *hashShard) grow() int64 {
	old := s.slots
	s.slots = make([]xxh3.Uint128, len(old)*5/4+16)
	for _, hash := range old {
		if hash != (xxh3.Uint128{}) {
			*s.find(hash) = hash
		}
	}
	return int64(len(s.slots)-len(old)) * hashBytes
}
