package batch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Ref names a row of one of several arrays.
type Ref struct{ Array, Row int32 }

// Gather builds one array from rows of several of the same type. A negative row gives null.
func Gather(arrays []arrow.Array, refs []Ref) arrow.Array {
	return array.MakeFromData(gather(dataOf(arrays), refs))
}

// Concat joins one or more arrays of the same type. A single array is returned as it is.
func Concat(arrays []arrow.Array) arrow.Array {
	if len(arrays) == 1 {
		return arrays[0]
	}
	views, s := viewsOf(dataOf(arrays)), newSink(arrays[0].DataType())
	for i := range views {
		s.reserve(&views[i], 0, arrays[i].Len())
	}
	s.allocate()
	for i := range views {
		s.copy(&views[i], 0, arrays[i].Len())
	}
	return array.MakeFromData(s.finish())
}

func dataOf(arrays []arrow.Array) []arrow.ArrayData {
	data := make([]arrow.ArrayData, len(arrays))
	for i, column := range arrays {
		data[i] = column.Data()
	}
	return data
}

func gather(arrays []arrow.ArrayData, refs []Ref) arrow.ArrayData {
	views := viewsOf(arrays)
	out := Parts{Valid: gatherValidity(views, refs)}
	switch views[0].layout {
	case layoutBits:
		out.Values = make([]byte, bitmapBytes(len(refs)))
		for i, ref := range refs {
			if from := &views[ref.Array]; ref.Row >= 0 && bitutil.BitIsSet(from.values, from.offset+int(ref.Row)) {
				bitutil.SetBit(out.Values, i)
			}
		}
	case layoutFixed:
		out.Values = gatherFixed(views, refs)
	case layoutBytes:
		out.Offsets = gatherOffsets(views, refs)
		out.Values = make([]byte, out.Offsets[len(refs)])
		for i, ref := range refs {
			if from := &views[ref.Array]; ref.Row >= 0 {
				copyShort(out.Values[out.Offsets[i]:], from.values[from.offsets[ref.Row]:],
					int(out.Offsets[i+1]-out.Offsets[i]))
			}
		}
	case layoutList:
		out.Offsets = gatherOffsets(views, refs)
		out.Children = []arrow.ArrayData{gatherElements(views, refs)}
	case layoutStruct:
		fields := make([]arrow.ArrayData, len(arrays))
		for f := range views[0].children {
			for i, data := range arrays {
				fields[i] = field(data, f)
			}
			out.Children = append(out.Children, gather(fields, refs))
		}
	}
	return out.data(arrays[0].DataType(), len(refs))
}

func gatherValidity(views []view, refs []Ref) []byte {
	mayBeNull := false
	for i := range views {
		mayBeNull = mayBeNull || views[i].valid != nil
	}
	for i := 0; i < len(refs) && !mayBeNull; i++ {
		mayBeNull = refs[i].Row < 0
	}
	if !mayBeNull {
		return nil
	}
	valid := make([]byte, bitmapBytes(len(refs)))
	for i, ref := range refs {
		if ref.Row >= 0 && views[ref.Array].isValid(int(ref.Row)) {
			bitutil.SetBit(valid, i)
		}
	}
	return valid
}

func gatherFixed(views []view, refs []Ref) []byte {
	switch views[0].width {
	case 1:
		return gatherValues[uint8](views, refs)
	case 2:
		return gatherValues[uint16](views, refs)
	case 4:
		return gatherValues[uint32](views, refs)
	case 8:
		return gatherValues[uint64](views, refs)
	}
	return gatherValues[decimal128.Num](views, refs)
}

func gatherValues[T arrow.FixedWidthType](views []view, refs []Ref) []byte {
	sources := make([][]T, len(views))
	for i := range views {
		sources[i] = arrow.GetData[T](views[i].values)
	}
	out := make([]T, len(refs))
	for i, ref := range refs {
		if ref.Row >= 0 {
			out[i] = sources[ref.Array][ref.Row]
		}
	}
	return arrow.GetBytes(out)
}

func gatherOffsets(views []view, refs []Ref) []int32 {
	out, total := make([]int32, len(refs)+1), 0
	for i, ref := range refs {
		if ref.Row >= 0 {
			_, size := views[ref.Array].extent(int(ref.Row), 1)
			total += size
		}
		out[i+1] = int32(total)
	}
	checkOffset(total)
	return out
}

func gatherElements(lists []view, refs []Ref) arrow.ArrayData {
	elements := make([]view, len(lists))
	for i := range lists {
		elements[i] = viewOf(lists[i].children[0])
	}
	each := func(do func(from *view, row, n int)) {
		for _, ref := range refs {
			if ref.Row >= 0 {
				start, size := lists[ref.Array].extent(int(ref.Row), 1)
				do(&elements[ref.Array], start, size)
			}
		}
	}
	s := newSink(lists[0].children[0].DataType())
	each(s.reserve)
	s.allocate()
	each(s.copy)
	return s.finish()
}
