package exec

import (
	"context"

	"mergeinsert/pkg/plan"
)

func (j *job) mergeOnSpark(ctx context.Context) (*Result, error) { panic("todo") }

func (j *job) explainOnSpark(ctx context.Context) (*plan.Plan, error) { panic("todo") }
