package editfiles

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/memlimit"
)

// spilledPatches holds new values for one row group on disk, so that they can be read back a column at a time.
type spilledPatches struct {
	// A column's bucket has a chunk for each patch: its first row, and then its rows and values as a batch.
	buckets *spill.Buckets
	types   map[int]arrow.DataType
	// end is the row after the last that is patched, and largest the size of the largest bucket.
	end, largest int64
	chunk        []byte
}

const firstRowBytes = 8

func newSpilledPatches(pool *memlimit.Pool) *spilledPatches {
	return &spilledPatches{buckets: spill.NewBuckets(pool, "updated values", 0), types: map[int]arrow.DataType{}}
}

func (s *spilledPatches) add(column int, patch table.Patch) error {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(patch.Rows))}
	rows := array.NewInt64Data(array.NewData(arrow.PrimitiveTypes.Int64, len(patch.Rows), buffers, nil, 0, 0))
	s.chunk = binary.LittleEndian.AppendUint64(s.chunk[:0], uint64(patch.Rows[0]))
	s.chunk = batch.Encode(s.chunk, []arrow.Array{rows, patch.Values}, nil)
	err := s.buckets.Add(column, s.chunk)
	s.types[column] = patch.Values.DataType()
	s.end, s.largest = max(s.end, patch.Rows[len(patch.Rows)-1]+1), max(s.largest, s.buckets.Bytes(column))
	return err
}

// load returns the values of a column for the rows from start up to end, followed by a later patch.
func (s *spilledPatches) load(column int, start, end int64, later table.Patch) (table.Patch, error) {
	var chunks [][]byte
	err := s.buckets.Each(column, func(chunk []byte) error {
		chunks = append(chunks, slices.Clone(chunk))
		return nil
	})
	if err != nil || chunks == nil {
		return later, err
	}
	slices.SortFunc(chunks, func(a, b []byte) int {
		return cmp.Compare(binary.LittleEndian.Uint64(a), binary.LittleEndian.Uint64(b))
	})
	for i := range chunks {
		chunks[i] = chunks[i][firstRowBytes:]
	}
	decoded := batch.Decode([]arrow.DataType{arrow.PrimitiveTypes.Int64, s.types[column]}, chunks)
	all := table.Patch{Rows: decoded[0].(*array.Int64).Int64Values(), Values: decoded[1]}
	_, all = cutPatch(all, start)
	wanted, _ := cutPatch(all, end)
	if len(later.Rows) == 0 {
		return wanted, nil
	}
	return joinPatches([]table.Patch{wanted, later}), nil
}
