package storage

import (
	"context"
	"math"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/history"
	"mergeinsert/internal/table/scan"
	"mergeinsert/pkg/errs"
)

// ScanOptions chooses rows and columns. The zero value is the whole of the latest version.
type ScanOptions struct {
	At At
	// Columns are in the order wanted; none means all.
	Columns []string
	// Where is a condition in the expression language.
	Where string
	// ValidAt, if set, is a time or a sequence number. It chooses the history rows that were valid then.
	ValidAt string
	// Limit, if set, is the most rows to return.
	Limit *int64
	// DeclaredTypes gives columns the Arrow types that they were created from, such as unsigned integers and
	// fixed-size lists, in place of the types that Delta stores them as.
	DeclaredTypes bool
	// UUIDsAsText gives the values of Iceberg's type uuid in their usual spelling, and not as 16 bytes.
	// DeclaredTypes goes before it.
	UUIDsAsText bool
}

// Scan streams rows. A version always gives them in the same order: that of its files, then of their rows.
func (d *Dataset) Scan(ctx context.Context, options ScanOptions) (_ *Rows, err error) {
	defer audience.WordError(ctx, &err)
	ctx, q, err := d.prepareScan(ctx, options)
	if err != nil {
		return nil, err
	}
	var total int64
	if q.Where == nil {
		_ = q.table.FileList().Each(func(file *table.File) error { // the scan meets any error again
			total += file.EstimatedRows()
			return nil
		})
	}
	progress.From(ctx).Phase("scanning", min(total, q.limit))
	types := declaredTypes(q.table, q.Columns, options.DeclaredTypes)
	if options.UUIDsAsText && !options.DeclaredTypes {
		types = withUUIDText(q.table, q.Columns)
	}
	return newRows(scan.Rows(ctx, q.table, q.Query), types, q.limit, progress.From(ctx), q.table.Close), nil
}

// Count returns how many rows Scan would. Without a condition it reads only the log, if that counts the rows.
func (d *Dataset) Count(ctx context.Context, options ScanOptions) (_ int64, err error) {
	defer audience.WordError(ctx, &err)
	ctx, q, err := d.prepareScan(ctx, options)
	if err != nil {
		return 0, err
	}
	defer q.table.Close()
	return scan.Count(ctx, q.table, q.Where, q.limit)
}

// boundScan is scan options that were checked against an open table.
type boundScan struct {
	scan.Query
	table *table.Table
	limit int64
}

func (d *Dataset) prepareScan(ctx context.Context, options ScanOptions) (context.Context, *boundScan, error) {
	q := &boundScan{limit: math.MaxInt64}
	if options.Limit != nil {
		q.limit = *options.Limit
		if q.limit < 0 {
			return nil, nil, errs.Usage.Errorf("--limit must not be negative")
		}
	}
	var err error
	ctx, q.table, err = d.openLazily(ctx, options.At)
	if err != nil {
		return nil, nil, err
	}
	q.Columns = q.table.AllColumns()
	if len(options.Columns) > 0 {
		q.Columns, err = table.FindColumns(q.table.Schema, options.Columns, "--columns")
	}
	if err == nil && options.ValidAt != "" {
		options.Where, err = history.ValidAt(ctx, q.table, options.ValidAt, options.Where)
	}
	if err == nil && options.Where != "" {
		scope := expr.Scope{Target: q.table.Schema.Arrow(), TargetLogical: q.table.Schema.Logical, Origin: "--where"}
		q.Where, err = expr.CompileCondition(options.Where, scope)
	}
	if err != nil {
		q.table.Close()
		return nil, nil, err
	}
	return ctx, q, nil
}

func declaredTypes(t *table.Table, columns []int, wanted bool) (types []outputType) {
	if !wanted {
		return nil
	}
	for _, column := range columns {
		declared := cast.Restorable(t.Schema.Arrow().Field(column).Type, t.Schema.Declared(column))
		types = append(types, outputType{dataType: declared})
	}
	return types
}

func withUUIDText(t *table.Table, columns []int) (types []outputType) {
	for _, column := range columns {
		own := t.Schema.Root().Members[column].Type
		if spelled := own.WithUUIDText(); spelled != nil {
			types = append(types, outputType{dataType: spelled, castFrom: own.Converted()})
		} else {
			types = append(types, outputType{dataType: t.Schema.Arrow().Field(column).Type})
		}
	}
	return types
}
