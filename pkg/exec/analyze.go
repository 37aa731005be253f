package exec

import (
	"cmp"
	"context"
	"errors"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/merge/commit"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/readkeys"
	"mergeinsert/internal/merge/spark"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Explain returns the plan that Merge would run. It reads the keys of the source, to prune by them.
func Explain(ctx context.Context, dataset *storage.Dataset, request plan.Request) (*plan.Plan, error) {
	return runJob(ctx, dataset, request, newInboxRun(request).frontEnd, (*job).explain)
}

// Analyze runs a merge without writing, and keeps up to samples of its changes. Only the rejects are written.
func Analyze(ctx context.Context, dataset *storage.Dataset, request plan.Request, samples int) (*Analysis, error) {
	newFront := newInboxRun(request).frontEnd
	return runJob(ctx, dataset, request, newFront, func(j *job, ctx context.Context) (*Analysis, error) {
		return j.analyze(ctx, samples)
	})
}

func (j *job) explain(ctx context.Context) (p *plan.Plan, err error) {
	j.store = blob.Discarding(j.store) // so that no catalog is asked to place a new table
	err = j.attempt(ctx, func(m *planner.Merge) (err error) {
		if j.request.Engine == plan.EngineSpark {
			p, err = spark.Explain(ctx, m)
			return err
		}
		search, err := searchOf(ctx, m)
		if err != nil {
			return err
		}
		access, err := readkeys.New(search).Prune(ctx)
		if err == nil {
			p = j.inbox.annotate(m.Describe(access))
		}
		return err
	})
	if skipped, ok := errors.AsType[*skip](err); ok {
		return j.skippedPlan(skipped), nil
	}
	return p, err
}

func (j *job) skippedPlan(skipped *skip) *plan.Plan {
	p := planner.Header(j.store.Location(), skipped.version, j.request.Engine, j.pool)
	p.Root = &plan.Operator{Name: "Commit", Details: []string{"nothing: " + skipped.reason}}
	return j.inbox.annotate(p)
}

func (j *job) analyze(ctx context.Context, samples int) (analysis *Analysis, err error) {
	if j.request.Engine == plan.EngineSpark {
		return nil, errs.Usage.Errorf("--analyze runs on the local engine; drop --engine spark")
	}
	// The files are encoded as in any merge, so that their number, their memory and their errors are the same.
	j.store, j.rejects.isAnalysis = blob.Discarding(j.store), true
	err = j.attempt(ctx, func(m *planner.Merge) error {
		txn := m.Table.Begin(ctx, true)
		defer txn.Abort()
		kept := newSampler(m, samples)
		written, err := writeChanges(ctx, m, txn, kept.orNil())
		if err == nil {
			err = j.checkWritten(ctx, m, written.Report)
		}
		if err != nil {
			return stage.Explain(ctx, m, err)
		}
		if err := commit.Flush(txn, &written.Report); err != nil {
			return err
		}
		result := j.result(commit.Output{Report: written.Report, Version: m.Version()}, 1)
		analysis = &Analysis{Plan: m.Describe(written.Access), Result: *result, Samples: kept.sorted()}
		j.inbox.annotate(analysis.Plan)
		analysis.AddedColumns = m.AddedColumns
		for _, row := range j.rejects.listed {
			analysis.Rejects = append(analysis.Rejects, Reject{row.File, row.Line, row.Column, row.Reason, row.Text})
		}
		addActuals(analysis.Plan, written.Report, result.SpillBytes)
		return nil
	})
	if skipped, ok := errors.AsType[*skip](err); ok {
		result := j.result(commit.Output{Version: skipped.version}, 1)
		result.TxnSkipped = skipped.byTxn
		return &Analysis{Plan: j.skippedPlan(skipped), Result: *result}, nil
	}
	if err != nil {
		return nil, err
	}
	return analysis, nil
}

// addActuals gives each operator of a plan the sum of its costs.
func addActuals(p *plan.Plan, report stage.Report, spilled int64) {
	report.Spent(stage.Cost{Operator: "Clauses", Rows: report.Changes()},
		stage.Cost{Operator: "Write", Rows: report.Changes()})
	for _, cost := range report.Costs {
		addCost(p.Find(cost.Operator), cost)
		if cost.Operator == "KeyScan" || cost.Operator == "IndexLookup" {
			addCost(p.Find("Union"), cost)
			addCost(p.Find("Scan"), cost)
		}
		spilled -= cost.SpillBytes
	}
	// What no stage reported is the rows that waited to be written.
	p.Find("Write").Actual.SpillBytes += max(spilled, 0)
}

func addCost(to *plan.Operator, cost stage.Cost) {
	if to == nil {
		return
	}
	to.Actual = cmp.Or(to.Actual, &plan.Actual{})
	to.Actual.Rows += cost.Rows
	to.Actual.Seconds += cost.Time.Seconds()
	to.Actual.MemoryBytes += cost.PeakBytes
	to.Actual.SpillBytes += cost.SpillBytes
}
