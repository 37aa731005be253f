package keyrange

import (
	"cmp"
	"slices"
	"sort"
)

type span[T cmp.Ordered] struct{ low, high T }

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

// cells keeps the least and greatest value in each occupied cell of a grid. When too many are occupied, the grid
// gets coarser. That costs one lookup for each value, where keeping ranges sorted would cost a search.
type cells[T cmp.Ordered] struct {
	limit int
	index map[T]int32
	spans ranges[T]
}

// regrid sorts the spans into the cells of a coarser grid, if that halves them, and reports whether it did.
func (c *cells[T]) regrid(cellOf func(T) T) bool {
	count := 1
	for i := 1; i < len(c.spans); i++ {
		if cellOf(c.spans[i].low) != cellOf(c.spans[i-1].low) {
			count++
		}
	}
	if count > c.limit/2 {
		return false
	}
	clear(c.index)
	joined := c.spans[:0]
	for _, next := range c.spans {
		if i, ok := c.index[cellOf(next.low)]; ok {
			joined[i].high = next.high
		} else {
			c.index[cellOf(next.low)] = int32(len(joined))
			joined = append(joined, next)
		}
	}
	c.spans = joined
	return true
}

// intCells has cells of the integers that are the same but for their lowest bits.
type intCells struct {
	cells[int64]
	shift uint
	// last is the span of the previous value, which sorted keys mostly share.
	last int32
}

func newIntCells(limit int) *intCells {
	return &intCells{cells: cells[int64]{limit: limit, index: map[int64]int32{}}}
}

func (c *intCells) add(v int64) {
	if int(c.last) >= len(c.spans) || c.spans[c.last].low>>c.shift != v>>c.shift {
		i, ok := c.index[v>>c.shift]
		if !ok {
			c.open(v)
			return
		}
		c.last = i
	}
	s := &c.spans[c.last]
	s.low, s.high = min(s.low, v), max(s.high, v)
}

func (c *intCells) open(v int64) {
	c.index[v>>c.shift] = int32(len(c.spans))
	c.spans = append(c.spans, span[int64]{v, v})
	if len(c.spans) > c.limit {
		c.spans = c.spans.normalized()
		c.shift++
		for !c.regrid(func(v int64) int64 { return v >> c.shift }) {
			c.shift++
		}
	}
}

// textCells has cells of the byte strings that share a prefix.
type textCells struct {
	cells[string]
	prefix int
}

func newTextCells(limit int) *textCells {
	return &textCells{cells[string]{limit: limit, index: map[string]int32{}}, longestText}
}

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
	cellOf := func(v string) string { return v[:min(len(v), c.prefix)] }
	c.index[cellOf(text)] = int32(len(c.spans))
	c.spans = append(c.spans, span[string]{text, text})
	if len(c.spans) > c.limit {
		c.spans = c.spans.normalized()
		c.prefix--
		for !c.regrid(cellOf) {
			c.prefix--
		}
	}
}
