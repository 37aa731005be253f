package planner

import (
	"fmt"
	"slices"
	"strings"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/clause"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/source"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/plan"
)

// The labels of the matched clauses that a fold chooses between.
const (
	// WriteRow gives a row all the values of a folded row.
	WriteRow = iota
	// WriteInterval gives a history row only its bounds.
	WriteInterval
	DeleteRow
	// FoldLabels is the number of labels.
	FoldLabels
)

// Probe returns the merge whose join links each key of the source to its target rows. Its by-source clauses mark the
// other rows that the fold needs, which with everyRow are all of them. It is not to be closed.
func (m *Merge) Probe(everyRow bool) *Merge {
	probe := *m
	probe.Matched, probe.NotMatched = []Clause{{Clause: clause.Clause{Action: plan.Ignore}}}, nil
	switch {
	case everyRow:
		probe.BySource = []Clause{{Clause: clause.Clause{Action: plan.Delete}}}
		probe.index, probe.noIndex = nil, "a truncate needs every row"
	case m.Fold.Kind == KeepMissing:
		probe.BySource = nil
	case m.TargetWhere == nil:
		probe.TargetWhere = m.Fold.onlyCurrent
	}
	return &probe
}

// WithRows returns the merge with other rows for its source, which have all its columns. It is not to be closed.
func (m *Merge) WithRows(rows *source.Rows) *Merge {
	other := *m
	other.Source = &Source{Rows: rows, Schema: rows.Schema(), Space: position.NewSpace(rows.Parts()), pool: m.Pool}
	for _, n := range rows.Parts() {
		other.Source.Count += n
	}
	for column := range rows.Schema().NumFields() {
		other.Source.logical = append(other.Source.logical, rows.Logical(column))
	}
	other.Fold, other.Rank = nil, nil
	return &other
}

// Folded returns the merge that writes what a fold chose, with a matched clause for each label that is used. rows
// has columns of the table, or is nil if the fold chose among the source's own rows. It is not to be closed.
func (m *Merge) Folded(rows *source.Rows, uses [FoldLabels]bool) (*Merge, error) {
	b := &binder{Merge: new(*m)}
	if rows != nil {
		b.Merge = m.WithRows(rows)
		b.Feeds, b.SourceKey = make([]int, len(m.Feeds)), nil
		for column := range b.Feeds {
			b.Feeds[column] = slices.Index(names.Of(rows.Schema().Fields()), m.Columns.Field(column).Name)
		}
		for _, column := range m.TargetKey {
			b.SourceKey = append(b.SourceKey, b.Feeds[column])
		}
	}
	// A label that is not used gets a delete, which reads and writes no column.
	matched := slices.Repeat([]plan.Clause{{Action: plan.Delete}}, FoldLabels)
	if uses[WriteRow] {
		matched[WriteRow].Action = plan.Update
	}
	if uses[WriteInterval] {
		matched[WriteInterval] = m.intervalClause()
	}
	b.Matched = nil
	for _, c := range matched {
		bound, err := b.bindList(clause.Matched, []plan.Clause{c})
		if err != nil {
			return nil, err
		}
		b.Matched = append(b.Matched, bound...)
	}
	b.Matched[WriteInterval].OnlyBounds = true
	var err error
	b.NotMatched, err = b.bindList(clause.NotMatched, []plan.Clause{{Action: plan.Insert}})
	return b.Merge, err
}

func (m *Merge) intervalClause() plan.Clause {
	c := plan.Clause{Action: plan.Update}
	for column, field := range m.Columns.Fields() {
		if name := syntax.QuoteName(field.Name); m.Fold.Owns(column) {
			c.Set = append(c.Set, plan.Assignment{Column: name, Value: "source." + name})
		}
	}
	return c
}

// CastOptions returns the options that the flags gave.
func (m *Merge) CastOptions() cast.Options { return m.scope.Cast }

// HasColumn reports whether a source has a column, once a request has renamed and derived its own.
func HasColumn(from *source.Source, r plan.Request, name string) bool {
	return from.HasColumn(name) ||
		slices.ContainsFunc(r.Rename, func(rename plan.Rename) bool { return strings.EqualFold(rename.New, name) }) ||
		slices.ContainsFunc(r.Derive, func(d plan.Assignment) bool { return strings.EqualFold(derivedName(d), name) })
}

// describeFold returns what the fold does, for a plan and for the history.
func (m *Merge) describeFold() (details []string) {
	f := m.Fold
	if len(f.Sequence) > 0 {
		details = append(details, "replay each key's events by "+listed(m.Columns, f.Sequence))
	}
	if f.KeepsMissing {
		details = append(details, "a column that a row lacks keeps its value")
	}
	if f.SoftDelete >= 0 {
		details = append(details, "a delete sets "+m.Columns.Field(f.SoftDelete).Name)
	}
	if f.History != nil {
		details = append(details, fmt.Sprintf("history rows from %s to %s", f.History.From, f.History.To))
	}
	if len(f.Track) > 0 {
		details = append(details, "a new row for a change of "+listed(m.Columns, f.Track))
	}
	return details
}

// hasOwnClauses reports whether the matched and not-matched clauses are the request's, and not a fold's.
func (m *Merge) hasOwnClauses() bool { return m.Fold == nil || m.Fold.Kind == KeepMissing }
