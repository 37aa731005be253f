package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
)

var errIndexRange = errors.New("a dictionary index is out of range")

// entryBlock is consecutive entries of a page. An entry is a value, a null or an empty list.
type entryBlock struct {
	entries int
	// def is nil if every entry is a value, and rep is nil if the leaf is outside any list.
	def, rep []byte
	// count is the number of values. They are indices if indexed, and else values.
	count   int
	indexed bool
	indices []int32
	values  encoding.Values
}

// pageDecoder decodes a data page, a block at a time, so that memory does not follow what a page expands to.
type pageDecoder struct {
	leaf *leafColumn
	page pageInfo
	// left counts the entries that were not decoded yet.
	left  int
	block entryBlock

	defs, reps, indices encoding.RunDecoder
	values              encoding.Decoder // nil for indices
	dictionarySize      int

	memory, defMemory, repMemory, indexMemory mem.Buffer
	scratch                                   encoding.Scratch
}

// load starts on the current page of a reader. Any indices in it must be less than dictionarySize.
func (d *pageDecoder) load(pages *pageReader, dictionarySize int) error {
	if pages.isHuge() && pages.page.encoding == format.Plain && pages.chunk.leaf.physical != format.Boolean {
		return d.loadStreamed(pages)
	}
	contents, err := pages.contents(&d.memory)
	if err != nil {
		return err
	}
	return d.reset(pages.chunk.leaf, &pages.page, contents, dictionarySize)
}

// reset is load for a page that is already uncompressed.
func (d *pageDecoder) reset(leaf *leafColumn, page *pageInfo, contents []byte, dictionarySize int) error {
	d.leaf, d.page, d.left, d.values, d.dictionarySize = leaf, *page, page.entries, nil, dictionarySize
	contents, err := d.startLevels(&d.reps, contents, leaf.maxRep, page.repEncoding, page.repBytes)
	if err == nil {
		contents, err = d.startLevels(&d.defs, contents, leaf.maxDef, page.defEncoding, page.defBytes)
	}
	if err == nil {
		err = d.startValues(contents)
	}
	return page.describe(err)
}

// startLevels returns what follows the levels.
func (d *pageDecoder) startLevels(
	runs *encoding.RunDecoder, data []byte, top uint8, enc format.Encoding, size int,
) ([]byte, error) {
	*runs = encoding.RunDecoder{Width: bits.Len8(top)}
	switch {
	case d.page.kind == format.DataPageV2:
	case top == 0:
		return data, nil
	case enc == format.RLE && len(data) >= 4:
		size, data = int(binary.LittleEndian.Uint32(data)), data[4:]
	case enc == format.BitPacked:
		size = (d.left*runs.Width + 7) / 8
		if size > len(data) {
			return nil, encoding.ErrEndsEarly
		}
		runs.Packed, runs.Left = repackLevels(data[:size], d.left, runs.Width), d.left
		return data[size:], nil
	default:
		return nil, fmt.Errorf("its levels are not in encoding %d, or that is unknown", enc)
	}
	if size > len(data) {
		return nil, encoding.ErrEndsEarly
	}
	runs.Data = data[:size]
	return data[size:], nil
}

// repackLevels turns the deprecated packing, from the highest bit down, into the current one.
func repackLevels(old []byte, n, width int) []byte {
	packed := make([]byte, len(old))
	for from := range n * width {
		to := from - from%width + width - 1 - from%width
		packed[to/8] |= (old[from/8] >> (7 - from%8) & 1) << (to % 8)
	}
	return packed
}

func (d *pageDecoder) startValues(data []byte) (err error) {
	switch {
	case !d.page.usesDictionary():
		d.values, err = encoding.NewDecoder(d.leaf.physical, d.leaf.width, d.page.encoding, data, d.left, &d.scratch)
	case len(data) == 0:
		d.indices = encoding.RunDecoder{}
	case data[0] > 32:
		err = errIndexRange
	default:
		d.indices = encoding.RunDecoder{Width: int(data[0]), Data: data[1:]}
	}
	return err
}

// next decodes at least one and at most limit of the entries that are left. The block is valid until the next call.
func (d *pageDecoder) next(limit int) (*entryBlock, error) {
	if err := d.decodeBlock(min(limit, d.left)); err != nil {
		return nil, d.page.describe(err)
	}
	return &d.block, nil
}

func (d *pageDecoder) decodeBlock(n int) (err error) {
	d.block = entryBlock{} // a large value in it makes room for the next
	if fitter, ok := d.values.(encoding.BlockFitter); ok {
		n, err = fitter.Fit(n)
		if err != nil {
			return err
		}
	}
	b := &d.block
	*b = entryBlock{entries: n, count: n, indexed: d.values == nil}
	d.left -= n
	if n == 0 {
		return nil
	}
	if err := d.decodeLevels(b); err != nil {
		return err
	}
	if !b.indexed {
		return d.values.Decode(b.count, &b.values, &d.scratch)
	}
	b.indices = d.indexMemory.Int32s(b.count)
	if err := d.indices.ReadInt32s(b.indices); err != nil {
		return err
	}
	if !allBelow(b.indices, d.dictionarySize) {
		return errIndexRange
	}
	return nil
}

func (d *pageDecoder) decodeLevels(b *entryBlock) error {
	if d.leaf.maxRep > 0 {
		b.rep = d.repMemory.Sized(b.entries)
		if err := readLevels(&d.reps, b.rep, d.leaf.maxRep); err != nil {
			return err
		}
	}
	if d.leaf.maxDef == 0 {
		return nil
	}
	if allValues, err := d.defs.SkipRepeats(b.entries, d.leaf.maxDef); allValues || err != nil {
		return err
	}
	def := d.defMemory.Sized(b.entries)
	if err := readLevels(&d.defs, def, d.leaf.maxDef); err != nil {
		return err
	}
	b.count = countLevel(def, d.leaf.maxDef)
	if b.count < b.entries {
		b.def = def
	}
	return nil
}

func readLevels(runs *encoding.RunDecoder, dst []byte, top uint8) error {
	if err := runs.ReadBytes(dst); err != nil {
		return err
	}
	for level := int(top) + 1; level < 1<<runs.Width; level++ {
		if bytes.IndexByte(dst, byte(level)) >= 0 {
			return encoding.ErrLevelRange
		}
	}
	return nil
}

func countLevel(levels []byte, level uint8) int { return bytes.Count(levels, []byte{level}) }

// allBelow reports whether every index lies in [0, size). It checks two in each word: adding the distance from
// size to 2^31 sets the top bit of any that is too large.
func allBelow(indices []int32, size int) bool {
	if len(indices)%2 == 1 && int(uint32(indices[len(indices)-1])) >= size {
		return false
	}
	distance := uint64(1<<31-min(size, 1<<31)) * (1<<32 + 1)
	var seen uint64
	for _, pair := range mem.ViewAs[uint64](indices) {
		seen |= pair | (pair + distance)
	}
	return seen&(1<<63|1<<31) == 0
}

func (d *pageDecoder) release() {
	d.left, d.values, d.block = 0, nil, entryBlock{}
	d.defs, d.reps, d.indices = encoding.RunDecoder{}, encoding.RunDecoder{}, encoding.RunDecoder{}
	d.memory.Release()
	d.defMemory.Release()
	d.repMemory.Release()
	d.indexMemory.Release()
	d.scratch.Release()
}

// pageDictionary is a decoded dictionary page.
type pageDictionary struct {
	encoding.Values
	loaded  bool
	memory  mem.Buffer
	scratch encoding.Scratch
}

// load decodes the current page of a reader.
func (d *pageDictionary) load(pages *pageReader) error {
	page := &pages.page
	if page.encoding != format.Plain && page.encoding != plainDictionary {
		return page.describe(fmt.Errorf("it is a dictionary in encoding %d", page.encoding))
	}
	contents, err := pages.contents(&d.memory)
	if err != nil {
		return err
	}
	if page.entries > 8*len(contents) {
		return page.describe(encoding.ErrEndsEarly)
	}
	leaf := pages.chunk.leaf
	decoder, err := encoding.NewDecoder(leaf.physical, leaf.width, format.Plain, contents, page.entries, &d.scratch)
	if err == nil {
		err = decoder.Decode(page.entries, &d.Values, &d.scratch)
	}
	if err != nil {
		return page.describe(err)
	}
	d.loaded = true
	return nil
}

func (d *pageDictionary) release() {
	d.Values, d.loaded = encoding.Values{}, false
	d.memory.Release()
	d.scratch.Release()
}
