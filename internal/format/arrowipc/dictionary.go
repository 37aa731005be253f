package arrowipc

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// loadedDictionaryBytes bounds the dictionaries of a reader that are held as arrays.
const loadedDictionaryBytes = 8 << 20

// dictionary is the values that the indices of a field stand for: a first segment, and one for each delta.
type dictionary struct {
	schemaField *schemaField
	segments    []*node
	// ends has the number of values up to the end of each segment.
	ends []int64
	// loaded is all the values, if they are few enough; it takes loadedBytes.
	loaded      arrow.Array
	loadedBytes int64
}

func (d *dictionary) length() int64 {
	if len(d.ends) == 0 {
		return 0
	}
	return d.ends[len(d.ends)-1]
}

func (r *Reader) addDictionary(message table, body span) {
	header := message.table(messageHeader)
	d := r.dictionaries[header.integer(dictionaryID, 8)]
	require(d != nil, "it holds a dictionary that no column uses")
	segment := r.readNodes(message, header.table(dictionaryData), body, []*schemaField{d.schemaField})[0]
	if header.integer(dictionaryIsDelta, 1) == 0 {
		*d = dictionary{schemaField: d.schemaField}
	}
	complete := d.loaded != nil || len(d.segments) == 0
	d.segments, d.ends = append(d.segments, segment), append(d.ends, d.length()+segment.length)

	budget := int64(loadedDictionaryBytes)
	for _, other := range r.dictionaries {
		budget -= other.loadedBytes
	}
	w := &window{left: budget}
	var values []arrow.Array
	if complete {
		values, complete = w.loadAll([]*node{segment}, 0, segment.length)
	}
	switch {
	case !complete:
		d.loaded, d.loadedBytes = nil, 0
		return
	case d.loaded != nil:
		values = []arrow.Array{d.loaded, values[0]}
	}
	d.loaded, d.loadedBytes = concatenate(values), d.loadedBytes+budget-w.left
}

func concatenate(arrays []arrow.Array) arrow.Array {
	if len(arrays) == 1 {
		return arrays[0]
	}
	joined, err := array.Concatenate(arrays, memory.DefaultAllocator)
	require(err == nil, "the parts of a dictionary cannot be joined")
	return joined
}

// encoded loads indices with their dictionary: the whole of a small one, and of a large one the values that they use.
func (w *window) encoded(p piece, dataType *arrow.DictionaryType) *array.Data {
	d, width := p.dictionary, dataType.IndexType.(arrow.FixedWidthDataType).BitWidth()/8
	indices := w.read(p.buffers[0], p.start, p.n, width)
	mask := int64(-1)
	if arrow.IsUnsignedInteger(dataType.IndexType.ID()) && width < 8 {
		mask = 1<<(8*width) - 1
	}
	var used []int64
	for i, length := 0, d.length(); i < int(p.n); i++ {
		if p.isNull(i) {
			setSigned(indices, width, i, 0)
			continue
		}
		index := signed(indices, width, i) & mask
		require(index >= 0 && index < length, "an index points outside its dictionary")
		if d.loaded == nil {
			used = append(used, index)
		}
	}
	values := d.loaded
	if values == nil {
		slices.Sort(used)
		used = slices.Compact(used)
		values = w.gather(d, used)
		for i := range int(p.n) {
			position, _ := slices.BinarySearch(used, signed(indices, width, i)&mask)
			setSigned(indices, width, i, int64(position))
		}
	}
	data := p.data(nil, indices)
	data.SetDictionary(values.Data())
	return data
}

// gather loads the values at rising indices, a run of neighbours at a time.
func (w *window) gather(d *dictionary, indices []int64) arrow.Array {
	const arrayBytes = 256 // what an array takes besides its values
	if len(indices) == 0 {
		return array.MakeArrayOfNull(memory.DefaultAllocator, d.schemaField.dataType, 0)
	}
	var runs []arrow.Array
	for len(indices) > 0 {
		at, _ := slices.BinarySearch(d.ends, indices[0]+1)
		n := 1
		for n < len(indices) && indices[n] == indices[0]+int64(n) && indices[n] < d.ends[at] {
			n++
		}
		w.spend(arrayBytes)
		start := indices[0] - (d.ends[at] - d.segments[at].length)
		runs, indices = append(runs, array.MakeFromData(w.load(d.segments[at], start, int64(n)))), indices[n:]
	}
	return concatenate(runs)
}
