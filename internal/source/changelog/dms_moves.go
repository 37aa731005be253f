package changelog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/source"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
)

// dmsUsualPrefix is what the rule add-before-image-columns puts before a name, unless it is told otherwise.
const dmsUsualPrefix = "BI_"

// deleteOldKeys gives each update that changes a key a delete of the old one, which the before image has.
func (d *dms) deleteOldKeys(ctx context.Context, from *source.Source) error {
	t, prefix := d.target, d.target.request.Log.BeforePrefix
	key := slices.DeleteFunc(slices.Clone(t.key), func(name string) bool { return !from.HasColumn(name) })
	if prefix == "" && len(key) > 0 && from.HasColumn(dmsUsualPrefix+key[0]) {
		progress.Warnf(ctx, "a change of key leaves the old row; if %q has the old key, add --before-prefix %s",
			dmsUsualPrefix+key[0], dmsUsualPrefix)
	}
	if prefix == "" || len(key) == 0 || !d.hasChanges.Load() {
		return nil
	}
	var now, before []string
	for _, name := range key {
		if !from.HasColumn(prefix + name) {
			return errs.Usage.Errorf("--before-prefix: the changes have no column %q; %s",
				prefix+name, names.Hint(from.ColumnNames(), prefix+name))
		}
		now, before = append(now, t.tableName(name)), append(before, t.tableName(prefix+name))
	}
	rows, err := d.bindKeys(ctx, from, now, before)
	if err != nil {
		return err
	}
	scope := expr.Scope{Source: rows.Schema(), SourceLogical: rows.Logical, Readable: rows.Unstorable}
	scope.Origin = "--before-prefix"
	isMove, err := expr.CompileCondition(changesKey(now, before), scope)
	if err != nil {
		return err
	}
	fields := []arrow.Field{{Name: OpColumn, Type: arrow.BinaryTypes.String}}
	var columns []int
	for i, name := range slices.Concat(before, []string{PositionColumn, OrderColumn}) {
		column := names.Find(names.Of(rows.Schema().Fields()), name)
		as := slices.Concat(key, []string{PositionColumn, OrderColumn})[i]
		columns = append(columns, column)
		fields = append(fields, arrow.Field{Name: as, Type: rows.Logical(column), Nullable: true})
	}
	moves := rows.Select(ctx, isMove, columns)
	defer moves.Close()
	return from.Prepend(ctx, "the old keys", arrow.NewSchema(fields, nil), func() (arrow.RecordBatch, error) {
		old, err := moves.Next()
		if err != nil {
			return nil, err
		}
		old = slices.Insert(old, 0, batch.Repeat(fields[0].Type, Delete.String(), old[0].Len()))
		stored := slices.Clone(fields)
		for i := range stored {
			stored[i].Type = old[i].DataType()
		}
		return array.NewRecordBatch(arrow.NewSchema(stored, nil), old, int64(old[0].Len())), nil
	})
}

// bindKeys reads the old key and the new one in the types that the table has, or will have.
func (d *dms) bindKeys(ctx context.Context, from *source.Source, now, before []string) (*source.Rows, error) {
	request := d.target.request
	binding := source.Binding{Rename: request.Rename}
	binding.Excluded = slices.DeleteFunc(slices.Clone(request.Exclude), func(name string) bool {
		return names.Find(before, name) >= 0
	})
	for _, derive := range request.Derive {
		if name := strings.Trim(derive.Column, " \"`"); names.Find(now, name) < 0 {
			binding.Loose = append(binding.Loose, name)
		}
	}
	own, err := from.Bind(ctx, binding)
	if err != nil {
		return nil, err
	}
	var fields []arrow.Field
	var logical []arrow.DataType
	for i, name := range now {
		column := names.Find(names.Of(own.Schema().Fields()), name)
		stored, meant := own.Schema().Field(column).Type, own.Logical(column)
		if t := d.target.table; t != nil && !d.target.isDerived(name) {
			if at := names.Find(names.Of(t.Schema.Arrow().Fields()), name); at >= 0 {
				stored, meant = t.Schema.Arrow().Field(at).Type, t.Schema.Logical(at)
			}
		}
		fields = append(fields, arrow.Field{Name: name, Type: stored}, arrow.Field{Name: before[i], Type: stored})
		logical = append(logical, meant, meant)
	}
	binding.Table = arrow.NewSchema(fields, nil)
	binding.Logical = func(column int) arrow.DataType { return logical[column] }
	return from.Bind(ctx, binding)
}

// changesKey returns the condition for an update that has a before image, with another key.
func changesKey(now, before []string) string {
	var differs, isGiven []string
	for i := range now {
		old := syntax.QuoteName(before[i])
		differs = append(differs, old+" is distinct from "+syntax.QuoteName(now[i]))
		isGiven = append(isGiven, "cast("+old+" as string) != ''")
	}
	return fmt.Sprintf("upper(%s) = 'U' and (%s) and (%s)",
		OpColumn, strings.Join(differs, " or "), strings.Join(isGiven, " or "))
}
