package parquet

import "math"

const errTooLarge = refusal("a row holds more than 2 GiB")

// valueBuffer collects physical values, laid out as Arrow wants them.
type valueBuffer struct {
	physicalValues
	// growth says how many times its present size the buffer is expected to reach.
	growth float64
}

// reset empties the buffer, and keeps its memory.
func (b *valueBuffer) reset(width int) {
	b.physicalValues = physicalValues{width: width, data: b.data[:0], offsets: b.offsets[:0], longest: width}
}

// moreData returns room for n bytes, followed by padding.
func (b *valueBuffer) moreData(n int) ([]byte, error) {
	if n > math.MaxInt32-len(b.data) {
		return nil, errTooLarge
	}
	b.data = extended(b.data, n, bufferPadding, b.growth)
	return b.data[len(b.data)-n:], nil
}

// moreOffsets returns room for the ends of n byte arrays.
func (b *valueBuffer) moreOffsets(n int) []int32 {
	b.offsets = extended(b.offsets, b.count+n+1-len(b.offsets), 0, b.growth)
	b.offsets[0] = 0
	return b.offsets[b.count+1:]
}

// appendRange appends the values of src from first up to end.
func (b *valueBuffer) appendRange(src *physicalValues, first, end int) error {
	if first == end {
		return nil
	}
	if b.width > 0 {
		dst, err := b.moreData((end - first) * b.width)
		copy(dst, src.data[first*b.width:])
		b.count += end - first
		return err
	}
	from, base := src.offsets[first:end+1], int32(len(b.data))
	dst, err := b.moreData(int(from[end-first]-from[0]) - (end-first)*int(src.gap))
	if err != nil {
		return err
	}
	ends, shift := b.moreOffsets(end-first), base-from[0]
	for i, offset := range from[1:] {
		shift -= src.gap
		ends[i] = offset + shift
	}
	switch {
	case src.gap == 0:
		copy(dst, src.data[from[0]:])
	case src.isShort():
		copyShortRange(dst, src.data, from, src.gap)
	default:
		for i := first; i < end; i++ {
			dst = dst[copy(dst, src.at(i)):]
		}
	}
	b.count, b.longest = b.count+end-first, max(b.longest, src.longest)
	return nil
}

// Byte arrays up to shortBytes are copied whole words at a time, which is much faster than a call for each.
const shortBytes = bufferPadding

func (v *physicalValues) isShort() bool {
	return v.longest <= shortBytes && cap(v.data)-len(v.data) >= shortBytes
}

func copyShortRange(dst, src []byte, offsets []int32, gap int32) {
	to, from := 0, int(offsets[0]+gap)
	for _, end := range offsets[1:] {
		length := int(end) - from
		copyShort(dst, src, to, from, length)
		to, from = to+length, int(end+gap)
	}
}

// appendPicked appends the values of src at these indices.
func (b *valueBuffer) appendPicked(src *physicalValues, picks []int32) error {
	if len(picks) == 0 {
		return nil
	}
	if b.width == 0 {
		return b.appendPickedByteArrays(src, picks)
	}
	dst, err := b.moreData(len(picks) * b.width)
	if err != nil {
		return err
	}
	pickFixed(dst, src.data, b.width, picks)
	b.count += len(picks)
	return nil
}

func pickFixed(dst, src []byte, width int, picks []int32) {
	switch width {
	case 1:
		pick(dst, src, picks)
	case 4:
		pick(viewAs[uint32](dst), viewAs[uint32](src), picks)
	case 8:
		pick(viewAs[uint64](dst), viewAs[uint64](src), picks)
	case 16:
		pick(viewAs[[2]uint64](dst), viewAs[[2]uint64](src), picks)
	default:
		for i, index := range picks {
			copy(dst[i*width:], src[int(index)*width:][:width])
		}
	}
}

func (b *valueBuffer) appendPickedByteArrays(src *physicalValues, picks []int32) error {
	offsets, gap := src.offsets, src.gap
	ends, end := b.moreOffsets(len(picks))[:len(picks)], len(b.data)
	for i, index := range picks {
		end += int(offsets[index+1] - offsets[index] - gap)
		ends[i] = int32(end)
	}
	to := len(b.data)
	if _, err := b.moreData(end - to); err != nil {
		return err
	}
	if dst, data := b.data, src.data; src.isShort() {
		for i, index := range picks {
			copyShort(dst, data, to, int(offsets[index]+gap), int(ends[i])-to)
			to = int(ends[i])
		}
	} else {
		for _, index := range picks {
			to += copy(dst[to:], src.at(int(index)))
		}
	}
	b.count, b.longest = b.count+len(picks), max(b.longest, src.longest)
	return nil
}
