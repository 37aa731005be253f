package planner

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/clause"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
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
	// OnlyBounds is true for the update that opens or closes a history row, for which no source row is to blame.
	OnlyBounds bool

	table *arrow.Schema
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
func (m *Merge) RowsPerBatch(clauses ...[]Clause) int {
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
	return budget.BatchRows(m.Pool, widest)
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
			if rows == nil {
				rows = batch.AllRows(in.Rows)
			}
			chosen[i] = rows
			break
		}
		chosen[i], rows, err = clauses[i].If.Split(in, rows)
		if err != nil || len(rows) == 0 {
			break
		}
	}
	return chosen, err
}

// Evaluate returns the values that a clause writes, and nil for each other column.
func (c *Clause) Evaluate(in expr.Input) (row []arrow.Array, err error) {
	row = make([]arrow.Array, len(c.Values))
	for _, column := range c.Written {
		row[column], err = c.Values[column].Eval(in)
		if err != nil {
			return nil, errs.Location{Column: c.table.Field(column).Name}.Attach(err)
		}
	}
	return row, nil
}

// NewRows returns the whole rows that a clause makes from source rows alone.
func (m *Merge) NewRows(c *Clause, in expr.Input) ([]arrow.Array, error) {
	row, err := c.Evaluate(in)
	if err != nil {
		return nil, err
	}
	written := make([]int, 0, len(row))
	for column := range row {
		if row[column] == nil && m.Rules.Generated(column) {
			continue
		}
		written = append(written, column)
		if row[column] == nil {
			row[column] = batch.Nulls(m.Columns.Field(column).Type, in.Rows)
		}
	}
	if err := m.Numbering.Fill(row); err != nil {
		return nil, err
	}
	if _, err := m.Rules.Enforce(row, written); err != nil {
		return nil, err
	}
	return row, m.checkReplaced(row, in.Rows)
}

// Computes reports whether the table, and not the source, gives new rows their values in a column.
func (m *Merge) Computes(column int) bool {
	return m.Rules.Generated(column) || m.Table.IsIdentity(column) && m.Feeds[column] < 0
}

// TargetClauses returns the clauses that change target rows: the matched ones, then the by-source ones. The stages
// label a target row with the index of its clause in this list.
func (m *Merge) TargetClauses() []Clause { return slices.Concat(m.Matched, m.BySource) }

// OldValues returns the target columns that an update reads: what its values and the table's rules name and, if
// whole is set, the rest of the new row.
func (m *Merge) OldValues(c *Clause, whole bool) []int {
	columns := slices.Concat(c.Reads(expr.Target), m.Rules.Needs(c.Written))
	if c.MayMove {
		columns = append(columns, m.Table.PartitionSources()...)
	}
	for column, value := range c.Values {
		if value == nil && (whole || c.MayMove) || value != nil && m.Table.IsIdentity(column) {
			columns = append(columns, column)
		}
	}
	return Union(columns)
}

// ScanColumns returns the target columns that a scan of the keys reads from every row.
func (m *Merge) ScanColumns() []int {
	return Union(m.TargetKey, m.TargetWhere.Columns(expr.Target), Conditions(m.BySource, expr.Target))
}
