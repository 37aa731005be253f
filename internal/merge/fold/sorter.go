package fold

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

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
	turn    atomic.Int64
	packers sync.Pool
}

// packer is the memory that one call of add works with.
type packer struct {
	*rowsort.Packer
	hashes  keys.Hashes
	shardOf []int32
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
	const name = "the events"
	pool := s.merge.Pool
	types := append([]arrow.DataType{arrow.BinaryTypes.Binary, arrow.BinaryTypes.Binary}, s.types()...)
	var by []int
	for _, field := range key {
		by = append(by, firstField+field)
	}
	by = append(by, headerColumn)
	sorted := &sorter{key: key, shards: make([]shard, shards)}
	sorted.packers.New = func() any { return &packer{Packer: rowsort.NewPacker(name, types, by)} }
	for i := range sorted.shards {
		sorted.shards[i].rows = rowsort.New(pool, name, budget.Events.Of(pool)/int64(shards), types, by)
	}
	return sorted
}

// add copies a batch of entries.
func (s *sorter) add(ctx context.Context, columns []arrow.Array) error {
	p := s.packers.Get().(*packer)
	defer s.packers.Put(p)
	if len(s.shards) > 1 {
		p.hashes.Hash(batch.Pick(columns[firstField:], s.key))
		p.shardOf = keys.Resize(p.shardOf, len(p.hashes.Words))
		for row, hash := range p.hashes.Words {
			p.shardOf[row] = int32(hash >> 32 * uint64(len(s.shards)) >> 32)
		}
	}
	blocks, err := p.Pack(columns, len(s.shards), p.shardOf)
	first := int(s.turn.Add(1))
	for i := 0; i < len(blocks) && err == nil; i++ {
		to := (first + i) % len(blocks)
		err = s.shards[to].add(ctx, &blocks[to])
	}
	return err
}

func (s *shard) add(ctx context.Context, block *rowsort.Block) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows.AddBlock(ctx, block)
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
	var hashes keys.Hashes
	hashes.Hash(key)
	return hashes.Words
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
