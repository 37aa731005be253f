package exec

import (
	"context"

	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Merge runs a request, within the limits of the dataset, and commits it as one version.
func Merge(ctx context.Context, dataset *storage.Dataset, request plan.Request) (*Result, error) {
	panic("todo")
}

// Explain returns the plan that Merge would run.
func Explain(ctx context.Context, dataset *storage.Dataset, request plan.Request) (*plan.Plan, error) {
	panic("todo")
}

// Analyze runs a merge without writing, and keeps up to samples of its changes.
func Analyze(ctx context.Context, dataset *storage.Dataset, request plan.Request, samples int) (*Analysis, error) {
	panic("todo")
}
