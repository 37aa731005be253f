package purge

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
	"mergeinsert/pkg/errs"
)

// inputOf returns a batch of some columns of a table as expressions take it.
func inputOf(t *table.Table, columns []int, rows arrow.RecordBatch) expr.Input {
	width := t.Schema.Arrow().NumFields()
	return expr.Input{Rows: int(rows.NumRows()), Target: batch.Spread(rows.Columns(), columns, width)}
}

// hiddenRows returns the rows that the deletion vector of a file hides.
func hiddenRows(t *table.Table, file *table.File) *suspect {
	read := func(ctx context.Context, columns []int, visit func(expr.Input) error) error {
		rows, err := scan.Open(ctx, t, file, columns)
		if err != nil {
			return err
		}
		defer rows.File.Close()
		cursor, err := rows.File.Cursor(columns, true)
		if err != nil {
			return err
		}
		defer cursor.Close()
		for start := int64(0); start < rows.File.Rows() && ctx.Err() == nil; start += position.BlockRows {
			for wanted := scan.RowsIn(rows.Deleted, start, start+position.BlockRows); len(wanted) > 0; {
				taken, err := cursor.Take(wanted)
				if err == nil {
					err = visit(inputOf(t, columns, taken))
				}
				if err != nil {
					return err
				}
				wanted = wanted[taken.NumRows():]
			}
		}
		return ctx.Err()
	}
	return &suspect{rows: file.DeletedRows(), read: read}
}

// eachPurgedKey passes on the keys of --keys, or else those of the rows that meet the condition in any version whose
// files are still there. Keys may repeat.
func (s *search) eachPurgedKey(ctx context.Context, visit func([]arrow.Array) error) error {
	if s.merge.HasKey() {
		return s.eachSourceKey(ctx, visit)
	}
	t := s.merge.Table
	for _, file := range t.Files() {
		if file.DeletedRows() == 0 { // the delete has left it no row that meets the condition
			continue
		}
		if err := s.eachKeyIn(ctx, file, visit); err != nil {
			return err
		}
	}
	var failure error
	seen := map[xxh3.Uint128]bool{}
	err := t.Snapshot.Retired(ctx, t.Store, func(file *table.File, _ time.Time) {
		if id := xxh3.HashString128(file.Path); !seen[id] && failure == nil {
			seen[id], failure = true, s.eachKeyInRetired(ctx, *file, visit)
		}
	})
	return errors.Join(err, failure)
}

func (s *search) eachSourceKey(ctx context.Context, visit func([]arrow.Array) error) error {
	m := s.merge
	readPart := func(part int, rows int64) error {
		cursor, err := m.Source.Cursor(ctx, part, m.SourceKey, true)
		if err != nil {
			return err
		}
		defer cursor.Close()
		for row := int64(0); row < rows && ctx.Err() == nil; {
			in, err := cursor.Range(row, rows)
			if err == nil {
				err = visit(batch.Pick(in.Source, m.SourceKey))
			}
			if err != nil {
				return err
			}
			row += int64(in.Rows)
		}
		return ctx.Err()
	}
	for part, rows := range m.Source.Rows.Parts() {
		if err := readPart(part, rows); err != nil {
			return err
		}
	}
	return nil
}

// eachKeyInRetired passes over a file that is gone, is out of reach, or no longer fits its schema.
func (s *search) eachKeyInRetired(ctx context.Context, file table.File, visit func([]arrow.Array) error) error {
	t := s.merge.Table
	store, name, err := t.Log.Locate(ctx, file.Path)
	if err == nil && file.Size < 0 {
		info, statErr := store.Stat(ctx, name)
		file.Size, err = info.Size, statErr
	}
	if err == nil {
		err = s.eachKeyIn(ctx, &file, visit)
	}
	if kind := errs.KindOf(err); errors.Is(err, fs.ErrNotExist) || kind == errs.Data || kind == errs.Unsupported {
		return nil
	}
	return err
}

// eachKeyIn passes on the keys of the rows of a file that meet the condition, hidden or not.
func (s *search) eachKeyIn(ctx context.Context, file *table.File, visit func([]arrow.Array) error) error {
	t := s.merge.Table
	if !s.condition.MayMatch(t.Bounds(file)) && file.Deletes == nil { // statistics may leave hidden rows out
		return nil
	}
	data, err := t.OpenFile(ctx, file)
	if err != nil {
		return err
	}
	defer data.Close()
	rows := scan.Selection{File: data, Columns: planner.Union(s.key, s.condition.Columns(expr.Target))}
	for i, group := range data.Groups() {
		if !s.condition.MayMatch(data.GroupBounds(i)) {
			continue
		}
		err := rows.Read(ctx, group.Start, group.Start+group.Rows, func(read arrow.RecordBatch) error {
			in := inputOf(t, rows.Columns, read)
			met, err := s.meeting(in, batch.AllRows(in.Rows))
			if err != nil || len(met) == 0 {
				return err
			}
			return visit(batch.TakeColumns(batch.Pick(in.Target, s.key), met))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
