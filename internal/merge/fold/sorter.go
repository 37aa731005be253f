package fold

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/rowsort"
	"mergeinsert/internal/merge/position"
)

// sorter sorts entries by some fields and then by their headers. It divides the keys between shards, one for each
// worker. It is safe for concurrent use.
type sorter struct {
	key    []int
	shards []shard
	// turn makes calls start at different shards, so that they wait less for each other.
	turn atomic.Int64
}

type shard struct {
	mu   sync.Mutex
	rows *rowsort.Sorter
}

func (s *Stage) newSorter() *sorter {
	m, rows := s.merge, s.merge.Source.Count
	if s.truncates.anyNew || len(m.BySource) > 0 {
		rows += m.EstimatedRows()
	}
	return s.newSorterBy(s.key, int(min(int64(m.Pool.Workers()), rows/position.BlockRows+1)))
}

func (s *Stage) newSorterBy(key []int, shards int) *sorter {
	pool := s.merge.Pool
	types := append([]arrow.DataType{arrow.BinaryTypes.Binary, arrow.BinaryTypes.Binary}, s.types()...)
	var by []int
	for _, field := range key {
		by = append(by, firstField+field)
	}
	by = append(by, headerColumn)
	sorted := &sorter{key: key, shards: make([]shard, shards)}
	for i := range sorted.shards {
		sorted.shards[i].rows = rowsort.New(pool, "the events", budget.Events.Of(pool)/int64(shards), types, by)
	}
	return sorted
}

// add copies some rows of a batch of entries; nil means all.
func (s *sorter) add(ctx context.Context, columns []arrow.Array, rows []int32) error {
	picked := make([][]int32, len(s.shards))
	var hashes []uint64
	if len(s.shards) > 1 {
		hashes = hashKeys(batch.Pick(columns[firstField:], s.key))
	}
	for i := range picked {
		picked[i] = make([]int32, 0, columns[headerColumn].Len())
	}
	pick := func(row int32) {
		to := 0
		if hashes != nil {
			to = int(hashes[row] >> 32 * uint64(len(picked)) >> 32)
		}
		picked[to] = append(picked[to], row)
	}
	for _, row := range rows {
		pick(row)
	}
	for row := 0; rows == nil && row < columns[headerColumn].Len(); row++ {
		pick(int32(row))
	}
	first := int(s.turn.Add(1))
	for i := range picked {
		if to := (first + i) % len(picked); len(picked[to]) > 0 {
			if err := s.shards[to].add(ctx, batch.TakeColumns(columns, picked[to])); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shard) add(ctx context.Context, columns []arrow.Array) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows.Add(ctx, columns)
}

// each passes the entries of a shard to visit, and frees them.
func (s *sorter) each(ctx context.Context, shard int, visit func([]arrow.Array) error) error {
	defer s.shards[shard].close()
	return s.shards[shard].rows.Each(ctx, visit)
}

func (s *shard) close() {
	if s.rows != nil {
		s.rows.Close()
		s.rows = nil
	}
}

func (s *sorter) close() {
	for i := range s.shards {
		s.shards[i].close()
	}
}

func hashKeys(key []arrow.Array) []uint64 {
	var encoded keys.Encoded
	encoded.Encode(key)
	hashes := make([]uint64, encoded.Len())
	for row := range hashes {
		hashes[row] = xxh3.Hash(encoded.Key(row))
	}
	return hashes
}

// keyFilter is a Bloom filter of the source's keys, which keeps the tombstones of other keys out of the sort.
type keyFilter []atomic.Uint64

func (s *Stage) newKeyFilter() keyFilter {
	const bytesPerKey, wordBytes, leastBytes = 2, 8, 64 << 10
	wanted := min(s.merge.Source.Count*bytesPerKey, budget.BloomFilter.Of(s.merge.Pool))
	return make(keyFilter, spill.Claim(s.memory, wanted, leastBytes)/wordBytes)
}

func (f keyFilter) place(hash uint64) (*atomic.Uint64, uint64) {
	word, _ := bits.Mul64(hash, uint64(len(f)))
	return &f[word], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (f keyFilter) add(key []arrow.Array) {
	for _, hash := range hashKeys(key) {
		word, set := f.place(hash)
		word.Or(set)
	}
}

// pick returns the rows whose keys may have been added.
func (f keyFilter) pick(key []arrow.Array) (rows []int32) {
	for row, hash := range hashKeys(key) {
		if word, set := f.place(hash); word.Load()&set == set {
			rows = append(rows, int32(row))
		}
	}
	return rows
}
