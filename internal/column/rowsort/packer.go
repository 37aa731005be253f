package rowsort

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/pkg/errs"
)

// Block is rows in the form in which a sorter keeps them.
type Block struct {
	records          []byte
	rows, longestKey int
	hasLarge         bool
}

// Packer makes blocks. It lets a goroutine divide a batch between sorters that it shares, and do most of the work
// before it takes its turn at them. It belongs to one goroutine, and reuses its memory.
type Packer struct {
	name   string
	format *batch.RowFormat
	by     []int
	keys   keys.Encoded
	places [][]byte
}

// NewPacker returns a packer for the sorters that have these types and sort by these columns.
func NewPacker(name string, types []arrow.DataType, by []int) *Packer {
	return &Packer{name: name, format: batch.NewRowFormat(types), by: by}
}

// Pack divides the rows of a batch between so many blocks, and keeps no reference to them. blockOf has the block of
// each row; nil puts all in the first.
func (p *Packer) Pack(columns []arrow.Array, count int, blockOf []int32) ([]Block, error) {
	blocks := make([]Block, count)
	if columns[0].Len() == 0 {
		return blocks, nil
	}
	p.keys.Encode(batch.Pick(columns, p.by))
	err := p.format.Pack(columns, func(sizes []int) ([][]byte, error) { return p.place(blocks, blockOf, sizes) })
	clear(p.places)
	if batch.HasLarge(columns) {
		for i := range blocks {
			blocks[i].hasLarge = true
		}
	}
	return blocks, err
}

// place gives the blocks their records with the keys, and returns the places of rows of these sizes in them.
func (p *Packer) place(blocks []Block, blockOf []int32, sizes []int) ([][]byte, error) {
	numberOf := func(row int) int32 {
		if blockOf == nil {
			return 0
		}
		return blockOf[row]
	}
	totals := make([]int, len(blocks))
	for row, size := range sizes {
		totals[numberOf(row)] += headerBytes + len(p.keys.Key(row)) + size
	}
	for i, total := range totals {
		if total > math.MaxUint32 {
			return nil, errs.Limit.Errorf("%s cannot take a batch of more than 4 GiB", p.name)
		}
		blocks[i].records = large.Make(0, total)
	}
	p.places = keys.Resize(p.places, len(sizes))
	for row, size := range sizes {
		b, key := &blocks[numberOf(row)], p.keys.Key(row)
		start := len(b.records)
		b.records = b.records[:start+headerBytes+len(key)+size]
		record := b.records[start:]
		binary.LittleEndian.PutUint32(record, uint32(len(key)))
		binary.LittleEndian.PutUint32(record[4:], uint32(size))
		p.places[row] = record[headerBytes+copy(record[headerBytes:], key):]
		b.rows, b.longestKey = b.rows+1, max(b.longestKey, len(key))
	}
	return p.places, nil
}
