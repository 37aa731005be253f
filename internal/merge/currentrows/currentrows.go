// Package currentrows is the stage that reads the target rows which a join found, for a step that needs a key's rows
// together rather than pair by pair.
package currentrows

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/fetch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
)

// Stage reads the current rows for one merge.
type Stage struct {
	merge  *planner.Merge
	access *planner.Access
	files  *fetch.Files
}

// Visitor takes rows, as a list of the table's columns in which those that were not read are nil, and their
// positions. It is called from several goroutines.
type Visitor func(ctx context.Context, rows []arrow.Array, positions []uint64) error

// New returns the stage. files are those of access.
func New(m *planner.Merge, access *planner.Access, files *fetch.Files) *Stage {
	return &Stage{m, access, files}
}

// Run reads some columns of the rows that are marked, and of those that the matches lead to, none of which may be
// among the others. It closes both.
func (s *Stage) Run(ctx context.Context, matches *position.Links, marks *position.Marks, columns []int,
	visit Visitor,
) error {
	defer marks.Close()
	if err := s.markMatches(matches, marks); err != nil {
		return err
	}
	var rows int64
	blocks := s.access.Space.BlocksWhere(func(block int) bool { return marks.Count(block) > 0 })
	for _, block := range blocks {
		rows += marks.Count(block)
	}
	progress.From(ctx).Phase("reading current rows", rows)
	return parallel.Each(ctx, s.merge.Pool.Workers(), len(blocks), func(ctx context.Context, _, task int) error {
		defer marks.Drop(blocks[task])
		item, start, _ := s.access.Space.Span(blocks[task])
		rows, err := marks.AppendRows(make([]int64, 0, marks.Count(blocks[task])), blocks[task], start)
		if err != nil {
			return err
		}
		return s.read(ctx, item, rows, columns, visit)
	})
}

func (s *Stage) markMatches(matches *position.Links, marks *position.Marks) error {
	defer matches.Close()
	to := marks.NewWriter()
	for block := range s.merge.Source.Space.Blocks() {
		err := matches.Each(block, func(_ position.Tag, target uint64) error {
			to.Add(target, 0)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return to.Flush()
}

func (s *Stage) read(ctx context.Context, item int, rows []int64, columns []int, visit Visitor) error {
	positions := make([]uint64, len(rows))
	for i, row := range rows {
		positions[i] = s.access.Space.Of(item, row)
	}
	reader := s.files.NewReader(item, columns)
	defer reader.Close()
	for len(rows) > 0 && ctx.Err() == nil {
		in, err := reader.Take(rows)
		if err != nil {
			return err
		}
		if err := visit(ctx, in.Target, positions[:in.Rows]); err != nil {
			return err
		}
		rows, positions = rows[in.Rows:], positions[in.Rows:]
		progress.From(ctx).Advance(int64(in.Rows))
	}
	return ctx.Err()
}
