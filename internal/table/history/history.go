// Package history is what a table of history rows remembers of itself. Such a table, a slowly changing dimension of
// type 2, has a row for each interval in which a key had some values.
package history

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// StateName is the state of the table that holds its Settings.
const StateName = "history"

// Settings says how a table keeps its history.
type Settings struct {
	// From and To are the columns that bound an interval. Current, if set, is true where To is null.
	From    string `json:"from"`
	To      string `json:"to"`
	Current string `json:"current,omitempty"`
	// Track is the columns whose changes open a new row; none means all.
	Track []string `json:"track,omitempty"`
	// Newest is the From of the latest snapshot that changed a row, in that column's unit.
	Newest *int64 `json:"newest,omitempty"`
}

// Load returns the settings of a table, or nil if it keeps no history or is nil itself.
func Load(ctx context.Context, t *table.Table) (settings *Settings, _ error) {
	if t == nil {
		return nil, nil
	}
	state, err := t.State(ctx, StateName)
	if err != nil {
		return nil, err
	}
	err = state.Decode(StateName, &settings)
	return settings, err
}

// Save makes the settings part of a commit.
func (s *Settings) Save(txn *table.Txn) error {
	value, err := json.Marshal(s)
	txn.SetState(StateName, table.State{Value: value})
	return err
}

// Columns returns the names of From, To and, if there is one, Current.
func (s *Settings) Columns() []string {
	if s.Current == "" {
		return []string{s.From, s.To}
	}
	return []string{s.From, s.To, s.Current}
}

// ValidAt returns the condition, in SQL, for the rows of a table that were valid at a time or sequence number, and
// that meet another condition, which may be empty.
func ValidAt(ctx context.Context, t *table.Table, moment, where string) (string, error) {
	s, err := Load(ctx, t)
	if err != nil {
		return "", err
	}
	if s == nil {
		return "", errs.Usage.Errorf("--valid-at needs history rows, and this dataset was not written with --scd2; " +
			"--at reads an earlier version")
	}
	bounds, err := table.FindFlatColumns(t.Schema, s.Columns(), "--valid-at")
	if err != nil {
		return "", err
	}
	from := t.Schema.Arrow().Field(bounds[0])
	if arrow.IsBinaryLike(from.Type.ID()) {
		return "", errs.Usage.Errorf("--valid-at needs bounds that are times or numbers, but %q is text; "+
			"choose the rows with --where", from.Name)
	}
	at, err := cast.To(batch.Repeat(arrow.BinaryTypes.String, moment, 1), from.Type, cast.Options{})
	if err != nil {
		return "", errs.Usage.Errorf("--valid-at must be a value of the column %q: %v", from.Name, err)
	}
	return both(where, fmt.Sprintf("(%[1]s is null or %[1]s <= %[3]s) and (%[2]s is null or %[2]s > %[3]s)",
		syntax.QuoteName(s.From), syntax.QuoteName(s.To),
		fmt.Sprintf("cast('%s' as %s)", batch.Format(at, 0), cast.TypeName(from.Type)))), nil
}

// IsCurrent returns the condition for the current rows that meet some others, which may be empty.
func (s *Settings) IsCurrent(others ...string) string {
	condition := syntax.QuoteName(s.To) + " is null"
	for _, other := range others {
		condition = both(other, condition)
	}
	return condition
}

func both(where, own string) string {
	if where == "" {
		return own
	}
	if _, err := syntax.Parse(where, false); err != nil {
		return where // to fail as it was written
	}
	return "(" + where + ") and " + own
}
