package arrowipc

import (
	"math"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// maxRowBytes is what one array of a stored type can hold.
const maxRowBytes = math.MaxInt32

// window loads some rows of nodes into arrays of their own, within a budget of bytes.
type window struct {
	left int64
	// single says that the window has one row, which is loaded whatever it takes.
	single bool
}

type overBudget struct{}

func (w *window) loadAll(nodes []*node, start, n int64) (columns []arrow.Array, fits bool) {
	fits = withinBudget(func() {
		for _, column := range nodes {
			columns = append(columns, array.MakeFromData(w.load(column, start, n)))
		}
	})
	return columns, fits
}

func withinBudget(load func()) (fits bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (overBudget{}) {
			panic(cause)
		}
	}()
	load()
	return true
}

func (w *window) spend(bytes int64) {
	w.left -= bytes
	if w.left < 0 && !w.single {
		panic(overBudget{})
	}
	require(w.left > -maxRowBytes, "one row is larger than 2 GiB")
}

// read returns n elements of so many bytes.
func (w *window) read(from span, start, n int64, width int) []byte {
	require(width == 0 || start+n <= from.size/int64(width), "a buffer is shorter than its array")
	w.spend(n * int64(width))
	return from.read(start*int64(width), n*int64(width))
}

func (w *window) bits(from span, start, n int64) []byte {
	raw := w.read(from, start/8, (start%8+n+7)/8, 1)
	if start%8 == 0 {
		return raw
	}
	shifted := make([]byte, (n+7)/8)
	bitutil.CopyBitmap(raw, int(start%8), int(n), shifted, 0)
	return shifted
}

// piece is an array in the making.
type piece struct {
	*node
	start, n int64
	// valid is nil if no row is null.
	valid []byte
}

func (p piece) isNull(i int) bool { return p.valid != nil && !bitutil.BitIsSet(p.valid, i) }

func (p piece) data(children []arrow.ArrayData, buffers ...[]byte) *array.Data {
	wrapped, nulls := []*memory.Buffer{nil}, 0
	if p.valid != nil {
		wrapped[0], nulls = memory.NewBufferBytes(p.valid), int(p.n)-bitutil.CountSetBits(p.valid, 0, int(p.n))
	}
	for _, buffer := range buffers {
		wrapped = append(wrapped, memory.NewBufferBytes(buffer))
	}
	return array.NewData(p.dataType, int(p.n), wrapped, children, nulls, 0)
}

func (w *window) load(from *node, start, n int64) *array.Data {
	if n == 0 {
		start = 0
	}
	require(start >= 0 && n >= 0 && start <= from.length && n <= from.length-start,
		"an offset points past the end of an array")
	p := piece{node: from, start: start, n: n}
	switch from.dataType.ID() {
	case arrow.NULL:
		w.spend(n)
		return array.NewData(arrow.Null, int(n), []*memory.Buffer{nil}, nil, int(n), 0)
	case arrow.EXTENSION:
		storage := w.load(from.children[0], start, n)
		if dictionary, ok := storage.Dictionary().(*array.Data); ok && dictionary != nil {
			return array.NewDataWithDictionary(from.dataType, int(n), storage.Buffers(), storage.NullN(), 0, dictionary)
		}
		return array.NewData(from.dataType, int(n), storage.Buffers(), storage.Children(), storage.NullN(), 0)
	case arrow.RUN_END_ENCODED:
		return w.runs(p)
	case arrow.SPARSE_UNION, arrow.DENSE_UNION:
		return w.union(p)
	}
	if from.nulls != 0 && n > 0 {
		p.valid = w.bits(from.validity, start, n)
	}
	return w.values(p)
}

func (w *window) values(p piece) *array.Data {
	switch dataType := p.dataType.(type) {
	case *arrow.BooleanType:
		return p.data(nil, w.bits(p.buffers[0], p.start, p.n))
	case *arrow.DictionaryType:
		return w.encoded(p, dataType)
	case *arrow.StringType, *arrow.BinaryType:
		return w.binary(p, 4)
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		return w.binary(p, 8)
	case *arrow.StringViewType, *arrow.BinaryViewType:
		return w.views(p)
	case *arrow.ListType, *arrow.MapType:
		return w.list(p, 4)
	case *arrow.LargeListType:
		return w.list(p, 8)
	case *arrow.ListViewType:
		return w.listView(p, 4)
	case *arrow.LargeListViewType:
		return w.listView(p, 8)
	case *arrow.FixedSizeListType:
		size := int64(dataType.Len())
		require(size == 0 || p.start+p.n <= p.children[0].length/size, "a list is longer than its values")
		w.spend(p.n)
		return p.data(w.children(p, p.start*size, p.n*size))
	case *arrow.StructType:
		w.spend(p.n)
		return p.data(w.children(p, p.start, p.n))
	}
	return p.data(nil, w.read(p.buffers[0], p.start, p.n, p.dataType.(arrow.FixedWidthDataType).BitWidth()/8))
}

func (w *window) children(p piece, start, n int64) []arrow.ArrayData {
	children := make([]arrow.ArrayData, len(p.children))
	for i, child := range p.children {
		children[i] = w.load(child, start, n)
	}
	return children
}

// offsets returns offsets that count from the first of them, and the values that they cover.
func (w *window) offsets(p piece, width int) (offsets []byte, first, count int64) {
	if p.n == 0 {
		return make([]byte, width), 0, 0
	}
	offsets = w.read(p.buffers[0], p.start, p.n+1, width)
	first = signed(offsets, width, 0)
	previous := max(first, 0)
	for i := range int(p.n) + 1 {
		offset := signed(offsets, width, i)
		require(offset >= previous, "the offsets of an array fall")
		setSigned(offsets, width, i, offset-first)
		previous = offset
	}
	return offsets, first, previous - first
}

func (w *window) binary(p piece, width int) *array.Data {
	offsets, first, count := w.offsets(p, width)
	return p.data(nil, offsets, w.read(p.buffers[1], first, count, 1))
}

func (w *window) list(p piece, width int) *array.Data {
	offsets, first, count := w.offsets(p, width)
	return p.data(w.children(p, first, count), offsets)
}

func (w *window) listView(p piece, width int) *array.Data {
	offsets, sizes := w.read(p.buffers[0], p.start, p.n, width), w.read(p.buffers[1], p.start, p.n, width)
	first, end := p.children[0].length, int64(0)
	for i := range int(p.n) {
		if p.isNull(i) {
			setSigned(sizes, width, i, 0)
		}
		if offset, size := signed(offsets, width, i), signed(sizes, width, i); size != 0 {
			require(offset >= 0 && size > 0 && size <= p.children[0].length-offset, "a list is longer than its values")
			first, end = min(first, offset), max(end, offset+size)
		}
	}
	for i := range int(p.n) {
		offset := int64(0)
		if signed(sizes, width, i) > 0 {
			offset = signed(offsets, width, i) - first
		}
		setSigned(offsets, width, i, offset)
	}
	return p.data(w.children(p, first, max(end-first, 0)), offsets, sizes)
}

// views copies the values that the rows point to into one buffer.
func (w *window) views(p piece) *array.Data {
	const viewBytes, inlineBytes, readAhead = 16, 12, 16 << 10
	views := w.read(p.buffers[0], p.start, p.n, viewBytes)
	var values, ahead []byte
	var aheadBuffer, aheadOffset int64
	for i := range int(p.n) {
		view := views[i*viewBytes:][:viewBytes]
		if p.isNull(i) {
			clear(view)
		}
		size, buffer, offset := signed(view, 4, 0), signed(view, 4, 2), signed(view, 4, 3)
		require(size >= 0, "a value has a negative size")
		if size <= inlineBytes {
			continue
		}
		w.spend(size)
		if buffer != aheadBuffer || offset < aheadOffset || offset+size > aheadOffset+int64(len(ahead)) {
			from := p.buffers[1:][buffer]
			wanted := size
			if buffer == aheadBuffer && offset >= aheadOffset && offset <= aheadOffset+int64(len(ahead)) {
				wanted = max(size, min(readAhead, from.size-offset)) // the values are in order, so more will follow
			}
			ahead, aheadBuffer, aheadOffset = from.read(offset, wanted), buffer, offset
		}
		setSigned(view, 4, 2, 0)
		setSigned(view, 4, 3, int64(len(values)))
		values = append(values, ahead[offset-aheadOffset:][:size]...)
	}
	return p.data(nil, views, values)
}

func (w *window) runs(p piece) *array.Data {
	ends := p.children[0]
	width := ends.dataType.(arrow.FixedWidthDataType).BitWidth() / 8
	runOf := func(row int64) int64 {
		return int64(sort.Search(int(ends.length), func(i int) bool {
			return signed(ends.buffers[0].read(int64(i*width), int64(width)), width, 0) > row
		}))
	}
	w.spend(p.n)
	var first, count int64
	if p.n > 0 {
		first = runOf(p.start)
		count = runOf(p.start+p.n-1) + 1 - first
	}
	children := w.children(p, first, count)
	require(children[0].NullN() == 0, "the end of a run is null")
	shifted, previous := children[0].Buffers()[1].Bytes(), int64(0)
	for i := range int(count) {
		end := min(signed(shifted, width, i)-p.start, p.n)
		require(end > previous, "the ends of runs do not rise")
		setSigned(shifted, width, i, end)
		previous = end
	}
	require(previous == p.n, "the runs are shorter than their array")
	return p.data(children)
}

func (w *window) union(p piece) *array.Data {
	require(p.nulls == 0, "a union has nulls of its own, as Arrow wrote before version 1")
	union := p.dataType.(arrow.UnionType)
	codes, childOf := w.read(p.buffers[0], p.start, p.n, 1), union.ChildIDs()
	for _, code := range codes {
		require(int(code) < len(childOf) && childOf[code] >= 0, "a union has a value of an unknown type")
	}
	if union.Mode() == arrow.SparseMode {
		return p.data(w.children(p, p.start, p.n), codes)
	}
	offsets := w.read(p.buffers[1], p.start, p.n, 4)
	first, count := make([]int64, len(p.children)), make([]int64, len(p.children))
	for i, code := range codes {
		child, offset := childOf[code], signed(offsets, 4, i)
		if count[child] == 0 {
			first[child] = offset
		}
		require(offset >= first[child], "the offsets of a union fall")
		count[child] = max(count[child], offset-first[child]+1)
		setSigned(offsets, 4, i, offset-first[child])
	}
	children := make([]arrow.ArrayData, len(p.children))
	for i, child := range p.children {
		children[i] = w.load(child, first[i], count[i])
	}
	return p.data(children, codes, offsets)
}
