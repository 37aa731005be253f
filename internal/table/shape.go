package table

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/table/schema"
)

// shape is what the schema demands of a column or of a part of one. A part that may hold anything has none.
type shape struct {
	// field is the path inside the column.
	field     string
	notNull   bool
	maxLength int
	// isTime is set for text that the files hold as a time of day.
	isTime   bool
	children []*shape
}

func shapeOf(columns *schema.Schema, path []string, logical, physical arrow.Field) *shape {
	s := &shape{field: strings.Join(path[1:], "."), notNull: !physical.Nullable}
	s.isTime = physical.Type.ID() == arrow.TIME64
	if logical.Type.ID() == arrow.STRING {
		if field, ok := columns.Field(path); ok {
			s.maxLength = field.MaxLength
		}
	}
	physicalParts := partsOf(physical.Type)
	for i, part := range partsOf(logical.Type) {
		s.children = append(s.children, shapeOf(columns, append(slices.Clip(path), part.Name), part, physicalParts[i]))
	}
	if !slices.ContainsFunc(s.children, func(child *shape) bool { return child != nil }) {
		s.children = nil
	}
	if !s.notNull && s.maxLength == 0 && !s.isTime && s.children == nil {
		return nil
	}
	return s
}

func partsOf(dataType arrow.DataType) []arrow.Field {
	switch dataType := dataType.(type) {
	case *arrow.StructType:
		return dataType.Fields()
	case *arrow.ListType:
		return []arrow.Field{{Name: "element", Type: dataType.Elem(), Nullable: dataType.ElemField().Nullable}}
	case *arrow.MapType:
		// A key is never null in Arrow either, so that needs no rule.
		return []arrow.Field{{Name: "key", Type: dataType.KeyType(), Nullable: true}, dataType.ItemField()}
	}
	return nil
}

// check returns the first of the rows from start up to end that breaks a rule, or nil.
func (s *shape) check(values arrow.Array, start, end int) *cast.RowError {
	hasNulls := values.NullN() > 0
	for start < end {
		// What lies under a null is not part of the table, so children are checked by runs of valid rows.
		stop := end
		if hasNulls {
			for stop = start; stop < end && values.IsValid(stop); stop++ {
			}
		}
		if broken := s.checkValid(values, start, stop); broken != nil {
			return broken
		}
		if stop < end && s.notNull {
			return &cast.RowError{
				Row: stop, Field: s.field, Value: "null", Reason: "is not allowed: the table says NOT NULL",
			}
		}
		start = stop + 1
	}
	return nil
}

func (s *shape) checkValid(values arrow.Array, start, end int) *cast.RowError {
	if start == end {
		return nil
	}
	if s.maxLength > 0 {
		return s.checkLength(values.(*array.String), start, end)
	}
	if s.isTime {
		return s.checkTimes(values.(*array.String), start, end)
	}
	for i, child := range s.children {
		if child == nil {
			continue
		}
		var broken *cast.RowError
		switch values := values.(type) {
		case *array.Struct:
			broken = child.check(values.Field(i), start, end)
		case *array.Map:
			broken = child.checkElements(values, []arrow.Array{values.Keys(), values.Items()}[i], start, end)
		case *array.List:
			broken = child.checkElements(values, values.ListValues(), start, end)
		}
		if broken != nil {
			return broken
		}
	}
	return nil
}

func (s *shape) checkElements(lists array.ListLike, elements arrow.Array, start, end int) *cast.RowError {
	first, _ := lists.ValueOffsets(start)
	_, last := lists.ValueOffsets(end - 1)
	broken := s.check(elements, int(first), int(last))
	if broken != nil {
		broken.Row = start + sort.Search(end-start, func(i int) bool {
			_, past := lists.ValueOffsets(start + i)
			return past > int64(broken.Row)
		})
	}
	return broken
}

func (s *shape) checkLength(texts *array.String, start, end int) *cast.RowError {
	for row := start; row < end; row++ {
		if text := texts.Value(row); len(text) > s.maxLength && utf8.RuneCountInString(text) > s.maxLength {
			reason := fmt.Sprintf("is longer than the %d characters that the table allows", s.maxLength)
			return &cast.RowError{Row: row, Field: s.field, Value: batch.Shorten(text), Reason: reason}
		}
	}
	return nil
}

func (s *shape) checkTimes(texts *array.String, start, end int) *cast.RowError {
	for row := start; row < end; row++ {
		if text := texts.Value(row); schema.FileValue(text, arrow.FixedWidthTypes.Time64us) == nil {
			const reason = "is not a time of day in whole microseconds, such as 13:45:00.25"
			return &cast.RowError{Row: row, Field: s.field, Value: batch.Shorten(text), Reason: reason}
		}
	}
	return nil
}
