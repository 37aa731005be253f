package planner

import (
	"fmt"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/table"
)

// The log is read for every command, so what a commit says of itself stays small.
const (
	mostMessageBytes    = 4096
	mostRecordedSources = 20
)

// Provenance returns the sources as they were given, the clauses that can apply, and the message.
func (m *Merge) Provenance() table.Provenance {
	p, paths := table.Provenance{Message: m.Request.Message}, m.Request.Source.Paths
	for _, path := range paths[:min(len(paths), mostRecordedSources)] {
		p.Sources = append(p.Sources, stores.Redact(path))
	}
	if omitted := len(paths) - mostRecordedSources; omitted > 0 {
		p.Sources = append(p.Sources, fmt.Sprintf("(%d more)", omitted))
	}
	if m.Request.Source.Reader != nil {
		p.Sources = []string{"(record reader)"}
	}
	if m.Request.Edit != nil {
		p.Clauses = m.editClauses()
		return p
	}
	add := func(when string, clauses []Clause) {
		for _, c := range clauses {
			p.Clauses = append(p.Clauses, when+": "+c.Text)
		}
	}
	if m.Fold != nil {
		p.Clauses = m.describeFold()
	}
	if m.hasOwnClauses() {
		add("matched", m.Matched)
		add("not matched", m.NotMatched)
	}
	add("not matched by source", m.BySource)
	return p
}
