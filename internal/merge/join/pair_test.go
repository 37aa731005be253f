package join

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

// drawPairs returns keys of two integers, some with a null, of which different ones often have the same word.
func drawPairs(seed uint64, count int) []arrow.Array {
	random := rand.New(rand.NewPCG(seed, 0))
	firsts, seconds := array.NewInt64Builder(memory.DefaultAllocator), array.NewInt32Builder(memory.DefaultAllocator)
	for range count {
		word, second := random.Uint64N(uint64(count)/2), []int32{0, 1, -1, math.MinInt32}[random.IntN(4)]
		firsts.AppendValues([]int64{int64(word - uint64(second)*pairFactor)}, []bool{random.IntN(50) > 0})
		seconds.AppendValues([]int32{second}, []bool{random.IntN(50) > 0})
	}
	return []arrow.Array{firsts.NewArray(), seconds.NewArray()}
}

func TestPairsOfIntegersJoinAsTheirBytesDo(t *testing.T) {
	const rows = 200_000
	source, target, rank := drawPairs(1, rows), drawPairs(2, rows), draw(3, rows, 5)
	var sourceKeys, targetKeys keys.Encoded
	sourceKeys.Encode(source)
	targetKeys.Encode(target)
	targetsOf := map[string][]uint64{}
	for row := range rows {
		targetsOf[string(targetKeys.Key(row))] = append(targetsOf[string(targetKeys.Key(row))], uint64(row))
	}
	lookUp := func(_ context.Context, count int, key func(int) []byte, found func(int, uint64) error) error {
		for i := range count {
			for _, row := range targetsOf[string(key(i))] {
				must.Succeed(found(i, row))
			}
		}
		return nil
	}
	for _, c := range []struct {
		poolSize         int64
		ranked, byLookup bool
	}{
		{1 << 30, false, false}, {1 << 30, true, false}, {1 << 30, false, true},
		{memlimit.MinMemPoolSize, false, false}, {memlimit.MinMemPoolSize, true, true},
	} {
		winners := map[string]uint64{}
		for row := range rows {
			key := string(sourceKeys.Key(row))
			if held := winners[key]; !sourceKeys.HasNull[row] && (held == 0 || !c.ranked || rank[row] >= rank[held-1]) {
				winners[key] = uint64(row) + 1
			}
		}
		pool := must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: c.poolSize, Threads: 1}))
		j := New(pool, Config{Types: []arrow.DataType{source[0].DataType(), source[1].DataType()}, Keep: KeepLast,
			Ranked: c.ranked, SourceRows: rows, TargetRows: filterRatio * rows})
		got := &tally{sourceOf: make([]uint64, rows)}
		builder := j.NewBuilder(got)
		must.Succeed(builder.Add(source, []arrow.Array{column(rank, 0)}, 0))
		must.Succeed(builder.Close())
		must.Succeed(j.Seal(t.Context(), !c.byLookup))
		if c.byLookup {
			must.Succeed(j.Finish(t.Context(), []Sink{got}, lookUp))
		} else {
			prober := j.NewProber(got)
			must.Succeed(prober.Probe(TargetBatch{Key: target}))
			must.Succeed(prober.Close())
			must.Succeed(j.Finish(t.Context(), []Sink{got}, nil))
		}
		j.Close()
		for row, matched := range got.sourceOf {
			if want := winners[string(targetKeys.Key(row))]; matched != want || !j.layout.paired {
				t.Fatalf("%+v, in the layout %+v: target row %d matched %d, want %d", c, j.layout, row, matched, want)
			}
		}
	}
}
