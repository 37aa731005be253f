package compact

import (
	"cmp"
	"slices"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Options are the flags of compact.
type Options struct {
	SortBy, ZOrderBy []string
	// Where is a condition on partition columns, or empty.
	Where string
}

// orderColumns returns the columns of whichever order was asked for.
func (o Options) orderColumns(t *table.Table) ([]int, error) {
	switch {
	case len(o.ZOrderBy) == 0:
		return table.FindFlatColumns(t.Schema, o.SortBy, "--sort-by")
	case len(o.SortBy) > 0:
		return nil, errs.Usage.Errorf("rows have one order; give --sort-by or --zorder-by, not both")
	case len(o.ZOrderBy) > mostZColumns:
		return nil, errs.Usage.Errorf("--zorder-by takes at most %d columns, and works best with two or three",
			mostZColumns)
	}
	by, err := table.FindFlatColumns(t.Schema, o.ZOrderBy, "--zorder-by")
	for i, column := range by {
		if slices.Contains(t.PartitionColumns(), column) {
			err = cmp.Or(err, errs.Usage.Errorf("--zorder-by: %q is a partition column, and so is the same in all "+
				"the rows that are ordered together; leave it out", o.ZOrderBy[i]))
		}
	}
	return by, err
}

// partitions returns the files of each partition that meets the condition.
func (o Options) partitions(t *table.Table) (chosen []bin, _ error) {
	all := byPartition(t, t.Files())
	if o.Where == "" {
		return all, nil
	}
	where, err := compileWhere(t, o.Where)
	if err != nil {
		return nil, err
	}
	for _, files := range all {
		matches, err := mayMeet(t, files[0], where)
		if err != nil {
			return nil, err
		}
		if matches {
			chosen = append(chosen, files)
		}
	}
	return chosen, nil
}

// mayMeet reports whether the partition of a file can hold a row that meets a condition.
func mayMeet(t *table.Table, file *table.File, where *expr.Expr) (bool, error) {
	if t.Partitioning != nil {
		return where.MayMatch(t.PartitionBounds(file)), nil
	}
	row, err := t.PartitionRow(file)
	if err != nil {
		return false, err
	}
	matches, _, err := where.Split(expr.Input{Target: row, Rows: 1}, nil)
	return len(matches) > 0, err
}

func compileWhere(t *table.Table, text string) (*expr.Expr, error) {
	columns := t.Schema.Arrow()
	where, err := expr.CompileCondition(text,
		expr.Scope{Target: columns, TargetLogical: t.Schema.Logical, Origin: "--where"})
	if err != nil {
		return nil, err
	}
	sources, known := t.PartitionSources(), names.Of(columns.Fields())
	others := slices.DeleteFunc(slices.Clone(where.Columns(expr.Target)), func(column int) bool {
		return slices.Contains(sources, column)
	})
	switch {
	case len(others) == 0:
		return where, nil
	case len(sources) == 0:
		return nil, errs.Usage.Errorf("--where chooses partitions, and the dataset has none; drop the flag")
	}
	return nil, errs.Usage.Errorf("--where chooses partitions, so it can name %s, but not %s",
		names.List(batch.Pick(known, sources)), names.List(batch.Pick(known, others)))
}
