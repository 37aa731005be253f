package exec

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/source"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// applyDecoded is the front end of a change log in the format of some program. The log is read after the table, whose
// key and types say how to decode it.
type applyDecoded struct {
	*upsert
	// hadTable says that there was a table when the log was read.
	hadTable bool
}

func newApplyDecoded(j *job) frontEnd { return &applyDecoded{upsert: &upsert{job: j}} }

func (a *applyDecoded) open(context.Context) error { return nil }

func (a *applyDecoded) prepare(ctx context.Context, current *table.Table) (plan.Request, *source.Source, error) {
	j, request := a.job, a.requestFor(current)
	if skipped := j.checkTxn(ctx, current); skipped != nil {
		return request, nil, cmp.Or(a.drainStdin(), skipped)
	}
	if a.source != nil && !a.hadTable && current != nil {
		if slices.Contains(request.Source.Paths, "-") {
			return request, nil, errs.Conflict.Errorf("another writer created the dataset, whose types say how to " +
				"read the log, after standard input was read; nothing was committed, so send the log again")
		}
		a.close()
		a.source = nil
	}
	if a.source == nil {
		open := func(spec plan.Source, how source.Reading) (*source.Source, error) {
			return j.openSource(ctx, spec, how)
		}
		log, err := changelog.Open(ctx, request, current, open)
		if source.IsEmptyError(err, request.Source) {
			err = noEvents(current)
		}
		if err != nil {
			return request, nil, err
		}
		j.log, a.source, a.hadTable = log, log.Source, current != nil
	}
	if !a.source.HasRows() {
		return request, nil, noEvents(current)
	}
	if request.NewColumns == plan.NewColumnsFail && hasSeenOnlyDeletes(current, j.log, request) {
		request.NewColumns = plan.NewColumnsAdd
	}
	return request, a.source, nil
}

// hasSeenOnlyDeletes reports whether a table was created by events that had nothing but their keys. The first rows
// then give it its columns, as they would have if they had arrived first.
func hasSeenOnlyDeletes(t *table.Table, log *changelog.Log, request plan.Request) bool {
	if t == nil || t.Snapshot.Spilled != nil || len(t.Files()) > 0 {
		return false
	}
	known := slices.Concat(log.Sequence, t.Settings.Key, []string{request.Log.SoftDelete})
	known = slices.AppendSeq(known, maps.Keys(request.Source.ColumnTypes))
	for _, derive := range request.Derive {
		known = append(known, derive.Column)
	}
	columns := names.Of(t.Schema.Arrow().Fields())
	return !slices.ContainsFunc(columns, func(name string) bool { return names.Find(known, name) < 0 })
}
