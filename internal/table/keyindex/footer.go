package keyindex

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/zeebo/xxh3"
)

const (
	formatVersion = 1
	magic         = "MIKX"
	// The trailer is the footer's checksum (8) and size (4), the format version (4), a checksum of those (4), and
	// magic.
	trailerBytes = 24
	maxRows      = 1 << 48
)

// identity tells a data file from any other that ever had its path.
type identity struct {
	path           string
	size, modified int64
	// partition has the logged values of the key's partition columns, which the file itself does not hold.
	partition string
}

// slot is a data file whose keys a segment holds. Positions count the rows of all slots in turn.
type slot struct {
	file identity
	rows int64
}

// alias says that a file has the same keys, in the same rows, as the file of a slot in any segment.
type alias struct {
	slot
	origin identity
}

// footer describes a segment.
type footer struct {
	binding string
	// version is that of the table for the writer. To a reader of an older one, a file that is not live may be
	// yet to come.
	version int64
	tree    tree
	slots   []slot
	aliases []alias
}

func appendNumbers[T int | int64 | uint64](dst []byte, numbers ...T) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func appendText(dst []byte, text string) []byte {
	return append(appendNumbers(dst, len(text)), text...)
}

func appendIdentity(dst []byte, file identity) []byte {
	return appendText(appendNumbers(appendText(dst, file.path), file.size, file.modified), file.partition)
}

func (d *decoder) identity() identity {
	return identity{path: d.text(), size: int64(d.number()), modified: int64(d.number()), partition: d.text()}
}

// encode returns the footer and the trailer.
func (f *footer) encode(salt uint64) []byte {
	t := &f.tree
	data := appendText(nil, f.binding)
	data = appendNumbers(data, f.version, t.entries, t.leaves, t.largestBlock, int64(t.height), t.rootBytes)
	data = appendNumbers(data, t.lowest, t.highest, uint64(len(f.slots)))
	for _, s := range f.slots {
		data = appendNumbers(appendIdentity(data, s.file), s.rows)
	}
	data = appendNumbers(data, len(f.aliases))
	for _, a := range f.aliases {
		data = appendIdentity(appendNumbers(appendIdentity(data, a.file), a.rows), a.origin)
	}
	return appendTrailer(data, salt, formatVersion)
}

func appendTrailer(footer []byte, salt uint64, format uint32) []byte {
	size := len(footer)
	data := binary.LittleEndian.AppendUint64(footer, checksum(footer, salt))
	data = binary.LittleEndian.AppendUint32(data, uint32(size))
	data = binary.LittleEndian.AppendUint32(data, format)
	data = binary.LittleEndian.AppendUint32(data, uint32(xxh3.Hash(data[size:])))
	return append(data, magic...)
}

// footerSize reads a trailer, whose own checksum keeps a damaged size from being believed.
func footerSize(trailer []byte) (int64, error) {
	if string(trailer[20:]) != magic || binary.LittleEndian.Uint32(trailer[16:]) != uint32(xxh3.Hash(trailer[:16])) {
		return 0, errDamaged
	}
	if format := binary.LittleEndian.Uint32(trailer[12:]); format != formatVersion {
		return 0, fmt.Errorf("it has format %d, and this version of mergeinsert reads format %d", format, formatVersion)
	}
	return int64(binary.LittleEndian.Uint32(trailer[8:])), nil
}

// decode reads a footer and its trailer, which follow so many bytes of blocks.
func (f *footer) decode(data []byte, salt uint64, treeBytes int64) error {
	in := decoder{data: data[:len(data)-trailerBytes]}
	if checksum(in.data, salt) != binary.LittleEndian.Uint64(data[len(in.data):]) {
		return errDamaged
	}
	f.binding, f.version = in.text(), in.upTo(math.MaxInt64)
	f.tree = tree{
		bytes: treeBytes, entries: in.upTo(maxRows), leaves: in.upTo(treeBytes), largestBlock: in.upTo(treeBytes),
		height: int(in.upTo(maxLevels)), rootBytes: in.upTo(treeBytes), lowest: in.number(), highest: in.number(),
	}
	unclaimed := f.tree.entries
	for n := in.number(); n > 0 && !in.failed; n-- {
		f.slots = append(f.slots, slot{in.identity(), in.upTo(unclaimed)})
		unclaimed -= f.slots[len(f.slots)-1].rows
	}
	for n := in.number(); n > 0 && !in.failed; n-- {
		f.aliases = append(f.aliases, alias{slot{in.identity(), in.upTo(maxRows)}, in.identity()})
	}
	if in.failed || unclaimed != 0 || (f.tree.entries == 0) != (f.tree.height == 0) {
		return errDamaged
	}
	return nil
}
