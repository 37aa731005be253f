package keyindex

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/must"
)

var benchmarkRows = flag.Int("rows", 1_000_000, "rows in the table of each benchmark")

// benchmarkTable has a serial integer and a random text in each row, in files of a million.
func benchmarkTable(b *testing.B, ids []int64) *fixture {
	f := newFixture(b, must.Get(local.Open(b.TempDir())), 0, idAndUID)
	for part := range slices.Chunk(ids, 1_000_000) {
		f.commit(rowsOf(part))
	}
	return f
}

func shuffled(ids []int64) []int64 {
	rand.New(rand.NewPCG(8, 8)).Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids
}

// deleteSegmentsBut takes the indexes back to an earlier state.
func (f *fixture) deleteSegmentsBut(kept []string) {
	for _, name := range f.segments() {
		if !slices.Contains(kept, name) {
			f.ok(f.table.Store.Delete(f.ctx, name))
		}
	}
}

func BenchmarkLookup(b *testing.B) {
	f := benchmarkTable(b, serial(0, *benchmarkRows))
	f.create(byID, byUID)
	ids := shuffled(serial(0, *benchmarkRows))
	for column, name := range []string{"integer", "text"} {
		for _, count := range []int{1000, 100_000, 1_000_000} {
			var probes keys.Encoded
			probes.Encode(rowsOf(ids[:min(count, len(ids))])[column : column+1])
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					x := f.load().Open(f.ctx, []int{column})
					f.ok(x.Lookup(f.ctx, probes.Len(), probes.Key, func(int, int, int64) error { return nil }))
					b.ReportMetric(x.LookupCost(int64(probes.Len())), "estimated-ns")
					x.Close()
				}
			})
		}
	}
	kept := f.segments()
	added := f.commit(rowsOf(ids[:1000]))
	b.Run("then extend by 1000", func(b *testing.B) { benchmarkExtend(b, f, added, kept) })
}

func BenchmarkExtend(b *testing.B) {
	f := benchmarkTable(b, nil)
	f.create(byID, byUID)
	for part := range slices.Chunk(shuffled(serial(0, *benchmarkRows)), 1_000_000) {
		f.commit(rowsOf(part))
	}
	benchmarkExtend(b, f, f.table.Files(), nil)
}

func benchmarkExtend(b *testing.B, f *fixture, added []*table.File, kept []string) {
	for b.Loop() {
		f.ok(f.load().Extend(f.ctx, f.table, added, nil))
		b.StopTimer()
		f.deleteSegmentsBut(kept)
		b.StartTimer()
	}
}

func BenchmarkSortRecords(b *testing.B) {
	random, unsorted := rand.New(rand.NewPCG(9, 9)), make([]record, 128<<10)
	for i := range unsorted {
		unsorted[i].rank = uint64(random.Uint32())
	}
	records, scratch := slices.Clone(unsorted), slices.Clone(unsorted)
	for b.Loop() {
		copy(records, unsorted)
		sortRecords(records, scratch)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
}
