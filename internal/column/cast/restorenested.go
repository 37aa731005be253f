package cast

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
)

var errRequired = errors.New("is in a field that was declared not null")

func restoreField(column arrow.Array, to arrow.Field, live mask) (arrow.Array, error) {
	for row := 0; !to.Nullable && column.NullN() > 0 && row < column.Len(); row++ {
		if live.has(row) && column.IsNull(row) {
			return nil, rowError(row, "null", errRequired, to.Type)
		}
	}
	return restore(column, to.Type, live)
}

func restoreStruct(column *array.Struct, to *arrow.StructType, valid mask) (arrow.Array, error) {
	fields := make([]arrow.Array, to.NumFields())
	for i, field := range to.Fields() {
		var err error
		fields[i], err = restoreField(column.Field(i), field, valid)
		if err != nil {
			return nil, inParent(err, field.Name, nil)
		}
	}
	return assemble(to, column.Len(), valid, nil, fields...), nil
}

func restoreList(column array.ListLike, to arrow.ListLikeType, valid mask) (arrow.Array, error) {
	offsets, elements, indices, err := flatten(column, valid)
	if err != nil {
		return nil, err
	}
	if indices != nil {
		elements = batch.Take(elements, indices)
	}
	var live mask
	if fixed, ok := to.(*arrow.FixedSizeListType); ok {
		for row := range column.Len() {
			if valid.has(row) && offsets[row+1]-offsets[row] != fixed.Len() {
				return nil, rowError(row, batch.Format(column, row), parse.ErrNoFit, to)
			}
		}
		elements, live = padNullLists(elements, offsets, fixed.Len())
	}
	elements, err = restoreField(elements, to.ElemField(), live)
	if err != nil {
		return nil, inParent(err, "", func(element int) int { return listOf(offsets, element) })
	}
	var buffers [][]byte
	switch to.ID() {
	case arrow.LIST, arrow.MAP, arrow.LIST_VIEW:
		buffers = listBuffers[int32](offsets, to.ID() == arrow.LIST_VIEW)
	case arrow.LARGE_LIST, arrow.LARGE_LIST_VIEW:
		buffers = listBuffers[int64](offsets, to.ID() == arrow.LARGE_LIST_VIEW)
	}
	return assemble(to, column.Len(), valid, buffers, elements), nil
}

// padNullLists gives every list, null or not, size elements, and updates the offsets. live has the real elements.
func padNullLists(elements arrow.Array, offsets []int32, size int32) (padded arrow.Array, live mask) {
	lists := len(offsets) - 1
	if elements.Len() == lists*int(size) {
		return elements, nil
	}
	indices := slices.Repeat([]int32{-1}, lists*int(size))
	live = newMask(len(indices))
	for row := range lists {
		start := int32(row) * size
		for i := range offsets[row+1] - offsets[row] {
			indices[start+i] = offsets[row] + i
			bitutil.SetBit(live, int(start+i))
		}
		offsets[row] = start
	}
	offsets[lists] = int32(len(indices))
	return batch.Take(elements, indices), live
}

func listBuffers[T int32 | int64](offsets []int32, isView bool) [][]byte {
	starts, sizes := make([]T, len(offsets)), make([]T, len(offsets)-1)
	for i, offset := range offsets {
		starts[i] = T(offset)
	}
	if !isView {
		return [][]byte{arrow.GetBytes(starts)}
	}
	for i := range sizes {
		sizes[i] = starts[i+1] - starts[i]
	}
	return [][]byte{arrow.GetBytes(starts[:len(sizes)]), arrow.GetBytes(sizes)}
}

// restoreAt restores some rows of a column.
func restoreAt(column arrow.Array, rows []int32, to arrow.DataType) (arrow.Array, error) {
	values, err := restore(batch.Take(column, rows), to, nil)
	return values, inParent(err, "", func(i int) int { return int(rows[i]) })
}

func restoreDictionary(column arrow.Array, to *arrow.DictionaryType, valid mask) (arrow.Array, error) {
	var firstRows []int32
	var text []byte
	seen := map[string]int64{}
	indices, err := fillInts(column, to.IndexType, valid, func(row int) (int64, error) {
		text = batch.AppendText(text[:0], column, row)
		index, ok := seen[string(text)]
		if !ok {
			index, firstRows = int64(len(seen)), append(firstRows, int32(row))
			seen[string(text)] = index
		}
		return index, nil
	})
	if e, ok := errors.AsType[*RowError](err); ok {
		e.Reason = "is one more than " + TypeName(to) + " can hold"
	}
	if err != nil {
		return nil, err
	}
	values, err := restoreAt(column, firstRows, to.ValueType)
	if err != nil {
		return nil, err
	}
	return array.NewDictionaryArray(to, indices, values), nil
}

func restoreRuns(column arrow.Array, to *arrow.RunEndEncodedType, valid mask) (arrow.Array, error) {
	var firstRows []int32
	var ends []int64
	var text, previous []byte
	for row := range column.Len() {
		first := int32(-1)
		text = text[:0]
		if valid.has(row) {
			first, text = int32(row), batch.AppendJSON(text, column, row)
		}
		if row == 0 || string(text) != string(previous) {
			firstRows, ends = append(firstRows, first), append(ends, 0)
		}
		ends[len(ends)-1], text, previous = int64(row+1), previous, text
	}
	values, err := restoreAt(column, firstRows, to.Encoded())
	if err != nil {
		return nil, err
	}
	runEnds, err := fillInts(values, to.RunEnds(), nil, func(run int) (int64, error) { return ends[run], nil })
	if err != nil {
		return nil, inParent(err, "", func(run int) int { return int(ends[run] - 1) })
	}
	return assemble(to, column.Len(), nil, nil, runEnds, values), nil
}
