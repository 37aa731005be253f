package keyrange

import (
	"cmp"
	"slices"
	"sort"
)

type span[T cmp.Ordered] struct{ low, high T }

func (s *span[T]) widen(other span[T]) {
	s.low, s.high = min(s.low, other.low), max(s.high, other.high)
}

type ranges[T cmp.Ordered] []span[T]

// normalized sorts the ranges and joins those that overlap.
func (r ranges[T]) normalized() ranges[T] {
	slices.SortFunc(r, func(a, b span[T]) int { return cmp.Compare(a.low, b.low) })
	joined := r[:0]
	for _, next := range r {
		if last := len(joined) - 1; last >= 0 && next.low <= joined[last].high {
			joined[last].high = max(joined[last].high, next.high)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// overlap reports whether normalized ranges reach between two bounds, each of which is nil if open.
func (r ranges[T]) overlap(low, high *T) bool {
	first := sort.Search(len(r), func(i int) bool { return low == nil || r[i].high >= *low })
	return first < len(r) && (high == nil || r[first].low <= *high)
}

// The cells of a column keep the least and greatest value in each occupied cell of a grid. When more than a limit are
// occupied, the grid gets coarser, until at most half as many are. That costs one lookup for each value, where keeping
// ranges sorted would cost a search.

// intCells has cells of the integers that are the same but for their lowest bits.
type intCells struct {
	limit int
	shift uint
	spans ranges[int64]
	// slots is a hash table of one more than the index of each span, by its cell.
	slots *[1 << slotBits]uint16
}

// slotBits makes the table at most a quarter full.
const slotBits = 15

func newIntCells(limit int) *intCells {
	return &intCells{limit: limit, slots: new([1 << slotBits]uint16)}
}

// slotOf returns the slot of a value's cell, which is zero if the cell is empty.
func (c *intCells) slotOf(v int64) *uint16 {
	shift := c.shift & 63
	for i := uint64(v>>shift) * 0x9e3779b97f4a7c15 >> (64 - slotBits); ; i++ {
		if slot := &c.slots[i%(1<<slotBits)]; *slot == 0 || (c.spans[*slot-1].low^v)>>shift == 0 {
			return slot
		}
	}
}

func (c *intCells) add(values []int64) {
	for len(values) > 0 {
		// Sorted keys come in runs that share a cell.
		run, n, shift := span[int64]{values[0], values[0]}, 1, c.shift&63
		for ; n < len(values) && (values[n]^values[0])>>shift == 0; n++ {
			run = span[int64]{min(run.low, values[n]), max(run.high, values[n])}
		}
		values = values[n:]
		if slot := c.slotOf(run.low); *slot != 0 {
			c.spans[*slot-1].widen(run)
		} else {
			c.open(slot, run)
		}
	}
}

func (c *intCells) open(slot *uint16, s span[int64]) {
	c.spans = append(c.spans, s)
	*slot = uint16(len(c.spans))
	if len(c.spans) <= c.limit {
		return
	}
	for len(c.spans) > c.limit/2 {
		c.coarsen()
	}
}

// coarsen makes each cell twice as wide.
func (c *intCells) coarsen() {
	old := c.spans
	c.spans, c.shift = old[:0], c.shift+1
	clear(c.slots[:])
	for _, s := range old {
		if slot := c.slotOf(s.low); *slot != 0 {
			c.spans[*slot-1].widen(s)
		} else {
			c.spans = append(c.spans, s)
			*slot = uint16(len(c.spans))
		}
	}
}

// textCells has cells of the byte strings that share a prefix.
type textCells struct {
	limit, prefix int
	spans         ranges[string]
	index         map[string]int32
}

func newTextCells(limit int) *textCells {
	return &textCells{limit: limit, prefix: longestText, index: map[string]int32{}}
}

func (c *textCells) cellOf(v string) string { return v[:min(len(v), c.prefix)] }

func (c *textCells) add(v []byte) {
	if i, ok := c.index[string(v[:min(len(v), c.prefix)])]; ok {
		if s := &c.spans[i]; string(v) < s.low {
			s.low = string(v)
		} else if string(v) > s.high {
			s.high = string(v)
		}
		return
	}
	text := string(v)
	c.index[c.cellOf(text)] = int32(len(c.spans))
	c.spans = append(c.spans, span[string]{text, text})
	if len(c.spans) > c.limit {
		c.coarsen()
	}
}

// coarsen takes the longest prefix that halves the cells.
func (c *textCells) coarsen() {
	old := c.spans.normalized()
	var partings [longestText + 1]int // how many neighbours first differ at each byte
	for i := 1; i < len(old); i++ {
		a, b, same := old[i-1].low, old[i].low, 0
		for same < min(len(a), len(b)) && a[same] == b[same] {
			same++
		}
		partings[same]++
	}
	longer := c.prefix
	c.prefix = 0
	for count := 1; c.prefix < longer-1 && count+partings[c.prefix] <= c.limit/2; c.prefix++ {
		count += partings[c.prefix]
	}
	clear(c.index)
	c.spans = old[:0]
	for _, s := range old {
		if i, ok := c.index[c.cellOf(s.low)]; ok {
			c.spans[i].widen(s)
		} else {
			c.index[c.cellOf(s.low)] = int32(len(c.spans))
			c.spans = append(c.spans, s)
		}
	}
}
