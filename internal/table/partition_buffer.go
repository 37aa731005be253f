package table

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table/delta"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

const (
	// A block is chunks of batch.Encode, each after its length. In a bucket it ends with its number, as buckets
	// keep no order.
	lengthBytes = 8
	numberBytes = 8
	// bucketBytes bounds a bucket, which is read back whole.
	bucketBytes = 1 << 20
	// The allowance covers the bookkeeping of freePartitions partitions; each further one takes from the pool.
	freePartitions = 16 << 10
	partitionBytes = 2 << 10
)

// gathering holds the rows of a partitioned table until each partition can be written in one go. It is safe for
// concurrent use.
type gathering struct {
	stream  *stream
	types   []arrow.DataType
	buckets *spill.Buckets
	memory  *memlimit.Reservation

	mu           sync.Mutex
	destinations map[string]*destination
	bucketCount  int
}

// destination is a partition, with the rows that closed appenders left for it.
type destination struct {
	key       string
	partition partition
	shelves   []shelf
}

// shelf is blocks of rows of one partition, in order, in a list of buckets.
type shelf struct {
	buckets []int
	// lastBytes is the size of the last bucket.
	lastBytes int
	blocks    uint64
}

func newGathering(s *stream) *gathering {
	const name = "partitioned rows"
	pool := s.txn.table.Pool
	g := &gathering{
		stream: s, buckets: spill.NewBuckets(pool, name, budget.PartitionedRows.Of(pool)),
		memory: pool.Reserve("the list of partitions"), destinations: map[string]*destination{},
	}
	for _, column := range s.layout.inFiles {
		g.types = append(g.types, s.layout.logical.Field(column).Type)
	}
	return g
}

// destination returns the partition of a row, whose partition columns encode to key.
func (g *gathering) destination(key []byte, columns []arrow.Array, row int) (*destination, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if known := g.destinations[string(key)]; known != nil {
		return known, nil
	}
	if len(g.destinations) >= freePartitions {
		if err := g.memory.Grow(partitionBytes); err != nil {
			return nil, err
		}
	}
	layout := g.stream.layout
	texts := make([]*string, len(columns))
	for i, column := range columns {
		field := layout.logical.Field(layout.partition[i])
		var err error
		if texts[i], err = delta.FormatPartitionValue(value.At(column, row), field.Type); err != nil {
			return nil, errs.Data.Errorf("partition column %q: %w", field.Name, err)
		}
	}
	to := &destination{key: string(key), partition: layout.partitionOf(texts)}
	g.destinations[to.key] = to
	return to, nil
}

// shelve puts a block at the end of a shelf. It may write past the length of the block.
func (g *gathering) shelve(s *shelf, block []byte) error {
	if len(s.buckets) == 0 || s.lastBytes+len(block) > bucketBytes {
		g.mu.Lock()
		s.buckets, s.lastBytes = append(s.buckets, g.bucketCount), 0
		g.bucketCount++
		g.mu.Unlock()
	}
	numbered := binary.LittleEndian.AppendUint64(block, s.blocks)
	s.blocks++
	s.lastBytes += len(numbered)
	return g.buckets.Add(s.buckets[len(s.buckets)-1], numbered)
}

func (g *gathering) deliver(to *destination, s shelf) {
	if len(s.buckets) == 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	to.shelves = append(to.shelves, s)
}

// drain writes the rows of a shelf and frees them.
func (g *gathering) drain(s shelf, files *series) error {
	var data []byte
	for _, bucket := range s.buckets {
		data = slices.Grow(data[:0], int(g.buckets.Bytes(bucket)))
		var blocks [][]byte
		err := g.buckets.Each(bucket, func(block []byte) error {
			data = append(data, block...)
			blocks = append(blocks, data[len(data)-len(block):])
			return nil
		})
		if err != nil {
			return err
		}
		g.buckets.Drop(bucket)
		if err := files.write(batch.Decode(g.types, chunksOf(blocks))); err != nil {
			return err
		}
	}
	return nil
}

// chunksOf returns the chunks of numbered blocks, in order.
func chunksOf(blocks [][]byte) (chunks [][]byte) {
	number := func(block []byte) uint64 { return binary.LittleEndian.Uint64(block[len(block)-numberBytes:]) }
	slices.SortFunc(blocks, func(a, b []byte) int { return cmp.Compare(number(a), number(b)) })
	for _, block := range blocks {
		for len(block) > numberBytes {
			end := lengthBytes + binary.LittleEndian.Uint64(block)
			chunks, block = append(chunks, block[lengthBytes:end]), block[end:]
		}
	}
	return chunks
}

// flush writes every partition that has rows waiting.
func (g *gathering) flush() error {
	waiting := slices.SortedFunc(maps.Values(g.destinations), func(a, b *destination) int { return cmp.Compare(a.key, b.key) })
	clear(g.destinations)
	x := g.stream.txn
	return parallel.Each(x.ctx, x.table.Pool.Workers(), len(waiting), func(_ context.Context, _, i int) error {
		to := waiting[i]
		waiting[i] = nil
		files := series{stream: g.stream, partition: to.partition}
		slices.SortFunc(to.shelves, func(a, b shelf) int { return cmp.Compare(a.buckets[0], b.buckets[0]) })
		for _, s := range to.shelves {
			if err := g.drain(s, &files); err != nil {
				return err
			}
		}
		return files.close()
	})
}

func (g *gathering) release() {
	g.buckets.Close()
	g.memory.Release()
}
