package exec

import (
	"cmp"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// fileEdit applies edits to one file, by rising row. An updated row either keeps its place in a rewritten file, or
// is marked dead and appended elsewhere.
type fileEdit struct {
	*editor
	item int
	old  *targetReader
	// dead are the rows that the file loses, with those of its old deletion vector.
	dead *roaring64.Bitmap
	// splicer is nil until a row is patched or the file must be rewritten.
	splicer *splicer
}

func (e *editor) newFileEdit(item int) (*fileEdit, error) {
	dead, err := e.files.deleted(item)
	if err != nil {
		return nil, err
	}
	return &fileEdit{editor: e, item: item, old: e.newTargetReader(item, e.oldColumns()), dead: dead.Clone()}, nil
}

func (f *fileEdit) apply(step edits) error {
	for len(step.rows) > 0 {
		in, err := f.old.take(step.rows[:min(len(step.rows), f.batchRows)])
		if err != nil {
			return err
		}
		part := step.slice(0, in.Rows)
		if in.Source = part.source; in.Source == nil {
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
	byLabel := make([][]int32, f.targetClauses())
	for row, label := range step.labels {
		byLabel[label] = append(byLabel[label], int32(row))
	}
	var updates []rowUpdate
	for label, picked := range byLabel {
		if len(picked) == 0 {
			continue
		}
		c, rows := f.targetClause(label), pick(step.rows, picked)
		if c.Action == plan.Delete || c.Replaces {
			if err := f.remove(c, rows, in, picked); err != nil {
				return err
			}
			continue
		}
		update, err := f.update(c, rows, takeRows(in, picked))
		if err != nil {
			return planner.AtRow(err, func(row int) errs.Location {
				if origin := step.origins[picked[row]]; origin != position.None {
					return f.merge.Source.Locate(origin)
				}
				return f.locateTarget(f.item, rows[row])
			})
		}
		if len(update.rows) > 0 {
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

// remove deals with rows that are deleted, or whose replacements have been appended already.
func (f *fileEdit) remove(c *planner.Clause, rows []int64, in expr.Input, picked []int32) error {
	f.markDead(rows)
	if !f.seesEachChange() {
		return nil
	}
	old := takeRows(expr.Input{Rows: in.Rows, Target: in.Target}, picked).Target
	if c.Action == plan.Delete {
		f.sampler.add(plan.Delete, old, nil, f.positionsOf(rows))
		return f.record(table.ChangeDelete, old)
	}
	if f.samples > 0 {
		replacements, err := f.newRows(c, takeRows(in, picked))
		if err != nil {
			return err
		}
		f.sampler.add(plan.Update, old, replacements, f.positionsOf(rows))
	}
	return f.record(table.ChangePreimage, old)
}

func (f *fileEdit) markDead(rows []int64) {
	f.dead.AddMany(arrow.GetData[uint64](arrow.GetBytes(rows)))
}

func (f *fileEdit) positionsOf(rows []int64) func(int) uint64 {
	return func(i int) uint64 { return f.access.Space.Of(f.item, rows[i]) }
}

// rowUpdate is new values for rows that keep their place: an array for each column that changes, else nil.
type rowUpdate struct {
	rows   []int64
	values []arrow.Array
}

// update computes the new rows of a clause, appends those that leave the file, and returns the others.
func (f *fileEdit) update(c *planner.Clause, rows []int64, in expr.Input) (rowUpdate, error) {
	values, err := evaluate(c, in)
	if err != nil {
		return rowUpdate{}, err
	}
	whole := make([]arrow.Array, len(values))
	for column := range whole {
		if whole[column] = values[column]; whole[column] == nil {
			whole[column] = in.Target[column]
		}
	}
	generated, err := f.merge.Rules.Enforce(whole, c.Written)
	if err != nil {
		return rowUpdate{}, err
	}
	for _, column := range generated {
		values[column] = whole[column]
	}
	f.sampler.add(plan.Update, in.Target, whole, f.positionsOf(rows))
	if err := cmp.Or(f.record(table.ChangePreimage, in.Target), f.record(table.ChangePostimage, whole)); err != nil {
		return rowUpdate{}, err
	}
	if f.merge.DeletionVectors {
		f.markDead(rows)
		return rowUpdate{}, f.append(whole)
	}
	if !c.MayMove {
		return rowUpdate{rows, values}, nil
	}
	moving, staying := f.splitByPartition(in, whole)
	if len(moving) == 0 {
		return rowUpdate{rows, values}, nil
	}
	f.markDead(pick(rows, moving))
	return rowUpdate{pick(rows, staying), takeColumns(values, staying)}, f.append(takeColumns(whole, moving))
}

func (f *fileEdit) splitByPartition(old expr.Input, updated []arrow.Array) (moving, staying []int32) {
	moves := make([]bool, old.Rows)
	for _, column := range f.merge.Table.PartitionColumns() {
		batch.MarkDistinct(old.Target[column], updated[column], moves)
	}
	for row := range int32(old.Rows) {
		if moves[row] {
			moving = append(moving, row)
		} else {
			staying = append(staying, row)
		}
	}
	return moving, staying
}

func (f *fileEdit) startRewrite() error {
	if f.splicer != nil {
		return nil
	}
	file, err := f.files.acquire(f.item)
	if err != nil {
		return err
	}
	f.splicer = &splicer{groups: file.Groups(), dead: f.dead, limit: f.patchBytes, pending: make([][]table.Patch, f.merge.Columns.NumFields())}
	f.splicer.to, err = f.txn.Rewrite(file)
	return err
}

// finish removes the file, gives it a deletion vector, or completes its rewrite. A file that is mostly dead is
// rewritten in either mode.
func (f *fileEdit) finish() error {
	entry, rows, dead := f.access.Files[f.item], f.access.Space.Rows(f.item), int64(f.dead.GetCardinality())
	switch {
	case dead == rows:
		f.txn.Remove(entry)
		return nil
	case f.splicer == nil && f.merge.DeletionVectors && dead <= rows/2:
		return f.txn.SetDeleted(entry, rows, f.dead)
	}
	if err := f.startRewrite(); err != nil {
		return err
	}
	written, err := f.splicer.finish(rows)
	if f.rewrittenRows += rows; err == nil && dead == 0 {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.successors = append(f.successors, keyindex.Successor{Old: entry, New: written, Changed: f.splicer.changed})
	}
	return err
}

func (f *fileEdit) close() {
	if f.old.close(); f.splicer != nil {
		f.files.release(f.item)
	}
}
