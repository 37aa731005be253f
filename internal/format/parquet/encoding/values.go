// Package encoding has the encodings of Parquet's values and levels. Its decoders work on a part of a page at a time,
// so that memory does not follow what the page expands to.
package encoding

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/alp"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/mem"
)

// Values is values as Parquet types them, without nulls. It may point into a page.
type Values struct {
	Count int
	// Width is the size of each value, which lie one after another in data, or 0 for byte arrays. A boolean is a byte.
	Width int
	Data  []byte
	// Byte array i is data[offsets[i]+gap : offsets[i+1]]. The gap is 4 where data is plainly encoded, and else 0.
	Offsets []int32
	Gap     int32
	// Longest is at least the size of every value.
	Longest int
	// Shared says that Data is never overwritten, so that it need not be copied.
	Shared bool
}

func fixedValues(data []byte, width int) Values {
	return Values{Count: len(data) / width, Width: width, Data: data, Longest: width}
}

// At returns the bytes of one value.
func (v *Values) At(i int) []byte {
	if v.Width > 0 {
		return v.Data[i*v.Width : (i+1)*v.Width]
	}
	return v.Data[v.Offsets[i]+v.Gap : v.Offsets[i+1]]
}

// Decoder decodes the values of one page, a part at a time.
type Decoder interface {
	// Decode sets into to the next n values, which stay valid until scratch is used again.
	Decode(n int, into *Values, scratch *Scratch) error
}

// BlockFitter is a Decoder whose values take more memory than the part of the page that it holds.
type BlockFitter interface {
	// Fit returns how many of the next n values to decode at once, at least one.
	Fit(n int) (int, error)
}

// MaxBlockBytes is about the most that a BlockFitter decodes at once.
const MaxBlockBytes = 1 << 20

// Scratch is the memory that decoded values may point into.
type Scratch struct{ data, Offsets, lengths mem.Buffer }

// Size returns the bytes that are held.
func (s *Scratch) Size() int { return s.data.Size() + s.Offsets.Size() + s.lengths.Size() }

// Release gives them back.
func (s *Scratch) Release() {
	s.data.Release()
	s.Offsets.Release()
	s.lengths.Release()
}

// NewDecoder starts on the values of a page of so many entries.
func NewDecoder(
	physical format.Type, width int, encoding format.Encoding, data []byte, entries int, scratch *Scratch,
) (Decoder, error) {
	switch {
	case encoding == format.Plain && physical == format.Boolean:
		return &booleanValues{RunDecoder{Width: 1, Packed: data, Left: 8 * len(data)}}, nil
	case encoding == format.Plain && width == 0:
		return &plainByteArrays{data}, nil
	case encoding == format.Plain:
		return &plainFixed{data, width}, nil
	case encoding == format.RLE && physical == format.Boolean:
		return &booleanValues{RunDecoder{Width: 1, Data: data[min(4, len(data)):]}}, nil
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
			return nil, ErrEndsEarly
		}
		return &splitStreams{data: data, width: width}, nil
	case encoding == format.ALP && (physical == format.Float || physical == format.Double):
		decoded, err := decodeALP(data, width, entries)
		return &plainFixed{decoded, width}, err
	}
	return nil, Refusal(fmt.Sprintf("encoding %d (%s) of %s is not supported", encoding, encoding, physical))
}

// decodeALP decodes a whole page of at most so many floating-point numbers.
func decodeALP(data []byte, width, entries int) ([]byte, error) {
	const countAt, maxValues = 3, 1 << 24
	if len(data) >= countAt+4 && int(binary.LittleEndian.Uint32(data[countAt:])) > min(entries, maxValues) {
		return nil, errors.New("it claims too many values")
	}
	if width == 4 {
		values, err := new(alp.Encoding).DecodeFloat(nil, data)
		return mem.ViewAs[byte](values), err
	}
	values, err := new(alp.Encoding).DecodeDouble(nil, data)
	return mem.ViewAs[byte](values), err
}

// DecodePlain decodes the first n plain values of a width, which is zero for byte arrays.
func DecodePlain(data []byte, width, n int, into *Values, scratch *Scratch) error {
	if width > 0 {
		return (&plainFixed{data, width}).Decode(n, into, scratch)
	}
	return (&plainByteArrays{data}).Decode(n, into, scratch)
}

type plainFixed struct {
	data  []byte
	width int
}

func (d *plainFixed) Decode(n int, into *Values, _ *Scratch) error {
	size := n * d.width
	if size > len(d.data) {
		return ErrEndsEarly
	}
	*into, d.data = fixedValues(d.data[:size], d.width), d.data[size:]
	return nil
}

type plainByteArrays struct{ data []byte }

func (d *plainByteArrays) Decode(n int, into *Values, scratch *Scratch) error {
	data := d.data
	if n > len(data)/4 {
		return ErrEndsEarly
	}
	offsets := scratch.Offsets.Int32s(n + 1)
	end, longest := 0, 0
	for i := range offsets[:n] {
		if end+4 > len(data) {
			return ErrEndsEarly
		}
		length := int(binary.LittleEndian.Uint32(data[end : end+4]))
		offsets[i] = int32(end)
		end += 4 + length
		longest = max(longest, length)
	}
	if end > len(data) {
		return ErrEndsEarly
	}
	offsets[n] = int32(end)
	*into, d.data = Values{Count: n, Data: data[:end], Offsets: offsets, Gap: 4, Longest: longest}, data[end:]
	return nil
}

type booleanValues struct{ runs RunDecoder }

func (d *booleanValues) Decode(n int, into *Values, scratch *Scratch) error {
	*into = fixedValues(scratch.data.Sized(n), 1)
	return d.runs.ReadBytes(into.Data)
}

// splitStreams decodes BYTE_STREAM_SPLIT, which stores the first bytes of all values, then the second, and so on.
type splitStreams struct {
	data        []byte
	width, used int
}

func (d *splitStreams) Fit(n int) (int, error) { return min(n, max(1, MaxBlockBytes/d.width)), nil }

func (d *splitStreams) Decode(n int, into *Values, scratch *Scratch) error {
	count := len(d.data) / d.width
	if n > count-d.used {
		return ErrEndsEarly
	}
	data := scratch.data.Sized(n * d.width)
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

// LengthPrefix is the size of the length before each plain value of variable size.
const LengthPrefix = 4

// PrefixedEnd returns where the value of variable size at this offset ends.
func PrefixedEnd(data []byte, offset int) int {
	return offset + LengthPrefix + int(binary.LittleEndian.Uint32(data[offset:]))
}

// AppendPrefixed appends byte arrays in the plain encoding.
func AppendPrefixed(dst, values []byte, offsets []int32) []byte {
	n := len(offsets) - 1
	dst, out := mem.Extend(dst, n*LengthPrefix+int(offsets[n]-offsets[0]))
	start, at := offsets[0], 0
	for _, end := range offsets[1:] {
		binary.LittleEndian.PutUint32(out[at:], uint32(end-start))
		at += LengthPrefix + copy(out[at+LengthPrefix:], values[start:end])
		start = end
	}
	return dst
}

// Refusal is a reason not to read something that may be sound.
type Refusal string

func (r Refusal) Error() string { return string(r) }
