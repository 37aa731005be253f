package planner

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/clause"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

func (b *binder) bindClauses(ctx context.Context) (err error) {
	r := b.Request
	if r.Edit != nil {
		return b.bindEdit(ctx)
	}
	if r.TargetWhere != "" {
		scope := b.scope
		scope.Target, scope.Origin = b.Columns, "--target-where"
		b.TargetWhere, err = expr.CompileCondition(r.TargetWhere, scope)
		if err != nil {
			return err
		}
	}
	if r.SCD2 {
		r.WhenNotMatchedBySource = b.limitToCurrentRows(ctx)
	}
	matched, notMatched, doubt := r.WhenMatched, r.WhenNotMatched, ""
	if len(r.ReplaceBy) > 0 {
		matched, notMatched, err = b.groupClauses()
		if err != nil {
			return err
		}
	}
	if len(matched) == 0 {
		matched = []plan.Clause{{Action: plan.Update}}
	}
	if len(notMatched) == 0 {
		notMatched, doubt = []plan.Clause{{Action: plan.Insert}}, b.doubtAboutInsert()
		if doubt != "" {
			notMatched[0].Action = plan.Fail
		}
	}
	if b.Source.IsShapeless() { // no row can reach these, and the columns that they name are unknown
		matched, notMatched = []plan.Clause{{Action: plan.Ignore}}, nil
	}
	b.Matched, err = b.bindList(clause.Matched, matched)
	if err != nil {
		return err
	}
	b.NotMatched, err = b.bindList(clause.NotMatched, notMatched)
	if err != nil {
		return err
	}
	b.warnOfKeylessInserts(ctx)
	if doubt != "" && len(b.NotMatched) > 0 {
		b.NotMatched[0].Refusal = "is not in the dataset, and " + doubt +
			"; say what to do with such rows: --when-not-matched insert, or --when-not-matched ignore"
	}
	b.BySource, err = b.bindList(clause.NotMatchedBySource, r.WhenNotMatchedBySource)
	if err != nil {
		return err
	}
	if b.Source.Count == 0 && len(b.BySource) > 0 && !r.AllowEmptySource && !b.Creates() {
		return errs.Data.Errorf("the source has no rows, so --when-not-matched-by-source would apply to every row; " +
			"pass --allow-empty-source if that is meant")
	}
	return nil
}

// warnOfKeylessInserts points out an "insert set" that leaves out a key column: each run would insert its rows again.
func (b *binder) warnOfKeylessInserts(ctx context.Context) {
	for _, c := range b.NotMatched {
		unset := func(column int) bool {
			return c.Values[column] == nil && !b.Rules.Generated(column) && !b.Table.IsIdentity(column)
		}
		i := slices.IndexFunc(b.TargetKey, unset)
		if c.Action == plan.Insert && i >= 0 {
			progress.Warnf(ctx, `--when-not-matched %q leaves the key column %q null; `+
				`set it too, or start with "insert set *,"`,
				syntax.Shorten(c.Text), b.Columns.Field(b.TargetKey[i]).Name)
		}
	}
}

// doubtAboutInsert returns why inserting by default could surprise, or nothing.
func (b *binder) doubtAboutInsert() string {
	if slices.ContainsFunc(b.Request.WhenMatched, func(c plan.Clause) bool { return c.Action == plan.Delete }) {
		return "--when-matched deletes"
	}
	if lacking := b.lackingColumns(); len(lacking) > 0 {
		return "the source lacks " + names.List(lacking)
	}
	return ""
}

// lackingColumns returns the columns of the table that an insert of the source's would not fill.
func (b *binder) lackingColumns() (lacking []string) {
	stored, _ := b.keptColumns()
	for _, field := range b.Table.Schema.Fields() {
		if len(field.Path) == 1 && field.Generated == "" && !field.Identity && !stored.HasField(field.Path[0]) {
			lacking = append(lacking, field.Path[0])
		}
	}
	return lacking
}

// bindList returns the clauses that can change or refuse a row, with those that come before them.
func (b *binder) bindList(kind clause.Kind, given []plan.Clause) ([]Clause, error) {
	scope := clause.Scope{Scope: b.scope, Feeds: b.Feeds}
	scope.Defaults, scope.WriteDefault = b.Rules.Defaults(), b.Table.WriteDefault
	scope.Source, scope.Target, scope.Readable = b.Source.Schema, b.Columns, b.Source.readable
	scope.SourceLogical = b.Source.Logical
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
		read := Union(list[i].Reads(expr.Source), list[i].If.Columns(expr.Source))
		if err := b.Source.checkReadable(read); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (b *binder) shape(kind clause.Kind, checked clause.Clause) Clause {
	c := Clause{Clause: checked, table: b.Columns}
	switch c.Action {
	case plan.Fail:
		where := map[clause.Kind]string{clause.Matched: "is already in", clause.NotMatched: "is not in"}[kind]
		c.Refusal = fmt.Sprintf("%s the dataset, which %s %q refuses", where, kind.Flag(), c.Text)
	case plan.Insert:
		c.Verbatim = b.verbatim(&c)
	case plan.Update:
		c.Replaces = kind == clause.Matched && b.DeletionVectors && b.isWholeRow(&c)
		if c.Replaces {
			c.Verbatim = b.verbatim(&c)
			break
		}
		b.keepMatchedKey(&c)
		c.MayMove = slices.ContainsFunc(b.Table.PartitionSources(), func(column int) bool {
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

// isWholeRow reports whether an update needs no column of the old row.
func (b *binder) isWholeRow(c *Clause) bool {
	if len(b.Table.Identities) > 0 {
		return false
	}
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
	if b.replaced != nil || len(b.Table.Identities) > 0 { // each row must be looked at
		return nil
	}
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
