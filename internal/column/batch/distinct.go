package batch

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/value"
)

// MarkDistinct sets distinct[i] where a[i] is distinct from b[i], and leaves the rest. Null equals null, NaN
// equals NaN, and -0 equals 0.
func MarkDistinct(a, b arrow.Array, distinct []bool) {
	distinct = distinct[:a.Len()]
	if a.DataType().ID() == arrow.NULL {
		a = Nulls(b.DataType(), a.Len())
	} else if b.DataType().ID() == arrow.NULL {
		b = Nulls(a.DataType(), a.Len())
	}
	newComparer(a.Data(), b.Data()).mark(0, 0, distinct)
}

// comparer compares runs of rows of two arrays of one type.
type comparer struct {
	a, b     view
	id       arrow.Type
	children []*comparer
	scratch  []bool
	// variants has the two arrays if they are variants.
	variants []*array.Struct
}

func newComparer(a, b arrow.ArrayData) *comparer {
	c := &comparer{a: viewOf(a), b: viewOf(b), id: a.DataType().ID()}
	if value.IsVariant(a.DataType()) {
		c.variants = []*array.Struct{array.NewStructData(a), array.NewStructData(b)}
		return c
	}
	for i := range c.a.children {
		c.children = append(c.children, newComparer(c.a.children[i], c.b.children[i]))
	}
	return c
}

// mark compares the rows from i on in a with those from j on in b.
func (c *comparer) mark(i, j int, distinct []bool) {
	if c.a.valid == nil && c.b.valid == nil {
		c.markValues(i, j, distinct)
		return
	}
	run := 0
	for k := range distinct {
		validA, validB := c.a.isValid(i+k), c.b.isValid(j+k)
		if validA && validB {
			continue
		}
		c.markValues(i+run, j+run, distinct[run:k])
		run = k + 1
		distinct[k] = distinct[k] || validA != validB
	}
	c.markValues(i+run, j+run, distinct[run:])
}

func (c *comparer) markValues(i, j int, distinct []bool) {
	if len(distinct) == 0 {
		return
	}
	a, b := &c.a, &c.b
	switch a.layout {
	case layoutBits:
		for k := range distinct {
			distinct[k] = distinct[k] ||
				bitutil.BitIsSet(a.values, a.offset+i+k) != bitutil.BitIsSet(b.values, b.offset+j+k)
		}
	case layoutFixed:
		c.markFixed(a.values[i*a.width:], b.values[j*b.width:], distinct)
	case layoutBytes:
		for k := range distinct {
			distinct[k] = distinct[k] || !bytes.Equal(
				a.values[a.offsets[i+k]:a.offsets[i+k+1]], b.values[b.offsets[j+k]:b.offsets[j+k+1]])
		}
	case layoutList:
		for k := range distinct {
			distinct[k] = distinct[k] || c.listsDiffer(i+k, j+k)
		}
	case layoutStruct:
		for k := 0; c.variants != nil && k < len(distinct); k++ {
			distinct[k] = distinct[k] || variantsDiffer(c.variants[0], i+k, c.variants[1], j+k)
		}
		for _, child := range c.children {
			child.mark(a.offset+i, b.offset+j, distinct)
		}
	}
}

func (c *comparer) listsDiffer(i, j int) bool {
	startA, sizeA := c.a.extent(i, 1)
	startB, sizeB := c.b.extent(j, 1)
	if sizeA != sizeB {
		return true
	}
	c.scratch = slices.Grow(c.scratch[:0], sizeA)[:sizeA]
	clear(c.scratch)
	c.children[0].mark(startA, startB, c.scratch)
	return slices.Contains(c.scratch, true)
}

func (c *comparer) markFixed(a, b []byte, distinct []bool) {
	switch width := c.a.width; {
	case c.id == arrow.FLOAT32:
		markUnequal[float32](a, b, distinct)
	case c.id == arrow.FLOAT64:
		markUnequal[float64](a, b, distinct)
	case width == 1:
		markUnequal[uint8](a, b, distinct)
	case width == 2:
		markUnequal[uint16](a, b, distinct)
	case width == 4:
		markUnequal[uint32](a, b, distinct)
	case width == 8:
		markUnequal[uint64](a, b, distinct)
	default:
		markUnequal[decimal128.Num](a, b, distinct)
	}
}

func markUnequal[T arrow.FixedWidthType](aBytes, bBytes []byte, distinct []bool) {
	a, b := arrow.GetData[T](aBytes)[:len(distinct)], arrow.GetData[T](bBytes)[:len(distinct)]
	for k := range distinct {
		if x, y := a[k], b[k]; x != y && (x == a[k] || y == b[k]) { // only NaN differs from itself
			distinct[k] = true
		}
	}
}
