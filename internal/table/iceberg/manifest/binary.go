package manifest

import (
	"encoding/binary"
	"errors"
)

var errCutShort = errors.New("a record is cut short")

// decoder reads Avro's binary encoding. After a failure it returns zeros.
type decoder struct {
	data []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.data = nil
}

func (d *decoder) long() int64 {
	n, size := binary.Varint(d.data)
	if size <= 0 {
		d.fail(errCutShort)
		return 0
	}
	d.data = d.data[size:]
	return n
}

func (d *decoder) fixed(size int64) []byte {
	if size < 0 || size > int64(len(d.data)) {
		d.fail(errCutShort)
		return nil
	}
	taken := d.data[:size:size]
	d.data = d.data[size:]
	return taken
}

func (d *decoder) bytes() []byte { return d.fixed(d.long()) }

// items calls read for each item of an array or a map.
func (d *decoder) items(read func(*decoder)) {
	for count := d.long(); count != 0; count = d.long() {
		if count < 0 {
			count = -count
			d.long() // the size of the block
		}
		for ; count != 0 && d.err == nil; count-- {
			before := len(d.data)
			read(d)
			if len(d.data) == before { // no manifest has such items, and any number of them would fit in a file
				d.fail(errors.New("an array has empty items"))
			}
		}
	}
}

func appendBool(to []byte, flag bool) []byte {
	if flag {
		return append(to, 1)
	}
	return append(to, 0)
}

func appendBytes[T ~string | ~[]byte](to []byte, data T) []byte {
	return append(binary.AppendVarint(to, int64(len(data))), data...)
}

func appendLongs(to []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		to = binary.AppendVarint(to, n)
	}
	return to
}

// The branches of an optional field, as they are encoded.
const (
	null    = 0
	present = 2
)

func appendOptional(to []byte, n int64) []byte {
	if n == Absent {
		return append(to, null)
	}
	return binary.AppendVarint(append(to, present), n)
}

// appendOptionalBytes writes null for no bytes.
func appendOptionalBytes[T ~string | ~[]byte](to []byte, data T) []byte {
	if len(data) == 0 {
		return append(to, null)
	}
	return appendBytes(append(to, present), data)
}

// appendOptionalArray writes null for no items.
func appendOptionalArray(to []byte, count int, items []byte) []byte {
	if count == 0 {
		return append(to, null)
	}
	return append(append(binary.AppendVarint(append(to, present), int64(count)), items...), 0)
}
