package clause

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

type binder struct {
	Scope
	kind Kind
	// visible has only the sides that this kind of row has.
	visible expr.Scope
}

func (b binder) bind(written plan.Clause) (bound Clause, err error) {
	bound = Clause{Action: written.Action, Text: written.String(), Values: make([]*expr.Expr, b.Target.NumFields())}
	if b.kind == Matched && (written.If != "" || len(written.Set) > 0) {
		// Outside the condition of an update, "changed" asks about a bare update.
		b.visible.NewValues, err = b.values(plan.Clause{Action: plan.Update})
		if err != nil {
			return Clause{}, err
		}
		b.visible.Changed, err = expr.Changed(b.Scope.Scope, b.visible.NewValues)
		if err != nil {
			return Clause{}, err
		}
	}
	if writes(written.Action) {
		bound.Values, err = b.values(written)
		if err != nil {
			return Clause{}, err
		}
	}
	if written.If == "" {
		return bound, nil
	}
	if written.Action == plan.Update {
		b.visible.Changed, err = expr.Changed(b.Scope.Scope, bound.Values)
		if err != nil {
			return Clause{}, err
		}
		fed := b.visible.NewValues
		b.visible.NewValues = slices.Clone(bound.Values)
		for column, value := range fed {
			b.visible.NewValues[column] = cmp.Or(bound.Values[column], value)
		}
	}
	bound.If, err = expr.CompileCondition(written.If, b.visible)
	return bound, err
}

// assignment gives a value to what lies at a path of positions: a column, then fields.
type assignment struct {
	plan.Assignment
	path []int
}

// slot is a column or a struct field, with what could fill it.
type slot struct {
	// typ is a logical type.
	typ arrow.DataType
	// fed is the source's value, and kept the target's. Either may be nil.
	fed, kept *expr.Expr
	// set has the assignments to the slot or its fields, with paths that start below it.
	set      []assignment
	defaults table.WriteDefault
}

func (b binder) values(written plan.Clause) ([]*expr.Expr, error) {
	set := make([]assignment, len(written.Set))
	for i, a := range written.Set {
		path, err := expr.Locate(a.Column, b.Scope.Scope)
		if err != nil {
			return nil, err
		}
		set[i] = assignment{a, path}
	}
	values := make([]*expr.Expr, b.Target.NumFields())
	for i := range values {
		s := slot{typ: b.Logical(expr.Target, i), set: below(set, i)}
		if b.WriteDefault != nil {
			s.defaults = b.WriteDefault(i)
		}
		if writesSource(written) && b.Feeds[i] >= 0 {
			s.fed = expr.Column(b.Scope.Scope, expr.Source, b.Feeds[i])
		}
		if written.Action == plan.Update {
			s.kept = expr.Column(b.Scope.Scope, expr.Target, i)
		}
		var err error
		values[i], err = b.fill(s)
		if err != nil {
			return nil, err
		}
		if values[i] == nil && written.Action == plan.Insert && i < len(b.Defaults) {
			values[i] = b.Defaults[i]
		}
	}
	return values, nil
}

func below(set []assignment, position int) (within []assignment) {
	for _, a := range set {
		if a.path[0] == position {
			within = append(within, assignment{a.Assignment, a.path[1:]})
		}
	}
	return within
}

// fill returns the new value of a slot, or nil if the clause does not write it.
func (b binder) fill(s slot) (*expr.Expr, error) {
	whole := slices.IndexFunc(s.set, func(a assignment) bool { return len(a.path) == 0 })
	switch {
	case whole >= 0 && len(s.set) > 1:
		return nil, errs.Usage.Errorf("%s sets %s twice", b.Origin, syntax.Shorten(s.set[whole].Column))
	case whole >= 0:
		return b.setWhole(s.set[0].Assignment, s.typ)
	case len(s.set) > 0, s.fed != nil && s.kept != nil && lacksFields(s.fed.Type(), s.typ):
		return b.fillStruct(s)
	case s.fed != nil:
		value, err := s.fed.As(s.typ, b.visible)
		if err != nil {
			return nil, err
		}
		return s.defaults.Complete(value, s.fed.Type()), nil
	}
	return nil, nil
}

func (b binder) setWhole(set plan.Assignment, to arrow.DataType) (*expr.Expr, error) {
	scope := b.visible
	scope.Origin += " (set " + syntax.Shorten(set.Column) + ")"
	if arrow.IsNested(to.ID()) && !b.DropsNewFields {
		own, err := expr.Compile(set.Value, scope)
		if err != nil {
			return nil, err
		}
		if lost := droppedField(own.Type(), cast.Carrier(to)); lost != "" {
			return nil, errs.Data.Errorf("%s: the value has the field %q, which the dataset lacks; "+
				"use --new-columns ignore to leave it out",
				scope.Origin, lost)
		}
	}
	return expr.CompileAs(set.Value, scope, to)
}

// droppedField returns the name of a struct field, at any depth, that one type has and another lacks.
func droppedField(from, to arrow.DataType) string {
	nested, ok := from.(arrow.NestedType)
	if !ok || from.ID() != to.ID() || value.IsVariant(from) || value.IsVariant(to) {
		return ""
	}
	for i, field := range nested.Fields() {
		if from.ID() == arrow.STRUCT {
			i = fieldIndex(to, field.Name)
			if i < 0 {
				return field.Name
			}
		}
		if lost := droppedField(field.Type, to.(arrow.NestedType).Fields()[i].Type); lost != "" {
			return lost
		}
	}
	return ""
}

// fillStruct builds a struct field by field. It is null where the source's is, unless the clause sets a field.
func (b binder) fillStruct(s slot) (*expr.Expr, error) {
	t := s.typ.(*arrow.StructType)
	fields := make([]*expr.Expr, t.NumFields())
	for i, field := range t.Fields() {
		child := slot{typ: field.Type, set: below(s.set, i), defaults: s.defaults.Field(i)}
		if s.kept != nil {
			child.kept = s.kept.Field(i)
		}
		if s.fed != nil {
			if from := fieldIndex(s.fed.Type(), field.Name); from >= 0 {
				child.fed = s.fed.Field(from)
			}
		}
		value, err := b.fill(child)
		if err != nil {
			return nil, err
		}
		fields[i] = cmp.Or(value, child.kept, child.defaults.Value(), expr.Null(field.Type))
	}
	if len(s.set) > 0 {
		return expr.Struct(t, fields, nil, b.Origin), nil
	}
	return expr.Struct(t, fields, s.fed, b.Origin), nil
}

func fieldIndex(t arrow.DataType, name string) int {
	if t, ok := t.(*arrow.StructType); ok {
		return names.Find(names.Of(t.Fields()), name)
	}
	return -1
}

// lacksFields reports whether one struct lacks a field of another, at any depth outside lists and maps.
func lacksFields(from, to arrow.DataType) bool {
	source, isStruct := from.(*arrow.StructType)
	target, isAlso := to.(*arrow.StructType)
	if !isStruct || !isAlso || value.IsVariant(source) || value.IsVariant(target) {
		return false
	}
	return slices.ContainsFunc(target.Fields(), func(field arrow.Field) bool {
		i := fieldIndex(source, field.Name)
		return i < 0 || lacksFields(source.Field(i).Type, field.Type)
	})
}
