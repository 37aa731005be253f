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
	"mergeinsert/internal/base/large"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/batch"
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

// partitionBuffer holds the rows of a partitioned table until each partition can be written in one go. It is safe for
// concurrent use.
type partitionBuffer struct {
	stream  *stream
	types   []arrow.DataType
	buckets *spill.Buckets
	memory  *memlimit.Reservation

	mu          sync.Mutex
	partitions  map[string]*bufferedPartition
	bucketCount int
}

// bufferedPartition is a partition, with the rows that closed appenders left for it.
type bufferedPartition struct {
	key       string
	partition partition
	lists     []blockList
}

// blockList is blocks of rows of one partition, in order, in a list of buckets.
type blockList struct {
	buckets []int
	// lastBytes is the size of the last bucket.
	lastBytes int
	blocks    uint64
}

func newPartitionBuffer(s *stream) *partitionBuffer {
	const name = "partitioned rows"
	pool := s.txn.table.Pool
	buf := &partitionBuffer{
		stream: s, buckets: spill.NewBuckets(pool, name, budget.PartitionedRows.Of(pool)),
		memory: pool.Reserve("the list of partitions"), partitions: map[string]*bufferedPartition{},
	}
	for _, column := range s.layout.inFiles {
		buf.types = append(buf.types, s.layout.logical.Field(column).Type)
	}
	return buf
}

// partitionOf returns the partition of a row, whose partition columns encode to key.
func (buf *partitionBuffer) partitionOf(key []byte, columns []arrow.Array, row int) (*bufferedPartition, error) {
	buf.mu.Lock()
	defer buf.mu.Unlock()
	if known := buf.partitions[string(key)]; known != nil {
		return known, nil
	}
	if len(buf.partitions) >= freePartitions {
		if err := buf.memory.Grow(partitionBytes); err != nil {
			return nil, err
		}
	}
	found, err := buf.stream.layout.partitionAt(columns, row)
	if err != nil {
		return nil, err
	}
	to := &bufferedPartition{key: string(key), partition: found}
	buf.partitions[to.key] = to
	return to, nil
}

// storeBlock puts a block at the end of a list. It may write past the length of the block.
func (buf *partitionBuffer) storeBlock(s *blockList, block []byte) error {
	if len(s.buckets) == 0 || s.lastBytes+len(block) > bucketBytes {
		buf.mu.Lock()
		s.buckets, s.lastBytes = append(s.buckets, buf.bucketCount), 0
		buf.bucketCount++
		buf.mu.Unlock()
	}
	numbered := binary.LittleEndian.AppendUint64(block, s.blocks)
	s.blocks++
	s.lastBytes += len(numbered)
	return buf.buckets.Add(s.buckets[len(s.buckets)-1], numbered)
}

func (buf *partitionBuffer) deliver(to *bufferedPartition, s blockList) {
	if len(s.buckets) == 0 {
		return
	}
	buf.mu.Lock()
	defer buf.mu.Unlock()
	to.lists = append(to.lists, s)
}

// drainMemory is what one goroutine reuses from one bucket to the next.
type drainMemory struct {
	data    []byte
	decoder batch.Decoder
}

// drain writes the rows of a list and frees them.
func (buf *partitionBuffer) drain(s blockList, files *rollingWriter, memory *drainMemory) error {
	for _, bucket := range s.buckets {
		memory.data = slices.Grow(large.Reuse(memory.data), int(buf.buckets.Bytes(bucket)))
		data := memory.data
		var blocks [][]byte
		err := buf.buckets.Each(bucket, func(block []byte) error {
			data = append(data, block...)
			blocks = append(blocks, data[len(data)-len(block):])
			return nil
		})
		if err != nil {
			return err
		}
		buf.buckets.Drop(bucket)
		if err := files.write(memory.decoder.Decode(buf.types, chunksOf(blocks))); err != nil {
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
func (buf *partitionBuffer) flush() error {
	byKey := func(a, b *bufferedPartition) int { return cmp.Compare(a.key, b.key) }
	waiting := slices.SortedFunc(maps.Values(buf.partitions), byKey)
	clear(buf.partitions)
	x := buf.stream.txn
	memory := make([]drainMemory, x.table.Pool.Workers())
	return parallel.Each(x.ctx, len(memory), len(waiting), func(_ context.Context, worker, i int) error {
		to := waiting[i]
		waiting[i] = nil
		files := rollingWriter{stream: buf.stream, partition: to.partition}
		slices.SortFunc(to.lists, func(a, b blockList) int { return cmp.Compare(a.buckets[0], b.buckets[0]) })
		for _, s := range to.lists {
			if err := buf.drain(s, &files, &memory[worker]); err != nil {
				return err
			}
		}
		return files.close()
	})
}

func (buf *partitionBuffer) release() {
	buf.buckets.Close()
	buf.memory.Release()
}
