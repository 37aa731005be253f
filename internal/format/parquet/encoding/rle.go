package encoding

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/parquet-go/bitpack"

	"mergeinsert/internal/format/parquet/mem"
)

// Errors for damaged pages.
var (
	ErrEndsEarly  = errors.New("its values end early")
	ErrLevelRange = errors.New("a level is out of range")
)

// RunDecoder reads the hybrid of run-length encoding and bit packing, a part at a time.
type RunDecoder struct {
	Data  []byte // the runs after the current one
	Width int    // in bits
	// Left counts what remains of the current run. That repeats value, unless it is packed.
	Left   int
	value  uint32
	Packed []byte
	used   int // values of packed
}

func (d *RunDecoder) nextRun() error {
	for d.Left == 0 {
		header, n := binary.Uvarint(d.Data)
		if n <= 0 || header > math.MaxUint32 {
			return ErrEndsEarly
		}
		d.Data = d.Data[n:]
		d.Left, d.value, d.Packed, d.used = int(header>>1), 0, nil, 0
		size := (d.Width + 7) / 8
		switch {
		case header&1 == 0:
			if size > len(d.Data) {
				return ErrEndsEarly
			}
			for i, b := range d.Data[:size] {
				d.value |= uint32(b) << (8 * i)
			}
		case d.Width == 0:
			d.Left *= 8
		default:
			size = min(d.Left*d.Width, len(d.Data)) // some writers cut the last group short
			d.Left, d.Packed = size*8/d.Width, d.Data[:size]
		}
		d.Data = d.Data[size:]
	}
	return nil
}

// SkipRepeats moves past the next n values if one run says that they all equal value.
func (d *RunDecoder) SkipRepeats(n int, value uint8) (bool, error) {
	if err := d.nextRun(); err != nil {
		return false, err
	}
	if d.Packed != nil || d.Left < n || d.value != uint32(value) {
		return false, nil
	}
	d.Left -= n
	return true, nil
}

// ReadBytes decodes values of at most eight bits.
func (d *RunDecoder) ReadBytes(dst []byte) error {
	for len(dst) > 0 {
		if err := d.nextRun(); err != nil {
			return err
		}
		n := min(d.Left, len(dst))
		switch {
		case d.Packed != nil:
			UnpackBytes(dst[:n], d.Packed, d.used, d.Width)
		case d.value>>d.Width != 0:
			return ErrLevelRange
		default:
			mem.Fill(dst[:n], byte(d.value))
		}
		dst, d.Left, d.used = dst[n:], d.Left-n, d.used+n
	}
	return nil
}

// ReadInt32s decodes values of at most 32 bits.
func (d *RunDecoder) ReadInt32s(dst []int32) error {
	for len(dst) > 0 {
		if err := d.nextRun(); err != nil {
			return err
		}
		n := min(d.Left, len(dst))
		if d.Packed != nil {
			unpackFrom(dst[:n], d.Packed, d.used, d.Width)
		} else {
			mem.Fill(dst[:n], int32(d.value))
		}
		dst, d.Left, d.used = dst[n:], d.Left-n, d.used+n
	}
	return nil
}

// unpackFrom unpacks the values of src that start at the index first.
func unpackFrom[T int32 | int64](dst []T, src []byte, first, width int) {
	if width == 0 {
		clear(dst)
		return
	}
	src = src[first/8*width:]
	if skip := first % 8; skip > 0 {
		group := make([]T, min(8, skip+len(dst)))
		unpackPadded(group, src, width)
		dst = dst[copy(dst, group[skip:]):]
		if len(dst) == 0 {
			return
		}
		src = src[width:]
	}
	unpackPadded(dst, src, width)
}

func unpackPadded[T int32 | int64](dst []T, src []byte, width int) {
	size := (len(dst)*width+7)/8 + bitpack.PaddingInt64
	if cap(src) < size {
		src = append(make([]byte, 0, size), src...)
	}
	bitpack.Unpack(dst, src[:size], uint(width))
}

// UnpackBytes is unpackFrom for widths of one to eight bits.
func UnpackBytes(dst, src []byte, first, width int) {
	for len(dst) > 0 {
		if width == 1 && first%8 == 0 && len(dst) >= 8 {
			for _, bits := range src[first/8 : first/8+len(dst)/8] {
				spread := uint64(bits) * 0x0101010101010101 & 0x8040201008040201
				binary.LittleEndian.PutUint64(dst, (spread+0x7f7f7f7f7f7f7f7f)>>7&0x0101010101010101)
				dst, first = dst[8:], first+8
			}
			continue
		}
		var word uint64
		if group := src[first/8*width:]; len(group) >= 8 {
			word = binary.LittleEndian.Uint64(group)
		} else {
			for i, b := range group {
				word |= uint64(b) << (8 * i)
			}
		}
		word >>= first % 8 * width
		n := min(8-first%8, len(dst))
		for i := range dst[:n] {
			dst[i] = byte(word & (1<<(width&15) - 1))
			word >>= width & 15
		}
		dst, first = dst[n:], first+n
	}
}

// PackAtLeast returns a bitmap of the levels that are at least the least, in the memory of bitmap if it has room.
func PackAtLeast(bitmap, levels []byte, least uint8) []byte {
	bitmap = mem.Grow(bitmap[:0], (len(levels)+7)/8, 8, 1)
	toTopBit := uint64(0x80-least) * 0x0101010101010101
	pack := func(eight []byte) byte {
		return byte((binary.LittleEndian.Uint64(eight) + toTopBit) & 0x8080808080808080 * 0x0002040810204081 >> 56)
	}
	whole := len(levels) / 8
	for i := range bitmap[:whole] {
		bitmap[i] = pack(levels[8*i : 8*i+8])
	}
	var last [8]byte
	if n := copy(last[:], levels[8*whole:]); n > 0 {
		bitmap[whole] = pack(last[:]) & (1<<n - 1)
	}
	return bitmap
}

// CountRuns returns how many runs of equal values there are.
func CountRuns[T uint32 | uint64](values []T) int {
	runs := min(len(values), 1)
	for i := 1; i < len(values); i++ {
		if values[i] != values[i-1] {
			runs++
		}
	}
	return runs
}

// AppendRuns appends values of a width in bits as runs, however short, and packs none.
func AppendRuns(dst []byte, values []uint32, width int) []byte {
	for len(values) > 0 {
		n := 1
		for n < len(values) && values[n] == values[0] {
			n++
		}
		dst = binary.AppendUvarint(dst, uint64(n)<<1)
		dst = binary.LittleEndian.AppendUint32(dst, values[0])[:len(dst)+(width+7)/8]
		values = values[n:]
	}
	return dst
}
