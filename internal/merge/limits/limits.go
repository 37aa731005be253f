// Package limits is the fourth stage of a merge. It refuses the updates and deletes that the table or --max-delete
// does not allow, before a byte is written.
package limits

import (
	"context"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Stage checks one merge.
type Stage struct{ merge *planner.Merge }

// New returns the stage.
func New(m *planner.Merge) *Stage { return &Stage{m} }

// Run checks the counts of the earlier stages.
func (s *Stage) Run(ctx context.Context, counted stage.Report) error {
	deleted, limit := counted.Deleted, s.merge.Request.MaxDelete
	if counted.Updated+deleted == 0 {
		return nil
	}
	if err := s.merge.Table.CheckRemovable(); err != nil {
		return err
	}
	subject, advice := "the merge", "check the source, or raise the limit"
	if s.merge.Request.Edit != nil {
		subject, advice = "the command", "check which rows it chooses, or raise the limit"
	}
	switch {
	case limit == nil || deleted == 0:
		return nil
	case !limit.Percent && float64(deleted) > limit.Limit:
		return errs.Data.Errorf("%s would delete %d rows, more than --max-delete %.0f; %s",
			subject, deleted, limit.Limit, advice)
	case !limit.Percent:
		return nil
	}
	total, err := s.deletableRows(ctx, counted)
	if err == nil && float64(deleted)*100 > limit.Limit*float64(total) {
		return errs.Data.Errorf("%s would delete %d of %d rows (%.4g%%), more than --max-delete %g%%; %s",
			subject, deleted, total, float64(deleted)*100/float64(total), limit.Limit, advice)
	}
	return err
}

// deletableRows returns what a percentage of --max-delete is of.
func (s *Stage) deletableRows(ctx context.Context, counted stage.Report) (total int64, err error) {
	if len(s.merge.BySource) > 0 && s.merge.HasKey() {
		return counted.Covered, nil
	}
	err = s.merge.Table.FileList().Each(func(file *table.File) error {
		rows, err := s.merge.FileRows(ctx, file)
		if err != nil {
			return err
		}
		deleted, err := s.merge.Table.CountDeleted(ctx, file)
		total += rows - deleted
		return err
	})
	return total, err
}
