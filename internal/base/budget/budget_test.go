package budget

import (
	"math"
	"testing"

	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

// A step starts with what earlier steps still hold, and cannot make them give it back. So that must leave it a fifth
// of the pool at least. The sums are pinned, so that a change to a share shows what it does to each step.
func TestTheSharesOfEachStep(t *testing.T) {
	const command = Transfers + Spool
	for _, step := range []struct {
		name           string
		inherited, own Share
		percent        Share
	}{
		{"read keys", command, JoinKeys + BloomFilter + Actions, 63},
		{"read dense keys", command, JoinKeys + DenseArray + Actions, 107},
		{"build hash tables", command + JoinKeys + BloomFilter + Actions, HashTables, 97},
		{"probe", command + JoinKeys + BloomFilter, HashTables + JoinKeys + Pairs + Actions + Marks, 128},
		{"route conditions", command + Pairs + Actions + Marks, Routed, 88},
		{"check conditions", command + Actions + Marks + Routed, SortRouted, 96},
		{"fold", command + BloomFilter, Events + Spool + Actions + Marks, 120},
		{"fetch row ids", command + Actions + Marks, Pairs + Actions, 76},
		{"read rows", command + Actions + Marks, Routed + max(PartitionedRows, RowGroups), 101},
		{"edit files", command + Marks + Routed, SortRouted + Patches + max(PartitionedRows, RowGroups), 128},
		{"set rows aside", command + 3*Rejects + RejectedKeys, SortRejects, 61},
		{"extend an index", command, IndexBuffers + IndexRuns - command, 100},
		{"stage for Spark", command, SparkStaging, 82},
		{"sort", Transfers, SortRows + RowGroups, 99},
	} {
		if step.inherited > Whole*4/5 {
			t.Errorf("%s starts with %d%% of the pool taken", step.name, step.inherited*100/Whole)
		}
		if sum := (step.inherited + step.own) * 100 / Whole; sum != step.percent {
			t.Errorf("the shares of %s add up to %d%% of the pool, not %d%%", step.name, sum, step.percent)
		}
	}
}

func TestSharesAreExactAtAnySize(t *testing.T) {
	for _, size := range []int64{0, 7, memlimit.MinMemPoolSize, 150<<20 + 1, math.MaxInt64} {
		if Spool.OfBytes(size) != size/8 || HashTables.OfBytes(size) != size/3 || Whole.OfBytes(size) != size {
			t.Errorf("the shares of %d bytes are off", size)
		}
	}
}

func TestBatchRows(t *testing.T) {
	pool := must.Get(memlimit.NewPool(memlimit.Limits{BatchSize: 1000}))
	for added, want := range map[int]int{0: 1000, 8: 1000, pool.BatchBytes() / 10: 10, 1 << 30: 1} {
		if got := BatchRows(pool, added); got != want {
			t.Errorf("%d rows that grow by %d bytes, want %d", got, added, want)
		}
	}
}
