package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// Rules is what a table demands of the rows that are written: NOT NULL at any depth, invariants, CHECK constraints,
// lengths, and generated columns. It is safe for concurrent use.
type Rules struct {
	columns *arrow.Schema
	// These have an entry for each column, which is nil where there is no such rule.
	shapes    []*shape
	defaults  []*expr.Expr
	generated []*expr.Expr

	checks []check
}

// check is a condition that must be true of every row.
type check struct {
	name      string
	condition *expr.Expr
}

// Rules compiles the rules; one that our expressions do not cover is errs.Unsupported.
func (t *Table) Rules() (*Rules, error) { return t.rules() }

// RulesIn is Rules for a time zone, in which a timestamp has its date and its hour, as in a session of Spark.
func (t *Table) RulesIn(zone *time.Location) (*Rules, error) {
	if zone == nil {
		return t.Rules()
	}
	return t.compileRules(zone, false)
}

// KnownRules is RulesIn for rows that another engine writes and checks. It leaves out what we cannot evaluate.
func (t *Table) KnownRules(zone *time.Location) (*Rules, error) { return t.compileRules(zone, true) }

func (t *Table) compileRules(zone *time.Location, onlyKnown bool) (*Rules, error) {
	columns := t.layout.logical
	n := columns.NumFields()
	r := &Rules{columns: columns, shapes: make([]*shape, n), defaults: make([]*expr.Expr, n),
		generated: make([]*expr.Expr, n)}
	for column, field := range columns.Fields() {
		r.shapes[column] = shapeOf(t.Schema, []string{field.Name}, field, t.layout.physical.Field(column))
		r.defaults[column] = t.WriteDefault(column).Value()
	}
	scope := expr.Scope{Target: columns, Now: time.Now(), Spark: true, Cast: cast.Options{TimeZone: zone}}
	for _, field := range t.Schema.Fields() {
		if err := r.addField(field, scope); err != nil && !onlyKnown {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Constraints)) {
		err := r.addCheck(fmt.Sprintf("CHECK constraint %q", name), t.Constraints[name], scope)
		if err != nil && !onlyKnown {
			return nil, err
		}
	}
	return r, nil
}

func (r *Rules) addField(field schema.Field, scope expr.Scope) (err error) {
	if field.Invariant == "" && field.Generated == "" && field.Default == "" {
		return nil
	}
	of := fmt.Sprintf(" of column %q", strings.Join(field.Path, "."))
	if len(field.Path) > 1 && (field.Generated != "" || field.Default != "") {
		return errs.Unsupported.Errorf("the computed value%s (generatedColumns, allowColumnDefaults) is not "+
			"supported inside a struct", of)
	}
	column := r.columns.FieldIndices(field.Path[0])[0]
	if field.Generated != "" {
		scope.Origin = "the generation expression" + of
		r.generated[column], err = expr.CompileAs(field.Generated, scope, field.Type)
		if err != nil {
			return uncovered("generatedColumns", err)
		}
	}
	if field.Default != "" && field.WriteDefault == nil {
		scope := scope
		scope.Target, scope.Origin = nil, "the default"+of
		r.defaults[column], err = expr.CompileAs(field.Default, scope, field.Type)
		if err != nil {
			return uncovered("allowColumnDefaults", err)
		}
	}
	if field.Invariant != "" {
		return r.addCheck("the invariant"+of, field.Invariant, scope)
	}
	return nil
}

func (r *Rules) addCheck(name, text string, scope expr.Scope) error {
	scope.Origin = name
	condition, err := expr.CompileCondition(text, scope)
	if err != nil {
		return uncovered("checkConstraints, invariants", err)
	}
	r.checks = append(r.checks, check{fmt.Sprintf("%s (%s)", name, text), condition})
	return nil
}

func uncovered(feature string, err error) error {
	return errs.Unsupported.Errorf("the table has a rule (%s) that mergeinsert cannot evaluate, so it cannot write "+
		"to it: %w", feature, err)
}

// Defaults returns the default of each column, or nil.
func (r *Rules) Defaults() []*expr.Expr { return r.defaults }

// Generated reports whether a column is computed from others.
func (r *Rules) Generated(column int) bool { return r.generated[column] != nil }

// Empty reports whether any row will do, as it is.
func (r *Rules) Empty() bool {
	for column := range r.shapes {
		if r.shapes[column] != nil || r.defaults[column] != nil || r.generated[column] != nil {
			return false
		}
	}
	return len(r.checks) == 0
}

// Needs returns the other columns whose old values Enforce needs for an update that writes these.
func (r *Rules) Needs(written []int) []int {
	var needed []int
	changed := slices.Clone(written)
	for column, formula := range r.generated {
		inputs := formula.Columns(expr.Target)
		if formula != nil && (slices.Contains(written, column) || overlap(inputs, written)) {
			needed, changed = append(needed, inputs...), append(changed, column)
		}
	}
	for _, check := range r.checks {
		if inputs := check.condition.Columns(expr.Target); overlap(inputs, changed) {
			needed = append(needed, inputs...)
		}
	}
	slices.Sort(needed)
	return slices.DeleteFunc(slices.Compact(needed), func(column int) bool { return slices.Contains(changed, column) })
}

func overlap(a, b []int) bool {
	return slices.ContainsFunc(a, func(column int) bool { return slices.Contains(b, column) })
}

// Enforce checks new rows. row has an entry for each column: the new values of those written, the old values of
// those that Needs named, and nil for the rest. An insert passes every column, but nil for a generated one that it
// does not write. Enforce computes the generated columns that are not written and whose inputs are, puts them in
// row, and returns which they are. A broken rule is errs.Data, and wraps a *cast.RowError.
func (r *Rules) Enforce(row []arrow.Array, written []int) (generated []int, err error) {
	in := expr.Input{Target: row}
	whole := true
	for column, values := range row {
		if values != nil {
			in.Rows = values.Len()
		} else if !r.Generated(column) {
			whole = false
		}
	}
	if in.Rows == 0 {
		return nil, nil
	}
	for column, formula := range r.generated {
		switch {
		case formula == nil:
		case slices.Contains(written, column):
			err = r.checkGenerated(column, in)
		case overlap(formula.Columns(expr.Target), written) || whole && row[column] == nil:
			row[column], err = r.generate(column, in)
			generated = append(generated, column)
		}
		if err != nil {
			return nil, err
		}
	}
	for column, shape := range r.shapes {
		if shape != nil && row[column] != nil {
			if broken := shape.check(row[column], 0, in.Rows); broken != nil {
				return nil, errs.Location{Column: r.columns.Field(column).Name}.Wrap(errs.Data.Errorf("%w", broken))
			}
		}
	}
	for _, check := range r.checks {
		if err := r.enforceCheck(check, in); err != nil {
			return nil, err
		}
	}
	return generated, nil
}

func (r *Rules) generate(column int, in expr.Input) (arrow.Array, error) {
	values, err := r.generated[column].Eval(in)
	if err != nil {
		return nil, errs.Data.Errorf("generated column %q: %w", r.columns.Field(column).Name, err)
	}
	return values, nil
}

// checkGenerated refuses a value that was given for a generated column, unless it is the computed one.
func (r *Rules) checkGenerated(column int, in expr.Input) error {
	computed, err := r.generate(column, in)
	if err != nil {
		return err
	}
	distinct := make([]bool, in.Rows)
	batch.MarkDistinct(in.Target[column], computed, distinct)
	at := slices.Index(distinct, true)
	if at < 0 {
		return nil
	}
	return errs.Data.Errorf("generated column %q: %w", r.columns.Field(column).Name, &cast.RowError{
		Row: at, Value: batch.Shorten(batch.Format(in.Target[column], at)),
		Reason: fmt.Sprintf("is not %q, the value of %s; leave the column out with --exclude",
			batch.Shorten(batch.Format(computed, at)), r.generated[column]),
	})
}

// enforceCheck passes over a check that lacks an input: by Needs, none of its inputs has changed.
func (r *Rules) enforceCheck(c check, in expr.Input) error {
	inputs := c.condition.Columns(expr.Target)
	if slices.Contains(batch.Pick(in.Target, inputs), nil) {
		return nil
	}
	_, broken, err := c.condition.Split(in, nil)
	if err != nil {
		return errs.Data.Errorf("%s: %w", c.name, err)
	}
	if len(broken) == 0 {
		return nil
	}
	at := int(broken[0])
	values := make([]string, len(inputs))
	for i, column := range inputs {
		values[i] = r.columns.Field(column).Name + "=" + batch.Format(in.Target[column], at)
	}
	return errs.Data.Errorf("%w",
		&cast.RowError{Row: at, Value: batch.Shorten(strings.Join(values, ", ")), Reason: "breaks " + c.name})
}
