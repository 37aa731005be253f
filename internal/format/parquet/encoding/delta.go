package encoding

import (
	"encoding/binary"
	"errors"
	"math"

	"mergeinsert/internal/format/parquet/mem"
)

var errDelta = errors.New("its delta encoding is invalid")

// deltaDecoder reads DELTA_BINARY_PACKED, a part at a time. A copy of it continues on its own.
type deltaDecoder struct {
	data                 []byte // what follows the current miniblock
	miniblocks, miniSize int
	left                 int // values
	started              bool
	last, minDelta       int64
	widths               []byte // of the block's remaining miniblocks
	packed               []byte
	width, used          int
}

func (d *deltaDecoder) uvarint() (uint64, bool) {
	v, n := binary.Uvarint(d.data)
	d.data = d.data[max(n, 0):]
	return v, n > 0
}

func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

func (d *deltaDecoder) reset(data []byte) error {
	*d = deltaDecoder{data: data}
	if len(data) == 0 {
		return nil // a page of nulls
	}
	var header [4]uint64
	for i := range header {
		var ok bool
		header[i], ok = d.uvarint()
		if !ok {
			return ErrEndsEarly
		}
	}
	blockSize, miniblocks, count := header[0], header[1], header[2]
	if blockSize == 0 || blockSize > 1<<24 || miniblocks == 0 || miniblocks > blockSize ||
		blockSize%(8*miniblocks) != 0 || count > math.MaxInt32 {
		return errDelta
	}
	d.miniblocks, d.miniSize, d.left = int(miniblocks), int(blockSize/miniblocks), int(count)
	d.last, d.used = unzigzag(header[3]), d.miniSize
	return nil
}

func (d *deltaDecoder) nextMiniblock() error {
	if len(d.widths) == 0 {
		minDelta, ok := d.uvarint()
		if !ok || len(d.data) < d.miniblocks {
			return ErrEndsEarly
		}
		d.minDelta, d.widths, d.data = unzigzag(minDelta), d.data[:d.miniblocks], d.data[d.miniblocks:]
	}
	d.width, d.widths, d.used = int(d.widths[0]), d.widths[1:], 0
	if d.width > 64 {
		return errDelta
	}
	if len(d.data)*8 < min(d.left, d.miniSize)*d.width {
		return ErrEndsEarly
	}
	size := min(d.miniSize/8*d.width, len(d.data))
	d.packed, d.data = d.data[:size], d.data[size:]
	return nil
}

// read decodes the next values. Those of an INT32 column are right in their lower half.
func (d *deltaDecoder) read(dst []int64) error {
	if len(dst) > d.left {
		return ErrEndsEarly
	}
	if !d.started && len(dst) > 0 {
		dst[0], d.started = d.last, true
		dst, d.left = dst[1:], d.left-1
	}
	for len(dst) > 0 {
		if d.used == d.miniSize {
			if err := d.nextMiniblock(); err != nil {
				return err
			}
		}
		part := dst[:min(len(dst), d.miniSize-d.used)]
		unpackFrom(part, d.packed, d.used, d.width)
		last, minDelta := d.last, d.minDelta
		for i, delta := range part {
			last += delta + minDelta
			part[i] = last
		}
		d.last, d.used, d.left, dst = last, d.used+len(part), d.left-len(part), dst[len(part):]
	}
	return nil
}

// resetLengths starts on the lengths of at most limit byte arrays. It returns the greatest, and what follows them.
func (d *deltaDecoder) resetLengths(data []byte, limit int, scratch *mem.Buffer) (longest int, rest []byte, err error) {
	if err := d.reset(data); err != nil {
		return 0, nil, err
	}
	if d.left > limit {
		return 0, nil, errDelta
	}
	scout := *d
	for scout.left > 0 {
		lengths := mem.ViewAs[int64](scratch.Sized(8 * min(scout.left, 1024)))
		if err := scout.read(lengths); err != nil {
			return 0, nil, err
		}
		for _, length := range lengths {
			longest = max(longest, int(uint32(length)))
		}
	}
	if longest > len(data) {
		return 0, nil, errDelta
	}
	return longest, scout.data, nil
}

// deltaIntegers decodes DELTA_BINARY_PACKED.
type deltaIntegers struct {
	deltas deltaDecoder
	width  int
}

func (d *deltaIntegers) Decode(n int, into *Values, scratch *Scratch) error {
	data := scratch.data.Sized(8 * n)
	wide := mem.ViewAs[int64](data)
	if err := d.deltas.read(wide); err != nil {
		return err
	}
	if d.width == 4 {
		narrow := mem.ViewAs[int32](data)
		for i, v := range wide {
			narrow[i] = int32(v)
		}
	}
	*into = fixedValues(data[:n*d.width], d.width)
	return nil
}

// deltaLengths decodes DELTA_LENGTH_BYTE_ARRAY.
type deltaLengths struct {
	lengths deltaDecoder
	data    []byte
	longest int
}

func (d *deltaLengths) reset(data []byte, limit int, scratch *mem.Buffer) (err error) {
	d.longest, d.data, err = d.lengths.resetLengths(data, limit, scratch)
	return err
}

func (d *deltaLengths) Decode(n int, into *Values, scratch *Scratch) error {
	lengths := mem.ViewAs[int64](scratch.lengths.Sized(8 * n))
	if err := d.lengths.read(lengths); err != nil {
		return err
	}
	offsets, end := scratch.Offsets.Int32s(n+1), 0
	offsets[0] = 0
	for i, length := range lengths {
		end += int(uint32(length))
		offsets[i+1] = int32(end)
	}
	if end > len(d.data) {
		return ErrEndsEarly
	}
	*into = Values{Count: n, Data: d.data[:end], Offsets: offsets, Longest: d.longest}
	d.data = d.data[end:]
	return nil
}

// deltaStrings decodes DELTA_BYTE_ARRAY, where each value starts with a part of the one before.
type deltaStrings struct {
	prefixes deltaDecoder
	suffixes deltaLengths
	previous []byte
	width    int // of fixed-length values
	longest  int
}

func (d *deltaStrings) reset(data []byte, limit int, scratch *mem.Buffer) error {
	longestPrefix, rest, err := d.prefixes.resetLengths(data, limit, scratch)
	if err != nil {
		return err
	}
	err = d.suffixes.reset(rest, limit, scratch)
	d.longest = longestPrefix + d.suffixes.longest
	return err
}

func (d *deltaStrings) Fit(n int) (int, error) {
	return min(n, max(1, MaxBlockBytes/(d.longest+1))), nil
}

func (d *deltaStrings) Decode(n int, into *Values, scratch *Scratch) error {
	var suffixes Values
	if err := d.suffixes.Decode(n, &suffixes, scratch); err != nil {
		return err
	}
	prefixes := mem.ViewAs[int64](scratch.lengths.Sized(8 * n))
	if err := d.prefixes.read(prefixes); err != nil {
		return err
	}
	size := len(suffixes.Data)
	for _, prefix := range prefixes {
		size += int(uint32(prefix))
	}
	if size > math.MaxInt32 {
		return errDelta
	}
	data, offsets, previous := scratch.data.Sized(size)[:0], suffixes.Offsets, d.previous
	for i, prefix := range prefixes {
		if int(uint32(prefix)) > len(previous) {
			return errDelta
		}
		start := len(data)
		data = append(append(data, previous[:uint32(prefix)]...), suffixes.At(i)...)
		previous, offsets[i] = data[start:], int32(start)
		if d.width > 0 && len(previous) != d.width {
			return errDelta
		}
	}
	offsets[n], d.previous = int32(len(data)), append(d.previous[:0], previous...)
	if d.width > 0 {
		*into = fixedValues(data, d.width)
	} else {
		*into = Values{Count: n, Data: data, Offsets: offsets, Longest: d.longest}
	}
	return nil
}
