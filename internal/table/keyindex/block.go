package keyindex

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/column/keys"
)

// errDamaged means bytes that we did not write, as opposed to bytes that cannot be read just now.
var errDamaged = errors.New("it is damaged")

const (
	blockSizeBytes  = 4
	checksumBytes   = 8
	minBlockBytes   = blockSizeBytes + 1 + 1 + 3*3 + checksumBytes
	maxBlockEntries = 1024
	maxLevels       = 12
)

// entries is the contents of a block, unpacked. In a leaf, entry i is a key (its rank, and its tail, which ends at
// ends[i]) and the position of its row. In the levels above, it is the last rank, offset and size of a child.
type entries struct {
	ranks, positions, ends []uint64
	tails                  []byte
}

func (e *entries) reset() {
	e.ranks, e.positions, e.ends, e.tails = e.ranks[:0], e.positions[:0], e.ends[:0], e.tails[:0]
}

// checksum depends on a seed, which stands for the file and the place in it, so that it also catches good bytes in
// the wrong place.
func checksum(data []byte, seed uint64) uint64 { return xxh3.Hash(data) ^ seed*0x9E3779B97F4A7C15 }

func appendBlock(dst []byte, level int, e *entries, seed uint64) []byte {
	start := len(dst)
	dst = binary.AppendUvarint(append(dst, 0, 0, 0, 0, byte(level)), uint64(len(e.ranks)))
	dst = appendColumn(appendColumn(appendColumn(dst, e.ranks), e.positions), e.ends)
	dst = append(dst, e.tails...)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start+checksumBytes))
	return binary.LittleEndian.AppendUint64(dst, checksum(dst[start:], seed))
}

// appendColumn packs values as a line and each value's distance above it, so that evenly spaced values (serial
// keys, rows in order, tails of one length) take no room. The arithmetic wraps around.
func appendColumn(dst []byte, values []uint64) []byte {
	var step uint64
	if gaps, rise := uint64(len(values)-1), values[len(values)-1]-values[0]; gaps > 0 && rise%gaps == 0 {
		step = rise / gaps
	}
	var lowest, highest int64
	line := values[0]
	for _, v := range values {
		lowest, highest = min(lowest, int64(v-line)), max(highest, int64(v-line))
		line += step
	}
	line = values[0] + uint64(lowest)
	width := (bits.Len64(uint64(highest-lowest)) + 7) / 8
	dst = append(binary.AppendUvarint(binary.AppendUvarint(dst, line), step), byte(width))
	if width == 0 {
		return dst
	}
	at := len(dst)
	dst = append(dst, make([]byte, len(values)*width+8)...)
	for _, v := range values {
		binary.LittleEndian.PutUint64(dst[at:], v-line)
		at, line = at+width, line+step
	}
	return dst[:at]
}

// column is a packed column of a block.
type column struct {
	base, step, mask uint64
	width            int
	data             []byte // runs on to the end of the block, so that 8 bytes can be loaded at any value
}

func (c *column) at(i int) uint64 {
	return c.base + uint64(i)*c.step + binary.LittleEndian.Uint64(c.data[i*c.width:])&c.mask
}

func (c *column) unpack(dst []uint64, count int) []uint64 {
	dst = keys.Resize(dst, count)
	line, step, mask, width, data := c.base, c.step, c.mask, c.width, c.data
	for i := range dst {
		dst[i] = line + binary.LittleEndian.Uint64(data[i*width:])&mask
		line += step
	}
	return dst
}

// seek returns the first index in [low, high) of a sorted column whose value is at least v, or high.
func (c *column) seek(low, high int, v uint64) int {
	for low < high {
		if middle := (low + high) >> 1; c.at(middle) < v {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// block is a checked block, which is searched without being unpacked.
type block struct {
	level, count           int
	ranks, positions, ends column
	tails                  []byte
}

func (b *block) parse(data []byte, seed uint64) error {
	body := len(data) - checksumBytes
	if len(data) < minBlockBytes || checksum(data[:body], seed) != binary.LittleEndian.Uint64(data[body:]) {
		return errDamaged
	}
	in := decoder{data: data[:body], at: blockSizeBytes}
	b.level, b.count = int(in.upTo(maxLevels)), int(in.upTo(maxBlockEntries))
	for _, c := range [...]*column{&b.ranks, &b.positions, &b.ends} {
		c.base, c.step, c.width = in.number(), in.number(), int(in.upTo(8))
		c.mask, c.data = 1<<(8*c.width)-1, data[in.at:]
		in.bytes(uint64(b.count * c.width))
	}
	b.tails = data[in.at:body]
	if in.failed || b.count == 0 {
		return errDamaged
	}
	return nil
}

// tail returns the tail of an entry of a leaf.
func (b *block) tail(i int) ([]byte, error) {
	start, end := uint64(0), b.ends.at(i)
	if i > 0 {
		start = b.ends.at(i - 1)
	}
	if start > end || end > uint64(len(b.tails)) {
		return nil, errDamaged
	}
	return b.tails[start:end], nil
}

// unpack puts a leaf in e, whose tails then point into the block.
func (b *block) unpack(e *entries) error {
	e.ranks = b.ranks.unpack(e.ranks, b.count)
	e.positions = b.positions.unpack(e.positions, b.count)
	e.ends, e.tails = b.ends.unpack(e.ends, b.count), b.tails
	var start uint64
	for _, end := range e.ends {
		if end < start {
			return errDamaged
		}
		start = end
	}
	if start != uint64(len(e.tails)) {
		return errDamaged
	}
	return nil
}

// decoder reads fields in turn. After one that is cut short or out of range, failed is set and the rest mean nothing.
type decoder struct {
	data   []byte
	at     int
	failed bool
}

func (d *decoder) number() uint64 {
	v, n := binary.Uvarint(d.data[d.at:])
	if n <= 0 {
		d.failed = true
		return 0
	}
	d.at += n
	return v
}

func (d *decoder) upTo(limit int64) int64 {
	v := d.number()
	if v > uint64(limit) {
		d.failed = true
		return 0
	}
	return int64(v)
}

func (d *decoder) bytes(n uint64) []byte {
	if n > uint64(len(d.data)-d.at) {
		d.failed = true
		return nil
	}
	d.at += int(n)
	return d.data[d.at-int(n) : d.at]
}

func (d *decoder) text() string { return string(d.bytes(d.number())) }
