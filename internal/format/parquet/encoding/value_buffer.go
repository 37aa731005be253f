package encoding

import (
	"math"
	"slices"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/format/parquet/mem"
)

// ErrTooLarge is for values that Arrow's offsets cannot address.
const ErrTooLarge = Refusal("a row holds more than 2 GiB")

// ValueBuffer collects physical values, laid out as Arrow wants them.
type ValueBuffer struct {
	Values
	// Growth says how many times its present size the buffer is expected to reach.
	Growth float64
}

// Reset empties the buffer, and keeps its memory.
func (b *ValueBuffer) Reset(width int) {
	b.Values = Values{Width: width, Data: large.Reuse(b.Data), Offsets: b.Offsets[:0], Longest: width}
}

// moreData returns room for n bytes, followed by padding.
func (b *ValueBuffer) moreData(n int) ([]byte, error) {
	if n > math.MaxInt32-len(b.Data) {
		return nil, ErrTooLarge
	}
	b.Data = mem.Grow(b.Data, n, mem.Padding, b.Growth)
	return b.Data[len(b.Data)-n:], nil
}

// MoreOffsets returns room for the ends of n byte arrays.
func (b *ValueBuffer) MoreOffsets(n int) []int32 {
	b.Offsets = mem.Grow(b.Offsets, b.Count+n+1-len(b.Offsets), 0, b.Growth)
	b.Offsets[0] = 0
	return b.Offsets[b.Count+1:]
}

// AppendRange appends the values of src from first up to end.
func (b *ValueBuffer) AppendRange(src *Values, first, end int) error {
	if first == end {
		return nil
	}
	if b.Width > 0 {
		dst, err := b.moreData((end - first) * b.Width)
		copy(dst, src.Data[first*b.Width:])
		b.Count += end - first
		return err
	}
	if end == first+1 && b.share(src, first) {
		return nil
	}
	from, base := src.Offsets[first:end+1], int32(len(b.Data))
	dst, err := b.moreData(int(from[end-first]-from[0]) - (end-first)*int(src.Gap))
	if err != nil {
		return err
	}
	ends, shift := b.MoreOffsets(end-first), base-from[0]
	for i, offset := range from[1:] {
		shift -= src.Gap
		ends[i] = offset + shift
	}
	switch {
	case src.Gap == 0:
		copy(dst, src.Data[from[0]:])
	case src.isShort():
		copyShortRange(dst, src.Data, from, src.Gap)
	default:
		for i := first; i < end; i++ {
			dst = dst[copy(dst, src.At(i)):]
		}
	}
	b.Count, b.Longest = b.Count+end-first, max(b.Longest, src.Longest)
	return nil
}

// share takes a large byte array into an empty buffer without a copy, and reports whether it could.
func (b *ValueBuffer) share(src *Values, i int) bool {
	if !src.Shared || b.Width > 0 || len(b.Data) > 0 || len(src.At(i)) < large.Bytes {
		return false
	}
	b.Data = slices.Clip(src.At(i))
	b.MoreOffsets(1)[0] = int32(len(b.Data))
	b.Count, b.Longest = b.Count+1, len(b.Data)
	return true
}

// Byte arrays up to shortBytes are copied whole words at a time, which is much faster than a call for each.
const shortBytes = mem.Padding

func (v *Values) isShort() bool {
	return v.Longest <= shortBytes && cap(v.Data)-len(v.Data) >= shortBytes
}

func copyShortRange(dst, src []byte, offsets []int32, gap int32) {
	to, from := 0, int(offsets[0]+gap)
	for _, end := range offsets[1:] {
		length := int(end) - from
		mem.CopyShort(dst, src, to, from, length)
		to, from = to+length, int(end+gap)
	}
}

// AppendPicked appends the values of src at these indices.
func (b *ValueBuffer) AppendPicked(src *Values, picks []int32) error {
	if len(picks) == 0 {
		return nil
	}
	if len(picks) == 1 && b.share(src, int(picks[0])) {
		return nil
	}
	if b.Width == 0 {
		return b.appendPickedByteArrays(src, picks)
	}
	dst, err := b.moreData(len(picks) * b.Width)
	if err != nil {
		return err
	}
	pickFixed(dst, src.Data, b.Width, picks)
	b.Count += len(picks)
	return nil
}

func pickFixed(dst, src []byte, width int, picks []int32) {
	switch width {
	case 1:
		mem.Pick(dst, src, picks)
	case 4:
		mem.Pick(mem.ViewAs[uint32](dst), mem.ViewAs[uint32](src), picks)
	case 8:
		mem.Pick(mem.ViewAs[uint64](dst), mem.ViewAs[uint64](src), picks)
	case 16:
		mem.Pick(mem.ViewAs[[2]uint64](dst), mem.ViewAs[[2]uint64](src), picks)
	default:
		if width < 16 && cap(dst) >= len(picks)*width+16 && cap(src) >= len(src)+16 {
			for i, index := range picks {
				mem.CopyShort(dst, src[int(index)*width:][:width], i*width, 0, width)
			}
			return
		}
		for i, index := range picks {
			copy(dst[i*width:], src[int(index)*width:][:width])
		}
	}
}

func (b *ValueBuffer) appendPickedByteArrays(src *Values, picks []int32) error {
	offsets, gap := src.Offsets, src.Gap
	ends, end := b.MoreOffsets(len(picks))[:len(picks)], len(b.Data)
	for i, index := range picks {
		end += int(offsets[index+1] - offsets[index] - gap)
		ends[i] = int32(end)
	}
	to := len(b.Data)
	if _, err := b.moreData(end - to); err != nil {
		return err
	}
	if dst, data := b.Data, src.Data; src.isShort() {
		for i, index := range picks {
			mem.CopyShort(dst, data, to, int(offsets[index]+gap), int(ends[i])-to)
			to = int(ends[i])
		}
	} else {
		for _, index := range picks {
			to += copy(dst[to:], src.At(int(index)))
		}
	}
	b.Count, b.Longest = b.Count+len(picks), max(b.Longest, src.Longest)
	return nil
}
