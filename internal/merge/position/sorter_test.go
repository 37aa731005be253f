package position

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSorterIsStableWithOrWithoutRepeats(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var sorter Sorter
	for _, n := range []int{0, 100, BlockRows / 4, BlockRows} {
		for _, repeats := range []int{0, n / 100} {
			rows := r.Perm(BlockRows)[:n]
			tags, want := make([]Tag, n+repeats), make([]int32, n+repeats)
			for i := range tags {
				tags[i], want[i] = NewTag(uint64(rows[i%n]), r.IntN(MaxLabel)), int32(i)
			}
			slices.SortStableFunc(want, func(a, b int32) int { return int(tags[a].Row() - tags[b].Row()) })
			if !slices.Equal(sorter.Order(tags), want) {
				t.Errorf("%d rows with %d repeats are out of order", n, repeats)
			}
		}
	}
}
