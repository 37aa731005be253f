package join

import (
	"bytes"
	"errors"
	"math/bits"
	"sync/atomic"
)

// table holds the distinct source keys of one partition, by open addressing. It has no pointers for the collector
// to follow. Once built, it can be probed concurrently.
type table struct {
	layout layout
	keep   Keep

	slots   []uint32 // one more than the index of an entry; zero is free
	shift   uint
	entries []entry
	seconds []uint64 // parallel to entries, if the keys are paired
	extras  []extra  // parallel to entries, if the records vary
	arena   []byte
	matched []uint32 // a bit for each entry

	mostEntries, mostArena int
}

type entry struct{ word, position uint64 }

// extra says where the key and the rank of an entry are in the arena.
type extra struct{ key, keyLength, rank, rankLength, rankRoom uint32 }

const (
	// entryBytes covers an entry and its slots, which are between a third and two thirds full.
	entryBytes = 16 + 12 + 1
	extraBytes = 20
	// largestTable keeps offsets into the arena within 32 bits.
	largestTable = 1 << 30
	// fewestEntries are taken whatever their size, so that partitioning ends even for keys larger than the pool.
	fewestEntries = 4
)

var errTableFull = errors.New("the hash table is full")

// tableBytes returns the size of a table for so many records, of so many bytes together.
func (l layout) tableBytes(records, recordBytes int64) int64 {
	if l.varies() {
		return records*(entryBytes+extraBytes-headBytes) + recordBytes
	}
	if l.paired {
		return records * (entryBytes + secondBytes)
	}
	return records * entryBytes
}

// reset empties the table, and sizes it for the records, or for as many of them as the budget holds.
func (t *table) reset(records, recordBytes, budget int64) {
	part := min(float64(budget)/float64(max(t.layout.tableBytes(records, recordBytes), 1)), 1)
	t.mostEntries = max(int(float64(records)*part), fewestEntries)
	width := bits.Len(uint(t.mostEntries * 3 / 2))
	t.shift = uint(32 - width)
	t.slots = zeroed(t.slots, 1<<width)
	t.matched = zeroed(t.matched, t.mostEntries/32+1)
	t.entries = emptied(t.entries, t.mostEntries)
	fixedBytes := records * headBytes
	if t.layout.paired {
		t.seconds, fixedBytes = emptied(t.seconds, t.mostEntries), fixedBytes+records*secondBytes
	}
	if t.layout.varies() {
		t.mostArena = int(float64(recordBytes-fixedBytes) * part)
		t.extras, t.arena = emptied(t.extras, t.mostEntries), emptied(t.arena, t.mostArena)
	}
}

func emptied[T any](s []T, capacity int) []T {
	if cap(s) < capacity {
		return make([]T, 0, capacity)
	}
	return s[:0]
}

// zeroed writes even to new memory: a page that is first read and then written faults twice.
func zeroed(s []uint32, length int) []uint32 {
	s = emptied(s, length)[:length]
	clear(s)
	return s
}

// find returns the entry of a key or, with -1, the free slot where it belongs. The hash is that of depth 0.
func (t *table) find(hash uint64, r *record) (index int, slot uint32) {
	mask := uint32(len(t.slots) - 1)
	for slot = uint32(hash) >> t.shift; ; slot = (slot + 1) & mask {
		index = int(t.slots[slot]) - 1
		if index < 0 || t.entries[index].word == r.word && (!t.layout.paired || t.seconds[index] == r.second) &&
			(!t.layout.keyBytes || bytes.Equal(t.key(index), r.key)) {
			return index, slot
		}
	}
}

func (t *table) key(index int) []byte {
	x := &t.extras[index]
	return t.arena[x.key : x.key+x.keyLength]
}

func (t *table) insertAll(chunk []byte) error {
	var r record
	for len(chunk) > 0 {
		if t.layout.headOnly() {
			r.word, r.position = readHead(chunk)
			chunk = chunk[headBytes:]
		} else {
			chunk = t.layout.read(chunk, &r)
		}
		index, slot := t.find(hashOf(r.word, 0), &r)
		if index >= 0 {
			if err := t.resolve(index, &r); err != nil {
				return err
			}
			continue
		}
		if len(t.entries) == t.mostEntries {
			return errTableFull
		}
		if t.layout.varies() {
			if err := t.addExtra(&r); err != nil {
				return err
			}
		}
		if t.layout.paired {
			t.seconds = append(t.seconds, r.second)
		}
		t.entries = append(t.entries, entry{r.word, r.position})
		t.slots[slot] = uint32(len(t.entries))
	}
	return nil
}

func (t *table) lacksRoom(n int) bool {
	return len(t.arena)+n > t.mostArena && len(t.entries) >= fewestEntries
}

func (t *table) addExtra(r *record) error {
	if t.lacksRoom(len(r.key) + len(r.rank)) {
		return errTableFull
	}
	start, keyLength, rankLength := uint32(len(t.arena)), uint32(len(r.key)), uint32(len(r.rank))
	t.extras = append(t.extras, extra{start, keyLength, start + keyLength, rankLength, rankLength})
	t.arena = append(append(t.arena, r.key...), r.rank...)
	return nil
}

// resolve decides between an entry and another record with its key.
func (t *table) resolve(index int, r *record) error {
	held := &t.entries[index]
	if t.keep == KeepNone {
		return &DuplicateError{min(held.position, r.position), max(held.position, r.position)}
	}
	if t.layout.ranked {
		x := &t.extras[index]
		switch bytes.Compare(r.rank, t.arena[x.rank:x.rank+x.rankLength]) {
		case -1:
			return nil
		case 1:
			held.position = r.position
			return t.setRank(x, r.rank)
		}
	}
	if (r.position > held.position) == (t.keep == KeepLast) {
		held.position = r.position
	}
	return nil
}

func (t *table) setRank(x *extra, rank []byte) error {
	if len(rank) > int(x.rankRoom) {
		// Doubling bounds the waste when the ranks of a hot key keep growing.
		room := max(len(rank), 2*int(x.rankRoom))
		if t.lacksRoom(room) {
			return errTableFull
		}
		x.rank, x.rankRoom = uint32(len(t.arena)), uint32(room)
		t.arena = append(t.arena, make([]byte, room)...)
	}
	x.rankLength = uint32(copy(t.arena[x.rank:], rank))
	return nil
}

func (t *table) isMatched(index int) bool {
	return atomic.LoadUint32(&t.matched[index/32])&(1<<(index%32)) != 0
}

// markShared is mark for a table that several goroutines probe.
func (t *table) markShared(index int) { atomic.OrUint32(&t.matched[index/32], 1<<(index%32)) }

func (t *table) mark(index int) { t.matched[index/32] |= 1 << (index % 32) }
