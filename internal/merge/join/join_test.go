package join

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/pkg/memlimit"
)

// tally is a sink that keeps, for each target row, one more than its source row.
type tally struct {
	sourceOf               []uint64
	sourceOnly, targetOnly int
}

func (s *tally) Matched(source, target []uint64) error {
	for i := range source {
		s.sourceOf[target[i]] = source[i] + 1
	}
	return nil
}

func (s *tally) SourceOnly(source []uint64) error {
	s.sourceOnly += len(source)
	return nil
}

func (s *tally) TargetOnly(target []uint64, _ []uint16) error {
	s.targetOnly += len(target)
	return nil
}

func column(values []int64, padding int) arrow.Array {
	if padding == 0 {
		builder := array.NewInt64Builder(memory.DefaultAllocator)
		builder.AppendValues(values, nil)
		return builder.NewArray()
	}
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	for _, v := range values {
		builder.Append(fmt.Sprint(strings.Repeat("k", padding), v))
	}
	return builder.NewArray()
}

func draw(seed uint64, count int, below int64) []int64 {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]int64, count)
	for i := range values {
		values[i] = random.Int64N(below)
	}
	return values
}

func run(tb testing.TB, poolSize int64, likely *IntRange, source, target arrow.Array, labels []uint16) (*tally, *Join) {
	pool, err := memlimit.NewPool(memlimit.Limits{MemPoolSize: poolSize, Threads: 1})
	check := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	check(err)
	j := New(pool, Config{Types: []arrow.DataType{source.DataType()}, Keep: KeepLast, SourceRows: int64(source.Len()),
		TargetRows: int64(target.Len()), LikelyKeys: likely})
	if likely != nil && j.dense == nil {
		tb.Fatal("the join has no array")
	}
	sink := &tally{sourceOf: make([]uint64, target.Len())}
	builder := j.NewBuilder(sink)
	check(builder.Add([]arrow.Array{source}, nil, 0))
	check(builder.Close())
	check(j.Seal(context.Background(), true))
	prober := j.NewProber(sink)
	check(prober.Probe(TargetBatch{Key: []arrow.Array{target}, Labels: labels}))
	check(prober.Close())
	check(j.Finish(context.Background(), []Sink{sink}, nil))
	j.Close()
	if pool.Used() != 0 {
		tb.Fatalf("%d bytes are still reserved", pool.Used())
	}
	return sink, j
}

func TestTheJoinEqualsAMap(t *testing.T) {
	for _, c := range []struct {
		rows, padding int
		poolSize      int64
		repartitions  bool
		likely        *IntRange
	}{
		{1_000_000, 0, memlimit.MinMemPoolSize, true, nil},
		{100_000, 0, 4 << 20, false, nil},
		{100_000, 0, 1 << 30, false, nil},
		{100_000, 0, 4 << 20, false, &IntRange{0, 300_000}},
		{100_000, 0, 4 << 20, false, &IntRange{-70_000, 70_001}},
		{100_000, 0, 4 << 20, false, &IntRange{math.MinInt64, math.MinInt64 + 5000}},
		{100_000, 1, 1 << 30, false, nil},
		{3000, 3000, memlimit.MinMemPoolSize, true, nil},
		{40, 1 << 20, memlimit.MinMemPoolSize, true, nil},
	} {
		source, target := draw(1, c.rows, int64(3*c.rows)), draw(2, c.rows, int64(3*c.rows))
		last, labels, matched, targetOnly := map[int64]uint64{}, make([]uint16, c.rows), map[int64]bool{}, 0
		for i, key := range source {
			last[key], labels[i] = uint64(i)+1, uint16(i%2)
		}
		got, j := run(t, c.poolSize, c.likely, column(source, c.padding), column(target, c.padding), labels)
		for i, key := range target {
			if got.sourceOf[i] != last[key] {
				t.Fatalf("%+v: target row %d matched %d, want %d", c, i, got.sourceOf[i], last[key])
			}
			if last[key] > 0 {
				matched[key] = true
			} else {
				targetOnly += int(labels[i])
			}
		}
		if got.sourceOnly != len(last)-len(matched) || got.targetOnly != targetOnly ||
			j.Duplicates() != int64(c.rows-len(last)) || (j.deeper.SpillBytes > 0) != c.repartitions {
			t.Fatalf("%+v: %d source and %d target rows are unmatched, %d are duplicates, "+
				"and %d bytes were partitioned again",
				c, got.sourceOnly, got.targetOnly, j.Duplicates(), j.deeper.SpillBytes)
		}
	}
}

func BenchmarkJoin(b *testing.B) {
	const targetRows = 2_000_000
	for _, padding := range []int{0, 24} {
		target := column(draw(2, targetRows, 1<<22), padding)
		for _, sourceRows := range []int{20_000, targetRows} {
			source := column(draw(1, sourceRows, 1<<22), padding)
			hints := []*IntRange{nil}
			if padding == 0 && sourceRows == targetRows {
				hints = append(hints, &IntRange{0, 1 << 22})
			}
			for _, likely := range hints {
				b.Run(fmt.Sprintf("%s/source=%d/array=%t", source.DataType(), sourceRows, likely != nil),
					func(b *testing.B) {
						for b.Loop() {
							run(b, memlimit.DefaultMemPoolSize, likely, source, target, nil)
						}
						b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(sourceRows+targetRows),
							"ns/row")
					})
			}
		}
	}
}

func BenchmarkFilter(b *testing.B) {
	const targetRows = 1 << 16
	f, words := &filter{words: make([]uint64, 32<<10)}, make([]uint64, targetRows) // as for 100,000 source keys
	for i := range words {
		words[i], f.words[i%len(f.words)] = uint64(i), uint64(i)
	}
	for b.Loop() {
		for first := 0; first < targetRows; first += wordRows {
			f.test(words[first : first+wordRows])
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/targetRows, "ns/key")
}
