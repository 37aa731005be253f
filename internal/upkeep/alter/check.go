package alter

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table/scan"
	"mergeinsert/pkg/errs"
)

// Check holds the rows against the new types and rules, and returns how many it had to read. It reads only the
// columns that they concern. A row that does not fit is errs.Data.
func (p *Plan) Check(ctx context.Context) (int64, error) {
	rules, err := p.After.Rules()
	if err != nil {
		return 0, err
	}
	columns, generated, err := p.columnsToCheck()
	if err != nil || len(columns) == 0 {
		return 0, err
	}
	var old []int
	for _, column := range columns {
		if from := p.origins[column].Column; from >= 0 {
			old = append(old, from)
		}
	}
	progress.From(ctx).Phase("checking rows", p.liveRows())
	var checked atomic.Int64
	err = p.eachFile(ctx, old, func(ctx context.Context, _ int, rows *scan.Selection) error {
		return rows.Read(ctx, 0, rows.File.Rows(), func(read arrow.RecordBatch) error {
			defer progress.From(ctx).Advance(read.NumRows())
			checked.Add(read.NumRows())
			row, err := p.convert(batch.Spread(read.Columns(), old, p.Before.Schema.Arrow().NumFields()), columns,
				int(read.NumRows()))
			if err == nil {
				_, err = rules.Enforce(row, generated)
			}
			if err != nil {
				return errs.Data.Errorf("a row of the dataset does not fit, so nothing was changed: %w; "+
					"correct such rows with update or delete first", err)
			}
			return nil
		})
	})
	return checked.Load(), err
}

// columnsToCheck returns the columns of the altered table that a change could make unfit, with those that their
// rules need. Among them are the generated ones that may no longer be what their expressions give.
func (p *Plan) columnsToCheck() (columns, generated []int, _ error) {
	columns = slices.Clone(p.tightened)
	inputsOf := func(sql string) ([]int, error) {
		compiled, err := expr.Compile(sql, expr.Scope{Target: p.After.Schema.Arrow(), Spark: true})
		return compiled.Columns(expr.Target), err
	}
	isRetyped := func(column int) bool { return p.origins[column].retyped }
	for name, condition := range p.After.Constraints {
		inputs, err := inputsOf(condition)
		if err != nil {
			return nil, nil, err
		}
		if slices.Contains(p.newChecks, name) && len(inputs) == 0 {
			inputs = []int{0} // a constant condition still needs rows to fail on
		}
		if slices.Contains(p.newChecks, name) || slices.ContainsFunc(inputs, isRetyped) {
			columns = append(columns, inputs...)
		}
	}
	for column, member := range p.After.Schema.Root().Members {
		if p.origins[column].converts {
			columns = append(columns, column)
		}
		if member.Generated == "" {
			continue
		}
		inputs, err := inputsOf(member.Generated)
		if err != nil {
			return nil, nil, err
		}
		if isRetyped(column) || slices.ContainsFunc(inputs, isRetyped) {
			columns, generated = append(append(columns, column), inputs...), append(generated, column)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns), generated, nil
}

// convert returns an entry for each column of the altered table, which is nil unless the column is wanted.
func (p *Plan) convert(before []arrow.Array, wanted []int, rows int) (row []arrow.Array, err error) {
	row = make([]arrow.Array, len(p.origins))
	for _, column := range wanted {
		row[column], err = p.origins[column].values(before, rows)
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

// eachFile opens some columns of each file of the table before, on the pool's workers.
func (p *Plan) eachFile(
	ctx context.Context, columns []int, visit func(ctx context.Context, worker int, rows *scan.Selection) error,
) error {
	t := p.Before
	files := t.Files()
	return parallel.Each(ctx, t.Pool.Workers(), len(files), func(ctx context.Context, worker, i int) error {
		rows, err := scan.Open(ctx, t, files[i], columns)
		if err != nil {
			return err
		}
		defer rows.File.Close()
		return visit(ctx, worker, rows)
	})
}

// liveRows counts the rows of those files whose entries say.
func (p *Plan) liveRows() (rows int64) {
	for _, file := range p.Before.Files() {
		rows += file.EstimatedRows()
	}
	return rows
}
