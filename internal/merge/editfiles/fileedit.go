package editfiles

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/merge/fetch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// fileEdit applies edits to one file, by rising row. An updated row either keeps its place in a rewritten file, or
// is marked deleted and appended elsewhere.
type fileEdit struct {
	*editor
	item int
	old  *fetch.TargetReader
	// deleted are the rows that the file loses, with those of its old deletion vector.
	deleted *roaring64.Bitmap
	// splicer is nil until a row is patched or the file must be rewritten.
	splicer *splicer
}

func (e *editor) newFileEdit(item int) (*fileEdit, error) {
	deleted, err := e.files.Deleted(item)
	if err != nil {
		return nil, err
	}
	old := e.files.NewReader(item, e.oldColumns())
	old.Reuse = e.merge.DeletionVectors && !e.recorder.Samples() // patches and samples may keep old values
	return &fileEdit{editor: e, item: item, old: old, deleted: deleted.Clone()}, nil
}

func (f *fileEdit) editBlock(ctx context.Context, block int) error {
	if f.onlyRemoves() && !f.isWhole(f.item) {
		return f.removeMarked(ctx, block)
	}
	return f.eachEdits(block, func(step edits) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		progress.From(ctx).Advance(int64(len(step.rows)))
		return f.apply(step)
	})
}

// onlyRemoves reports whether every edit just takes a row out of its file, so that its clause does not matter.
func (s *Stage) onlyRemoves() bool {
	return !s.recorder.SeesEachChange() && !slices.ContainsFunc(s.clauses, updatesOldRow)
}

func (f *fileEdit) removeMarked(ctx context.Context, block int) (err error) {
	defer f.in.Marks.Drop(block)
	_, start, _ := f.access.Space.Span(block)
	f.marked, err = f.in.Marks.AppendRows(f.marked[:0], block, start)
	f.markDeleted(f.marked)
	progress.From(ctx).Advance(int64(len(f.marked)))
	return cmp.Or(err, ctx.Err())
}

func (f *fileEdit) apply(step edits) error {
	for len(step.rows) > 0 {
		in, err := f.old.Take(step.rows[:min(len(step.rows), f.batchRows)])
		if err != nil {
			return err
		}
		part := step.slice(0, in.Rows)
		in.Source = part.source
		if in.Source == nil {
			in.Source = make([]arrow.Array, f.merge.Source.Schema.NumFields())
		}
		if err := f.applyClauses(part, in); err != nil {
			return err
		}
		step = step.slice(in.Rows, len(step.rows))
	}
	return nil
}

func (f *fileEdit) applyClauses(step edits, in expr.Input) error {
	byLabel := make([][]int32, len(f.clauses))
	for row, label := range step.labels {
		byLabel[label] = append(byLabel[label], int32(row))
	}
	var ids []arrow.Array // the ids of the rows, if they were read
	in.Target, ids = slices.Clip(in.Target[:f.merge.Columns.NumFields()]), in.Target[f.merge.Columns.NumFields():]
	var updates []rowUpdate
	for label, picked := range byLabel {
		if len(picked) == 0 {
			continue
		}
		c, rows := &f.clauses[label], batch.Pick(step.rows, picked)
		if c.Action == plan.Delete || c.Replaces {
			if err := f.remove(c, rows, in, picked); err != nil {
				return err
			}
			continue
		}
		update, err := f.update(c, rows, in.Filter(picked), cmp.Or(batch.TakeColumns(ids, picked)...))
		if err != nil {
			if err := f.blame(err, c, step, in, picked); err != nil {
				return err
			}
		}
		if len(update.rows) > 0 {
			update.values = f.merge.Table.AsUpdated(update.values, nil, len(update.rows))
			updates = append(updates, update)
		}
	}
	if len(updates) == 0 {
		return nil
	}
	if err := f.startRewrite(); err != nil {
		return err
	}
	return f.splicer.patch(updates, step.rows[len(step.rows)-1]+1)
}

// blame deals with an update that has failed on some rows of a batch; see planner.Merge.Blame.
func (f *fileEdit) blame(failure error, c *planner.Clause, step edits, in expr.Input, picked []int32) error {
	if _, isOfRow := errors.AsType[*cast.RowError](failure); !isOfRow {
		return failure
	}
	if c.OnlyBounds || step.origins[picked[0]] == position.None {
		return planner.AtRow(failure, func(row int) errs.Location {
			return f.access.Locate(f.item, step.rows[picked[row]])
		})
	}
	origin := func(row int32) uint64 { return step.origins[row] }
	return f.merge.BlameRows(failure, in, picked, origin, func(in expr.Input) error {
		_, _, err := f.evaluate(c, in)
		return err
	})
}

// remove deals with rows that are deleted, or whose replacements have been appended already.
func (f *fileEdit) remove(c *planner.Clause, rows []int64, in expr.Input, picked []int32) error {
	f.markDeleted(rows)
	if !f.recorder.SeesEachChange() {
		return nil
	}
	old := expr.Input{Rows: in.Rows, Target: in.Target}.Filter(picked).Target
	if c.Action == plan.Delete {
		f.recorder.Sample(plan.Delete, old, nil, f.positionsOf(rows))
		return f.recorder.Record(table.ChangeDelete, old)
	}
	if f.recorder.Samples() && f.merge.Blamed.Len() == 0 {
		replacements, err := f.merge.NewRows(c, in.Filter(picked))
		if err != nil {
			return err
		}
		f.recorder.Sample(plan.Update, old, replacements, f.positionsOf(rows))
	}
	return f.recorder.Record(table.ChangePreimage, old)
}

func (f *fileEdit) markDeleted(rows []int64) {
	f.deleted.AddMany(arrow.GetData[uint64](arrow.GetBytes(rows)))
}

func (f *fileEdit) positionsOf(rows []int64) func(int) uint64 {
	return func(i int) uint64 { return f.access.Space.Of(f.item, rows[i]) }
}

// rowUpdate is new values for rows that keep their place: an array for each column that changes, else nil.
type rowUpdate struct {
	rows   []int64
	values []arrow.Array
}

// evaluate returns the values that an update writes, and those with the old values that were read.
func (f *fileEdit) evaluate(c *planner.Clause, in expr.Input) (values, whole []arrow.Array, err error) {
	values, err = c.Evaluate(in)
	if err == nil {
		err = f.merge.Table.KeepIdentities(values, in.Target)
	}
	if err != nil {
		return nil, nil, err
	}
	whole = make([]arrow.Array, len(values))
	for column := range whole {
		whole[column] = cmp.Or(values[column], in.Target[column])
	}
	generated, err := f.merge.Rules.Enforce(whole, c.Written)
	if err != nil {
		return nil, nil, err
	}
	for _, column := range generated {
		values[column] = whole[column]
	}
	return values, whole, nil
}

// update computes the new rows of a clause, appends those that leave the file, and returns the others.
func (f *fileEdit) update(c *planner.Clause, rows []int64, in expr.Input, ids arrow.Array) (rowUpdate, error) {
	values, whole, err := f.evaluate(c, in)
	if err != nil {
		return rowUpdate{}, err
	}
	f.recorder.Sample(plan.Update, in.Target, whole, f.positionsOf(rows))
	err = cmp.Or(f.recorder.Record(table.ChangePreimage, in.Target), f.recorder.Record(table.ChangePostimage, whole))
	if err != nil {
		return rowUpdate{}, err
	}
	if f.merge.DeletionVectors {
		f.markDeleted(rows)
		return rowUpdate{}, f.append(f.merge.Table.AsUpdated(whole, ids, in.Rows))
	}
	if !c.MayMove {
		return rowUpdate{rows, values}, nil
	}
	moving, staying, err := f.splitByPartition(in, whole)
	if err != nil {
		return rowUpdate{}, err
	}
	if len(moving) == 0 {
		return rowUpdate{rows, values}, nil
	}
	f.markDeleted(batch.Pick(rows, moving))
	kept := rowUpdate{batch.Pick(rows, staying), batch.TakeColumns(values, staying)}
	return kept, f.append(batch.TakeColumns(f.merge.Table.AsUpdated(whole, ids, in.Rows), moving))
}

func (f *fileEdit) splitByPartition(old expr.Input, updated []arrow.Array) (moving, staying []int32, _ error) {
	moves := make([]bool, old.Rows)
	if err := f.merge.Table.MarkMoves(f.access.Files[f.item], old.Target, updated, moves); err != nil {
		return nil, nil, err
	}
	for row := range int32(old.Rows) {
		if moves[row] {
			moving = append(moving, row)
		} else {
			staying = append(staying, row)
		}
	}
	return moving, staying, nil
}

func (f *fileEdit) startRewrite() error {
	if f.splicer != nil {
		return nil
	}
	file, err := f.files.Acquire(f.item)
	if err != nil {
		return err
	}
	pending := make([][]table.Patch, len(f.merge.Table.StoredColumns()))
	f.splicer = &splicer{
		pool: f.merge.Pool, groups: file.Groups(), deleted: f.deleted, limit: f.patchBytes, pending: pending,
	}
	f.splicer.to, err = f.txn.Rewrite(file)
	return err
}

// finish removes the file, gives it a deletion vector, or completes its rewrite. A file that is mostly deleted is
// rewritten in either mode.
func (f *fileEdit) finish() error {
	entry, rows, deleted := f.access.Files[f.item], f.access.Space.Rows(f.item), int64(f.deleted.GetCardinality())
	switch {
	case deleted == rows:
		f.txn.Remove(entry)
		return nil
	case f.splicer == nil && f.merge.DeletionVectors && deleted <= rows/2:
		return f.txn.SetDeleted(entry, rows, f.deleted)
	}
	if err := f.startRewrite(); err != nil {
		return err
	}
	written, err := f.splicer.finish(rows)
	f.report.RewrittenRows += rows
	if err == nil && deleted == 0 {
		f.successors = append(f.successors, keyindex.Successor{Old: entry, New: written, Changed: f.splicer.changed})
	}
	return err
}

func (f *fileEdit) close() {
	f.old.Close()
	if f.splicer != nil {
		f.splicer.close()
		f.files.Release(f.item)
	}
}
