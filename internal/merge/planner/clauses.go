package planner

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/clause"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// Clause is a checked clause, with what running it takes.
type Clause struct {
	clause.Clause
	// Refusal, for a clause that fails, says why the row is refused and what to do.
	Refusal string
	// Written are the columns that the clause gives a value.
	Written []int
	// Replaces is true for an update whose new row comes from the source alone, in deletion-vectors mode: that row
	// is appended like an insert, and the old one is only marked.
	Replaces bool
	// MayMove is true for an update that can change the partition of its row.
	MayMove bool
	// Verbatim is set for a clause that appends the source's columns as they are read: it has, for each column of
	// the table, the source column or -1.
	Verbatim []int
}

// Reads returns the columns of a side that the values of the clause need.
func (c *Clause) Reads(side expr.Side) []int {
	var columns []int
	for _, value := range c.Values {
		columns = append(columns, value.Columns(side)...)
	}
	return Union(columns)
}

// RowsPerBatch returns for how many rows the values of some clauses fit in a batch.
func (m *Merge) RowsPerBatch(pool *memlimit.Pool, clauses ...[]Clause) int {
	widest := 1
	for _, c := range slices.Concat(clauses...) {
		added := 0
		for column, value := range c.Values {
			if value != nil || c.Action == plan.Insert {
				added += batch.NullBytes(m.Columns.Field(column)) + value.TextBytes()
			}
		}
		widest = max(widest, added)
	}
	return budget.BatchRows(pool, widest)
}

// Conditions returns the columns of a side that the conditions of some clauses need.
func Conditions(clauses []Clause, side expr.Side) []int {
	var columns []int
	for _, c := range clauses {
		columns = append(columns, c.If.Columns(side)...)
	}
	return Union(columns)
}

// Choose returns, for each clause, those of the rows (nil means all) that it is the first to apply to, in order. A
// condition is evaluated only on the rows that reach it.
func Choose(clauses []Clause, in expr.Input, rows []int32) (chosen [][]int32, err error) {
	chosen = make([][]int32, len(clauses))
	for i := 0; i < len(clauses) && (rows == nil || len(rows) > 0); i++ {
		if clauses[i].If == nil {
			if chosen[i] = rows; rows == nil {
				chosen[i] = AllRows(in.Rows)
			}
			break
		}
		if chosen[i], rows, err = clauses[i].If.Split(in, rows); err != nil || len(rows) == 0 {
			break
		}
	}
	return chosen, err
}

// AllRows returns the number of each of n rows.
func AllRows(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

func (b *binder) bindClauses(ctx context.Context) (err error) {
	r := b.Request
	if r.TargetWhere != "" {
		scope := b.scope
		scope.Target, scope.Origin = b.Columns, "--target-where"
		if b.TargetWhere, err = expr.CompileCondition(r.TargetWhere, scope); err != nil {
			return err
		}
	}
	matched, notMatched, doubt := r.WhenMatched, r.WhenNotMatched, ""
	if len(matched) == 0 {
		matched = []plan.Clause{{Action: plan.Update}}
	}
	if len(notMatched) == 0 {
		if notMatched, doubt = []plan.Clause{{Action: plan.Insert}}, b.doubtAboutInsert(); doubt != "" {
			notMatched[0].Action = plan.Fail
		}
	}
	if b.Source.IsShapeless() { // no row can reach these, and the columns that they name are unknown
		matched, notMatched = []plan.Clause{{Action: plan.Ignore}}, nil
	}
	if b.Matched, err = b.bindList(clause.Matched, matched); err != nil {
		return err
	}
	if b.NotMatched, err = b.bindList(clause.NotMatched, notMatched); err != nil {
		return err
	}
	b.warnOfKeylessInserts(ctx)
	if doubt != "" && len(b.NotMatched) > 0 {
		b.NotMatched[0].Refusal = "is not in the dataset, and " + doubt + "; say what to do with such rows: --when-not-matched insert, or --when-not-matched ignore"
	}
	if b.BySource, err = b.bindList(clause.NotMatchedBySource, r.WhenNotMatchedBySource); err != nil {
		return err
	}
	if b.Source.Count == 0 && len(b.BySource) > 0 && !r.AllowEmptySource && !b.Creates() {
		return errs.Data.Errorf("the source has no rows, so --when-not-matched-by-source would apply to every row; pass --allow-empty-source if that is meant")
	}
	return nil
}

// warnOfKeylessInserts points out an "insert set" that leaves out a key column: each run would insert its rows again.
func (b *binder) warnOfKeylessInserts(ctx context.Context) {
	for _, c := range b.NotMatched {
		i := slices.IndexFunc(b.TargetKey, func(column int) bool { return c.Values[column] == nil && !b.Rules.Generated(column) })
		if c.Action == plan.Insert && i >= 0 {
			progress.Warnf(ctx, `--when-not-matched %q leaves the key column %q null; set it too, or start with "insert set *,"`,
				syntax.Shorten(c.Text), b.Columns.Field(b.TargetKey[i]).Name)
		}
	}
}

// doubtAboutInsert returns why inserting by default could surprise, or nothing.
func (b *binder) doubtAboutInsert() string {
	if slices.ContainsFunc(b.Request.WhenMatched, func(c plan.Clause) bool { return c.Action == plan.Delete }) {
		return "--when-matched deletes"
	}
	stored, _ := b.keptColumns()
	var lacking []string
	for _, field := range b.Table.Schema.Fields() {
		if len(field.Path) == 1 && field.Generated == "" && !stored.HasField(field.Path[0]) {
			lacking = append(lacking, field.Path[0])
		}
	}
	if len(lacking) > 0 {
		return "the source lacks " + names.List(lacking)
	}
	return ""
}

// bindList returns the clauses that can change or refuse a row, with those that come before them.
func (b *binder) bindList(kind clause.Kind, given []plan.Clause) ([]Clause, error) {
	scope := clause.Scope{Scope: b.scope, Feeds: b.Feeds, Defaults: b.Rules.Defaults()}
	scope.Source, scope.Target, scope.Readable = b.Source.Schema, b.Columns, b.Source.readable
	scope.DropsNewFields = b.Request.NewColumns == plan.NewColumnsIgnore
	checked, err := clause.Bind(kind, given, scope)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(checked, func(c clause.Clause) bool { return c.If == nil }); i >= 0 {
		checked = checked[:i+1]
	}
	for len(checked) > 0 && checked[len(checked)-1].Action == plan.Ignore {
		checked = checked[:len(checked)-1]
	}
	list := make([]Clause, len(checked))
	for i := range checked {
		list[i] = b.shape(kind, checked[i])
		if err := b.Source.checkReadable(Union(list[i].Reads(expr.Source), list[i].If.Columns(expr.Source))); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (b *binder) shape(kind clause.Kind, checked clause.Clause) Clause {
	c := Clause{Clause: checked}
	switch c.Action {
	case plan.Fail:
		where := map[clause.Kind]string{clause.Matched: "is already in", clause.NotMatched: "is not in"}[kind]
		c.Refusal = fmt.Sprintf("%s the dataset, which %s %q refuses", where, kind.Flag(), c.Text)
	case plan.Insert:
		c.Verbatim = b.verbatim(&c)
	case plan.Update:
		if c.Replaces = kind == clause.Matched && b.DeletionVectors && b.isWholeRow(&c); c.Replaces {
			c.Verbatim = b.verbatim(&c)
			break
		}
		b.keepMatchedKey(&c)
		c.MayMove = slices.ContainsFunc(b.Table.PartitionColumns(), func(column int) bool {
			return c.Values[column] != nil || b.Rules.Generated(column)
		})
	}
	for column, value := range c.Values {
		if value != nil {
			c.Written = append(c.Written, column)
		}
	}
	return c
}

func (b *binder) isWholeRow(c *Clause) bool {
	for column, value := range c.Values {
		if value == nil && !b.Rules.Generated(column) {
			return false
		}
	}
	return len(c.Reads(expr.Target)) == 0
}

// keepMatchedKey stops an update from writing the source's key over the equal one in the table. Floats are written,
// since 0 and -0 are one key.
func (b *binder) keepMatchedKey(c *Clause) {
	c.Values = slices.Clone(c.Values)
	for i, column := range b.TargetKey {
		if value := c.Values[column]; value != nil && !arrow.IsFloating(value.Type().ID()) {
			if side, from, ok := value.AsColumn(); ok && side == expr.Source && from == b.SourceKey[i] {
				c.Values[column] = nil
			}
		}
	}
}

func (b *binder) verbatim(c *Clause) []int {
	from := slices.Repeat([]int{-1}, len(c.Values))
	for column, value := range c.Values {
		if value == nil {
			continue
		}
		side, source, ok := value.AsColumn()
		if !ok || side != expr.Source || b.Source.IsDerived(source) {
			return nil
		}
		from[column] = source
	}
	return from
}

// OldValues returns the target columns that an update reads: what its values and the table's rules name and, if
// whole is set, the rest of the new row.
func (m *Merge) OldValues(c *Clause, whole bool) []int {
	columns := slices.Concat(c.Reads(expr.Target), m.Rules.Needs(c.Written))
	if c.MayMove {
		columns = append(columns, m.Table.PartitionColumns()...)
	}
	for column, value := range c.Values {
		if value == nil && (whole || c.MayMove) {
			columns = append(columns, column)
		}
	}
	return Union(columns)
}

// ScanColumns returns the target columns that a scan of the keys reads from every row.
func (m *Merge) ScanColumns() []int {
	return Union(m.TargetKey, m.TargetWhere.Columns(expr.Target), Conditions(m.BySource, expr.Target))
}
