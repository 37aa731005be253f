package changelog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/text"
	"mergeinsert/internal/source"
	"mergeinsert/pkg/errs"
)

// columnSet is the columns of the rows in a log. It is safe for concurrent use.
type columnSet struct {
	format format
	target *target

	mu     sync.Mutex
	byName map[string]*column
}

// column is a column of the rows in a log.
type column struct {
	name string
	slot int
	// fallback is the encoding of the values for which the log gives none, and guesses is how it has read them.
	fallback *encoding
	guesses  guesses
	// all is what the writers that have closed saw.
	all columnFindings
}

type columnFindings struct {
	// dataType holds all the values. isUntyped says that it comes from their JSON.
	dataType  arrow.DataType
	isUntyped bool
	// place is the highest in any event, which is the true one if any event has all the columns.
	place int
	// updates counts the updates that have the column.
	updates int64
}

func (f *columnFindings) merge(more columnFindings) {
	f.dataType, f.isUntyped = widened(f.dataType, more.dataType), f.isUntyped || more.isUntyped
	f.place, f.updates = max(f.place, more.place), f.updates+more.updates
}

// widened returns a type that holds the values of two others, which may be nil.
func widened(a, b arrow.DataType) arrow.DataType {
	if common, ok := cast.Common(cmp.Or(a, arrow.Null), cmp.Or(b, arrow.Null)); ok {
		return common
	}
	return arrow.BinaryTypes.String
}

// named returns a column, which it adds if it is new.
func (s *columnSet) named(name string) (*column, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.byName[name]; {
	case c != nil:
		return c, nil
	case len(s.byName) == text.MaxColumns:
		return nil, fmt.Errorf("the events have more than the limit of %d columns", text.MaxColumns)
	case names.Find([]string{PositionColumn, OrderColumn, OpColumn, timeColumn, absentColumn}, name) >= 0:
		return nil, fmt.Errorf("the log has a column %q, but apply needs that name; leave it out of the log", name)
	}
	c := &column{name: name, slot: firstColumnSlot + len(s.byName), fallback: &encoding{spell: spellUntyped}}
	c.guesses.givenUnit = s.target.unitOf(name)
	if wanted := s.target.typeOf(name); wanted != nil {
		c.fallback = s.format.encodingFor(wanted, &c.guesses)
	}
	s.byName[name] = c
	return c, nil
}

func (s *columnSet) sorted() []*column {
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *column) int {
		return cmp.Or(a.all.place-b.all.place, strings.Compare(a.name, b.name))
	})
}

// partial returns the columns that some of the updates lack.
func (s *columnSet) partial(updates int64) (list []string) {
	for _, c := range s.sorted() {
		if c.all.updates < updates {
			list = append(list, c.name)
		}
	}
	return list
}

// describe returns the columns of the source, once every writer has closed.
func (s *columnSet) describe(ctx context.Context, hasTime bool) (list []source.DecodedColumn, _ error) {
	if err := s.addMentioned(); err != nil {
		return nil, err
	}
	columns, textType := s.sorted(), arrow.BinaryTypes.String
	var untyped []string
	for _, c := range columns {
		if err := c.guesses.check(c.name); err != nil {
			return nil, err
		}
		if c.all.isUntyped && names.Find(s.target.request.Exclude, s.target.tableName(c.name)) < 0 {
			untyped = append(untyped, c.name)
		}
		declared := cmp.Or(c.all.dataType, arrow.Null)
		list = append(list, source.DecodedColumn{Name: c.name, Slot: c.slot, Spooled: textType, Declared: declared})
	}
	if s.target.table == nil && len(untyped) > 0 {
		progress.Warnf(ctx, "the log has no types for %s, so any decimals, bytes, dates and times among them stay "+
			"as the log encodes them; to decode them, give their types with --column-type", names.List(untyped))
	}
	own := func(name string, slot int, dataType arrow.DataType) source.DecodedColumn {
		return source.DecodedColumn{Name: name, Slot: slot, Spooled: dataType, Declared: dataType}
	}
	absent := own(absentColumn, presentSlot, textType)
	absent.Rewrite = func(present arrow.Array) arrow.Array { return absentNames(present.(*array.String), columns) }
	if hasTime {
		list = append(list, own(timeColumn, timeSlot, value.Timestamp))
	}
	return append(list, own(PositionColumn, positionSlot, arrow.PrimitiveTypes.Int64),
		own(OrderColumn, orderSlot, arrow.PrimitiveTypes.Int64), own(OpColumn, opSlot, textType), absent), nil
}

// addMentioned adds the table's columns that the flags mention and no event has, as in a poll of only deletes. They
// would otherwise look mistyped.
func (s *columnSet) addMentioned() error {
	t := s.target
	if t.table == nil {
		return nil
	}
	known, where := slices.Collect(maps.Keys(s.byName)), strings.ToLower(t.request.SourceWhere)
	for _, field := range t.table.Schema.Arrow().Fields() {
		name := t.logName(field.Name)
		isMentioned := name != field.Name || strings.Contains(where, strings.ToLower(name))
		if isMentioned && names.Find(known, name) < 0 && names.Find(known, field.Name) < 0 && !t.isAdded(field.Name) {
			if _, err := s.named(name); err != nil {
				return errs.Data.Errorf("%w", err)
			}
		}
	}
	return nil
}

// absentNames turns the bitmaps of the columns that events have into the names of those that they lack. Only the end
// of the log tells which columns there are.
func absentNames(present *array.String, columns []*column) arrow.Array {
	var out textBuilder
	known := map[string]string{}
	for row := range present.Len() {
		if present.IsNull(row) {
			continue
		}
		bitmap := present.Value(row)
		absent, ok := known[bitmap]
		if !ok {
			var lacking []string
			for _, c := range columns {
				if c.slot/8 >= len(bitmap) || bitmap[c.slot/8]&bitutil.BitMask[c.slot%8] == 0 {
					lacking = append(lacking, c.name)
				}
			}
			absent = strings.Join(lacking, AbsentSeparator)
			known[bitmap] = absent
		}
		if absent != "" {
			out.padTo(row)
			out.data = append(out.data, absent...)
			out.end()
		}
	}
	return out.take(present.Len())
}
