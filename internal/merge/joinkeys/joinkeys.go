package exec

import (
	"cmp"
	"context"
	"time"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/position"
	"mergeinsert/pkg/plan"
)

// joinKeys finds the target rows that hold the source's keys, and those that a by-source clause changes.
func (a *attempt) joinKeys(ctx context.Context) error {
	defer a.join.Close()
	a.marks = position.NewMarks(a.pool, "the changed target rows", a.pool.Size()/16, a.access.Space)
	a.files = newOpenFiles(ctx, a.merge.Table, a.access.Files)
	start := time.Now()
	err := a.join.Seal(ctx, len(a.access.Scanned) > 0)
	if a.stats.dedupe.timeSince(start); err != nil {
		return err
	}
	if err := a.scanKeys(ctx); err != nil {
		return err
	}
	defer a.stats.join.timeSince(time.Now())
	progress.From(ctx).Phase("joining", a.merge.Source.Count)
	all, sinks := make([]*outcomes, a.pool.Workers()), make([]join.Sink, a.pool.Workers())
	for i := range all {
		all[i] = a.newOutcomes()
		sinks[i] = all[i]
	}
	err = a.join.Finish(ctx, sinks, a.newLookup())
	for _, o := range all {
		err = cmp.Or(err, o.flush())
	}
	return err
}

// outcomes files the results of one worker of the join for the later stages.
type outcomes struct {
	*attempt
	toPairs, toActions position.LinkWriter
	toMarks            position.MarkWriter
}

func (a *attempt) newOutcomes() *outcomes {
	o := &outcomes{attempt: a, toActions: a.actions.NewWriter()}
	if a.marks != nil {
		o.toPairs, o.toMarks = a.pairs.NewWriter(), a.marks.NewWriter()
	}
	return o
}

func (o *outcomes) Matched(source, target []uint64) error {
	o.stats.join.rows.Add(int64(len(source)))
	if len(o.merge.Matched) == 0 {
		return nil
	}
	to, first := o.toPairs, &o.merge.Matched[0]
	if first.If == nil {
		if first.Action == plan.Fail {
			return &refusedRow{source[0], first.Refusal}
		}
		to = o.toActions
		o.count(first, len(source))
	}
	for i, at := range source {
		to.Add(at, 0, target[i])
	}
	return to.Err()
}

func (o *outcomes) SourceOnly(source []uint64) error {
	if len(o.merge.NotMatched) == 0 {
		return nil
	}
	if first := &o.merge.NotMatched[0]; first.If == nil && first.Action == plan.Fail {
		return &refusedRow{source[0], first.Refusal}
	}
	for _, at := range source {
		o.toActions.Add(at, 0, position.None)
	}
	return o.toActions.Err()
}

// TargetOnly takes rows that the scan labelled with one more than the index of their by-source clause.
func (o *outcomes) TargetOnly(target []uint64, labels []uint16) error {
	run := 0
	for i, at := range target {
		if labels[i] == undecidable {
			return o.bySourceFailure(at)
		}
		label := len(o.merge.Matched) + int(labels[i]) - 1
		o.toMarks.Add(at, label)
		if run++; i+1 == len(labels) || labels[i+1] != labels[i] {
			o.count(o.targetClause(label), run)
			run = 0
		}
	}
	return o.toMarks.Err()
}

func (o *outcomes) flush() error {
	if o.toMarks.Writer == nil {
		return o.toActions.Flush()
	}
	return cmp.Or(o.toActions.Flush(), o.toPairs.Flush(), o.toMarks.Flush())
}
