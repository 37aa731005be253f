package exec

import (
	"cmp"
	"context"
	"maps"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/source"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Apply makes a dataset what replaying the events of a change log in sequence order gives, in whatever order and
// however often they arrive. It is Merge for a request that has a Log; Explain and Analyze take such a request too.
// If there are no events and no dataset, the Version of the result is -1.
func Apply(ctx context.Context, dataset *storage.Dataset, request plan.Request) (*Result, error) {
	request.Log = cmp.Or(request.Log, new(plan.ChangeLog))
	return Merge(ctx, dataset, request)
}

// apply is the front end of a change log.
type apply struct {
	*upsert
	// isEmpty says that the source has no bytes, as a poll may.
	isEmpty bool
}

func newApply(j *job) frontEnd {
	if op := j.request.Log.OpColumn; op != "" {
		types := map[string]string{op: "string"} // or a lone "t" would be read as true
		maps.Copy(types, j.request.Source.ColumnTypes)
		j.request.Source.ColumnTypes = types
	}
	return &apply{upsert: &upsert{job: j}}
}

func (a *apply) open(ctx context.Context) error {
	if a.isEmpty {
		return nil
	}
	return a.allowEmpty(a.upsert.open(ctx))
}

func (a *apply) allowEmpty(err error) error {
	a.isEmpty = source.IsEmptyError(err, a.job.request.Source)
	if a.isEmpty {
		return nil
	}
	return err
}

func (a *apply) prepare(ctx context.Context, current *table.Table) (plan.Request, *source.Source, error) {
	if a.isEmpty {
		return plan.Request{}, nil, noEvents(current)
	}
	request, from, err := a.upsert.prepare(ctx, current)
	if err := a.allowEmpty(err); err != nil {
		return plan.Request{}, nil, err
	}
	if a.isEmpty || !from.HasRows() {
		return plan.Request{}, nil, noEvents(current)
	}
	a.job.log, err = openLog(request, from)
	if err != nil {
		return plan.Request{}, nil, err
	}
	if request.NewColumns == plan.NewColumnsFail && hasSeenOnlyDeletes(current, a.job.log, request) {
		request.NewColumns = plan.NewColumnsAdd
	}
	return request, a.job.log.Source, nil
}

func noEvents(current *table.Table) error {
	skipped := &skip{version: -1, reason: "the source has no events"}
	if current != nil {
		skipped.version = current.Snapshot.Version
	}
	return skipped
}

// openLog returns the events of a source.
func openLog(request plan.Request, from *source.Source) (*changelog.Log, error) {
	log := request.Log
	if !planner.HasColumn(from, request, log.OpColumn) {
		return nil, errs.Usage.Errorf("the source has no --op-column %q; %s",
			log.OpColumn, names.Hint(from.ColumnNames(), log.OpColumn))
	}
	return &changelog.Log{Source: from, Op: log.OpColumn, Sequence: log.SequenceBy}, nil
}
