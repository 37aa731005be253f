package fold

import (
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/pkg/errs"
)

// completion gives a key's source row the values that it lacks, from the table's row.
type completion struct {
	*Stage
	out         *results
	row, source entry
	cells       []cell
}

func (c *completion) add(e *entry) error {
	switch {
	case e.kind == event:
		c.source = *e
	case c.row.exists():
		return c.repeatedKey(e)
	default:
		c.row = *e
	}
	return nil
}

func (c *completion) complete() {
	c.cells = c.source.cells(c.cells[:0])
	for field := 0; c.row.exists() && field < len(c.source.detail); field++ {
		if c.source.lacks(field) {
			c.cells[field] = c.row.cell(field)
		}
	}
}

func (c *completion) finish() error {
	if c.source.exists() {
		c.complete()
		c.out.write(planner.WriteRow, c.cells, c.tieBreak(c.source.position), position.None)
	}
	c.row, c.source = entry{}, entry{}
	return nil
}

// snapshot folds the rows of a source, which are all as of one time, into history rows.
type snapshot struct {
	completion
	asOf cell
	old  []cell
}

func (s *snapshot) add(e *entry) error {
	if s.asOf.values == nil {
		at := batch.Repeat(s.fields[s.from].Type, *s.merge.Fold.History.Newest, 1)
		s.asOf = cell{values: at, order: sequence.Of(at).At(0)}
	}
	newest := s.from
	if e.kind == closedRow {
		newest = s.to
	}
	if bound := e.bound(newest); s.asOf.order.Before(bound.order) {
		return planner.OlderSnapshot(batch.Format(s.asOf.values, 0), batch.Format(bound.values, int(bound.row)))
	}
	if e.kind == closedRow {
		return nil
	}
	return s.completion.add(e)
}

func (s *snapshot) finish() error {
	switch {
	case s.source.exists():
		s.upsert(s.tieBreak(s.source.position))
	case s.row.exists(): // a by-source clause chose it
		s.close(0)
		s.out.report.Deleted++
	}
	s.row, s.source = entry{}, entry{}
	return nil
}

func (s *snapshot) upsert(origin uint64) {
	s.complete()
	if s.row.exists() {
		if changed, _ := s.compare(s.cells, &s.row); !changed {
			s.out.report.Ignored++
			return
		}
		s.out.report.Updated++
		s.old = s.row.cells(s.old[:0])
		from := s.row.bound(s.from)
		if from.order.Equal(s.asOf.order) || len(s.tracked) > 0 && !differ(s.old, s.cells, s.tracked) {
			s.setInterval(s.cells, from, cell{})
			s.out.write(planner.WriteRow, s.cells, origin, s.row.position)
			return
		}
		s.close(origin)
	}
	s.setInterval(s.cells, s.asOf, cell{})
	s.out.write(planner.WriteRow, s.cells, origin, position.None)
}

func (s *snapshot) close(origin uint64) {
	s.old = s.row.cells(s.old[:0])
	s.setInterval(s.old, s.old[s.from], s.asOf)
	s.out.writeInterval(s.old, origin, s.row.position)
}

func (s *Stage) formatKey(e *entry) string {
	return stage.FormatKey(s.merge, batch.Pick(e.block.fields, s.key), int(e.row))
}

func (s *Stage) repeatedKey(e *entry) error {
	return errs.Data.Errorf("the dataset has more than one current row with the key %s, so it is unclear which one "+
		"changes; \"mergeinsert verify\" lists such rows", s.formatKey(e))
}
