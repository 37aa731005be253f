// Package join is a hybrid hash join on keys alone. It pairs positions in the source with positions in the target,
// and never sees any other column.
//
// The source is the build side. Its keys are partitioned by hash, and building the table of a partition is what
// removes duplicates: the winner is decided by rank and position, so neither spilling nor threads can change it. As
// many tables as fit stay in memory while the target is probed. The target keys of the other partitions wait on
// disk, and a partition that is still too large is partitioned again. A repeated key takes one entry, however hot.
// Integer keys that lie close together skip all that, for an array indexed by key.
package join

import (
	"context"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/keys"
	"mergeinsert/pkg/memlimit"
)

// Keep says which of the source rows with one key, and the same rank, survives.
type Keep int

// The choices of Keep. KeepNone makes a repeated key a *DuplicateError.
const (
	KeepNone Keep = iota
	KeepFirst
	KeepLast
)

// Config describes a join.
type Config struct {
	Types []arrow.DataType
	// NullsMatch makes a key with a null part equal to its like. Otherwise it equals nothing.
	NullsMatch bool
	Keep       Keep
	// Ranked means that source rows come with a rank, and that the greatest wins.
	Ranked bool
	// SourceRows and TargetRows size the partitions and the filter; estimates will do.
	SourceRows, TargetRows int64
	// LikelyKeys, if Densifiable, is where most of the source's keys lie; a guess will do.
	LikelyKeys *IntRange
}

func (c Config) layout() layout {
	paired := !c.NullsMatch && len(c.Types) == 2 && keys.IsInt(c.Types[:1]) && keys.IsInt(c.Types[1:])
	return layout{paired: paired, keyBytes: !paired && (c.NullsMatch || !keys.IsInt(c.Types)), ranked: c.Ranked}
}

// SourceSink takes the source rows that match nothing. The slice is valid during the call.
type SourceSink interface {
	SourceOnly(source []uint64) error
}

// Sink takes the results of one worker, in any order. The slices are valid during the call.
type Sink interface {
	SourceSink
	Matched(source, target []uint64) error
	// TargetOnly takes the unmatched target rows that have a label, with their labels.
	TargetOnly(target []uint64, labels []uint16) error
}

// Lookup finds the target rows that hold some distinct keys, without their having been probed.
type Lookup func(ctx context.Context, count int, key func(i int) []byte, found func(i int, target uint64) error) error

// DuplicateError is two source rows with one key.
type DuplicateError struct{ First, Second uint64 }

func (e *DuplicateError) Error() string {
	return fmt.Sprintf("the source rows at %d and %d have the same key", e.First, e.Second)
}

// Join runs in three steps: Builders take the source and Seal ends that; Probers take the target; Finish reports
// the rest.
type Join struct {
	pool   *memlimit.Pool
	config Config
	layout layout
	top    *partitions
	filter *filter
	dense  *dense
	// resident has the table of each top partition that is in memory, and nil for the others.
	resident []*table

	filterMemory, tableMemory *memlimit.Reservation
	tableBytes                int64
	duplicates                atomic.Int64

	mu     sync.Mutex
	deeper spill.Usage
}

const (
	// rowsPerPartition keeps the table of a partition in the processor's cache.
	rowsPerPartition = 64 << 10
	mostPartitions   = 256
	// smallestTable is what a worker may use of the allowance when the pool has less for it.
	smallestTable = 64 << 10
)

// New returns an empty join, which must be closed.
func New(pool *memlimit.Pool, config Config) *Join {
	j := &Join{
		pool: pool, config: config, layout: config.layout(),
		filterMemory: pool.Reserve("the key filter"), tableMemory: pool.Reserve("the hash join"),
	}
	const typicalKeyBytes = 32
	perWorker := max(budget.HashTables.PerWorker(pool), smallestTable)
	need := j.layout.tableBytes(config.SourceRows, config.SourceRows*(headBytes+typicalKeyBytes))
	count := max(config.SourceRows/rowsPerPartition, need/perWorker) + 1
	j.top = newPartitions(pool, 0, count, budget.JoinKeys.Of(pool))
	j.dense = newDense(j.tableMemory, budget.DenseArray.Of(pool), config)
	if j.dense == nil {
		j.filter = newFilter(j.filterMemory, budget.BloomFilter.Of(pool), config.SourceRows, config.TargetRows)
	}
	return j
}

// Seal ends the build side. If probing follows, it builds the tables that fit in memory.
func (j *Join) Seal(ctx context.Context, probing bool) error {
	needs, total, largest := make([]int64, j.top.count()), int64(0), int64(0)
	for id := range needs {
		needs[id] = j.layout.tableBytes(j.top.rows[id].Load(), j.top.source.Bytes(id))
		total, largest = total+needs[id], max(largest, needs[id])
	}
	if j.dense != nil {
		j.duplicates.Add(j.dense.duplicates)
	}
	workers := int64(min(j.pool.Workers(), len(needs)))
	if !probing {
		total = largest * workers
	}
	j.tableBytes = spill.Claim(j.tableMemory, min(total, budget.HashTables.Of(j.pool)), workers*smallestTable)
	j.resident = make([]*table, len(needs))
	var chosen []int
	for id, room := 0, j.tableBytes; probing && id < len(needs); id++ {
		if needs[id] <= min(room, largestTable) {
			chosen, room = append(chosen, id), room-needs[id]
		}
	}
	return parallel.Each(ctx, budget.Workers(j.pool, 0), len(chosen), func(_ context.Context, _, task int) error {
		id, t := chosen[task], &table{layout: j.layout, keep: j.config.Keep}
		fits, err := j.build(t, j.top, id, needs[id])
		if fits {
			j.resident[id] = t
		}
		return err
	})
}

// build fills a table from a partition, and reports whether its distinct keys fit.
func (j *Join) build(t *table, from *partitions, id int, room int64) (bool, error) {
	rows := from.rows[id].Load()
	t.reset(rows, from.source.Bytes(id), room)
	switch err := from.source.Each(id, t.insertAll); {
	case err == errTableFull:
		return false, nil
	case err != nil:
		return false, err
	}
	j.duplicates.Add(rows - int64(len(t.entries)))
	from.source.Drop(id)
	return true, nil
}

// Finish joins the partitions that waited, looks their keys up if lookup is not nil, and reports the source rows
// that matched nothing. It takes a sink for each worker, of which only the pool's own join partitions.
func (j *Join) Finish(ctx context.Context, sinks []Sink, lookup Lookup) error {
	var inMemory, waiting []int
	for id, t := range j.resident {
		if t != nil {
			inMemory = append(inMemory, id)
		} else {
			waiting = append(waiting, id)
		}
	}
	workers := make([]*finisher, len(sinks))
	joiners := min(len(sinks), j.pool.Workers())
	room := j.tableBytes / int64(max(min(joiners, len(waiting)), 1))
	for i, sink := range sinks {
		workers[i] = &finisher{join: j, out: output{sink: sink}, lookup: lookup, budget: min(room, largestTable)}
		workers[i].table = table{layout: j.layout, keep: j.config.Keep}
	}
	tasks := len(inMemory) + j.dense.chunks()
	err := parallel.Each(ctx, len(workers), tasks, func(ctx context.Context, worker, task int) error {
		if f := workers[worker]; task >= len(inMemory) {
			return f.concludeDense(ctx, task-len(inMemory))
		}
		t := j.resident[inMemory[task]]
		j.resident[inMemory[task]] = nil
		return workers[worker].conclude(ctx, t)
	})
	if err != nil {
		return err
	}
	return parallel.Each(ctx, joiners, len(waiting), func(ctx context.Context, worker, task int) error {
		return workers[worker].joinPartition(ctx, j.top, waiting[task])
	})
}

// Duplicates returns how many source rows lost to another with the same key.
func (j *Join) Duplicates() int64 { return j.duplicates.Load() }

// Usage returns what the source keys took, and what the rest of the join took. It stays valid after Close.
func (j *Join) Usage() (build, probe spill.Usage) {
	j.mu.Lock()
	defer j.mu.Unlock()
	working := spill.Usage{PeakBytes: j.tableMemory.Peak() + j.filterMemory.Peak()}
	return j.top.source.Usage(), j.top.target.Usage().Plus(working).Plus(j.deeper)
}

// Close frees the memory and the spill files. Later calls do nothing.
func (j *Join) Close() {
	j.top.close()
	j.resident, j.filter, j.dense = nil, nil, nil
	j.filterMemory.Release()
	j.tableMemory.Release()
}

// partitions holds the records of both sides, by a hash that depends on the depth.
type partitions struct {
	source, target *spill.Buckets
	rows           []atomic.Int64 // of the source
	depth          int
	bits           uint
}

func newPartitions(pool *memlimit.Pool, depth int, atLeast, share int64) *partitions {
	width := uint(bits.Len64(uint64(min(atLeast, mostPartitions) - 1)))
	return &partitions{
		source: spill.NewBuckets(pool, "the source keys", share),
		target: spill.NewBuckets(pool, "the target keys", share),
		rows:   make([]atomic.Int64, 1<<width), depth: depth, bits: width,
	}
}

func (p *partitions) count() int { return len(p.rows) }

func (p *partitions) of(hash uint64) int { return int(hash >> 32 << p.bits >> 32) }

func (p *partitions) close() {
	p.source.Close()
	p.target.Close()
}
