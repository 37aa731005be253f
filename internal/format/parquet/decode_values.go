package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/alp"
	"github.com/parquet-go/parquet-go/format"
)

// physicalValues is values as Parquet types them, without nulls. It may point into a page.
type physicalValues struct {
	count int
	// width is the size of each value, which lie one after another in data, or 0 for byte arrays. A boolean is a byte.
	width int
	data  []byte
	// Byte array i is data[offsets[i]+gap : offsets[i+1]]. The gap is 4 where data is plainly encoded, and else 0.
	offsets []int32
	gap     int32
	// longest is at least the size of every value.
	longest int
}

func fixedValues(data []byte, width int) physicalValues {
	return physicalValues{count: len(data) / width, width: width, data: data, longest: width}
}

func (v *physicalValues) at(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width : (i+1)*v.width]
	}
	return v.data[v.offsets[i]+v.gap : v.offsets[i+1]]
}

// valueDecoder decodes the values of one page, a part at a time.
type valueDecoder interface {
	// decode sets into to the next n values, which stay valid until scratch is used again.
	decode(n int, into *physicalValues, scratch *valueScratch) error
}

// blockFitter is a valueDecoder whose values take more memory than the part of the page that it holds.
type blockFitter interface {
	// fit returns how many of the next n values to decode at once, at least one.
	fit(n int) (int, error)
}

const maxBlockBytes = 1 << 20

type valueScratch struct{ data, offsets, lengths buffer }

func (s *valueScratch) size() int { return s.data.size() + s.offsets.size() + s.lengths.size() }

func (s *valueScratch) release() {
	s.data.release()
	s.offsets.release()
	s.lengths.release()
}

// newValueDecoder starts on the values of a page of so many entries.
func newValueDecoder(
	physical format.Type, width int, encoding format.Encoding, data []byte, entries int, scratch *valueScratch,
) (valueDecoder, error) {
	switch {
	case encoding == format.Plain && physical == format.Boolean:
		return &booleanValues{runDecoder{width: 1, packed: data, left: 8 * len(data)}}, nil
	case encoding == format.Plain && width == 0:
		return &plainByteArrays{data}, nil
	case encoding == format.Plain:
		return &plainFixed{data, width}, nil
	case encoding == format.RLE && physical == format.Boolean:
		return &booleanValues{runDecoder{width: 1, data: data[min(4, len(data)):]}}, nil
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		d := &deltaIntegers{width: width}
		return d, d.deltas.reset(data)
	case encoding == format.DeltaLengthByteArray && physical == format.ByteArray:
		d := &deltaLengths{}
		return d, d.reset(data, entries, &scratch.lengths)
	case encoding == format.DeltaByteArray && (physical == format.ByteArray || physical == format.FixedLenByteArray):
		d := &deltaStrings{width: width}
		return d, d.reset(data, entries, &scratch.lengths)
	case encoding == format.ByteStreamSplit && width > 0 && physical != format.Boolean:
		if len(data)%width != 0 {
			return nil, errEndsEarly
		}
		return &splitStreams{data: data, width: width}, nil
	case encoding == format.ALP && (physical == format.Float || physical == format.Double):
		decoded, err := decodeALP(data, width, entries)
		return &plainFixed{decoded, width}, err
	}
	return nil, refusal(fmt.Sprintf("encoding %d (%s) of %s is not supported", encoding, encoding, physical))
}

// decodeALP decodes a whole page of at most so many floating-point numbers.
func decodeALP(data []byte, width, entries int) ([]byte, error) {
	const countAt, maxValues = 3, 1 << 24
	if len(data) >= countAt+4 && int(binary.LittleEndian.Uint32(data[countAt:])) > min(entries, maxValues) {
		return nil, errors.New("it claims too many values")
	}
	if width == 4 {
		values, err := new(alp.Encoding).DecodeFloat(nil, data)
		return viewAs[byte](values), err
	}
	values, err := new(alp.Encoding).DecodeDouble(nil, data)
	return viewAs[byte](values), err
}

// decodePlain decodes the first n plain values of a width, which is zero for byte arrays.
func decodePlain(data []byte, width, n int, into *physicalValues, scratch *valueScratch) error {
	if width > 0 {
		return (&plainFixed{data, width}).decode(n, into, scratch)
	}
	return (&plainByteArrays{data}).decode(n, into, scratch)
}

type plainFixed struct {
	data  []byte
	width int
}

func (d *plainFixed) decode(n int, into *physicalValues, _ *valueScratch) error {
	size := n * d.width
	if size > len(d.data) {
		return errEndsEarly
	}
	*into, d.data = fixedValues(d.data[:size], d.width), d.data[size:]
	return nil
}

type plainByteArrays struct{ data []byte }

func (d *plainByteArrays) decode(n int, into *physicalValues, scratch *valueScratch) error {
	data := d.data
	if n > len(data)/4 {
		return errEndsEarly
	}
	offsets := scratch.offsets.int32s(n + 1)
	end, longest := 0, 0
	for i := range offsets[:n] {
		if end+4 > len(data) {
			return errEndsEarly
		}
		length := int(binary.LittleEndian.Uint32(data[end : end+4]))
		offsets[i] = int32(end)
		end += 4 + length
		longest = max(longest, length)
	}
	if end > len(data) {
		return errEndsEarly
	}
	offsets[n] = int32(end)
	*into, d.data = physicalValues{count: n, data: data[:end], offsets: offsets, gap: 4, longest: longest}, data[end:]
	return nil
}

type booleanValues struct{ runs runDecoder }

func (d *booleanValues) decode(n int, into *physicalValues, scratch *valueScratch) error {
	*into = fixedValues(scratch.data.sized(n), 1)
	return d.runs.readBytes(into.data)
}

// splitStreams decodes BYTE_STREAM_SPLIT, which stores the first bytes of all values, then the second, and so on.
type splitStreams struct {
	data        []byte
	width, used int
}

func (d *splitStreams) fit(n int) (int, error) { return min(n, max(1, maxBlockBytes/d.width)), nil }

func (d *splitStreams) decode(n int, into *physicalValues, scratch *valueScratch) error {
	count := len(d.data) / d.width
	if n > count-d.used {
		return errEndsEarly
	}
	data := scratch.data.sized(n * d.width)
	stream := func(k int) []byte { return d.data[k*count+d.used:][:n] }
	k := 0
	for ; k+4 <= d.width; k += 4 {
		s0, s1, s2, s3 := stream(k), stream(k+1), stream(k+2), stream(k+3)
		for i, at := 0, k; i < n; i, at = i+1, at+d.width {
			word := uint32(s0[i]) | uint32(s1[i])<<8 | uint32(s2[i])<<16 | uint32(s3[i])<<24
			binary.LittleEndian.PutUint32(data[at:at+4], word)
		}
	}
	for ; k < d.width; k++ {
		for i, b := range stream(k) {
			data[i*d.width+k] = b
		}
	}
	*into, d.used = fixedValues(data, d.width), d.used+n
	return nil
}

// lengthPrefix is the size of the length before each plain value of variable size.
const lengthPrefix = 4

// prefixedEnd returns where the value of variable size at this offset ends.
func prefixedEnd(data []byte, offset int) int {
	return offset + lengthPrefix + int(binary.LittleEndian.Uint32(data[offset:]))
}

// appendPrefixed appends byte arrays in the plain encoding.
func appendPrefixed(dst, values []byte, offsets []int32) []byte {
	n := len(offsets) - 1
	dst, out := extend(dst, n*lengthPrefix+int(offsets[n]-offsets[0]))
	start, at := offsets[0], 0
	for _, end := range offsets[1:] {
		binary.LittleEndian.PutUint32(out[at:], uint32(end-start))
		at += lengthPrefix + copy(out[at+lengthPrefix:], values[start:end])
		start = end
	}
	return dst
}

// refusal is a reason not to read something that may be sound.
type refusal string

func (r refusal) Error() string { return string(r) }
