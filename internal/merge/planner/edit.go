package planner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/clause"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// An edit is a merge whose clauses follow from the command. Without a key nothing matches: the source's rows meet the
// not-matched clauses, and the table's rows the by-source ones.
//
//	append                  not matched: insert
//	append --replace-where  not matched: insert; by source: delete if ...
//	update, delete          by source: update or delete if ..., with a source of no rows
//	delete --keys           matched: delete
//	merge --replace-by      matched: delete; and every source row counts as not matched too

// HasSource reports whether a request names a source.
func HasSource(r plan.Request) bool { return len(r.Source.Paths) > 0 || r.Source.Reader != nil }

func isEdit(r plan.Request, action plan.Action) bool { return r.Edit != nil && r.Edit.Action == action }

func deletesByKey(r plan.Request) bool { return isEdit(r, plan.Delete) && HasSource(r) }

// joins reports whether a request pairs the rows of its source with those of the table.
func joins(r plan.Request) bool { return r.Edit == nil || deletesByKey(r) }

// insertsEveryRow reports whether each source row is added, whatever its key.
func insertsEveryRow(r plan.Request) bool { return isEdit(r, plan.Insert) || len(r.ReplaceBy) > 0 }

// HasKey reports whether the merge joins on a key.
func (m *Merge) HasKey() bool { return len(m.TargetKey) > 0 }

// InsertsEveryRow reports whether all the source's rows go to the not-matched clauses, even those that match.
func (m *Merge) InsertsEveryRow() bool { return insertsEveryRow(m.Request) }

// Purges reports whether the merge is the first step of delete --purge.
func (m *Merge) Purges() bool { return m.Request.Edit != nil && m.Request.Edit.Purge }

// normalizeEdit checks what is particular to an edit and to --replace-by, and fills in what they imply.
func normalizeEdit(r plan.Request) (plan.Request, error) {
	if r.Edit == nil && len(r.ReplaceBy) == 0 {
		return r, nil
	}
	if err := cmp.Or(checkEditOptions(r), checkEdit(r)); err != nil {
		return r, err
	}
	if joins(r) {
		r.Dedupe = plan.DedupeFirst // the join only has to know that a key is there
	}
	if r.Edit == nil {
		r.NullKeys = cmp.Or(r.NullKeys, plan.NullKeysMatch) // or each run would add a group of nulls again
	}
	if !insertsEveryRow(r) {
		r.NewColumns = plan.NewColumnsIgnore
	}
	return r, nil
}

// checkEditOptions refuses the options of a merge that would have no effect.
func checkEditOptions(r plan.Request) error {
	subject := "--replace-by"
	if r.Edit != nil {
		subject = "an append, update or delete"
	}
	for _, option := range []struct {
		flag  string
		given bool
	}{
		{"--when-matched", len(r.WhenMatched) > 0},
		{"--dedupe", r.Dedupe != ""},
		{"--dedupe-by", len(r.DedupeBy) > 0},
		{"--engine spark", r.Engine == plan.EngineSpark},
		{"--scd2", r.SCD2},
		{"--missing keep", r.Missing == plan.MissingKeep},
		{"a change log", r.Log != nil},
		{"--when-not-matched", r.Edit != nil && len(r.WhenNotMatched) > 0},
		{"--when-not-matched-by-source", r.Edit != nil && len(r.WhenNotMatchedBySource) > 0},
		{"--target-where", r.Edit != nil && r.TargetWhere != ""},
		{"--replace-by", r.Edit != nil && len(r.ReplaceBy) > 0},
	} {
		if option.given {
			return errs.Usage.Errorf("%s cannot be combined with %s", subject, option.flag)
		}
	}
	return nil
}

func checkEdit(r plan.Request) error {
	e := r.Edit
	if e == nil {
		return nil
	}
	choosers := 0
	for _, given := range []bool{e.Where != "", e.All, HasSource(r)} {
		if given {
			choosers++
		}
	}
	problem := ""
	switch {
	case !slices.Contains([]plan.Action{plan.Insert, plan.Update, plan.Delete}, e.Action):
		problem = "the action of an edit is insert, update or delete"
	case e.Action != plan.Insert && e.ReplaceWhere != "":
		problem = "only an append takes --replace-where"
	case e.Action != plan.Update && len(e.Set) > 0:
		problem = "only an update takes --set"
	case e.Action != plan.Delete && e.Purge:
		problem = "only a delete takes --purge"
	case e.Force && !e.Purge:
		problem = "--force needs --purge"
	case e.Action == plan.Insert && (e.Where != "" || e.All):
		problem = "an append adds every row of its source, so it takes neither --where nor --all"
	case e.Action == plan.Insert:
	case e.Action == plan.Update && len(e.Set) == 0:
		problem = "say what to write with --set 'COLUMN = EXPR'"
	case e.Action == plan.Update && HasSource(r):
		problem = "an update has no source; to take values from one, use a merge"
	case choosers == 0:
		problem = "choose the rows with --where, or pass --all to " + string(e.Action) + " every row"
	case choosers > 1 && HasSource(r):
		problem = "--keys chooses the rows, so it takes neither --where nor --all"
	case choosers > 1:
		problem = "give --where or --all, not both"
	case !HasSource(r) && len(r.On)+len(r.Rename)+len(r.Derive)+len(r.SourceWhere)+len(r.NullKeys) > 0:
		problem = "--on, --rename, --derive, --source-where and --null-keys need --keys"
	}
	if problem != "" {
		return errs.Usage.Errorf("%s", problem)
	}
	return nil
}

// checkRememberedKey refuses an --on that could only have given a new table its key.
func (b *binder) checkRememberedKey() error {
	on := b.Request.On
	if !b.InsertsEveryRow() || len(on) == 0 || slices.EqualFunc(on, b.Table.Settings.Key, strings.EqualFold) {
		return nil
	}
	return errs.Usage.Errorf("--on only gives a new dataset its key here, and this one has another or none; " +
		"drop the flag, or change the key with \"mergeinsert set --on\"")
}

// bindEdit gives an edit its clauses.
func (b *binder) bindEdit(ctx context.Context) (err error) {
	e := b.Request.Edit
	switch {
	case deletesByKey(b.Request):
		b.Matched, err = b.bindList(clause.Matched, []plan.Clause{{Action: plan.Delete}})
		return err
	case e.Action != plan.Insert:
		return b.bindSelection(plan.Clause{Action: e.Action, Set: e.Set}, "--where", e.Where)
	case e.ReplaceWhere != "":
		if err := b.bindSelection(plan.Clause{Action: plan.Delete}, "--replace-where", e.ReplaceWhere); err != nil {
			return err
		}
		b.replaced = b.BySource[0].If
		if b.Source.Count == 0 && !b.Request.AllowEmptySource && !b.Creates() {
			return errs.Data.Errorf("the source has no rows, so --replace-where would only delete; " +
				"pass --allow-empty-source if that is meant")
		}
	}
	if b.Source.IsShapeless() {
		return nil
	}
	if lacking := b.lackingColumns(); len(lacking) > 0 && b.Source.Count > 0 {
		if err := b.checkAppendedHistory(ctx); err != nil {
			return err
		}
		progress.Warnf(ctx, "the source lacks %s, so the new rows have null or the default there", names.List(lacking))
	}
	b.NotMatched, err = b.bindList(clause.NotMatched, []plan.Clause{{Action: plan.Insert}})
	return err
}

// bindSelection binds the one clause for the table's rows, with errors that name the flags of an edit.
func (b *binder) bindSelection(action plan.Clause, flag, condition string) error {
	scope := clause.Scope{Scope: b.scope, Feeds: b.Feeds}
	scope.Target, scope.Origin = b.Columns, "--set"
	bound, err := clause.Bind(clause.NotMatchedBySource, []plan.Clause{action}, scope)
	if err != nil {
		return err
	}
	if condition != "" {
		scope.Origin, action.If = flag, condition
		bound[0].If, err = expr.CompileCondition(condition, scope.Scope)
		if err != nil {
			return err
		}
	}
	bound[0].Text = action.String()
	b.BySource = []Clause{b.shape(clause.NotMatchedBySource, bound[0])}
	return nil
}

// groupClauses returns the matched and the not-matched clauses of --replace-by.
func (b *binder) groupClauses() (matched, notMatched []plan.Clause, _ error) {
	matched, notMatched = []plan.Clause{{Action: plan.Delete}}, b.Request.WhenNotMatched
	if len(notMatched) > 0 {
		return matched, notMatched, nil
	}
	if lacking := b.lackingColumns(); len(lacking) > 0 && !b.Source.IsShapeless() {
		return nil, nil, errs.Data.Errorf("the source lacks %s, which the rows that --replace-by deletes have; "+
			"to leave the new rows null there, add --when-not-matched insert", names.List(lacking))
	}
	return matched, []plan.Clause{{Action: plan.Insert}}, nil
}

// checkReplaced refuses a new row outside --replace-where, which the next run would not replace.
func (m *Merge) checkReplaced(row []arrow.Array, rows int) error {
	if m.replaced == nil {
		return nil
	}
	_, outside, err := m.replaced.Split(expr.Input{Rows: rows, Target: row}, nil)
	if err != nil || len(outside) == 0 {
		return err
	}
	var values []string
	for _, column := range m.replaced.Columns(expr.Target) {
		values = append(values, m.Columns.Field(column).Name+"="+batch.Format(row[column], int(outside[0])))
	}
	return errs.Data.Errorf("%w", &cast.RowError{
		Row: int(outside[0]), Value: syntax.Shorten(strings.Join(values, ", ")),
		Reason: "lies outside --replace-where; take the row out of the source, or widen the condition",
	})
}
