package parquet

import (
	"encoding/binary"
	"fmt"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/pkg/errs"
)

// shredStep is one array on the way from a top-level column to a leaf.
type shredStep struct {
	id       arrow.Type
	optional bool
	// def is the definition level of a null here, and rep the repetition level of the enclosing list.
	def, rep uint8
	// child is the field of a struct that leads on.
	child int
	// depth is how much of the leaf's path names this array.
	depth int
}

// arrayView is the buffers of the array at one step.
type arrayView struct {
	valid   []byte // nil without nulls
	allNull bool
	offset  int
	offsets []int32
	values  []byte
}

// shredder turns the rows of an Arrow column into the levels and physical values of one of its leaves.
type shredder struct {
	*leafLayout
	views []arrayView
}

// bind makes column the source of the rows, until unbind.
func (s *shredder) bind(column arrow.Array) error {
	s.views = s.views[:0]
	data := column.Data()
	for i, step := range s.steps {
		id := storageOf(data.DataType()).ID()
		if id == arrow.NULL || data.Len() == 0 {
			s.views = append(s.views, arrayView{allNull: true})
			return nil
		}
		last := i == len(s.steps)-1
		if id != step.id || !last && step.child >= len(data.Children()) {
			return fmt.Errorf("column %q cannot be written from an array of %s", s.name(), column.DataType())
		}
		s.views = append(s.views, viewOf(data))
		if !last {
			data = data.Children()[step.child]
		}
	}
	return nil
}

func (s *shredder) unbind() { clear(s.views) }

func viewOf(data arrow.ArrayData) arrayView {
	buffer := func(i int) []byte {
		if buffers := data.Buffers(); i < len(buffers) && buffers[i] != nil && buffers[i].Len() > 0 {
			return buffers[i].Bytes()
		}
		return nil
	}
	view := arrayView{offset: data.Offset()}
	if data.NullN() != 0 {
		view.valid = buffer(0)
	}
	switch data.DataType().ID() {
	case arrow.LIST, arrow.MAP, arrow.STRING, arrow.BINARY:
		view.offsets, view.values = mem.ViewAs[int32](buffer(1)), buffer(2)
	default:
		view.values = buffer(1)
	}
	return view
}

// size returns about how many bytes the rows from lo up to hi take in a pageValues.
func (s *shredder) size(lo, hi int) int {
	levels := hi - lo
	for i := range s.views {
		view := &s.views[i]
		if view.allNull {
			return levels
		}
		lo, hi = lo+view.offset, hi+view.offset
		if i < len(s.steps)-1 && view.offsets != nil {
			lo, hi = int(view.offsets[lo]), int(view.offsets[hi])
			levels = max(levels, hi-lo)
		}
	}
	size := (hi - lo) * s.width
	if s.width == 0 {
		offsets := s.views[len(s.views)-1].offsets
		size = (hi-lo)*encoding.LengthPrefix + int(offsets[hi]-offsets[lo])
	}
	if s.maxRep > 0 {
		size += levels
	}
	return size
}

// fit returns how many of the rows from lo up to hi fit in room bytes.
func (s *shredder) fit(lo, hi, room int) int {
	if s.size(lo, hi) <= room {
		return hi - lo
	}
	return sort.Search(hi-lo, func(n int) bool { return s.size(lo, lo+n+1) > room })
}

// shred appends the rows from lo up to hi.
func (s *shredder) shred(dst *pageValues, lo, hi int) error {
	dst.rows += hi - lo
	return s.shredRange(dst, 0, lo, hi, 0)
}

// shredRange appends elements of the array at one step. rep is the repetition level of the first.
func (s *shredder) shredRange(dst *pageValues, at, lo, hi int, rep uint8) error {
	step, view := &s.steps[at], &s.views[at]
	lo, hi = lo+view.offset, hi+view.offset
	for lo < hi {
		end, present := view.run(lo, hi)
		var err error
		switch {
		case !present && !step.optional:
			name := leafLayout{path: s.path[:step.depth]}
			return errs.Data.Errorf("column %q is NOT NULL, but a value is null", name.name())
		case !present:
			s.appendRep(dst, rep, step.rep, end-lo)
			dst.addAbsent(end-lo, step.def, s.maxDef)
		case at == len(s.steps)-1:
			s.appendRep(dst, rep, step.rep, end-lo)
			dst.addPresent(end-lo, s.maxDef)
			dst.data = s.appendValues(dst.data, view, lo, end)
		case step.id == arrow.STRUCT:
			err = s.shredRange(dst, at+1, lo, end, rep)
		default:
			err = s.shredLists(dst, at, view.offsets[lo:end+1], rep)
		}
		if err != nil {
			return err
		}
		lo, rep = end, step.rep
	}
	return nil
}

// shredLists appends lists or maps that are not null.
func (s *shredder) shredLists(dst *pageValues, at int, offsets []int32, rep uint8) error {
	for i, end := range offsets[1:] {
		if start := offsets[i]; start == end {
			dst.rep = append(dst.rep, rep)
			dst.addAbsent(1, s.steps[at+1].def-1, s.maxDef)
		} else if err := s.shredRange(dst, at+1, int(start), int(end), rep); err != nil {
			return err
		}
		rep = s.steps[at].rep
	}
	return nil
}

func (s *shredder) appendRep(dst *pageValues, first, rest uint8, n int) {
	if s.maxRep > 0 {
		dst.rep = appendRepeated(append(dst.rep, first), rest, n-1)
	}
}

// run returns the end of the run of values, or of nulls, that starts at lo.
func (v *arrayView) run(lo, hi int) (end int, present bool) {
	if v.valid == nil {
		return hi, !v.allNull
	}
	present = bitutil.BitIsSet(v.valid, lo)
	same := byte(0)
	if present {
		same = 0xFF
	}
	for end = lo + 1; end < hi; {
		switch {
		case end%8 == 0 && v.valid[end/8] == same:
			end += 8
		case bitutil.BitIsSet(v.valid, end) == present:
			end++
		default:
			return end, present
		}
	}
	return hi, present
}

// appendValues appends values that are not null.
func (s *shredder) appendValues(dst []byte, view *arrayView, lo, hi int) []byte {
	switch s.steps[len(s.steps)-1].id {
	case arrow.STRING, arrow.BINARY:
		return encoding.AppendPrefixed(dst, view.values, view.offsets[lo:hi+1])
	case arrow.BOOL:
		dst, added := mem.Extend(dst, hi-lo)
		encoding.UnpackBytes(added, view.values, lo, 1)
		return dst
	case arrow.INT8:
		return appendWidened(dst, mem.ViewAs[int8](view.values)[lo:hi])
	case arrow.INT16:
		return appendWidened(dst, mem.ViewAs[int16](view.values)[lo:hi])
	case arrow.UINT8:
		return appendWidened(dst, view.values[lo:hi])
	case arrow.UINT16:
		return appendWidened(dst, mem.ViewAs[uint16](view.values)[lo:hi])
	case arrow.DECIMAL128:
		return s.appendDecimals(dst, mem.ViewAs[decimal128.Num](view.values)[lo:hi])
	}
	return append(dst, view.values[lo*s.width:hi*s.width]...)
}

func appendWidened[T int8 | int16 | uint8 | uint16](dst []byte, values []T) []byte {
	dst, out := mem.Extend(dst, 4*len(values))
	wide := mem.ViewAs[int32](out)
	for i, v := range values {
		wide[i] = int32(v)
	}
	return dst
}

func (s *shredder) appendDecimals(dst []byte, values []decimal128.Num) []byte {
	for _, v := range values {
		switch s.physical {
		case format.Int32:
			dst = binary.LittleEndian.AppendUint32(dst, uint32(v.LowBits()))
		case format.Int64:
			dst = binary.LittleEndian.AppendUint64(dst, v.LowBits())
		default:
			var wide [16]byte
			binary.BigEndian.PutUint64(wide[:], uint64(v.HighBits()))
			binary.BigEndian.PutUint64(wide[8:], v.LowBits())
			dst = append(dst, wide[len(wide)-s.width:]...)
		}
	}
	return dst
}
