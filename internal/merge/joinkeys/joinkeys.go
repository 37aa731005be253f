// Package joinkeys is the second stage of a merge. It finds the target rows that hold the source's keys, by a scan
// or through the index, and those that a by-source clause changes.
package joinkeys

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/fetch"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/plan"
)

// Stage joins the keys of one merge.
type Stage struct {
	merge  *planner.Merge
	access *planner.Access
	files  *fetch.Files
}

// Output is what the stage made. It must be closed.
type Output struct {
	stage.Report
	// Pairs links matched source rows to target rows, where conditions must yet choose their clause.
	Pairs *position.Links
	// Marks labels the target rows that change without a value from the source; see planner.Merge.TargetClauses.
	Marks *position.Marks
}

// Close frees the pairs and the marks.
func (o *Output) Close() {
	o.Pairs.Close()
	o.Marks.Close()
}

// New returns the stage. files are those of access.
func New(m *planner.Merge, access *planner.Access, files *fetch.Files) *Stage {
	return &Stage{m, access, files}
}

// Run finishes a join that holds the source's keys, and closes it. It adds to actions the source rows that are
// unmatched, and those whose clause has no condition. Without a key there is no join, and keys is nil.
func (s *Stage) Run(ctx context.Context, keys *join.Join, actions *position.Links) (_ *Output, err error) {
	m := s.merge
	out := &Output{
		Pairs: position.NewLinks(m.Pool, "the matched rows", budget.Pairs.Of(m.Pool), m.Source.Space),
		Marks: position.NewMarks(m.Pool, "the changed target rows", budget.Marks.Of(m.Pool), s.access.Space),
	}
	newSink := func() *sink {
		return &sink{
			Stage: s, Unmatched: stage.UnmatchedOf(m, actions.NewWriter()),
			toPairs: out.Pairs.NewWriter(), toMarks: out.Marks.NewWriter(),
		}
	}
	if keys == nil {
		out.Report, err = s.selectRows(ctx, newSink)
	} else {
		defer keys.Close()
		err = s.join(ctx, keys, newSink, &out.Report)
		s.countJoin(keys, &out.Report)
	}
	if err != nil {
		out.Close()
		return nil, err
	}
	return out, nil
}

func (s *Stage) countJoin(keys *join.Join, report *stage.Report) {
	build, probe := keys.Usage()
	report.FilesScanned = len(s.access.Scanned)
	if !s.merge.InsertsEveryRow() {
		report.Duplicates = keys.Duplicates()
	}
	report.Spent(stage.Cost{Operator: "Dedupe", Rows: s.merge.Source.Count - keys.Duplicates(), Usage: build},
		stage.Cost{Operator: "HashJoin", Usage: probe})
}

func (s *Stage) join(ctx context.Context, keys *join.Join, newSink func() *sink, report *stage.Report) error {
	start := time.Now()
	if err := keys.Seal(ctx, len(s.access.Scanned) > 0); err != nil {
		return err
	}
	report.Spent(stage.Cost{Operator: "Dedupe", Time: time.Since(start)})

	scanned, err := s.scanKeys(ctx, keys, newSink)
	if err != nil {
		return err
	}
	report.Add(scanned)

	start = time.Now()
	progress.From(ctx).Phase("joining", s.merge.Source.Count)
	const lookupBytes = 3 << 20
	filtered := planner.Types(s.merge.Columns, s.merge.TargetWhere.Columns(expr.Target))
	sinks := make([]join.Sink, budget.Workers(s.merge.Pool, lookupBytes, filtered))
	for i := range sinks {
		sinks[i] = newSink()
	}
	index := &indexLookup{Stage: s}
	err = keys.Finish(ctx, sinks, index.orNil())
	for _, each := range sinks {
		done, flushErr := each.(*sink).flush()
		report.Add(done)
		err = cmp.Or(err, flushErr)
	}
	report.Spent(index.cost(), stage.Cost{Operator: "HashJoin", Time: time.Since(start)})
	return err
}

// sink files the results of one worker of the join for the later stages.
type sink struct {
	*Stage
	stage.Unmatched
	toPairs position.LinkWriter
	toMarks position.MarkWriter
	matched int64
	report  stage.Report
}

func (s *sink) Matched(source, target []uint64) error {
	s.matched += int64(len(source))
	if len(s.merge.Matched) == 0 {
		return nil
	}
	if s.merge.InsertsEveryRow() { // the source row has its action already
		s.report.Count(plan.Delete, len(target))
		for _, at := range target {
			s.toMarks.Add(at, 0)
		}
		return s.toMarks.Err()
	}
	to, first := s.toPairs, &s.merge.Matched[0]
	if first.If == nil {
		if first.Action == plan.Fail {
			return stage.Refuse(source[0], first.Refusal)
		}
		to = s.Actions
		s.report.Count(first.Action, len(source))
	}
	for i, at := range source {
		to.Add(at, 0, target[i])
	}
	return to.Err()
}

// TargetOnly takes rows that the scan labelled with one more than the index of their by-source clause.
func (s *sink) TargetOnly(target []uint64, labels []uint16) error {
	run := 0
	for i, at := range target {
		if labels[i] == undecidable {
			return s.bySourceFailure(at)
		}
		clause := int(labels[i]) - 1
		s.toMarks.Add(at, len(s.merge.Matched)+clause)
		run++
		if i+1 == len(labels) || labels[i+1] != labels[i] {
			s.report.Count(s.merge.BySource[clause].Action, run)
			run = 0
		}
	}
	return s.toMarks.Err()
}

// bySourceFailure evaluates the by-source conditions again for a row that the scan found undecidable.
func (s *Stage) bySourceFailure(at uint64) error {
	item, row := s.access.Space.Locate(at)
	reader := s.files.NewReader(item, planner.Conditions(s.merge.BySource, expr.Target))
	defer reader.Close()
	in, err := reader.Take([]int64{row})
	if err == nil {
		_, err = planner.Choose(s.merge.BySource, in, nil)
	}
	return fmt.Errorf("%s: %w", s.access.Locate(item, row), err)
}

func (s *sink) flush() (stage.Report, error) {
	s.report.Spent(stage.Cost{Operator: "HashJoin", Rows: s.matched})
	return s.report, cmp.Or(s.Actions.Flush(), s.toPairs.Flush(), s.toMarks.Flush())
}
