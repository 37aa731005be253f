package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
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
	values  physicalValues
}

// pageDecoder decodes a data page, a block at a time, so that memory does not follow what a page expands to.
type pageDecoder struct {
	leaf *leafColumn
	page pageInfo
	// left counts the entries that were not decoded yet.
	left  int
	block entryBlock

	defs, reps, indices runDecoder
	values              valueDecoder // nil for indices
	dictionarySize      int

	memory, defMemory, repMemory, indexMemory buffer
	scratch                                   valueScratch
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
func (d *pageDecoder) startLevels(runs *runDecoder, data []byte, top uint8, encoding format.Encoding, size int) ([]byte, error) {
	*runs = runDecoder{width: bits.Len8(top)}
	switch {
	case d.page.kind == format.DataPageV2:
	case top == 0:
		return data, nil
	case encoding == format.RLE && len(data) >= 4:
		size, data = int(binary.LittleEndian.Uint32(data)), data[4:]
	case encoding == format.BitPacked:
		size = (d.left*runs.width + 7) / 8
		if size > len(data) {
			return nil, errEndsEarly
		}
		runs.packed, runs.left = repackLevels(data[:size], d.left, runs.width), d.left
		return data[size:], nil
	default:
		return nil, fmt.Errorf("its levels are not in encoding %d, or that is unknown", encoding)
	}
	if size > len(data) {
		return nil, errEndsEarly
	}
	runs.data = data[:size]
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
		d.values, err = newValueDecoder(d.leaf.physical, d.leaf.width, d.page.encoding, data, d.left, &d.scratch)
	case len(data) == 0:
		d.indices = runDecoder{}
	case data[0] > 32:
		err = errIndexRange
	default:
		d.indices = runDecoder{width: int(data[0]), data: data[1:]}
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
	if fitter, ok := d.values.(blockFitter); ok {
		if n, err = fitter.fit(n); err != nil {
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
		return d.values.decode(b.count, &b.values, &d.scratch)
	}
	b.indices = d.indexMemory.int32s(b.count)
	if err := d.indices.readInt32s(b.indices); err != nil {
		return err
	}
	if !allBelow(b.indices, d.dictionarySize) {
		return errIndexRange
	}
	return nil
}

func (d *pageDecoder) decodeLevels(b *entryBlock) error {
	if d.leaf.maxRep > 0 {
		b.rep = d.repMemory.sized(b.entries)
		if err := readLevels(&d.reps, b.rep, d.leaf.maxRep); err != nil {
			return err
		}
	}
	if d.leaf.maxDef == 0 {
		return nil
	}
	if allValues, err := d.defs.skipRepeats(b.entries, d.leaf.maxDef); allValues || err != nil {
		return err
	}
	def := d.defMemory.sized(b.entries)
	if err := readLevels(&d.defs, def, d.leaf.maxDef); err != nil {
		return err
	}
	if b.count = countLevel(def, d.leaf.maxDef); b.count < b.entries {
		b.def = def
	}
	return nil
}

func readLevels(runs *runDecoder, dst []byte, top uint8) error {
	if err := runs.readBytes(dst); err != nil {
		return err
	}
	for level := int(top) + 1; level < 1<<runs.width; level++ {
		if bytes.IndexByte(dst, byte(level)) >= 0 {
			return errLevelRange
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
	for _, pair := range viewAs[uint64](indices) {
		seen |= pair | (pair + distance)
	}
	return seen&(1<<63|1<<31) == 0
}

func (d *pageDecoder) release() {
	d.left, d.values, d.block = 0, nil, entryBlock{}
	d.defs, d.reps, d.indices = runDecoder{}, runDecoder{}, runDecoder{}
	d.memory.release()
	d.defMemory.release()
	d.repMemory.release()
	d.indexMemory.release()
	d.scratch.release()
}

// pageDictionary is a decoded dictionary page.
type pageDictionary struct {
	physicalValues
	loaded  bool
	memory  buffer
	scratch valueScratch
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
		return page.describe(errEndsEarly)
	}
	leaf := pages.chunk.leaf
	decoder, err := newValueDecoder(leaf.physical, leaf.width, format.Plain, contents, page.entries, &d.scratch)
	if err == nil {
		err = decoder.decode(page.entries, &d.physicalValues, &d.scratch)
	}
	if err != nil {
		return page.describe(err)
	}
	d.loaded = true
	return nil
}

func (d *pageDictionary) release() {
	d.physicalValues, d.loaded = physicalValues{}, false
	d.memory.release()
	d.scratch.release()
}
