package spark

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/spark/connect"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/sparksql"
	"mergeinsert/pkg/plan"
)

// sourceViews lead from source_read to source_rows, which has the derived columns, and source_kept, which is deduped.
func (t *Translation) sourceViews() []string {
	query, have := "SELECT * FROM source_read", t.read
	for _, step := range t.steps {
		have = planner.Union(have, []int{step.Column})
		selected := append(t.sourceColumns(have), t.rowNumber())
		selected[slices.Index(have, step.Column)] = t.sql(step.Value) + " AS " + sparksql.Name(t.aliases[step.Column])
		query = "SELECT " + commas(selected) + "\nFROM (" + query + ") AS source"
	}
	return []string{view("source_rows", query), view("source_kept", t.dedupe())}
}

func (t *Translation) dedupe() string {
	if t.Request.Dedupe == plan.DedupeFail { // checkKeys has seen to it
		return "SELECT * FROM source_rows"
	}
	var order []string
	for _, column := range t.Rank {
		order = append(order, t.column(expr.Source, column)+" DESC NULLS LAST")
	}
	direction := map[plan.Dedupe]string{plan.DedupeFirst: " ASC", plan.DedupeLast: " DESC"}[t.Request.Dedupe]
	order = append(order, t.rowNumber()+direction)
	rank := sparksql.Name(unused("_rank", t.aliases))
	return fmt.Sprintf(`SELECT * FROM (
  SELECT *, row_number() OVER (PARTITION BY %s ORDER BY %s) AS %s
  FROM source_rows AS source
) WHERE %s = 1`, t.sameKey(), commas(order), rank, rank)
}

// sameKey lists what duplicates have in common. Unless nulls match, a key with a null is like no other.
func (t *Translation) sameKey() string {
	if t.Request.NullKeys == plan.NullKeysMatch {
		return commas(t.sourceColumns(t.SourceKey))
	}
	return commas(append(t.sourceColumns(t.SourceKey), t.rowIfKeyHasNull()))
}

func (t *Translation) rowIfKeyHasNull() string {
	return "IF(" + strings.Join(t.sourceColumns(t.SourceKey), " IS NULL OR ") + " IS NULL, " + t.rowNumber() + ", NULL)"
}

func (t *Translation) checkKeys() string {
	return fmt.Sprintf(`SELECT coalesce(sum(n), 0), count(*), min(null_row),
  min_by(first_row, IF(n > 1, last_row, NULL)), min(IF(n > 1, last_row, NULL))
FROM (
  SELECT count(*) AS n, min(%[1]s) AS first_row, max(%[1]s) AS last_row, min(%[2]s) AS null_row
  FROM source_rows AS source GROUP BY %[3]s
)`, t.rowNumber(), t.rowIfKeyHasNull(), t.sameKey())
}

// Keys is what Spark found in the source. A row is -1 if there is none such.
type Keys struct {
	Rows, Distinct int64
	NullRow        int64
	// Repeated is two rows that have one key.
	Repeated [2]int64
}

// ReadKeys makes the views, and runs CheckKeys.
func (s *Script) ReadKeys(ctx context.Context, session *connect.Session) (Keys, error) {
	for _, sql := range s.Views {
		if err := session.Run(ctx, sql); err != nil {
			return Keys{}, classify(err)
		}
	}
	// If the server restarted before the views were made, the settings are gone, and with them the mark and --txn.
	// A restart from here on loses the views too, so that the MERGE fails.
	if !session.DetectsRestarts() {
		if err := s.Prepare(ctx, session); err != nil {
			return Keys{}, err
		}
	}
	rows, err := session.Query(ctx, s.CheckKeys, 5)
	if err != nil {
		return Keys{}, classify(err)
	}
	if len(rows) != 1 {
		return Keys{}, fmt.Errorf("the check of the keys gave %d rows, not one", len(rows))
	}
	row := rows[0]
	return Keys{Rows: row[0], Distinct: row[1], NullRow: row[2], Repeated: [2]int64{row[3], row[4]}}, nil
}
