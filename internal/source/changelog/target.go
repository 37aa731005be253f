package changelog

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/history"
	"mergeinsert/internal/table/tombstones"
	"mergeinsert/pkg/plan"
)

// target is what the request and the table say about the columns of a log. Its names are the log's, before --rename.
type target struct {
	request plan.Request
	// table is nil if it is new.
	table *table.Table
	// key is empty if only the log can tell it.
	key []string
	// added names the columns that apply adds to the table.
	added []string
}

func newTarget(ctx context.Context, request plan.Request, current *table.Table) (*target, error) {
	t := &target{request: request, table: current, added: []string{PositionColumn, OrderColumn, request.Log.SoftDelete}}
	if err := t.addRemembered(ctx); err != nil {
		return nil, err
	}
	key := request.On
	if len(key) == 0 && current != nil {
		key = current.Settings.Key
	}
	for _, name := range key {
		t.key = append(t.key, t.logName(name))
	}
	return t, t.checkUnits()
}

// addRemembered notes the columns that earlier runs have added to the table.
func (t *target) addRemembered(ctx context.Context) error {
	if t.table == nil {
		return nil
	}
	deleted, err := tombstones.Load(ctx, t.table)
	if err != nil {
		return err
	}
	if deleted.Settings != nil {
		t.added = append(t.added, deleted.Settings.SoftDelete)
	}
	intervals, err := history.Load(ctx, t.table)
	if intervals != nil {
		t.added = append(t.added, intervals.From, intervals.To, intervals.Current)
	}
	return err
}

// isAdded reports whether a column of the table does not come from the log.
func (t *target) isAdded(name string) bool {
	return names.Find(t.added, name) >= 0 || t.isDerived(name)
}

// logName returns what the log calls a column of the table.
func (t *target) logName(name string) string {
	for _, rename := range t.request.Rename {
		if strings.EqualFold(rename.New, name) {
			return rename.Old
		}
	}
	return name
}

// tableName returns what the table calls a column of the log.
func (t *target) tableName(name string) string {
	for _, rename := range t.request.Rename {
		if strings.EqualFold(rename.Old, name) {
			return rename.New
		}
	}
	return name
}

func (t *target) renamed(logNames []string) (list []string) {
	for _, name := range logNames {
		list = append(list, t.tableName(name))
	}
	return list
}

// isDerived reports whether --derive computes a column of the table.
func (t *target) isDerived(name string) bool {
	return slices.ContainsFunc(t.request.Derive, func(derive plan.Assignment) bool {
		return strings.EqualFold(strings.Trim(derive.Column, " \"`"), name)
	})
}

// typeOf returns the type that a column of the log must get, or nil. That of a derived column says nothing of the log.
func (t *target) typeOf(name string) arrow.DataType {
	inTable := t.tableName(name)
	if t.table != nil && !t.isDerived(inTable) {
		if i := names.Find(names.Of(t.table.Schema.Arrow().Fields()), inTable); i >= 0 {
			return t.table.Schema.Declared(i)
		}
	}
	for column, typeName := range t.request.Source.ColumnTypes {
		if strings.EqualFold(column, name) || strings.EqualFold(column, inTable) {
			forced, _ := parse.DeclaredType(typeName) // opening the source has checked it
			return forced
		}
	}
	return nil
}
