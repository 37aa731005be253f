package spark

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/spark/connect"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/sparksql"
	"mergeinsert/pkg/plan"
)

func (t *Translation) keysEqual() string {
	operator := " = "
	if t.Request.NullKeys == plan.NullKeysMatch {
		operator = " <=> "
	}
	parts := make([]string, len(t.TargetKey))
	for i, column := range t.TargetKey {
		parts[i] = t.column(expr.Target, column) + operator + t.column(expr.Source, t.SourceKey[i])
	}
	return strings.Join(parts, " AND ")
}

func (t *Translation) merge() string {
	on, visible := t.keysEqual(), []string(nil)
	if t.TargetWhere != nil {
		visible = []string{t.sql(t.TargetWhere)}
		on += " AND " + visible[0]
	}
	clauses := slices.Concat(
		t.when("MATCHED", t.Matched, nil, t.update),
		t.when("NOT MATCHED", t.NotMatched, nil, t.insert),
		t.when("NOT MATCHED BY SOURCE", t.BySource, visible, t.update))
	if len(clauses) == 0 {
		return ""
	}
	verb, source := "MERGE", "source_kept"
	if len(t.AddedColumns) > 0 {
		verb, source, clauses = t.evolution(clauses)
	}
	return fmt.Sprintf("%s INTO %s AS target\nUSING %s AS source\nON %s\n%s",
		verb, t.table(), source, on, strings.Join(clauses, "\n"))
}

// evolution has the MERGE add columns and fields in its own commit. Delta takes the type of each column that a clause
// sets from the source column of that name, so the source gets those names only here, as nulls of the new types, and
// a clause that never applies sets them all.
func (t *Translation) evolution(clauses []string) (verb, source string, all []string) {
	var nulls, sets []string
	for i, field := range t.Columns.Fields() {
		if i >= t.stored.NumFields() || !arrow.TypeEqual(field.Type, t.stored.Field(i).Type) {
			name := sparksql.Name(field.Name)
			nulls = append(nulls, sparksql.Value(field.Type, nil)+" AS "+name)
			sets = append(sets, name+" = source."+name)
		}
	}
	return "MERGE WITH SCHEMA EVOLUTION", "(SELECT *, " + commas(nulls) + " FROM source_kept)",
		slices.Insert(clauses, 0, "WHEN MATCHED AND false THEN UPDATE SET "+commas(sets))
}

// when translates a list of clauses. MERGE has no ignore, so the clauses after one leave its rows out.
func (t *Translation) when(
	kind string, clauses []planner.Clause, guards []string, write func(planner.Clause) string,
) (lines []string) {
	for _, c := range clauses {
		if c.Action == plan.Ignore {
			guards = append(guards, "("+t.sql(c.If)+" IS NOT TRUE)")
			continue
		}
		conditions, action := append([]string{"WHEN " + kind}, guards...), "DELETE"
		if c.If != nil {
			conditions = append(conditions, t.sql(c.If))
		}
		if c.Action != plan.Delete {
			action = write(c)
		}
		lines = append(lines, strings.Join(conditions, " AND ")+" THEN "+action)
	}
	return lines
}

// written returns the columns that a clause writes, with their values. A clause that fails, which only a rival's
// commit since the count can bring to apply, writes an error.
func (t *Translation) written(c planner.Clause) (columns, values []string) {
	key := t.TargetKey[0]
	name := func(column int) string { return sparksql.Name(t.Columns.Field(column).Name) }
	if c.Action == plan.Fail {
		refusal := sparksql.Raise(sparksql.Text("a key of the source " + c.Refusal))
		return []string{name(key)}, []string{sparksql.Cast(refusal, t.Columns.Field(key).Type)}
	}
	for _, column := range c.Written {
		columns, values = append(columns, name(column)), append(values, t.sql(c.Values[column]))
	}
	if len(columns) == 0 {
		return []string{name(key)}, []string{t.column(expr.Target, key)}
	}
	return columns, values
}

func (t *Translation) update(c planner.Clause) string {
	columns, values := t.written(c)
	for i := range columns {
		columns[i] += " = " + values[i]
	}
	return "UPDATE SET " + commas(columns)
}

func (t *Translation) insert(c planner.Clause) string {
	columns, values := t.written(c)
	return "INSERT (" + commas(columns) + ") VALUES (" + commas(values) + ")"
}

// needsCount is false for a merge in which every source row changes the table and no limit applies. Any other may
// have to be refused, or may change nothing, in which case Delta would still rewrite files and commit.
func (t *Translation) needsCount() bool {
	always := func(clauses []planner.Clause) bool {
		return len(clauses) == 1 && clauses[0].If == nil && clauses[0].Action != plan.Fail
	}
	if t.Creates() {
		return len(t.NotMatched) > 0
	}
	return t.Source.Count == 0 || !always(t.Matched) || !always(t.NotMatched) || len(t.BySource) > 0 ||
		t.Request.MaxDelete != nil || t.Table.Settings.AppendOnly
}

// count numbers the clauses through the three lists, and groups the joined rows by the one that applies.
func (t *Translation) count() string {
	if !t.needsCount() {
		return ""
	}
	const query = `SELECT clause, count(*), min(source_row), count_if(covered)
FROM (
  SELECT CAST(%s AS BIGINT) AS clause, %s AS source_row, %s AS covered
  FROM source_kept AS source%s
) GROUP BY clause`
	number := func(first int) func(int, planner.Clause) string {
		return func(i int, _ planner.Clause) string { return fmt.Sprint(first + i) }
	}
	unmatched := t.first(t.NotMatched, number(len(t.Matched)))
	if t.Creates() { // the values are computed, and dropped, so that one that fails does so before there is a table
		computed := t.first(t.NotMatched, func(_ int, c planner.Clause) string {
			if c.Action != plan.Insert {
				return "false"
			}
			_, values := t.written(c)
			return "to_json(struct(" + commas(values) + ")) = ''"
		})
		return fmt.Sprintf(query, unmatched, t.rowNumber(), computed, "")
	}
	present, kind := "target."+sparksql.Name(t.row), "LEFT"
	if len(t.BySource) > 0 {
		kind = "FULL"
	}
	bySource := t.first(t.BySource, number(len(t.Matched)+len(t.NotMatched)))
	clause := fmt.Sprintf("CASE\n    WHEN %s IS NULL THEN %s\n    WHEN %s IS NULL THEN %s\n    ELSE %s\n  END",
		present, unmatched, t.rowNumber(), bySource, t.first(t.Matched, number(0)))
	covered := "false"
	if limit := t.Request.MaxDelete; limit != nil && limit.Percent {
		changes := func(_ int, c planner.Clause) string { return fmt.Sprint(c.Action != plan.Ignore) }
		covered = present + " AND " + t.first(t.BySource, changes)
	}
	join := fmt.Sprintf("\n  %s JOIN (SELECT *, true AS %s FROM %s AS target WHERE %s) AS target ON %s",
		kind, sparksql.Name(t.row), t.table(), t.sql(t.TargetWhere), t.keysEqual())
	return fmt.Sprintf(query, clause, t.rowNumber(), covered, join)
}

// first returns an expression that has the result of the first clause that applies, or null.
func (t *Translation) first(clauses []planner.Clause, result func(i int, c planner.Clause) string) string {
	if len(clauses) == 0 {
		return "NULL"
	}
	sql := "CASE"
	for i, c := range clauses {
		sql += " WHEN " + t.sql(c.If) + " THEN " + result(i, c)
	}
	return sql + " END"
}

// Counts is what a merge would do.
type Counts struct {
	Rows map[plan.Action]int64
	// Covered counts the target rows that a by-source clause would change if they were unmatched.
	Covered int64
	// Refusal, if a clause fails, says why it refuses RefusedRow, the first such row.
	Refusal    string
	RefusedRow int64
}

// ReadCounts runs the Count of a script.
func (t *Translation) ReadCounts(ctx context.Context, session *connect.Session, s *Script) (Counts, error) {
	rows, err := session.Query(ctx, s.Count, 4)
	counts, clauses := Counts{Rows: map[plan.Action]int64{}}, slices.Concat(t.Matched, t.NotMatched, t.BySource)
	for _, row := range rows {
		number, n, firstRow, covered := row[0], row[1], row[2], row[3]
		counts.Covered += covered
		if number < 0 || number >= int64(len(clauses)) {
			continue
		}
		c := clauses[number]
		counts.Rows[c.Action] += n
		if c.Action == plan.Fail && (counts.Refusal == "" || firstRow < counts.RefusedRow) {
			counts.Refusal, counts.RefusedRow = c.Refusal, firstRow
		}
	}
	return counts, classify(err)
}
