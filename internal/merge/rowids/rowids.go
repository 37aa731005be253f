// Package rowids is a stage for tables that track rows. A source row that replaces a target row must take its id. The
// stage brings the ids to the source's rows, which is far less work than routing whole rows to their ids.
package rowids

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/fetch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/pkg/errs"
)

// Stage finds the ids of the rows that one merge replaces.
type Stage struct {
	merge  *planner.Merge
	access *planner.Access
	files  *fetch.Files
}

// Output is what the stage made. Its Actions must be closed.
type Output struct {
	stage.Report
	// Actions are those that the stage took, except that a replacement leads to an id; see position.OfID.
	Actions *position.Links
}

// New returns the stage. files are those of access.
func New(m *planner.Merge, access *planner.Access, files *fetch.Files) *Stage {
	return &Stage{m, access, files}
}

// IsNeeded reports whether the merge replaces rows that have ids.
func (s *Stage) IsNeeded() bool {
	return s.merge.Table.TracksRows() &&
		slices.ContainsFunc(s.merge.Matched, func(c planner.Clause) bool { return c.Replaces })
}

// Run closes the actions, and adds to marks the target rows that are replaced.
func (s *Stage) Run(ctx context.Context, actions *position.Links, marks *position.Marks) (*Output, error) {
	m, start := s.merge, time.Now()
	out := &Output{Actions: position.NewLinks(m.Pool, "the changed rows", budget.Actions.Of(m.Pool), m.Source.Space)}
	replaced := position.NewLinks(m.Pool, "the replaced rows", budget.Pairs.Of(m.Pool), s.access.Space)
	defer replaced.Close()
	err := s.invert(ctx, actions, replaced, out.Actions)
	if err == nil {
		progress.From(ctx).Phase("reading row ids", replaced.Total())
		blocks := s.access.Space.BlocksWhere(func(block int) bool { return replaced.Count(block) > 0 })
		_, err = stage.RunWorkers(ctx, m.Pool.Workers(), blocks, func() stage.Worker[int] {
			return &idReader{
				Stage: s, replaced: replaced, toActions: out.Actions.NewWriter(), toMarks: marks.NewWriter(),
			}
		})
	}
	if err != nil {
		out.Actions.Close()
		return nil, err
	}
	out.Spent(stage.Cost{Operator: "Write", Time: time.Since(start), Usage: actions.Usage().Plus(replaced.Usage())})
	return out, nil
}

// invert links the target rows that are replaced to their source rows, and passes the other actions on.
func (s *Stage) invert(ctx context.Context, actions, replaced, others *position.Links) error {
	defer actions.Close()
	count := min(s.merge.Pool.Workers(), s.merge.Source.Space.Blocks())
	return parallel.Each(ctx, count, count, func(ctx context.Context, _, first int) error {
		toReplaced, toOthers := replaced.NewWriter(), others.NewWriter()
		for block := first; block < s.merge.Source.Space.Blocks(); block += count {
			err := actions.Each(block, func(from position.Tag, to uint64) error {
				origin := from.Position(block)
				if to != position.None && s.merge.Matched[from.Label()].Replaces {
					toReplaced.Add(to, from.Label(), origin)
				} else {
					toOthers.Add(origin, from.Label(), to)
				}
				return nil
			})
			if err := cmp.Or(err, toReplaced.Err(), toOthers.Err(), ctx.Err()); err != nil {
				return err
			}
			actions.Drop(block)
		}
		return cmp.Or(toReplaced.Flush(), toOthers.Flush())
	})
}

type idReader struct {
	*Stage
	replaced  *position.Links
	toActions position.LinkWriter
	toMarks   position.MarkWriter

	links position.LinkReader
	rows  []int64
}

func (r *idReader) Do(ctx context.Context, block int) error {
	progress.From(ctx).Advance(r.replaced.Count(block))
	defer r.replaced.Drop(block)
	item, start, _ := r.access.Space.Span(block)
	return r.links.Read(r.replaced, block, func(tags []position.Tag, origins []uint64) error {
		r.rows = r.rows[:0]
		for _, tag := range tags {
			r.rows = append(r.rows, start+tag.Row())
			r.toMarks.Add(tag.Position(block), tag.Label())
		}
		return cmp.Or(r.linkToIDs(item, tags, origins), r.toActions.Err(), r.toMarks.Err())
	})
}

func (r *idReader) linkToIDs(item int, tags []position.Tag, origins []uint64) error {
	column := r.merge.Table.RowIDColumn()
	reader := r.files.NewReader(item, []int{column})
	defer reader.Close()
	for done := 0; done < len(tags); {
		in, err := reader.Take(r.rows[done:])
		if err != nil {
			return err
		}
		ids := in.Target[column].(*array.Int64)
		for i := range in.Rows {
			to, ok := position.NoID, true
			if ids.IsValid(i) {
				to, ok = position.OfID(ids.Value(i))
			}
			if !ok {
				return r.access.Locate(item, r.rows[done+i]).Wrap(errs.Data.Errorf(
					"the row has the id %d, which no writer can have given it; the file is damaged", ids.Value(i)))
			}
			r.toActions.Add(origins[done+i], tags[done+i].Label(), to)
		}
		done += in.Rows
	}
	return nil
}

func (r *idReader) Flush() (stage.Report, error) {
	return stage.Report{}, cmp.Or(r.toActions.Flush(), r.toMarks.Flush())
}
