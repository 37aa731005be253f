package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/format/parquet/compress"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

// loadStreamed starts on a huge page of plain values, and holds only its levels.
func (d *pageDecoder) loadStreamed(pages *pageReader) error {
	leaf, page := pages.chunk.leaf, &pages.page
	d.memory.Release()
	stream, err := pages.stream()
	if err != nil {
		return page.describe(err)
	}
	levels, err := stream.extend(nil, page.repBytes+page.defBytes)
	if err == nil && page.kind == format.DataPage {
		levels, err = stream.extendByLevels(levels, leaf.maxRep, page.repEncoding)
		if err == nil {
			levels, err = stream.extendByLevels(levels, leaf.maxDef, page.defEncoding)
		}
	}
	if err != nil {
		return page.describe(err)
	}
	err = d.reset(leaf, page, levels, 0)
	d.values = &streamedValues{stream: stream, width: leaf.width}
	return err
}

// extendByLevels appends one kind of levels of a version 1 page.
func (s *pageStream) extendByLevels(data []byte, top uint8, enc format.Encoding) ([]byte, error) {
	if top == 0 || enc == format.BitPacked {
		return s.extend(data, (s.page.entries*bits.Len8(top)+7)/8)
	}
	data, err := s.extend(data, 4)
	if err != nil {
		return nil, err
	}
	return s.extend(data, int(binary.LittleEndian.Uint32(data[len(data)-4:])))
}

// streamedValues decodes plain values from a stream, holding a block of them.
type streamedValues struct {
	stream       *pageStream
	width        int
	memory, data []byte // data was not decoded yet; it lies in memory unless it is large
}

// nextSize returns the stored size of the first value of data, or at least part of it.
func (v *streamedValues) nextSize(data []byte) int {
	switch {
	case v.width > 0:
		return v.width
	case len(data) < 4:
		return 4
	}
	return 4 + int(binary.LittleEndian.Uint32(data))
}

func (v *streamedValues) Fit(n int) (int, error) {
	for v.nextSize(v.data) > len(v.data) {
		if v.stream.left == 0 {
			return n, nil // only nulls may follow
		}
		more := max(v.nextSize(v.data)-len(v.data), min(encoding.MaxBlockBytes, v.stream.left))
		if err := v.readMore(more); err != nil {
			return 0, err
		}
	}
	if v.width > 0 {
		return min(n, len(v.data)/v.width), nil
	}
	whole := 0
	for data := v.data; whole < n && v.nextSize(data) <= len(data); data = data[v.nextSize(data):] {
		whole++
	}
	return whole, nil
}

// readMore extends data. A large value gets memory of its own.
func (v *streamedValues) readMore(n int) (err error) {
	memory := v.memory[:0]
	if size := len(v.data) + n; size >= large.Bytes && n <= v.stream.left {
		memory = large.Make(0, size+mem.Padding)
	}
	v.data, err = v.stream.extend(append(memory, v.data...), n)
	if cap(v.data) < large.Bytes {
		v.memory = v.data
	}
	return err
}

// pass moves past values of so many bytes, and lets go of their memory if no more follow in it.
func (v *streamedValues) pass(size int) {
	v.data = v.data[size:]
	if len(v.data) == 0 {
		v.data = nil
	}
}

func (v *streamedValues) Decode(n int, into *encoding.Values, scratch *encoding.Scratch) (err error) {
	err = encoding.DecodePlain(v.data, v.width, n, into, scratch)
	if err == nil {
		v.pass(len(into.Data))
		into.Shared = len(into.Data) >= large.Bytes
	}
	return err
}

// next returns the next value, valid until the one after it is asked for.
func (v *streamedValues) next() ([]byte, error) {
	if _, err := v.Fit(1); err != nil {
		return nil, err
	}
	size := v.nextSize(v.data)
	if size > len(v.data) {
		return nil, encoding.ErrEndsEarly
	}
	stored := v.data[:size]
	v.pass(size)
	if v.width == 0 {
		stored = stored[4:]
	}
	return stored, nil
}

const (
	// Only a dictionary of large values is streamed, because it gives them one at a time.
	streamedValueBytes = 2 << 10
	dictionaryRewinds  = 2
	// Values that come back tend to be the first, or small ones such as empty text.
	keptFirstBytes = 4 << 20
	keptValueBytes = 256
)

// streamedDictionary looks values up in a huge dictionary page. Writers number values in the order in which they
// first appear, so lookups mostly move forwards. If they keep going back, it holds every value after all.
type streamedDictionary struct {
	values  streamedValues
	passed  int    // how many values were read from the stream
	latest  []byte // the last of them
	kept    map[int][]byte
	room    int // for more kept values
	rewinds int
}

func (r *pageReader) isStreamedDictionary() bool {
	plain := r.page.encoding == format.Plain || r.page.encoding == plainDictionary
	return r.isHuge() && plain && r.page.uncompressedSize/streamedValueBytes >= r.page.entries &&
		r.chunk.leaf.physical != format.Boolean
}

func newStreamedDictionary(pages *pageReader) (*streamedDictionary, error) {
	stream, err := pages.stream()
	values := streamedValues{stream: stream, width: pages.chunk.leaf.width}
	return &streamedDictionary{values: values, kept: map[int][]byte{}, room: keptFirstBytes}, pages.page.describe(err)
}

// at returns a value, valid until the next call.
func (d *streamedDictionary) at(index int) (found []byte, err error) {
	stream := d.values.stream
	if index >= stream.page.entries {
		return nil, errIndexRange
	}
	if found, ok := d.kept[index]; ok {
		return found, nil
	}
	if index < d.passed-1 {
		d.rewinds++
		if d.rewinds > dictionaryRewinds {
			d.room = stream.page.uncompressedSize
		}
		d.passed, d.values.data, err = 0, nil, stream.rewind(compress.UsualWindowBytes)
	}
	for ; d.passed <= index && err == nil; d.passed++ {
		d.latest = nil // so that the next can take its room
		d.latest, err = d.values.next()
		if _, have := d.kept[d.passed]; !have && len(d.latest) <= max(d.room, keptValueBytes) {
			d.kept[d.passed], d.room = bytes.Clone(d.latest), d.room-len(d.latest)
		}
	}
	return d.latest, stream.page.describe(err)
}

// lookUpIn makes a page of indices give values, one in each block.
func (d *pageDecoder) lookUpIn(dictionary *streamedDictionary) {
	d.values = &streamedLookup{&d.indices, dictionary}
}

type streamedLookup struct {
	indices    *encoding.RunDecoder
	dictionary *streamedDictionary
}

func (l *streamedLookup) Fit(n int) (int, error) { return min(n, 1), nil }

func (l *streamedLookup) Decode(n int, into *encoding.Values, scratch *encoding.Scratch) error {
	if n == 0 {
		*into = encoding.Values{Width: l.dictionary.values.width}
		return nil
	}
	pair := scratch.Offsets.Int32s(2)
	if err := l.indices.ReadInt32s(pair[:1]); err != nil {
		return err
	}
	found, err := l.dictionary.at(int(uint32(pair[0])))
	pair[0], pair[1] = 0, int32(len(found))
	*into = encoding.Values{Count: 1, Width: l.dictionary.values.width, Data: found, Offsets: pair, Longest: len(found)}
	into.Shared = len(found) >= large.Bytes
	return err
}
