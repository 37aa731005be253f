package planner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/source"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/upkeep/alter"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// widenTable gives the table wider types where the source has values that its own cannot hold.
func (b *binder) widenTable(ctx context.Context) error {
	if !b.Request.Widen {
		return nil
	}
	if b.Request.Engine != plan.EngineLocal {
		return errs.Usage.Errorf("--widen needs the local engine; change the type first, with \"mergeinsert alter\"")
	}
	survey := &widthSurvey{options: b.scope.Cast, needed: map[string]arrow.DataType{}}
	if err := b.surveyWidths(ctx, survey); err != nil || len(survey.needed) == 0 {
		return err
	}
	var types []alter.Pair
	for path, dataType := range survey.needed {
		types = append(types, alter.Pair{Name: path, Value: cast.TypeName(dataType)})
	}
	slices.SortFunc(types, func(a, b alter.Pair) int { return strings.Compare(a.Name, b.Name) })
	widened, err := alter.Widened(b.Table, types)
	if err != nil {
		return err
	}
	b.Table = widened
	for _, each := range types {
		b.WidenedColumns = append(b.WidenedColumns, fmt.Sprintf("%s to %s", each.Name, each.Value))
	}
	return nil
}

// surveyWidths reads the source columns that could need a wider type, in their own types.
func (b *binder) surveyWidths(ctx context.Context, survey *widthSurvey) error {
	columns := b.Table.Schema
	binding := source.Binding{
		Table: columns.Arrow(), Logical: columns.Logical, Rename: b.Request.Rename, Excluded: b.Request.Exclude,
	}
	leftOut := slices.Clone(b.Request.Exclude)
	for _, derive := range b.Request.Derive {
		leftOut, binding.Loose = append(leftOut, derivedName(derive)), append(binding.Loose, derivedName(derive))
	}
	var candidates []schema.Member
	for i, column := range columns.Root().Members {
		if holdsNarrow(column.Type) && cast.IsPlain(columns.Logical(i)) && names.Find(leftOut, column.Name) < 0 {
			candidates, binding.Loose = append(candidates, column), append(binding.Loose, column.Name)
		}
	}
	for _, field := range columns.Fields() {
		if isNarrow(field.Type) { // a float that was inferred from text would have lost digits
			binding.Verbatim = append(binding.Verbatim, field.Path)
		}
	}
	rows, err := b.opened.Bind(ctx, binding)
	if err != nil {
		return err
	}
	var read []int
	candidates = slices.DeleteFunc(candidates, func(column schema.Member) bool {
		i := findColumn(rows.Schema(), column.Name)
		if i < 0 || rows.Unstorable(i) != nil || isTypedAs(rows.Schema().Field(i), columns.Arrow()) {
			return true
		}
		read = append(read, i)
		return false
	})
	if len(read) == 0 {
		return nil
	}
	return parallel.Each(ctx, b.Pool.Workers(), len(rows.Parts()), func(ctx context.Context, _, part int) error {
		cursor, err := rows.Cursor(ctx, part, read, true)
		if err != nil {
			return err
		}
		defer cursor.Close()
		for ctx.Err() == nil {
			next, err := cursor.Next(b.Pool.BatchRows())
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			for i, column := range candidates {
				survey.add(syntax.QuoteName(column.Name), column.Type, next.Column(i))
			}
		}
		return ctx.Err()
	})
}

func isTypedAs(field arrow.Field, columns *arrow.Schema) bool {
	return arrow.TypeEqual(field.Type, columns.Field(findColumn(columns, field.Name)).Type)
}

// isNarrow reports whether --widen has a wider type for one.
func isNarrow(dataType arrow.DataType) bool {
	return slices.Contains([]arrow.Type{arrow.INT8, arrow.INT16, arrow.INT32, arrow.FLOAT32, arrow.DECIMAL128},
		dataType.ID())
}

func holdsNarrow(t *schema.Type) (found bool) {
	t.Walk(func(part *schema.Type) { found = found || part.Stored != nil && isNarrow(part.Stored) })
	return found
}

// widthSurvey finds the types that a source's values need. It is safe for concurrent use.
type widthSurvey struct {
	options cast.Options
	mu      sync.Mutex
	// needed has a wider type for some paths.
	needed map[string]arrow.DataType
}

func (s *widthSurvey) add(path string, t *schema.Type, values arrow.Array) {
	switch values := values.(type) {
	case *array.Struct:
		for i, field := range values.DataType().(*arrow.StructType).Fields() {
			if member := t.Member(field.Name); member != nil {
				s.add(path+"."+syntax.QuoteName(member.Name), member.Type, values.Field(i))
			}
		}
	case *array.Map:
		if t.Kind == schema.Map {
			s.add(path+".key", t.Key, values.Keys())
			s.add(path+".value", t.Element, values.Items())
		}
	case *array.List:
		if t.Kind == schema.List {
			s.add(path+".element", t.Element, values.ListValues())
		}
	default:
		if t.Stored != nil && isNarrow(t.Stored) && !s.fits(values, t.Stored) {
			s.require(path, s.widerType(values, t.Stored))
		}
	}
}

func (s *widthSurvey) fits(values arrow.Array, dataType arrow.DataType) bool {
	_, err := cast.To(values, dataType, s.options)
	return err == nil
}

// widerType returns a type of the same kind that holds the values, or nil, in which case the merge will refuse them.
func (s *widthSurvey) widerType(values arrow.Array, narrow arrow.DataType) arrow.DataType {
	// The source's own type comes first, so that tomorrow's values fit too.
	own, ok := cast.Common(narrow, values.DataType())
	sameKind := ok && (own.ID() == narrow.ID() || arrow.IsSignedInteger(own.ID()) && arrow.IsInteger(narrow.ID()))
	if sameKind && s.fits(values, own) {
		return own
	}
	wider := arrow.PrimitiveTypes.Int64
	switch narrow := narrow.(type) {
	case *arrow.Decimal128Type:
		return s.widerDecimal(values, *narrow)
	case *arrow.Float32Type:
		wider = arrow.PrimitiveTypes.Float64
	}
	if !s.fits(values, wider) {
		return nil
	}
	return wider
}

// widerDecimal adds the fewest digits that will do, first after the point and then before it.
func (s *widthSurvey) widerDecimal(values arrow.Array, d arrow.Decimal128Type) arrow.DataType {
	const most = decimal128.MaxPrecision
	for d.Precision < most && !s.fits(values, &arrow.Decimal128Type{Precision: most, Scale: d.Scale}) {
		d.Precision, d.Scale = d.Precision+1, d.Scale+1
	}
	for ; d.Precision <= most; d.Precision++ {
		if s.fits(values, &d) {
			return &d
		}
	}
	return nil
}

func (s *widthSurvey) require(path string, wider arrow.DataType) {
	if wider == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.needed[path]; earlier == nil {
		s.needed[path] = wider
	} else if both, ok := cast.Common(earlier, wider); ok {
		s.needed[path] = both
	}
}
