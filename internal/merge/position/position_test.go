package position

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/pkg/memlimit"
)

func smallPool(t *testing.T) *memlimit.Pool {
	pool, err := memlimit.NewPool(memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, TempDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if pool.Used() != 0 || pool.Spilled() == 0 {
			t.Errorf("%d bytes are still reserved, and %d were spilled", pool.Used(), pool.Spilled())
		}
	})
	return pool
}

func TestLocateReversesOf(t *testing.T) {
	rows := []int64{0, 1, BlockRows, 0, 0, BlockRows + 1, 5}
	space := NewSpace(rows)
	for item, n := range rows {
		for _, row := range []int64{0, n / 2, n - 1} {
			if gotItem, gotRow := space.Locate(space.Of(item, max(row, 0))); n > 0 &&
				(gotItem != item || gotRow != row) {
				t.Errorf("row %d of item %d came back as row %d of item %d", row, item, gotRow, gotItem)
			}
		}
	}
	if space.Blocks() != 5 {
		t.Errorf("got %d blocks", space.Blocks())
	}
}

func TestLinksComeBackSortedInBoundedRuns(t *testing.T) {
	const count = 3 * BlockRows
	random, links := rand.New(rand.NewPCG(1, 1)),
		NewLinks(smallPool(t), "test", 32<<10, NewSpace([]int64{2 * BlockRows}))
	defer links.Close()
	writer, want := links.NewWriter(), make([]Tag, count)
	for i := range want {
		from, label := BlockRows+random.Uint64N(BlockRows), random.IntN(MaxLabel+1)
		want[i] = NewTag(from, label)
		writer.Add(from, label, uint64(i))
	}
	if err := writer.Flush(); err != nil {
		t.Fatal(err)
	}
	got := make([]Tag, count)
	err := new(LinkReader).Read(links, 1, func(from []Tag, to []uint64) error {
		if len(from) > linksAtOnce || !slices.IsSortedFunc(from, func(a, b Tag) int { return int(a.Row() - b.Row()) }) {
			t.Errorf("a run of %d links is too long, or not sorted", len(from))
		}
		for i := range from {
			got[to[i]] = from[i]
		}
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("the links differ, with the error %v", err)
	}
}

func TestRoutedRowsArriveInOrderThroughASmallWindow(t *testing.T) {
	const count = 3000
	routed := NewRouted(smallPool(t), "test", 32<<10, []arrow.DataType{arrow.BinaryTypes.String})
	defer routed.Close()
	textOf := func(row int64) string { return strings.Repeat("x", int(row%7*row%5000)) }
	var sender Sender
	for _, row := range rand.New(rand.NewPCG(2, 2)).Perm(count) {
		column := batch.Repeat(arrow.BinaryTypes.String, textOf(int64(row)), 1)
		if err := sender.Send(routed, []arrow.Array{column},
			[]Delivery{{Block: 3, Tag: NewTag(uint64(row), 1), Origin: uint64(row) * 2}}); err != nil {
			t.Fatal(err)
		}
	}
	var next int64
	err := routed.NewReceiver(8<<10).Receive(3, func(p RoutedRows) error {
		for i, tag := range p.Tags {
			if tag.Row() != next || tag.Label() != 1 || p.Origins[i] != uint64(next)*2 ||
				p.Columns[0].(*array.String).Value(i) != textOf(next) {
				t.Fatalf("row %d arrived where %d was due, or changed", tag.Row(), next)
			}
			next++
		}
		return nil
	})
	if err != nil || next != count {
		t.Fatalf("%d rows arrived, with the error %v", next, err)
	}
}
