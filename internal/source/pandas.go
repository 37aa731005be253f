package source

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// rangeIndex is a named index of evenly spaced integers, such as the ids 1, 2, 3 after set_index("id"). pandas
// stores it only in the metadata of Parquet or Arrow data, where it would store other ids as a column.
type rangeIndex struct {
	Kind, Name        string
	Start, Stop, Step int64
}

// withRangeIndex adds a field for the index that pandas' metadata describes, unless a column has its name.
func (in *input) withRangeIndex(fields []field, metadata []byte, rows int64) []field {
	index := rangeIndexOf(metadata, rows)
	hasItsName := func(f field) bool { return strings.EqualFold(f.name, index.Name) }
	if index == nil || slices.ContainsFunc(fields, hasItsName) {
		return fields
	}
	in.index = index
	integer := arrow.PrimitiveTypes.Int64
	return append(fields, field{name: index.Name, read: integer, declared: integer, isIndex: true})
}

// rangeIndexOf returns the index that pandas' metadata describes, or nil. Other tools copy that metadata along with a
// part of the rows, so it counts only if it has the file's length.
func rangeIndexOf(metadata []byte, rows int64) *rangeIndex {
	var frame struct {
		Indexes []rangeIndex `json:"index_columns"`
	}
	if json.Unmarshal(metadata, &frame) != nil || len(frame.Indexes) != 1 {
		return nil
	}
	index := &frame.Indexes[0]
	if index.Kind != "range" || index.Name == "" || !index.has(rows-1) && rows > 0 || index.has(rows) {
		return nil
	}
	return index
}

func (x *rangeIndex) at(row int64) int64 { return x.Start + row*x.Step }

func (x *rangeIndex) has(row int64) bool {
	return x.Step > 0 && x.at(row) < x.Stop || x.Step < 0 && x.at(row) > x.Stop
}

// values returns the index of n rows, whose numbers in the file rowOf gives.
func (x *rangeIndex) values(n int, rowOf func(i int) int64) arrow.Array {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	for i := range n {
		builder.Append(x.at(rowOf(i)))
	}
	return builder.NewArray()
}
