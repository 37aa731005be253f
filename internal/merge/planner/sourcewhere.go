package planner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/source"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

const sourceWhereFlag = "--source-where"

// followsRows reports whether --source-where picks the rows of a database, so that one which leaves it is deleted.
// Otherwise it picks the rows of the source.
func (b *binder) followsRows() bool { return b.log != nil && b.Request.Log.Format != plan.LogRows }

// filterSource leaves out the source rows that do not meet --source-where. It sees them renamed, but not yet cast.
func (b *binder) filterSource(ctx context.Context) error {
	where := b.Request.SourceWhere
	if where == "" || b.followsRows() {
		return nil
	}
	binding := source.Binding{Rename: b.Request.Rename, Excluded: b.Request.Exclude, Locations: callsLocation(where)}
	if b.Current != nil {
		binding.Table, binding.Logical = b.Current.Schema.Arrow(), b.Current.Schema.Logical
	}
	visitColumns(where, func(name string, meetsWord bool) {
		if b.onlyRemoves && b.lacks(b.Request, name) { // so it is null, as in a log that has it
			binding.Excluded = append(slices.Clip(binding.Excluded), name)
			binding.Operands = append(binding.Operands, name)
			return
		}
		binding.Loose = append(binding.Loose, name)
		i := findColumn(binding.Table, name)
		if meetsWord || i >= 0 && binding.Table.Field(i).Type.ID() == arrow.STRING {
			binding.Verbatim = append(binding.Verbatim, []string{name})
		}
	})
	if b.log != nil {
		binding.Loose = append(binding.Loose, b.log.Op)
	}
	return b.opened.Filter(ctx, binding, func(rows *source.Rows) (*expr.Expr, error) {
		scope := b.scope
		scope.Source, scope.SourceLogical, scope.Readable = rows.Schema(), rows.Logical, rows.Unstorable
		scope.Origin = sourceWhereFlag
		condition, err := expr.CompileCondition(where, scope)
		if err != nil || b.log == nil || findColumn(rows.Schema(), b.log.Op) < 0 {
			return condition, err
		}
		// A delete or a truncate may lack the values that the condition asks about.
		return expr.CompileCondition(fmt.Sprintf("coalesce((%s\n), lower(%s) in ('d', 'delete', 't', 'truncate'))",
			where, syntax.QuoteName(b.log.Op)), scope)
	})
}

// visitColumns visits the columns that an expression names. meetsWord says that one is compared with text such as
// 'n/a', which no number or date can be. An expression that does not parse is passed over; compiling it reports that.
func visitColumns(expression string, visit func(name string, meetsWord bool)) {
	isWord := func(n *syntax.Node) bool { return n.Kind == syntax.Text && !strings.ContainsAny(n.Text, "0123456789") }
	var walk func(n *syntax.Node, meetsWord bool)
	walk = func(n *syntax.Node, meetsWord bool) {
		if path := n.Path; n.Kind == syntax.Name {
			if len(path) > 1 && strings.EqualFold(path[0].Name, "source") {
				path = path[1:]
			}
			visit(path[0].Name, meetsWord && len(path) == 1)
		}
		for _, argument := range n.Args {
			isComparison := n.Kind == syntax.Operator && n.Text != "[]" && !strings.HasPrefix(n.Text, "case")
			walk(argument, isComparison && slices.ContainsFunc(n.Args, isWord))
		}
	}
	if tree, err := syntax.Parse(expression, false); err == nil {
		walk(tree, false)
	}
}

// deleteUnwanted turns each event of a database's log whose row does not meet --source-where into a delete.
func (b *binder) deleteUnwanted() error {
	where, s := b.Request.SourceWhere, b.Source
	if where == "" || !b.followsRows() {
		return nil
	}
	scope := b.scope
	scope.Source, scope.SourceLogical, scope.Readable, scope.Origin = s.Schema, s.Logical, s.readable, sourceWhereFlag
	condition, err := expr.CompileCondition(where, scope)
	if err != nil {
		return err
	}
	read, _ := s.Resolve(condition.Columns(expr.Source))
	for _, name := range Names(s.Schema, read) {
		if names.Find(b.log.Partial, name) >= 0 {
			return errs.Data.Errorf("--source-where asks about %q, which some updates in the log lack, so it cannot "+
				"tell if their rows stay; in PostgreSQL, give the table REPLICA IDENTITY FULL", name)
		}
	}
	op, err := expr.Compile(
		fmt.Sprintf("case when (%s\n) or %s = 'truncate' then %[2]s else 'delete' end", where, b.log.Op), scope)
	s.Derived = append(s.Derived, Derived{Column: findColumn(s.Schema, b.log.Op), Value: op})
	return err
}
